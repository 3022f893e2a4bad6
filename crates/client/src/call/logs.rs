use coracle_transport::Body;
use futures_util::{FutureExt, future::BoxFuture};

use super::request::Request;
use crate::Result;

/// Reads a container's log, and yields it as a [`Body`] that arrives in chunks.
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Logs(Request);

impl Logs {
    pub(crate) fn new(request: Request) -> Self {
        Self(request)
    }

    /// Picks one of several containers.
    pub fn container(self, name: &str) -> Self {
        Self(self.0.param("container", name))
    }

    /// Goes on until the container stops.
    pub fn follow(self) -> Self {
        Self(self.0.param("follow", true))
    }

    /// Reads the log from before the last restart.
    pub fn previous(self) -> Self {
        Self(self.0.param("previous", true))
    }

    /// Starts this many lines from the end.
    pub fn tail(self, lines: u32) -> Self {
        Self(self.0.param("tailLines", lines))
    }
}

impl IntoFuture for Logs {
    type Output = Result<Body>;
    type IntoFuture = BoxFuture<'static, Result<Body>>;

    fn into_future(self) -> Self::IntoFuture {
        async move { Ok(self.0.open().await?.into_body()) }.boxed()
    }
}
