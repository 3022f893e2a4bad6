//! The `coracle` command, as a user runs it.

mod deletion;
mod envtest;
mod manifests;
mod run;
mod support;
mod up;
