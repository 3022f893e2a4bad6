//! Server-side apply without a server.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use coracle_patch::managed::{Topology, Versions};
use serde_json::Value;

/// A kind whose versions differ only in name.
pub struct Alike<'a>(pub Topology<'a>);

impl Versions for Alike<'_> {
    fn topology(&self, _: &str) -> Option<Topology<'_>> {
        Some(self.0)
    }

    async fn convert(&self, mut object: Value, api_version: &str) -> Result<Value, String> {
        object.as_object_mut().ok_or("no object")?.insert("apiVersion".into(), api_version.into());
        Ok(object)
    }
}

/// The outcome of work that has nothing to wait for.
pub fn ready<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => panic!("it waits"),
    }
}
