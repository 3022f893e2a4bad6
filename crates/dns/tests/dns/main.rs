//! The server through real sockets, on a real cluster, with hickory-proto as the judge of what it sends.

mod bad_input;
mod config;
mod forwarding;
mod harness;
mod lifecycle;
mod mock;
mod mutation;
mod records;
mod tcp;
mod wire;
