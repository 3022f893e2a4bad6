//! The events of one request, from its arrival to the end of its reply.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use bytes::Bytes;
use coracle_schema::{Message, json, protobuf::Envelope, yaml};
use coracle_transport::Body;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Response, header::USER_AGENT, request::Parts};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    API_VERSION, AuditLog,
    annotations::Annotations,
    policy::{Level, Stage, Wanted},
};
use crate::{
    Caller, Server,
    auth::{self, Access, User},
    clock::Clock,
    http::route::{Route, Verb},
    object::Json,
};

pub(super) const TRUNCATED: &str = "audit.k8s.io/truncated";
/// A larger reply, which can only be a list, is left out.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_ID_BYTES: usize = 128;
const MAX_USER_AGENT_BYTES: usize = 1024;

/// As in Kubernetes, a client may choose it.
pub(crate) fn id(headers: &HeaderMap) -> Option<HeaderValue> {
    let given = headers.get("audit-id").filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()) && id.to_str().is_ok());
    given.cloned().or_else(|| uuid::Uuid::new_v4().to_string().try_into().ok())
}

/// Dropping it writes the last event, so a request that its client gives up on is recorded too.
pub(crate) struct Trail {
    log: AuditLog,
    clock: Arc<Clock>,
    wanted: Wanted,
    /// `None` for what is not about a resource, whose bodies are never recorded.
    verb: Option<Verb>,
    event: Value,
    annotations: Annotations,
    /// Why the user may make the request, or may not.
    reason: String,
    last_stage: Stage,
}

impl Trail {
    /// `acting` is the user after any impersonation. The policy looks at the one before.
    pub(crate) fn begin(
        server: &Server,
        caller: &Caller,
        head: &Parts,
        route: &Route,
        acting: Option<&User>,
        id: &HeaderValue,
    ) -> Option<Box<Self>> {
        let (log, method) = (server.options.audit.as_ref()?, head.method.as_str().to_lowercase());
        let (access, target) = match route {
            Route::Document { path, .. } => (Access { verb: &method, path, ..Access::default() }, None),
            Route::Resource(target) => (auth::access_to(target), Some(target)),
        };
        let user = auth::authenticate(server, caller, &head.headers).ok();
        let wanted = log.0.policy.wanted(user.as_deref().unwrap_or(&User::default()), &access)?;
        let mut event = json!({
            "kind": "Event", "apiVersion": API_VERSION, "level": wanted.level, "auditID": id.to_str().ok(),
            "requestURI": head.uri.path_and_query().map_or("", |uri| uri.as_str()), "verb": access.verb,
            "user": user.as_deref().map_or_else(|| json!({}), |user| json!(user)),
            "requestReceivedTimestamp": micro_time(server.now()),
        });
        let impersonates = head.headers.get("impersonate-user").is_some_and(|name| !name.is_empty());
        event.set("impersonatedUser", acting.filter(|_| impersonates).map(|user| json!(user)));
        event.set("sourceIPs", Some(sources(head)).filter(|sources| !sources.is_empty()));
        event.set("userAgent", head.headers.get(USER_AGENT).map(user_agent));
        if let Some(target) = target {
            let Access { group, resource, subresource, namespace, name, .. } = access;
            let fields = ["apiGroup", "apiVersion", "resource", "subresource", "namespace", "name"];
            let parts = fields.into_iter().zip([group, &target.version, resource, subresource, namespace, name]);
            event["objectRef"] = parts.filter(|(_, part)| !part.is_empty()).collect();
        }
        let mut trail = Box::new(Self {
            log: log.clone(),
            clock: server.clock.clone(),
            wanted,
            verb: target.map(|target| target.verb),
            event,
            annotations: Annotations::default(),
            reason: acting.map(|user| auth::decide(server, user, &access).reason).unwrap_or_default(),
            // Kubernetes gives a failed authentication one event, at this stage.
            last_stage: if user.is_some() { Stage::ResponseComplete } else { Stage::ResponseStarted },
        });
        if user.is_some() {
            trail.write(Stage::RequestReceived);
        }
        Some(trail)
    }

    pub(crate) fn annotations(&self) -> Annotations {
        self.annotations.clone()
    }

    pub(crate) fn decided(&mut self, allowed: bool) {
        self.annotations.set("authorization.k8s.io/decision", if allowed { "allow" } else { "forbid" });
        self.annotations.set("authorization.k8s.io/reason", std::mem::take(&mut self.reason));
    }

    pub(crate) fn received(&mut self, body: &[u8]) {
        let names_object = matches!(self.verb, Some(Verb::Create | Verb::Update));
        let is_kept = self.verb.is_some() && self.wanted.level >= Level::Request;
        let Some(object) = (names_object || is_kept).then(|| decoded(body)).flatten() else { return };
        for field in ["name", "uid", "resourceVersion"].into_iter().filter(|_| names_object) {
            let given = object["metadata"][field].as_str().filter(|text| (1..=253).contains(&text.len()));
            if self.event["objectRef"][field].is_null() {
                self.event["objectRef"].set(field, given);
            }
        }
        if is_kept {
            self.keep("requestObject", object);
        }
    }

