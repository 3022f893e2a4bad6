//! YAML as kubectl reads it: version 1.1, where `yes` is true and `0755` is octal.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, SerializerOptions};

use crate::{
    DecodeError, MAX_DEPTH,
    json::{Dialect, Document},
    text,
};

/// Aliases may add this many nodes and bytes to a document, beyond a small multiple of its own size.
const ALIAS_ALLOWANCE: usize = 100_000;

/// Reads the documents of a YAML stream or a sequence of JSON objects, in any encoding that
/// [`text::decode`] knows. Empty documents are left out. An error ends the sequence.
pub fn documents(bytes: &[u8]) -> Vec<Result<Document, DecodeError>> {
    let text = match text::decode(bytes) {
        Ok(text) => text,
        Err(error) => return vec![Err(error)],
    };
    // A leading brace can also open a YAML flow mapping.
    if text.trim_start().starts_with('{') {
        let stream = serde_json::Deserializer::from_str(&text).into_iter();
        if let Ok(documents) = stream.map(|parsed| parsed.map(|FromJson(document)| Ok(document))).collect() {
            return documents;
        }
    }
    on_a_large_stack(|| yaml_documents(&text))
}

/// An unoptimised build of the YAML library needs more stack for `MAX_DEPTH` levels than a thread has.
fn on_a_large_stack<T>(work: impl FnOnce() -> T) -> T {
    const NEEDED: usize = MAX_DEPTH * (64 << 10);
    stacker::maybe_grow(NEEDED, NEEDED, work)
}

fn yaml_documents(text: &str) -> Vec<Result<Document, DecodeError>> {
    let mut documents = Vec::new();
    for parsed in serde_saphyr::read_with_options(&mut text.as_bytes(), options(text.len())) {
        match parsed {
            Ok(FromYaml(document)) if document.value.is_null() => {}
            Ok(FromYaml(document)) => documents.push(Ok(document)),
            Err(error) => {
                documents.push(Err(DecodeError::new(error.to_string())));
                break;
            }
        }
    }
    documents
}

/// Reads the first document, as the API server does. Without one, the value is null.
pub fn parse(bytes: &[u8]) -> Result<Document, DecodeError> {
    documents(bytes).into_iter().next().unwrap_or_else(|| Ok(Document::default()))
}

/// Writes `value` so that a YAML 1.1 reader gets it back.
pub fn to_string(value: &Value) -> String {
    let mut options = SerializerOptions::default();
    options.compact_list_indent = true;
    options.folded_wrap_chars = usize::MAX;
    // JSON is YAML too, should the writer ever refuse a value.
    on_a_large_stack(|| serde_saphyr::to_string_with_options(value, options)).unwrap_or_else(|_| value.to_string())
}

/// The limits grow with the input, since real bundles of definitions are far beyond the parser's defaults.
fn options(length: usize) -> Options {
    let allowance = length * 2 + ALIAS_ALLOWANCE;
    let mut budget = Budget::default();
    budget.max_reader_input_bytes = None;
    budget.max_depth = MAX_DEPTH;
    budget.max_documents = allowance;
    budget.max_events = allowance;
    budget.max_nodes = allowance;
    budget.max_aliases = allowance;
    budget.max_anchors = allowance;
    budget.max_merge_keys = allowance;
    budget.max_total_scalar_bytes = allowance * 4;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = allowance;
    options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
    options.legacy_octal_numbers = true;
    options.allow_numeric_underscores = true;
    options.no_schema = true;
    options.emit_comments = false;
    options.with_snippet = false;
    options
}

struct FromJson(Document);
struct FromYaml(Document);

impl<'de> Deserialize<'de> for FromJson {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Document::read(reader, Dialect::Json).map(Self)
    }
}

impl<'de> Deserialize<'de> for FromYaml {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Document::read(reader, Dialect::Yaml).map(Self)
    }
}
