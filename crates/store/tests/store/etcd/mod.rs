//! What only the etcd backend promises.

mod faults;
pub mod harness;
mod opening;
mod replicas;
