//! How a machine with no credentials becomes a node, and stays one.
//!
//! Joining is one REST request, in kOps's format. Its messages and its authenticators are here and nowhere else, so
//! whatever can act as a joining node depends on this crate.

#![warn(unreachable_pub)]

mod clock;
mod error;
pub mod hosts;
pub mod join;
mod membership;
mod messages;
mod node_name;
mod proofs;
mod server;
mod verifier;

pub use clock::Clock;
pub use error::Error;
pub use node_name::{InvalidNodeName, NodeName};
pub use proofs::{JoinToken, MachineKey};
pub use server::{Options, Published, Server};
pub use verifier::{Attempt, Refusal, Verified, Verifier};
