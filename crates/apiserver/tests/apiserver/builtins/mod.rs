//! The rules of the built-in kinds, other than workloads.

mod cases;
mod claims;
mod events;
mod services;
mod system;
