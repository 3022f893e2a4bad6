//! A client for any Kubernetes: typed, dynamic and metadata-only, over one pool of connections.
//!
//! ```no_run
//! use coracle_client::{Client, Patch, Propagation};
//! use k8s_openapi::api::core::v1::Pod;
//! use serde_json::json;
//!
//! # async fn example() -> coracle_client::Result<()> {
//! let client = Client::infer()?;
//! let pods = client.namespaced::<Pod>("default");
//! for pod in pods.list().labels("app=web").await? {
//!     println!("{:?}", pod.metadata.name);
//! }
//! pods.patch("web", Patch::merge(json!({"metadata": {"labels": {"tier": "front"}}}))).await?;
//! pods.delete("web").propagation(Propagation::Foreground).await?;
//! # Ok(()) }
//! ```
//!
//! Types are the ecosystem's: those of `k8s-openapi`, and whatever derives `kube::CustomResource`. The program that
//! links this crate picks the version of Kubernetes, with one of `k8s-openapi`'s features.
//!
//! Informers and controllers are in `coracle-runtime`. Exec, attach and port-forward are not offered.

#![warn(unreachable_pub)]

mod api;
pub mod call;
mod client;
pub mod config;
mod connection;
mod discovery;
mod error;
mod resource;
mod warnings;
mod wire;

pub use api::Api;
pub use call::{Event, List, Patch, Propagation, Reply, Watch};
pub use client::{Client, Written};
pub use config::Config;
pub use coracle_transport::Body;
pub use discovery::{Discovered, Discovery};
pub use error::{Cause, Details, Error, Result, Status};
#[doc(no_inline)]
pub use kube::{
    Resource, ResourceExt,
    core::{DynamicObject, PartialObjectMeta},
};
pub use resource::ResourceType;
