//! The `coracle` command, as a user runs it.

mod deletion;
mod manifests;
mod run;
mod support;
mod up;
