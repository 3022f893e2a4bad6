//! Patches and server-side apply, with no server.

mod ownership;
mod patches;
