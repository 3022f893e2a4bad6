//! The `coracle` command, as a user runs it.

mod bootstrap;
mod deletion;
mod dns;
mod envtest;
mod forecast;
mod gc;
mod join;
mod manifests;
mod run;
mod support;
mod tree;
mod up;
mod why;
