//! The API server, called in process. What these tests expect is what Kubernetes 1.34 answers, unless they say otherwise.

mod access;
mod bad_input;
mod definitions;
mod deletion;
mod discovery;
mod formats;
mod kinds;
mod lists;
mod namespaces;
mod patches;
mod rest;
mod support;
mod watches;
