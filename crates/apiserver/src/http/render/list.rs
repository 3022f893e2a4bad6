//! Lists, which are sent in pieces as the client reads.

use std::sync::Arc;

use bytes::Bytes;
use coracle_schema::{Message, protobuf, protobuf::Envelope};
use coracle_transport::Body;
use futures_util::stream;
use serde_json::{Value, json};

use super::{CHUNK_BYTES, Renderer, View};
use crate::{error::Result, http::media::Format, object::Json, stored::Stored, verbs::Page};

impl Renderer {
    pub(in crate::http) fn list(mut self, page: Page) -> Result<Body> {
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

    /// Go leaves `apiVersion` and `kind` out of the items of a built-in list.
    fn has_untyped_items(&self) -> bool {
        self.view == View::Whole && self.resource.message.is_some()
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
