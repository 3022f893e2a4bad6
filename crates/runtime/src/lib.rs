//! Shared informers, work queues, controllers and leader election, for any Kubernetes.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use coracle_client::{Client, ResourceExt};
//! use coracle_runtime::{BoxError, Context, Manager, Next};
//! use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod};
//!
//! async fn reconcile(set: Arc<ReplicaSet>, context: Context) -> Result<Next, BoxError> {
//!     let pods = context.cached::<Pod>().await?.list_in(&set.namespace().unwrap_or_default());
//!     println!("{} shares its namespace with {} Pods", set.name_any(), pods.len());
//!     Ok(Next::Done)
//! }
//!
//! # async fn example() -> Result<(), BoxError> {
//! let mut manager = Manager::new(Client::infer()?);
//! manager.controller::<ReplicaSet>("counter").owns::<Pod>().reconcile(reconcile);
//! manager.run().await?;
//! # Ok(()) }
//! ```
//!
//! [`Informers`], [`WorkQueue`] and [`Election`] also work without a [`Manager`]. Everything here needs a Tokio runtime,
//! and logs through `tracing`.

#![warn(unreachable_pub)]

mod backoff;
pub mod conditions;
mod election;
mod events;
pub mod finalizers;
mod informer;
mod key;
mod manager;
pub mod owners;
mod panics;
mod queue;
mod waiting;

pub use election::Election;
pub use events::Recorder;
pub use informer::{Change, Handler, Index, Informer, InformerBuilder, Informers, Namespaces, Subscription};
pub use key::Key;
pub use manager::{Context, Controller, Manager, Next, RunError};
pub use queue::{Ticket, WorkQueue};
pub use waiting::{retry_on_conflict, wait_until};

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A type that names its resource and can be cached: those of `k8s-openapi`, and whatever derives `CustomResource`.
pub trait Object:
    coracle_client::Resource<DynamicType = (), Scope: 'static> + serde::de::DeserializeOwned + Clone + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: coracle_client::Resource<DynamicType = (), Scope: 'static>
        + serde::de::DeserializeOwned
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// `Api::within`, for types that do not say whether they are namespaced.
fn within<K>(api: &coracle_client::Api<K>, namespace: &str) -> coracle_client::Api<K> {
    api.reading::<coracle_client::DynamicObject>().within(namespace).reading()
}
