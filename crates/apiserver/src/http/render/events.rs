//! The response to a watch.

use bytes::Bytes;
use coracle_schema::protobuf;
use coracle_store::Revision;
use coracle_transport::Body;
use futures_util::stream;
use http::{Response, StatusCode};
use serde_json::json;

use super::{CHUNK_BYTES, Renderer, View, append};
use crate::{
    error::{ApiError, Result},
    http::{
        media::Format,
        response::{Endless, reply},
    },
    object::Json,
    stored::Stored,
    verbs::{self, Event, Events},
};

/// Room for what surrounds an object in an event, and for the next object to be a little larger.
const FRAMING_BYTES: usize = 256;

/// A watch that cannot start says so in an event, too.
pub(in crate::http) fn event_stream(events: Result<Events>, renderer: Renderer) -> Response<Body> {
    let content_type = match renderer.format {
        Format::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
        other => other.media_type(),
    };
    let chunks = match events {
        Ok(events) => event_chunks(events, renderer),
        Err(error) => {
            let mut chunk = Vec::new();
            renderer.write_error(&mut chunk, &error);
            chunk.into()
        }
    };
    let mut response = reply(StatusCode::OK, content_type, chunks);
    response.extensions_mut().insert(Endless);
    response
}

/// Events are written only as the client reads them, so a slow client holds no memory and delays no writer.
fn event_chunks(events: Events, renderer: Renderer) -> Body {
    Body::from_stream(stream::unfold(Some((events, renderer)), |watch| async {
        let (mut events, mut renderer) = watch?;
        let (mut chunk, mut next) = (Vec::new(), events.next().await?);
        // Growing would copy what is there. Events that come together tend to be of one size.
        if let Ok(Event::Added(first) | Event::Modified(first)) = &next {
            let each = renderer.size_hint(first) + FRAMING_BYTES;
            chunk.reserve((each * events.at_hand()).min(CHUNK_BYTES) + each);
        }
        loop {
            if let Err(error) = next.and_then(|event| renderer.write_event(&mut chunk, &event)) {
                renderer.write_error(&mut chunk, &error);
                return Some((Ok(chunk.into()), None));
            }
            match (chunk.len() < CHUNK_BYTES).then(|| events.ready()).flatten() {
                Some(event) => next = Ok(event),
                None => return Some((Ok(chunk.into()), Some((events, renderer)))),
            }
        }
    }))
}

impl Renderer {
    fn size_hint(&self, stored: &Stored) -> usize {
        if self.view == View::Whole { stored.json().len() } else { 0 }
    }

    fn write_event(&mut self, out: &mut Vec<u8>, event: &Event) -> Result<()> {
        let (name, object) = match event {
            Event::Added(stored) => ("ADDED", self.object(stored)?),
            Event::Modified(stored) => ("MODIFIED", self.object(stored)?),
            Event::Deleted(change) => match change.departed() {
                Some(departed) => ("DELETED", self.object(departed)?),
                None => return Ok(()),
            },
            Event::DeletedAs(stored) => ("DELETED", self.object(stored)?),
            Event::Bookmark { revision, ends_list } => ("BOOKMARK", self.bookmark(*revision, *ends_list)?),
        };
        self.frame(out, name, &object);
        Ok(())
    }

    fn write_error(&self, out: &mut Vec<u8>, error: &ApiError) {
        self.frame(out, "ERROR", &self.format.encode(error.status()).1);
    }

    fn frame(&self, out: &mut Vec<u8>, name: &str, object: &[u8]) {
        if self.format == Format::Protobuf {
            return protobuf::write_event(out, name, object);
        }
        append(out, [br#"{"type":""#, name.as_bytes(), br#"","object":"#, object.trim_ascii_end(), b"}\n"]);
    }

    fn bookmark(&mut self, revision: Revision, ends_list: bool) -> Result<Bytes> {
        let mut object = json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind, "metadata": {}});
        object.set_at("metadata.annotations", ends_list.then(|| json!({"k8s.io/initial-events-end": "true"})));
        verbs::normalize(self.resource.message, &mut object).map_err(ApiError::internal)?;
        self.object(&self.resource.transient(&object, revision))
    }
}
