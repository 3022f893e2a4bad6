//! The bootstrap server and its clients, on loopback, against a cluster in this process.

mod follow;
mod join;
mod membership;
mod relay;
mod server;
mod server_certificates;
mod server_machines;
mod server_support;
mod server_tokens;
mod stream;
mod support;
