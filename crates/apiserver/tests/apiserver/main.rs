//! The API server, called in process. What these tests expect is what Kubernetes 1.34 answers, unless they say otherwise.

mod access;
mod apply;
mod bad_input;
mod builtins;
mod controls;
mod custom;
mod definitions;
mod deletion;
mod discovery;
mod expressions;
mod formats;
mod kinds;
mod limits;
mod lists;
mod namespaces;
mod observe;
mod patches;
mod plugins;
mod rest;
mod support;
mod watches;
mod webhooks;
mod workloads;
