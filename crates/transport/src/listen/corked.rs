//! Sends together what an HTTP/2 connection writes in one turn. `h2` flushes after every large frame, which would cost
//! a system call for each response, even when many are ready.

use std::{
    future::poll_fn,
    io::{self, IoSlice, Write},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::server::TlsStream;

use super::{activity::Activity, outgoing::Unsent};
use crate::BoxError;

/// Writes wait in the TLS buffer until that is full, or until [`Self::drive`] ends a turn.
#[derive(Clone)]
pub(super) struct Corked {
    stream: Arc<Mutex<TlsStream<TcpStream>>>,
    /// HTTP/1.1 has one response at a time, and so nothing to gain.
    is_on: bool,
}

impl Corked {
    pub(super) fn new(stream: TlsStream<TcpStream>) -> Self {
        Self { is_on: stream.get_ref().1.alpn_protocol() == Some(b"h2"), stream: Arc::new(Mutex::new(stream)) }
    }

    /// Runs `serving`, which writes to a clone of this, and flushes each time that it pauses.
    pub(super) async fn drive(
        &self,
        serving: impl Future<Output = Result<(), BoxError>>,
        activity: &Arc<Activity>,
    ) -> Result<(), BoxError> {
        let (mut serving, mut _unsent) = (pin!(serving), None);
        poll_fn(|cx| {
            let progress = serving.as_mut().poll(cx);
            let flushed = Pin::new(&mut *self.stream.lock()).poll_flush(cx);
            // `h2` takes these bytes for sent, and without this the connection would pass for idle.
            _unsent = flushed.is_pending().then(|| Unsent::new(activity));
            match (progress, flushed) {
                (Poll::Pending, Poll::Ready(Err(error))) => Poll::Ready(Err(error.into())),
                (progress, _) => progress,
            }
        })
        .await
    }
}

impl AsyncRead for Corked {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream.lock()).poll_read(cx, out)
    }
}

impl AsyncWrite for Corked {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut stream = self.stream.lock();
        match if self.is_on { stream.get_mut().1.writer().write_vectored(parts)? } else { 0 } {
            0 => Pin::new(&mut *stream).poll_write_vectored(cx, parts),
            buffered => Poll::Ready(Ok(buffered)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_on { Poll::Ready(Ok(())) } else { Pin::new(&mut *self.stream.lock()).poll_flush(cx) }
    }

    /// This sends what is waiting first.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream.lock()).poll_shutdown(cx)
    }
}
