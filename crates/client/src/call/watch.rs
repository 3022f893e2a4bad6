use std::{
    fmt,
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use coracle_transport::Body;
use futures_util::{FutureExt, Stream, future::BoxFuture};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{frames::Frames, request::Request};
use crate::{Error, Result, wire};

/// Something that happened to a collection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<K> {
    /// An object was created, or entered the selection.
    Added(K),
    /// An object changed.
    Modified(K),
    /// An object was removed, or left the selection. This is its last state.
    Deleted(K),
    /// Nothing else has happened up to a version.
    #[non_exhaustive]
    Bookmark {
        /// A new watch can go on from here.
        resource_version: String,
        /// The events so far were the whole of a [streaming list](Watching::streaming_list).
        ends_list: bool,
    },
}

/// Opens a [`Watch`]. Unless told where to start, it first adds every object that exists.
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Watching<K> {
    request: Request,
    objects: PhantomData<fn() -> K>,
}

impl<K> Watching<K> {
    pub(crate) fn new(request: Request) -> Self {
        Self { request: request.param("watch", true), objects: PhantomData }
    }

    selectors!();

    /// Sends what happened after a resourceVersion.
    pub fn after(self, resource_version: &str) -> Self {
        Self::new(self.request.param("resourceVersion", resource_version))
    }

    /// Asks for an [`Event::Bookmark`] from time to time.
    pub fn bookmarks(self) -> Self {
        Self::new(self.request.param("allowWatchBookmarks", true))
    }

    /// Adds every object that exists, marks the end of those with a bookmark, and goes on from there.
    pub fn streaming_list(self) -> Self {
        Self::new(self.request.param("sendInitialEvents", true).param("resourceVersionMatch", "NotOlderThan"))
            .bookmarks()
    }

    /// Has the server end the watch after this long.
    pub fn lasting(self, duration: Duration) -> Self {
        Self::new(self.request.param("timeoutSeconds", duration.as_secs().max(1)))
    }
}

impl<K: 'static> IntoFuture for Watching<K> {
    type Output = Result<Watch<K>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        async move {
            let (head, body) = self.request.open().await?.into_parts();
            Ok(Watch { body: Some(body), frames: Frames::new(wire::is_protobuf(&head.headers)), objects: PhantomData })
        }
        .boxed()
    }
}

/// A stream of events over one request.
///
/// It goes on after an [`Error::Decode`], which names an object that does not fit `K`. Any other error is its last item.
pub struct Watch<K> {
    /// `None` once it has ended.
    body: Option<Body>,
    frames: Frames,
    objects: PhantomData<fn() -> K>,
}

impl<K: DeserializeOwned> Watch<K> {
    /// The next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Result<Event<K>>> {
        futures_util::StreamExt::next(self).await
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Event<K>>>> {
        while let Some(body) = &mut self.body {
            if let Some(change) = self.frames.next_change() {
                return Poll::Ready(Ok(Some(change)));
            }
            if let Some((name, object)) = self.frames.next()? {
                return Poll::Ready(event(&name, &object?).map(Some));
            }
            let chunk = ready!(std::pin::pin!(body.chunk()).poll(context));
            match chunk.map_err(Error::transport)? {
                Some(chunk) => self.frames.push(&chunk),
                None if self.frames.is_between_events() => self.body = None,
                None => return Poll::Ready(Err(Error::transport("the watch ended in the middle of an event"))),
            }
        }
        Poll::Ready(Ok(None))
    }
}

impl<K: DeserializeOwned> Stream for Watch<K> {
    type Item = Result<Event<K>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let item = ready!(self.poll_event(context)).transpose();
        if matches!(&item, Some(Err(error)) if !matches!(error, Error::Decode { .. })) {
            self.body = None;
        }
        Poll::Ready(item)
    }
}

fn event<K: DeserializeOwned>(name: &str, json: &[u8]) -> Result<Event<K>> {
    match name {
        "ADDED" => wire::decode(json).map(Event::Added),
        "MODIFIED" => wire::decode(json).map(Event::Modified),
        "DELETED" => wire::decode(json).map(Event::Deleted),
        "BOOKMARK" => wire::decode(json).map(|object: Value| Event::Bookmark {
            resource_version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into(),
            ends_list: object["metadata"]["annotations"]["k8s.io/initial-events-end"] == "true",
        }),
        "ERROR" => Err(wire::decode(json).map_or_else(Error::transport, Error::Api)),
        other => Err(Error::transport(format!("the watch has an event of the unknown type {other:?}"))),
    }
}

impl<K> fmt::Debug for Watch<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("ended", &self.body.is_none()).finish_non_exhaustive()
    }
}