    pub(crate) fn watch_started(&mut self) {
        self.event["responseStatus"] = json!({"metadata": {}, "code": 200});
        self.write(Stage::ResponseStarted);
    }

    /// The client gets the same body, whatever is read of it here.
    pub(crate) async fn answered(mut self: Box<Self>, response: &mut Response<Body>) {
        let (code, is_kept) = (response.status(), self.verb.is_some() && self.wanted.level == Level::RequestResponse);
        self.event["responseStatus"] = json!({"metadata": {}, "code": code.as_u16()});
        if !is_kept && code.is_success() && self.verb != Some(Verb::Delete) {
            return;
        }
        let Some(bytes) = peek(response.body_mut()).await else { return self.annotations.set(TRUNCATED, "true") };
        let Some(object) = decoded(&bytes) else { return };
        if object["kind"] == "Status" && object["apiVersion"] == "v1" {
            for field in ["status", "message", "reason", "details"] {
                self.event["responseStatus"].set(field, object.get(field).cloned());
            }
        }
        if is_kept {
            self.keep("responseObject", object);
        }
    }

    fn keep(&mut self, field: &str, mut object: Value) {
        fn lighten(object: &mut Value) {
            if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.remove("managedFields");
            }
        }
        if self.wanted.omits_managed_fields {
            lighten(&mut object);
            object.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().for_each(lighten);
        }
        self.event[field] = object;
    }

    fn write(&mut self, stage: Stage) {
        if self.wanted.omitted.contains(&stage) {
            return;
        }
        let annotations = Some(self.annotations.all()).filter(|all| !all.is_empty());
        self.event.set("annotations", annotations.map(Value::from_iter));
        (self.event["stage"], self.event["stageTimestamp"]) = (json!(stage), micro_time(self.clock.now()).into());
        let mut line = serde_json::to_vec(&self.event).unwrap_or_default();
        line.push(b'\n');
        self.log.0.queue.push(&line);
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        let (stage, code, reason, message) = match std::thread::panicking() {
            true => (Stage::Panic, 500, "InternalError", "the server panicked"),
            false => (self.last_stage, 504, "Timeout", "the client left before the reply; a write may have been made"),
        };
        if self.event["responseStatus"].is_null() {
            self.event["responseStatus"] =
                json!({"metadata": {}, "status": "Failure", "code": code, "reason": reason, "message": message});
        }
        self.write(stage);
    }
}

fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

fn user_agent(header: &HeaderValue) -> String {
    let (kept, rest) = header.as_bytes().split_at(header.len().min(MAX_USER_AGENT_BYTES));
    format!("{}{}", String::from_utf8_lossy(kept), if rest.is_empty() { "" } else { "...TRUNCATED" })
}

/// Only the last is the connection's own. The others are whatever the client, or its proxies, have said.
fn sources(head: &Parts) -> Vec<String> {
    let claimed = ["x-forwarded-for", "x-real-ip"].into_iter().filter_map(|name| head.headers.get(name)?.to_str().ok());
    let claimed = claimed.flat_map(|list| list.split(',')).filter_map(|text| text.trim().parse::<IpAddr>().ok());
    let own = head.extensions.get::<SocketAddr>().map(|address| address.ip().to_canonical());
    let mut sources: Vec<_> = claimed.chain(own).map(|address| address.to_string()).collect();
    sources.dedup();
    sources
}

/// An object or a patch in any of the API's formats.
fn decoded(bytes: &[u8]) -> Option<Value> {
    let value = match Envelope::open(bytes) {
        Ok(envelope) => envelope.decode(Message::of_kind(envelope.api_version, envelope.kind)?).ok()?,
        Err(_) => json::parse(bytes).or_else(|_| yaml::parse(bytes)).ok()?.value,
    };
    (value.is_object() || value.is_array()).then_some(value)
}

/// All of a body, if it is short and sound. Either way it can still be read from its start.
async fn peek(body: &mut Body) -> Option<Bytes> {
    let mut start = Vec::new();
    let next = loop {
        match body.chunk().await {
            Ok(None) => {
                let whole = Bytes::from(start);
                *body = whole.clone().into();
                return Some(whole);
            }
            Ok(Some(chunk)) if start.len() + chunk.len() <= MAX_REPLY_BYTES => start.extend_from_slice(&chunk),
            other => break other.transpose(),
        }
    };
    let rest = stream::unfold(std::mem::take(body), |mut rest| async { Some((rest.chunk().await.transpose()?, rest)) });
    *body = Body::from_stream(stream::iter([Ok(start.into())].into_iter().chain(next)).chain(rest));
    None
}
