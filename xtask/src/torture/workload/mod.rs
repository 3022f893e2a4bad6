//! What the clients do.

mod families;
mod keys;
mod lists;
mod services;
mod watches;

pub use self::{
    families::{Families, Survivors},
    keys::{Keys, ONLY_KEYS, version},
    services::{ADDRESS_RANGE, PORTS, Services},
    watches::watch,
};

pub const ACKNOWLEDGED_WRITE: &str = "writes to keys: acknowledged";
pub const UNKNOWN_WRITE: &str = "writes to keys: unknown";
pub const EXPIRED_WATCH: &str = "watch: 410";

/// A round goes on until it has seen each of these, and fails if that takes too long.
pub const IN_EVERY_ROUND: &[&str] = &[
    "create: done",
    "create: conflict",
    "swap: done",
    "swap: conflict",
    "patch: done",
    "delete: done",
    "delete if unchanged: done",
    "get: done",
    "get: missing",
    "list: current",
    "list: exact",
    "list: later page",
    "watch: event",
    "watch: bookmark",
    "watch: resumed",
    "service: created",
    "service: deleted",
    "family: owner deleted",
];
