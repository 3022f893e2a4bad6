//! Objects, lists and events in the form that a client asked for.
//!
//! The common forms are copies of stored bytes. The rest go through a `Value`.

mod events;
mod list;
mod table;

use std::sync::Arc;

use bytes::Bytes;
use coracle_schema::{Message, protobuf, protobuf::Envelope};
pub(super) use events::event_stream;
use serde_json::{Value, json};
use table::Row;

use super::{
    Call,
    media::{self, Format, Wanted},
    route::Verb,
};
use crate::{
    catalog::Resource,
    clock::Clock,
    error::{ApiError, Result},
    object::{Json, Object},
    scale,
    stored::Stored,
};

const PARTIAL: &str = "PartialObjectMetadata";
const PARTIAL_LIST: &str = "PartialObjectMetadataList";
/// A long list or run of events is sent in pieces of about this size, so that it is never all in memory.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum View {
    Whole,
    Metadata,
    Table(Row),
}

pub(super) struct Renderer {
    /// For the ages in tables.
    clock: Arc<Clock>,
    resource: Arc<Resource>,
    pub(super) format: Format,
    view: View,
    /// Whether a view of the metadata may leave out `managedFields`.
    is_brief: bool,
    /// The version of `meta.k8s.io` in which views are written.
    meta_version: &'static str,
    /// A watch sends a table's columns only once.
    columns_sent: bool,
}

impl Renderer {
    pub(super) fn negotiate(call: &Call<'_>, resource: &Arc<Resource>, verb: Verb) -> Result<Self> {
        let Call { server, headers, query, is_brief, .. } = *call;
        let formats: &[_] = match (verb, resource.message) {
            (Verb::Watch, Some(_)) => &[Format::Json, Format::Protobuf],
            (Verb::Watch, None) => &[Format::Json],
            (_, Some(_)) => Format::ALL,
            (_, None) => Format::TEXT,
        };
        let possible = |wanted: &Wanted<'_>| {
            let known = wanted.group == "meta.k8s.io" && matches!(wanted.version, "v1" | "v1beta1");
            match wanted.kind {
                "" => formats.contains(&wanted.format),
                "Table" => known && wanted.format != Format::Protobuf && formats.contains(&wanted.format),
                PARTIAL | PARTIAL_LIST if wanted.format == Format::Protobuf => known && wanted.version == "v1",
                PARTIAL | PARTIAL_LIST => known && formats.contains(&wanted.format),
                _ => false,
            }
        };
        let wanted = media::wanted(headers).into_iter().find(possible).ok_or_else(|| media::not_acceptable(formats))?;
        let mismatch = |is| format!("you requested {}, but the requested object {is} a list", wanted.kind);
        let view = match (wanted.kind, verb) {
            ("", _) => View::Whole,
            ("Table", _) => View::Table(Row::parse(query.text("includeObject"))?),
            (PARTIAL, Verb::List) => return Err(ApiError::not_acceptable(mismatch("is"))),
            (PARTIAL, _) | (_, Verb::List | Verb::DeleteCollection) => View::Metadata,
            _ => return Err(ApiError::not_acceptable(mismatch("is not"))),
        };
        let meta_version = if wanted.version == "v1beta1" { "meta.k8s.io/v1beta1" } else { "meta.k8s.io/v1" };
        Ok(Self {
            clock: server.clock.clone(),
            resource: resource.clone(),
            format: wanted.format,
            view,
            is_brief,
            meta_version,
            columns_sent: false,
        })
    }

    /// Whether it shows more of an object than its metadata.
    pub(super) fn shows_content(&self) -> bool {
        self.view != View::Metadata
    }

    pub(super) fn object(&mut self, stored: &Stored) -> Result<Bytes> {
        match (self.view, self.format) {
            (View::Whole, Format::Json) => {
                Ok(self.resource.converted(stored)?.as_ref().unwrap_or(stored).json().clone())
            }
            (View::Metadata, Format::Json) => {
                let mut json = Vec::new();
                self.write_partial(&mut json, stored);
                Ok(json.into())
            }
            (_, Format::Protobuf) => Ok(self.envelope(false, &self.bare_protobuf(stored)?).seal().into()),
            (View::Table(row), _) => self.single_row(row, None, stored),
            (_, Format::Yaml) => Ok(self.format.encode(&self.value(stored)?).1.into()),
        }
    }

    /// A `Scale` has columns of its own, and is in no version of the resource.
    pub(super) fn scale(&mut self, scale: Value) -> Result<Bytes> {
        let revision = scale.meta()["resourceVersion"].text().parse().unwrap_or(0);
        match self.view {
            View::Whole => Ok(self.format.encode(&scale).1.into()),
            View::Metadata => self.object(&Stored::transient(&scale, revision)),
            View::Table(row) => self.single_row(row, Some(&scale::COLUMNS), &Stored::transient(&scale, revision)),
        }
    }

    fn value(&self, stored: &Stored) -> Result<Value> {
        if self.view == View::Whole { self.resource.read(stored) } else { Ok(self.partial(stored)) }
    }

    fn partial(&self, stored: &Stored) -> Value {
        json!({"apiVersion": self.meta_version, "kind": PARTIAL, "metadata": stored.metadata()})
    }

    fn write_partial(&self, out: &mut Vec<u8>, stored: &Stored) {
        let (version, kind) = (self.meta_version.as_bytes(), br#"","kind":"PartialObjectMetadata","metadata":"#);
        let [start, end] = if self.is_brief { stored.brief_metadata_json() } else { [stored.metadata_json(), b""] };
        append(out, [br#"{"apiVersion":""#, version, kind, start, end, b"}"]);
    }

    fn envelope<'a>(&'a self, list: bool, raw: &'a [u8]) -> Envelope<'a> {
        let (api_version, kind) = match (self.view, list) {
            (View::Whole, false) => (&*self.resource.api_version, &*self.resource.kind),
            (View::Whole, true) => (&*self.resource.api_version, &*self.resource.list_kind),
            (_, false) => (self.meta_version, PARTIAL),
            (_, true) => (self.meta_version, PARTIAL_LIST),
        };
        Envelope { api_version, kind, raw }
    }

    fn bare_protobuf(&self, stored: &Stored) -> Result<Bytes> {
        if let (View::Whole, Some(message)) = (self.view, self.resource.message) {
            return Ok(self.resource.converted(stored)?.as_ref().unwrap_or(stored).protobuf(message).clone());
        }
        let metadata = protobuf::encode_bare(Message::object_meta(), &stored.metadata());
        Ok([protobuf::field_header(1, metadata.len()), metadata].concat().into())
    }
}

/// Grows `out` at most once.
fn append<const N: usize>(out: &mut Vec<u8>, pieces: [&[u8]; N]) {
    out.reserve(pieces.iter().map(|piece| piece.len()).sum());
    pieces.into_iter().for_each(|piece| out.extend_from_slice(piece));
}
