//! An object at rest: its JSON, laid out so that every common reply is a copy of bytes.
//!
//! The stored form is `{"apiVersion":…,"kind":…,"metadata":{…},…}` in that order, without a resourceVersion.
//! Decoding splices the revision in.

mod encode;
mod outline;

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::Write,
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use coracle_schema::{Message, protobuf};
use coracle_store::{Record, Revision};
pub(crate) use encode::encode;
use outline::Outline;
use serde::Deserialize;
use serde_json::Value;

use crate::fields::folded;

const API_VERSION: &[u8] = br#"{"apiVersion":""#;
const METADATA: &[u8] = br#""metadata":"#;

/// Which fields a selector reads: the revision of a definition and the place of a version in it, or zeros.
pub(crate) type FieldSet = (Revision, usize);
type Fields = Vec<Box<str>>;
type Label = (Box<str>, Box<str>);

pub(crate) struct Stored {
    json: Bytes,
    /// 0 for an object that was never written, as in a dry run.
    revision: Revision,
    /// Where the value of `metadata` is.
    metadata: Range<usize>,
    /// The length of the `resourceVersion` entry with which the metadata starts.
    stamp: usize,
    outline: Outline,
    /// The revision of a definition whose schema a custom resource is known to fit.
    fits: AtomicU64,
    // Worked out when first asked for, since most objects are never selected on or sent as protobuf.
    labels: OnceLock<Box<[Label]>>,
    fields: OnceLock<Box<(FieldSet, Fields)>>,
    protobuf: OnceLock<Bytes>,
}

impl Stored {
    /// An object that is only being shown.
    pub(crate) fn transient(object: &Value, revision: Revision) -> Self {
        Self::decode(&encode(object), revision).expect("what `encode` writes has metadata")
    }

    /// `head` ends with the metadata's opening brace, and `tail` is what follows.
    fn assemble(head: &[u8], tail: &[u8], outline: Outline, revision: Revision) -> Self {
        let mut stamp = Vec::new();
        if revision > 0 {
            let _ = write!(stamp, r#""resourceVersion":"{revision}"{}"#, if outline.end > 0 { "," } else { "" });
        }
        let metadata = head.len() - 1..head.len() + stamp.len() + outline.end + 1;
        let (fits, labels, fields, protobuf) = Default::default();
        let json = [head, &stamp, tail].concat().into();
        Self { json, revision, metadata, stamp: stamp.len(), outline, fits, labels, fields, protobuf }
    }

    pub(crate) fn json(&self) -> &Bytes {
        &self.json
    }

    /// The JSON after `apiVersion` and `kind`, lacking its opening brace.
    pub(crate) fn untyped_json(&self) -> &[u8] {
        &self.json[self.metadata.start - METADATA.len()..]
    }

    pub(crate) fn metadata_json(&self) -> &[u8] {
        &self.json[self.metadata.clone()]
    }

    /// The pieces of [`Self::metadata_json`] around `managedFields`, which are most of it.
    pub(crate) fn brief_metadata_json(&self) -> [&[u8]; 2] {
        let (json, offset, record) = (self.metadata_json(), 1 + self.stamp, &self.outline.record);
        [&json[..offset + record.start], &json[offset + record.end..]]
    }

    pub(crate) fn has_api_version(&self, api_version: &str) -> bool {
        let rest = self.json.strip_prefix(API_VERSION).and_then(|rest| rest.strip_prefix(api_version.as_bytes()));
        rest.is_some_and(|rest| rest.starts_with(b"\""))
    }

    /// Whether `encoded` is what was stored.
    pub(crate) fn holds(&self, encoded: &[u8]) -> bool {
        let (head, stamped) = self.json.split_at(self.metadata.start + 1);
        encoded.strip_prefix(head) == Some(&stamped[self.stamp..])
    }

    pub(crate) fn value(&self) -> Value {
        serde_json::from_slice(&self.json).unwrap_or_default()
    }

    /// Half the work of [`Self::value`], for whoever need not look inside `managedFields`.
    pub(crate) fn folded(&self) -> Value {
        folded::parse(&self.json)
    }

    pub(crate) fn metadata(&self) -> Value {
        serde_json::from_slice(self.metadata_json()).unwrap_or_default()
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.outline.is_marked
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        #[derive(Deserialize)]
        struct Metadata {
            labels: BTreeMap<Box<str>, Box<str>>,
        }
        let labels = self.labels.get_or_init(|| {
            let metadata = serde_json::from_slice(&self.brief_metadata_json().concat());
            metadata.map(|Metadata { labels }| labels.into_iter().collect()).unwrap_or_default()
        });
        labels.binary_search_by(|(name, _)| (**name).cmp(key)).ok().map(|index| &*labels[index].1)
    }

    /// The values that field selectors compare. Only the first set that is asked for is kept.
    pub(crate) fn fields(&self, set: FieldSet, extract: impl Fn() -> Fields) -> Cow<'_, [Box<str>]> {
        match &**self.fields.get_or_init(|| Box::new((set, extract()))) {
            (kept, fields) if *kept == set => fields.into(),
            _ => extract().into(),
        }
    }

    pub(crate) fn fits(&self, definition: Revision) -> bool {
        self.fits.load(Relaxed) == definition
    }

    pub(crate) fn set_fits(&self, definition: Revision) {
        self.fits.store(definition, Relaxed);
    }

    /// The object as a bare protobuf message.
    pub(crate) fn protobuf(&self, message: &Message) -> &Bytes {
        self.protobuf.get_or_init(|| protobuf::encode_bare(message, &self.folded()).into_boxed_slice().into())
    }
}

impl Record for Stored {
    fn decode(bytes: &[u8], revision: Revision) -> Result<Self, String> {
        let key = bytes.windows(METADATA.len()).position(|window| window == METADATA);
        let start = key.ok_or("the object has no metadata")? + METADATA.len();
        let outline = Outline::read(&bytes[start..]).ok_or("the object's metadata is not a JSON object")?;
        let (head, tail) = bytes.split_at(start + 1);
        Ok(Self::assemble(head, tail, outline, revision))
    }

    fn revision(&self) -> Revision {
        self.revision
    }

    fn at_revision(&self, revision: Revision) -> Self {
        let (head, stamped) = self.json.split_at(self.metadata.start + 1);
        let restamped = Self::assemble(head, &stamped[self.stamp..], self.outline.clone(), revision);
        Self { fits: self.fits.load(Relaxed).into(), ..restamped }
    }

    fn size(&self) -> usize {
        self.json.len()
    }
}
