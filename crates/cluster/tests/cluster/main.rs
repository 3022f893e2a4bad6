//! The controllers, in a whole cluster.

mod access;
mod conversion;
mod kit;
mod protection;
mod slices;
