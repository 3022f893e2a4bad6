//! Taking a request in within the server's limits, and keeping its slot while its response holds memory.

use std::time::Duration;

use bytes::Bytes;
use coracle_transport::Body;
use http::{Response, StatusCode, Version};
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::render::CHUNK_BYTES;
use crate::{
    error::{ApiError, Result},
    limits::{Share, Ticket},
    verbs::MAX_OBJECT_BYTES,
};

const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);
/// What a request is charged besides its body, so that those which send nothing are bounded too.
const OVERHEAD_BYTES: usize = 8 << 10;

/// What a request holds of the server's limits.
#[derive(Default)]
pub(super) struct Held {
    room: Option<Share>,
    slot: Option<Share>,
}

impl Held {
    /// Reads the body, and waits for a slot.
    pub(super) async fn take_in(
        &mut self,
        ticket: Option<&Ticket<'_>>,
        mut body: Body,
        version: Version,
        patience: Duration,
    ) -> Result<Bytes> {
        let read = timeout(patience, self.read(ticket, &mut body)).await;
        // A 504 would say that the write may have been made.
        let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "Timeout", "the body did not arrive in time");
        let read = read.map_err(late)?;
        // Closing on an HTTP/1 client that is still sending would show it a reset in place of the answer.
        if read.is_err() && version < Version::HTTP_2 {
            self.room = None;
            let _ = timeout(DISCARD_TIMEOUT, async { while let Ok(Some(_)) = body.chunk().await {} }).await;
        }
        let bytes = read?;
        if let Some(ticket) = ticket {
            self.slot = Some(ticket.slot().await?);
        }
        Ok(bytes)
    }

    async fn read(&mut self, ticket: Option<&Ticket<'_>>, body: &mut Body) -> Result<Bytes> {
        ticket.map_or(Ok(()), Ticket::check_connection)?;
        if body.is_end_stream() {
            return Ok(Bytes::new());
        }
        self.room = ticket.map(Ticket::room_for_body);
        let mut is_too_large = false;
        let mut fits = |length: usize| {
            is_too_large = length > MAX_OBJECT_BYTES;
            !is_too_large && self.room.as_mut().is_none_or(|room| room.grow_to(OVERHEAD_BYTES + length))
        };
        let bytes = if fits(0) { body.read_while(&mut fits).await } else { Ok(None) };
        let bytes = bytes.map_err(|cause| ApiError::bad_request(format_args!("cannot read the body: {cause}")))?;
        bytes.ok_or_else(|| match ticket {
            Some(ticket) if !is_too_large => ticket.refuse_body(),
            _ => ApiError::too_large(format_args!("limit is {MAX_OBJECT_BYTES}")),
        })
    }

    /// A watch, or a large response, keeps its slot until it has been sent.
    pub(super) fn until_sent(self, response: Response<Body>) -> Response<Body> {
        let is_small = response.body().size_hint().exact().is_some_and(|size| size <= CHUNK_BYTES as u64);
        let Some(slot) = self.slot.filter(|_| !is_small) else { return response };
        response.map(|body| {
            // Unlike `map_frame`, this keeps the length.
            Body::new(body.map_err(move |error| {
                let _held = &slot;
                error
            }))
        })
    }
}
