//! How a machine with no credentials becomes a node, and stays one.
//!
//! Joining is one REST request, in kOps's format. Its messages and its authenticators are here and nowhere else, so
//! whatever can act as a joining node depends on this crate.

mod clock;
mod messages;
mod node_name;
mod verifier;

pub use clock::Clock;
pub use node_name::{InvalidNodeName, NodeName};
pub use verifier::{Attempt, Refusal, Verified, Verifier};
