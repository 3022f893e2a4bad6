//! The client against a real server: Coracle, or the cluster that `CORACLE_TEST_KUBECONFIG` names.

mod calls;
mod connections;
mod credentials;
mod discovery;
mod front;
mod identity;
mod kubeconfig;
mod loading;
mod retries;
mod support;
