//! What travels: JSON, or protobuf that is turned into JSON at the edge, so that the rest reads one form.

use bytes::Bytes;
use coracle_schema::{Message, protobuf};
use http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::IgnoredAny};
use serde_json::Value;

use crate::{Error, Result, Status};

const MAX_QUOTED_BYTES: usize = 2048;

/// What identifies an object, read without building the rest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Head {
    #[serde(deserialize_with = "nullable")]
    pub(crate) api_version: String,
    #[serde(deserialize_with = "nullable")]
    pub(crate) kind: String,
    #[serde(deserialize_with = "nullable")]
    pub(crate) metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    #[serde(deserialize_with = "nullable")]
    pub(crate) name: String,
    #[serde(deserialize_with = "nullable")]
    pub(crate) namespace: String,
    #[serde(deserialize_with = "nullable")]
    pub(crate) uid: String,
    #[serde(deserialize_with = "nullable")]
    pub(crate) resource_version: String,
    pub(crate) deletion_timestamp: Option<IgnoredAny>,
    pub(crate) deletion_grace_period_seconds: Option<i64>,
    pub(crate) finalizers: Option<Vec<IgnoredAny>>,
}

/// To Kubernetes, a field that is `null` is absent.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(field: D) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

impl Head {
    pub(crate) fn of(json: &[u8]) -> Self {
        serde_json::from_slice(json).unwrap_or_default()
    }

    /// A custom resource may be called `Status` too, but not in the core group.
    pub(crate) fn is_status(&self) -> bool {
        self.kind == "Status" && matches!(&*self.api_version, "v1" | "")
    }
}

pub(crate) fn decode<K: DeserializeOwned>(json: &[u8]) -> Result<K> {
    serde_json::from_slice(json).map_err(|cause| match Head::of(json).metadata {
        Metadata { name, .. } if name.is_empty() => Error::decode("the reply", cause),
        Metadata { namespace, name, .. } if namespace.is_empty() => Error::decode(name, cause),
        Metadata { namespace, name, .. } => Error::decode(format_args!("{namespace}/{name}"), cause),
    })
}

pub(crate) fn is_protobuf(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(protobuf::MEDIA_TYPE.as_bytes()))
}

pub(crate) fn protobuf_to_json(body: &[u8]) -> Result<Bytes> {
    let unreadable = |cause: &dyn std::fmt::Display| Error::decode("a protobuf reply", cause);
    let envelope = protobuf::Envelope::open(body).map_err(|cause| unreadable(&cause))?;
    let message = Message::of_kind(envelope.api_version, envelope.kind);
    let message = message.ok_or_else(|| unreadable(&format_args!("{:?} is not a built-in kind", envelope.kind)))?;
    Ok(envelope.decode(message).map_err(|cause| unreadable(&cause))?.to_string().into())
}

/// `None` where protobuf would lose something: an unknown kind, or a field that is newer than the table.
pub(crate) fn to_protobuf(json: &[u8]) -> Option<Vec<u8>> {
    let mut object: Value = serde_json::from_slice(json).ok()?;
    let message = Message::of_kind(object["apiVersion"].as_str()?, object["kind"].as_str()?)?;
    message.normalize(&mut object).ok()?.is_empty().then(|| protobuf::encode(message, &object))
}

/// A `Status` in a reply with a good code can still report a failure.
pub(crate) fn success(json: &[u8]) -> Result<Status> {
    #[derive(Deserialize)]
    struct Verdict {
        status: Option<String>,
    }
    let status = decode(json)?;
    if decode::<Verdict>(json)?.status.as_deref() == Some("Success") {
        Ok(status)
    } else {
        Err(Error::Api(Box::new(status)))
    }
}

/// The error in a reply. A proxy or a router may have answered, with text in place of a `Status`.
pub(crate) fn refusal(code: StatusCode, body: &[u8]) -> Error {
    let mut status = decode(body).ok().filter(|_| Head::of(body).is_status()).unwrap_or_else(|| {
        let text = String::from_utf8_lossy(&body[..body.len().min(MAX_QUOTED_BYTES)]);
        let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
        Status { reason, message: text.trim().into(), ..Status::default() }
    });
    status.code = code.as_u16();
    Error::Api(Box::new(status))
}
