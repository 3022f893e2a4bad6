//! Noticing that a client has stopped reading a response. A response with nothing to say is never stalled.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::{Pin, pin},
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, Bytes};
use http_body::{Frame, SizeHint};
use tokio::time::sleep;

use super::activity::Activity;
use crate::{Body, BoxError};

/// A larger chunk is sent in parts, so that a slow reader shows progress.
pub(super) const PART_BYTES: usize = 128 << 10;

/// Counts a request as under way, until it is dropped.
pub(super) struct Exchange(Arc<Activity>);

impl Exchange {
    pub(super) fn begin(activity: &Arc<Activity>) -> Self {
        activity.begun.fetch_add(1, Relaxed);
        Self(activity.clone())
    }

    pub(super) fn answer(self, body: Body) -> Outgoing {
        Outgoing { body, rest: Bytes::new(), awaiting_room: None, exchange: self }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}

/// A response's body, whose chunks are counted until they are written.
pub(super) struct Outgoing {
    body: Body,
    rest: Bytes,
    /// From one part until hyper asks for the next. It may have dropped the first, and be stuck flushing TLS.
    awaiting_room: Option<Unsent>,
    exchange: Exchange,
}

impl Outgoing {
    fn next_part(&mut self) -> Part {
        let bytes =
            if self.rest.len() > PART_BYTES { self.rest.split_to(PART_BYTES) } else { std::mem::take(&mut self.rest) };
        self.awaiting_room = (!http_body::Body::is_end_stream(self)).then(|| Unsent::new(&self.exchange.0));
        Part { bytes, _unsent: Unsent::new(&self.exchange.0) }
    }
}

impl http_body::Body for Outgoing {
    type Data = Part;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Part>, BoxError>>> {
        self.awaiting_room = None;
        let frame = if self.rest.is_empty() {
            Turn::Server.begin();
            ready!(Pin::new(&mut self.body).poll_frame(cx))
        } else {
            Some(Ok(Frame::data(std::mem::take(&mut self.rest))))
        };
        Turn::Client.begin();
        let first_part = |bytes| {
            self.rest = bytes;
            self.next_part()
        };
        Poll::Ready(frame.map(|frame| Ok(frame?.map_data(first_part))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map_or_else(SizeHint::default, |size| SizeHint::with_exact(size + self.rest.len() as u64))
    }
}

/// hyper drops it when it has been written.
pub(super) struct Part {
    bytes: Bytes,
    _unsent: Unsent,
}

impl Buf for Part {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

/// Tells the listener that something waits for the client to read, until it is dropped.
pub(super) struct Unsent {
    activity: Arc<Activity>,
    generation: usize,
}

impl Unsent {
    pub(super) fn new(activity: &Arc<Activity>) -> Self {
        let generation = activity.young.load(Relaxed);
        activity.unsent[generation].fetch_add(1, Relaxed);
        Self { activity: activity.clone(), generation }
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.activity.unsent[self.generation].fetch_sub(1, Relaxed);
    }
}

/// Whom an HTTP/2 stream waits for.
#[derive(Clone, Copy)]
enum Turn {
    Server,
    /// hyper has a new part in hand, and needs a flow-control window to send it.
    Client,
    /// The same, and the timer runs.
    ClientStill,
}

tokio::task_local!(static TURN: Cell<Turn>);

impl Turn {
    /// HTTP/1.1 has no streams, and so no turns.
    fn begin(self) {
        let _ = TURN.try_with(|turn| turn.set(self));
    }
}

/// Runs each HTTP/2 stream in a task, and drops one whose window stays shut for this long, which resets it.
#[derive(Clone)]
pub(super) struct Streams(pub(super) Duration);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let patience = self.0;
        tokio::spawn(TURN.scope(Cell::new(Turn::Server), async move {
            let (mut stream, mut timer) = (pin!(stream), None);
            poll_fn(|cx| {
                if stream.as_mut().poll(cx).is_ready() {
                    return Poll::Ready(());
                }
                match TURN.with(Cell::get) {
                    Turn::Server => timer = None,
                    Turn::Client => {
                        timer = Some(Box::pin(sleep(patience)));
                        Turn::ClientStill.begin();
                    }
                    Turn::ClientStill => {}
                }
                timer.as_mut().map_or(Poll::Pending, |timer| timer.as_mut().poll(cx))
            })
            .await;
        }));
    }
}
