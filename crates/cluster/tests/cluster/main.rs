//! The controllers, in a whole cluster.

mod access;
mod bootstrap_tokens;
mod brief;
mod conversion;
mod fencing;
mod kit;
mod protection;
mod slices;
