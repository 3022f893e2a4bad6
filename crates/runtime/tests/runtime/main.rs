//! The runtime against a real server: Coracle, or the cluster that `CORACLE_TEST_KUBECONFIG` names.

mod controllers;
mod election;
mod helpers;
mod informers;
mod own_writes;
mod queue;
mod recovery;
#[path = "../../../client/tests/client/support/mod.rs"]
mod support;
