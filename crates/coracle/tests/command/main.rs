//! The `coracle` command, as a user runs it.

mod deletion;
mod envtest;
mod gc;
mod manifests;
mod run;
mod support;
mod up;
