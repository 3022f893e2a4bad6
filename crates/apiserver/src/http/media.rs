//! Media types: what a body is in, and what a reply should be in.

use coracle_schema::{DecodeError, Message, json, json::Document, protobuf, yaml};
use http::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::Value;

use crate::{
    error::{ApiError, Result},
    object::Json,
    verbs::PatchType,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    Json,
    Yaml,
    Protobuf,
}

impl Format {
    pub(super) const TEXT: &[Self] = &[Self::Json, Self::Yaml];
    pub(super) const ALL: &[Self] = &[Self::Json, Self::Yaml, Self::Protobuf];

    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Yaml => "application/yaml",
            Self::Protobuf => protobuf::MEDIA_TYPE,
        }
    }

    /// The format of a request's body.
    pub(super) fn of_body(headers: &HeaderMap, supported: &[Self]) -> Result<Self> {
        let given = content_type(headers);
        let found = supported.iter().find(|format| given.is_empty() || given.eq_ignore_ascii_case(format.media_type()));
        found.copied().ok_or_else(|| unsupported(supported.iter().map(|format| format.media_type())))
    }

    pub(super) fn decode(self, bytes: &[u8], message: Option<&'static Message>) -> Result<Document, DecodeError> {
        match (self, message) {
            (Self::Protobuf, Some(message)) => {
                let (envelope, mut document) = (protobuf::Envelope::open(bytes)?, Document::default());
                let named = Message::of_kind(envelope.api_version, envelope.kind);
                document.value = envelope.decode(named.unwrap_or(message))?;
                Ok(document)
            }
            (Self::Yaml, _) => yaml::parse(bytes),
            _ => json::parse(bytes),
        }
    }

    /// Also returns the format used, which is JSON for a kind that has no protobuf form.
    pub(super) fn encode(self, object: &Value) -> (Self, Vec<u8>) {
        match (self, Message::of_kind(object["apiVersion"].text(), object["kind"].text())) {
            (Self::Protobuf, Some(message)) => (self, protobuf::encode(message, object)),
            (Self::Yaml, _) => (self, yaml::to_string(object).into()),
            _ => (Self::Json, format!("{object}\n").into()),
        }
    }
}

fn content_type(headers: &HeaderMap) -> &str {
    let header = headers.get(CONTENT_TYPE).map_or("", |value| value.to_str().unwrap_or("?"));
    header.split(';').next().unwrap_or_default().trim()
}

fn unsupported<'a>(accepted: impl Iterator<Item = &'a str>) -> ApiError {
    let accepted = accepted.collect::<Vec<_>>().join(", ");
    let message =
        format_args!("the body of the request was in an unknown format - accepted media types include: {accepted}");
    ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message)
}

/// `message` is the type of the object, without which there is no strategic merge.
pub(super) fn patch_type(headers: &HeaderMap, message: Option<&'static Message>) -> Result<PatchType> {
    let given = content_type(headers);
    let supported = || PatchType::supported(message);
    let found = supported().find(|patch| patch.media_type() == given);
    found.ok_or_else(|| unsupported(supported().map(PatchType::media_type)))
}

/// One entry of an `Accept` header.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted<'a> {
    pub(super) format: Format,
    /// The kind to convert to, with its group and version, or `""`.
    pub(super) kind: &'a str,
    pub(super) group: &'a str,
    pub(super) version: &'a str,
}

/// What the client accepts, best first. Media types that Coracle never writes are left out.
pub(super) fn wanted(headers: &HeaderMap) -> Vec<Wanted<'_>> {
    let header = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).filter(|value| !value.trim().is_empty());
    let mut entries: Vec<_> = header.unwrap_or("*/*").split(',').filter_map(accept_entry).collect();
    entries.sort_by(|(a, _), (b, _)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    entries.into_iter().map(|(_, wanted)| wanted).collect()
}

/// With its rank: its quality, and whether it is more than a wildcard.
fn accept_entry(entry: &str) -> Option<((f32, bool), Wanted<'_>)> {
    let mut parts = entry.split(';').map(str::trim);
    let media_type = parts.next()?;
    let exact = Format::ALL.iter().find(|format| media_type.eq_ignore_ascii_case(format.media_type()));
    let format = exact.copied().or(matches!(media_type, "*" | "*/*" | "application/*").then_some(Format::Json))?;
    let (mut quality, mut wanted) = (1.0, Wanted { format, ..Wanted::default() });
    for (name, value) in parts.filter_map(|part| part.split_once('=')) {
        match name.trim() {
            "q" => quality = value.trim().parse().unwrap_or(0.0),
            "as" => wanted.kind = value.trim(),
            "g" => wanted.group = value.trim(),
            "v" => wanted.version = value.trim(),
            _ => {}
        }
    }
    Some(((quality, exact.is_some()), wanted))
}

pub(super) fn not_acceptable(formats: &[Format]) -> ApiError {
    let accepted: Vec<_> = formats.iter().map(|format| format.media_type()).collect();
    ApiError::not_acceptable(format_args!("only the following media types are accepted: {}", accepted.join(", ")))
}
