//! The `coracle` command, as a user runs it.

mod bootstrap;
mod completion;
mod data_folder;
mod deletion;
mod dns;
mod envtest;
mod forecast;
mod gc;
mod join;
mod kit;
mod manifests;
mod mistakes;
mod observe;
mod replicas;
mod run;
mod snapshot;
mod support;
mod tree;
mod up;
mod why;
