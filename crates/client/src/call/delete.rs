use std::{marker::PhantomData, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    object,
    request::{JSON, Request, to_json},
};
use crate::{Reply, Result};

/// What deleting an object does to those that it owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Propagation {
    /// The owner goes at once, and they follow.
    Background,
    /// They go first, and the owner waits for those that block it.
    Foreground,
    /// They stay, and lose their reference to the owner.
    Orphan,
}

macro_rules! delete_options {
    () => {
        /// Says what becomes of dependents. Most kinds default to [`Propagation::Background`].
        pub fn propagation(mut self, propagation: Propagation) -> Self {
            self.options["propagationPolicy"] = json!(propagation);
            self
        }

        /// How long a Pod has to stop, rounded up to whole seconds.
        pub fn grace_period(mut self, period: Duration) -> Self {
            self.options["gracePeriodSeconds"] = json!(period.as_secs_f64().ceil() as i64);
            self
        }

        /// Runs every check and returns the result, but deletes nothing.
        pub fn dry_run(mut self) -> Self {
            self.options["dryRun"] = json!(["All"]);
            self.request = self.request.param("dryRun", "All");
            self
        }
    };
}

fn no_options() -> Value {
    json!({"apiVersion": "v1", "kind": "DeleteOptions"})
}

/// Deletes one object, and yields a [`Reply`].
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Delete<K> {
    request: Request,
    options: Value,
    objects: PhantomData<fn() -> K>,
}

impl<K> Delete<K> {
    pub(crate) fn new(request: Request) -> Self {
        Self { request, options: no_options(), objects: PhantomData }
    }

    delete_options!();

    /// Ends in a conflict if the name now belongs to another object.
    pub fn if_uid(mut self, uid: &str) -> Self {
        self.options["preconditions"]["uid"] = uid.into();
        self
    }

    /// Ends in a conflict if the object has changed.
    pub fn if_resource_version(mut self, version: &str) -> Self {
        self.options["preconditions"]["resourceVersion"] = version.into();
        self
    }
}

impl<K: DeserializeOwned + 'static> IntoFuture for Delete<K> {
    type Output = Result<Reply<K>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        object::reply(self.request.with_body(JSON, to_json(&self.options))).boxed()
    }
}

/// Deletes many objects, one by one: after a failure, some may be gone.
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct DeleteAll {
    request: Request,
    options: Value,
}

impl DeleteAll {
    pub(crate) fn new(mut request: Request) -> Self {
        // The reply lists what was deleted, and is not read.
        request.endpoint.metadata_only = true;
        Self { request, options: no_options() }
    }

    selectors!();
    delete_options!();
}

impl IntoFuture for DeleteAll {
    type Output = Result<()>;
    type IntoFuture = BoxFuture<'static, Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        async move { self.request.with_body(JSON, to_json(&self.options)).fetch().await.map(drop) }.boxed()
    }
}
