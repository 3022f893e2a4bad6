//! The `coracle` command, as a user runs it.

mod deletion;
mod dns;
mod envtest;
mod forecast;
mod gc;
mod manifests;
mod run;
mod support;
mod tree;
mod up;
mod why;
