//! The node's side: [`Join`] gets an identity into a folder, and [`Follow`] keeps it and a hosts file up to date.

mod address;
mod block;
mod files;
mod first;
mod folder;
mod follow;
mod hosts_file;
mod identity;
mod outcome;
mod pin;
mod retry;

pub use address::Address;
pub use first::{Join, Joined};
pub use follow::Follow;
pub use outcome::{Error, InvalidValue, Progress};
pub use pin::Pin;
