//! Objects, lists and events in the form that a client asked for.
//!
//! The common forms are copies of stored bytes. The rest go through a `Value`.

use std::sync::Arc;

use bytes::Bytes;
use coracle_schema::{Message, protobuf, protobuf::Envelope};
use coracle_store::Revision;
use coracle_transport::Body;
use futures_util::stream;
use serde_json::{Value, json};

use super::{
    Call,
    media::{self, Format, Wanted},
    route::Verb,
};
use crate::{
    catalog::Resource,
    clock::Clock,
    error::{ApiError, Result},
    fields::folded,
    object::{Json, Object},
    scale,
    stored::Stored,
    table::Columns,
    verbs::{Event, Page},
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

/// What each row of a table carries besides its cells.
#[derive(Clone, Copy, PartialEq)]
enum Row {
    Bare,
    Metadata,
    Object,
}

pub(super) struct Renderer {
    /// For the ages in tables.
    clock: Arc<Clock>,
    resource: Arc<Resource>,
    pub(super) format: Format,
    view: View,
    /// The version of `meta.k8s.io` in which views are written.
    meta_version: &'static str,
    /// A watch sends a table's columns only once.
    columns_sent: bool,
}

impl Renderer {
    pub(super) fn negotiate(call: &Call<'_>, resource: &Arc<Resource>, verb: Verb) -> Result<Self> {
        let Call { server, headers, query, .. } = *call;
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

    pub(super) fn list(mut self, page: Page) -> Result<Body> {
        let mut metadata = json!({"resourceVersion": page.revision.to_string()});
        metadata.set("continue", page.next);
        metadata.set("remainingItemCount", page.remaining);
        if self.view == View::Whole && self.resource.message.is_none() {
            metadata.set_default("continue", "");
        }
        if let View::Table(row) = self.view {
            let table = self.table(row, None, metadata, page.items.iter().map(Arc::as_ref))?;
            return Ok(self.format.encode(&table).1.into());
        }
        let items = match self.view {
            View::Whole => page.items.iter().map(|stored| self.resource.served(stored)).collect::<Result<_>>()?,
            _ => page.items,
        };
        match self.format {
            Format::Json => Ok(self.json_list(&metadata, items)),
            Format::Protobuf => self.protobuf_list(&metadata, &items),
            Format::Yaml => {
                let mut items = items.iter().map(|stored| self.value(stored)).collect::<Result<Vec<_>>>()?;
                for item in items.iter_mut().filter(|_| self.has_untyped_items()) {
                    item.unset("apiVersion");
                    item.unset("kind");
                }
                let Envelope { api_version, kind, .. } = self.envelope(true, &[]);
                let list = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "items": items});
                Ok(self.format.encode(&list).1.into())
            }
        }
    }

    pub(super) fn write_event(&mut self, out: &mut Vec<u8>, event: &Event) -> Result<()> {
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

    pub(super) fn write_error(&self, out: &mut Vec<u8>, error: &ApiError) {
        self.frame(out, "ERROR", &self.format.encode(error.status()).1);
    }

    fn frame(&self, out: &mut Vec<u8>, name: &str, object: &[u8]) {
        if self.format == Format::Protobuf {
            return protobuf::write_event(out, name, object);
        }
        for piece in [br#"{"type":""#, name.as_bytes(), br#"","object":"#, object.trim_ascii_end(), b"}\n"] {
            out.extend_from_slice(piece);
        }
    }

    fn bookmark(&mut self, revision: Revision, ends_list: bool) -> Result<Bytes> {
        let mut object = json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind, "metadata": {}});
        object.set_at("metadata.annotations", ends_list.then(|| json!({"k8s.io/initial-events-end": "true"})));
        crate::verbs::normalize(self.resource.message, &mut object).map_err(ApiError::internal)?;
        self.object(&self.resource.transient(&object, revision))
    }

    fn value(&self, stored: &Stored) -> Result<Value> {
        if self.view == View::Whole { self.resource.read(stored) } else { Ok(self.partial(stored)) }
    }

    fn partial(&self, stored: &Stored) -> Value {
        json!({"apiVersion": self.meta_version, "kind": PARTIAL, "metadata": stored.metadata()})
    }

    fn write_partial(&self, out: &mut Vec<u8>, stored: &Stored) {
        let (version, kind) = (self.meta_version.as_bytes(), br#"","kind":"PartialObjectMetadata","metadata":"#);
        for piece in [br#"{"apiVersion":""#, version, kind, stored.metadata_json(), b"}"] {
            out.extend_from_slice(piece);
        }
    }

    /// Go leaves `apiVersion` and `kind` out of the items of a built-in list.
    fn has_untyped_items(&self) -> bool {
        self.view == View::Whole && self.resource.message.is_some()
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

    fn json_list(self, metadata: &Value, items: Vec<Arc<Stored>>) -> Body {
        let Envelope { api_version, kind, .. } = self.envelope(true, &[]);
        let opening = format!(r#"{{"kind":"{kind}","apiVersion":"{api_version}","metadata":{metadata},"items":["#);
        chunked(opening.into(), items.into_iter().enumerate(), b"]}\n", move |out, (index, stored)| {
            out.extend((index > 0).then_some(b','));
            if self.has_untyped_items() {
                out.push(b'{');
                out.extend_from_slice(stored.untyped_json());
            } else if self.view == View::Whole {
                out.extend_from_slice(stored.json());
            } else {
                self.write_partial(out, &stored);
            }
        })
    }

    fn protobuf_list(&self, metadata: &Value, items: &[Arc<Stored>]) -> Result<Body> {
        let list_meta = Message::named("io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta");
        let metadata = protobuf::encode_bare(list_meta.expect("every release has ListMeta"), metadata);
        let mut fields = vec![(protobuf::field_header(1, metadata.len()), Bytes::from(metadata))];
        for stored in items {
            let item = self.bare_protobuf(stored)?;
            fields.push((protobuf::field_header(2, item.len()), item));
        }
        let opening =
            self.envelope(true, &[]).opening(fields.iter().map(|(header, item)| header.len() + item.len()).sum());
        Ok(chunked(opening, fields.into_iter(), Envelope::CLOSING, |out, (header, item)| {
            out.extend_from_slice(&header);
            out.extend_from_slice(&item);
        }))
    }

    fn single_row(&mut self, row: Row, scale: Option<&dyn Columns>, stored: &Stored) -> Result<Bytes> {
        let metadata = json!({"resourceVersion": stored.metadata()["resourceVersion"]});
        let table = self.table(row, scale, metadata, [stored])?;
        Ok(self.format.encode(&table).1.into())
    }

    /// `scale` has the columns if the items are scales, and not objects of the resource.
    fn table<'a>(
        &mut self,
        row: Row,
        scale: Option<&dyn Columns>,
        metadata: Value,
        items: impl IntoIterator<Item = &'a Stored>,
    ) -> Result<Value> {
        let (now, builtin) = (self.clock.now(), self.resource.rules.columns());
        let custom = self.resource.custom.as_ref().filter(|_| scale.is_none());
        let columns: &dyn Columns = match custom {
            Some(custom) => custom.columns(),
            None => scale.unwrap_or(&builtin),
        };
        let rows = items.into_iter().map(|stored| {
            let mut object = custom.map_or_else(|| Ok(stored.folded()), |custom| custom.read(stored))?;
            let cells = columns.cells(&object, now);
            let object = match row {
                Row::Bare => Value::Null,
                Row::Metadata => self.partial(stored),
                Row::Object if scale.is_some() => object,
                Row::Object => {
                    folded::unfold(&mut object);
                    self.resource.convert(object, &self.resource.api_version)?
                }
            };
            Ok(Value::from_iter([("cells", cells), ("object", object)]))
        });
        let rows = rows.collect::<Result<Value>>()?;
        let first = !std::mem::replace(&mut self.columns_sent, true);
        let definitions = first.then(|| columns.definitions());
        let mut table = json!({"apiVersion": self.meta_version, "kind": "Table", "columnDefinitions": definitions});
        table.set("metadata", metadata);
        table.set("rows", rows);
        Ok(table)
    }
}

impl Row {
    fn parse(include: &str) -> Result<Self> {
        match include {
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            "None" => Ok(Self::Bare),
            other => Err(ApiError::bad_request(format_args!(
                "Unable to convert to Table as requested: includeObject: Invalid value: {other:?}: \
                 must be 'Metadata', 'Object', 'None', or empty"
            ))),
        }
    }
}

fn chunked<T>(
    opening: Vec<u8>,
    mut items: impl Iterator<Item = T> + Send + 'static,
    closing: &'static [u8],
    write: impl Fn(&mut Vec<u8>, T) + Send + 'static,
) -> Body {
    let mut next = Some(opening);
    Body::from_stream(stream::iter(std::iter::from_fn(move || {
        let mut chunk = next.take()?;
        for item in items.by_ref() {
            write(&mut chunk, item);
            if chunk.len() >= CHUNK_BYTES {
                next = Some(Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 4));
                return Some(Ok(chunk.into()));
            }
        }
        chunk.extend_from_slice(closing);
        Some(Ok(chunk.into()))
    })))
}
