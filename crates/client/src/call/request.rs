//! What all calls share: checking one, turning it into HTTP, and reading its reply.

use bytes::Bytes;
use coracle_schema::{Message, names, protobuf};
use coracle_transport::Body;
use http::{
    Method, Response,
    header::{ACCEPT, CONTENT_TYPE},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::{
    Error, Reply, Result, Written,
    api::Endpoint,
    wire::{self, Head},
};

pub(crate) const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(super) endpoint: Endpoint,
    method: Method,
    name: Option<String>,
    query: Vec<(&'static str, String)>,
    body: Option<(&'static str, Payload)>,
    /// Found while building, and reported when awaited.
    mistake: Option<Error>,
}

/// A body may be a Secret, so it is never shown.
#[derive(Clone)]
struct Payload(Bytes);

impl std::fmt::Debug for Payload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Request {
    pub(crate) fn new(endpoint: Endpoint, method: Method) -> Self {
        Self { endpoint, method, name: None, query: Vec::new(), body: None, mistake: None }
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub(crate) fn param(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.retain(|(other, _)| *other != name);
        self.query.extend(Some((name, value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(other, _)| *other == name).map(|(_, value)| value.as_str())
    }

    /// A second selector adds to the first. Replacing it could widen a deletion.
    pub(super) fn narrowed(self, name: &'static str, selector: &str) -> Self {
        let terms: Vec<_> = self.value(name).into_iter().chain([selector]).filter(|terms| !terms.is_empty()).collect();
        let joined = terms.join(",");
        self.param(name, joined)
    }

    pub(crate) fn with_body(mut self, media_type: &'static str, body: Result<Vec<u8>>) -> Self {
        match body {
            Ok(body) => self.body = Some((media_type, Payload(body.into()))),
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    /// Sends `object`, to the name and namespace that it has.
    pub(crate) fn sending(mut self, object: &impl Serialize) -> Self {
        let body = to_json(object).and_then(|json| self.address(json));
        let media_type = if self.method == Method::PATCH { APPLY } else { JSON };
        self.with_body(media_type, body)
    }

    pub(super) fn sent(&self) -> Option<Bytes> {
        self.body.as_ref().filter(|(media_type, _)| *media_type == JSON).map(|(_, body)| body.0.clone())
    }

    fn address(&mut self, json: Vec<u8>) -> Result<Vec<u8>> {
        let resource = self.endpoint.resource.clone();
        let head: Head = serde_json::from_slice(&json).map_err(|_| not_an_object())?;
        if self.endpoint.metadata_only && self.method != Method::PATCH {
            return Err(Error::Request(
                "writing metadata alone would erase the rest of the object; use a patch".into(),
            ));
        }
        if self.method != Method::POST || self.endpoint.subresource.is_some() {
            self.name = Some(head.metadata.name.clone());
        }
        match (&*self.endpoint.namespace, &*head.metadata.namespace) {
            ("", own) if resource.namespaced => self.endpoint.namespace = own.into(),
            (called, own) if resource.namespaced && !own.is_empty() && own != called => {
                return Err(Error::Request(format!(
                    "an object in namespace {own:?} cannot be sent to namespace {called:?}"
                )));
            }
            _ => {}
        }
        // Any other subresource may have a kind of its own.
        if self.endpoint.subresource.as_deref().is_some_and(|name| name != "status") {
            return Ok(json);
        }
        let types = [("apiVersion", &*head.api_version, &resource.api_version), ("kind", &*head.kind, &resource.kind)];
        if types.iter().any(|(_, given, expected)| !given.is_empty() && given != expected) {
            let (given, expected) =
                ([types[0].1, types[1].1].join(" "), format!("{} {}", resource.api_version, resource.kind));
            return Err(Error::Request(format!("a {} cannot be sent to the endpoint of {expected}", given.trim())));
        }
        if types.iter().all(|(_, given, _)| !given.is_empty()) {
            return Ok(json);
        }
        let mut object: serde_json::Map<_, _> = serde_json::from_slice(&json).map_err(|_| not_an_object())?;
        object.extend(types.map(|(field, _, expected)| (field.into(), expected.as_str().into())));
        to_json(&object)
    }

    fn path(&self) -> Result<String> {
        let Endpoint { resource, namespace, subresource, .. } = &self.endpoint;
        let reads_collection = self.method == Method::GET && self.name.is_none();
        let mut segments = match resource.group() {
            "" => vec!["api", resource.version()],
            group => vec!["apis", group, resource.version()],
        };
        match (resource.namespaced, &**namespace) {
            (true, "") if !reads_collection => {
                return Err(Error::Request(format!("this call on {resource} needs a namespace")));
            }
            (_, "") => {}
            (true, namespace) => segments.extend(["namespaces", namespace]),
            (false, _) => return Err(Error::Request(format!("{resource} are cluster-scoped, and have no namespace"))),
        }
        if self.name.as_deref().map_or(subresource.is_some(), str::is_empty) {
            return Err(Error::Request(format!("this call on {resource} needs a name")));
        }
        segments.extend([Some(&*resource.plural), self.name.as_deref(), subresource.as_deref()].into_iter().flatten());
        let mut path = String::new();
        for segment in segments {
            if let Some(complaint) = names::path_segment(segment).first() {
                return Err(Error::Request(format!("{segment:?} cannot be part of a path: it {complaint}")));
            }
            path.push('/');
            path.extend(utf8_percent_encode(segment, SEGMENT));
        }
        if !self.query.is_empty() {
            path.push('?');
            path += &form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        }
        Ok(path)
    }

    fn build(&self) -> Result<http::Request<Bytes>> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        let Endpoint { client, resource, metadata_only, .. } = &self.endpoint;
        let binary =
            client.connection.config.protobuf && Message::of_kind(&resource.api_version, &resource.kind).is_some();
        let is_list = self.name.is_none() && self.method != Method::POST && self.value("watch").is_none();
        let view = match (metadata_only, is_list) {
            (false, _) => "",
            (true, false) => ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            (true, true) => ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        };
        let mut accepted = Vec::from_iter(binary.then(|| format!("{}{view}", protobuf::MEDIA_TYPE)));
        accepted.extend(metadata_only.then(|| format!("{JSON}{view}")).into_iter().chain([JSON.into()]));
        let mut request =
            http::Request::builder().method(&self.method).uri(self.path()?).header(ACCEPT, accepted.join(","));
        let mut body = Bytes::new();
        if let Some((media_type, Payload(json))) = &self.body {
            let encoded = (binary && *media_type == JSON).then(|| wire::to_protobuf(json)).flatten();
            request = request.header(CONTENT_TYPE, if encoded.is_some() { protobuf::MEDIA_TYPE } else { media_type });
            body = encoded.map_or_else(|| json.clone(), Bytes::from);
        }
        request.body(body).map_err(|cause| Error::Request(cause.to_string()))
    }

    /// For a reply that goes on arriving.
    pub(super) async fn open(&self) -> Result<Response<Body>> {
        self.endpoint.client.open(self.build()?).await
    }

    /// The reply's JSON, or its `Status` if that is all it has.
    pub(super) async fn fetch(&self) -> Result<Reply<Bytes>> {
        let json = self.endpoint.client.fetch(self.build()?).await?;
        let head = Head::of(&json);
        let status = head.is_status().then(|| wire::success(&json)).transpose()?;
        self.report(&head, status.as_ref().map(|status| &*status.details.uid));
        Ok(status.map_or_else(|| Reply::Object(json.clone()), Reply::Status))
    }

    fn report(&self, Head { metadata, .. }: &Head, status_uid: Option<&str>) {
        let Endpoint { client, resource, namespace, subresource, .. } = &self.endpoint;
        let name = self.name.as_deref().unwrap_or(&metadata.name);
        let is_action = self.method == Method::POST && subresource.is_some();
        let changes = self.method != Method::GET && !is_action && !name.is_empty() && self.value("dryRun").is_none();
        let Some(observer) = client.observer.as_ref().filter(|_| changes) else { return };
        let finalized =
            metadata.deletion_grace_period_seconds == Some(0) && metadata.finalizers.as_ref().is_none_or(Vec::is_empty);
        let removed = if metadata.deletion_timestamp.is_some() { finalized } else { self.method == Method::DELETE };
        let (uid, resource_version) = (status_uid.unwrap_or(&metadata.uid), &metadata.resource_version);
        observer(&Written { resource, namespace, name, uid, resource_version, removed });
    }
}

/// A parser's own message could quote a Secret.
fn not_an_object() -> Error {
    Error::Request("what is sent must be a JSON object, with text for its apiVersion, kind, name and namespace".into())
}

pub(super) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|cause| Error::Request(format!("cannot write the request as JSON: {cause}")))
}
