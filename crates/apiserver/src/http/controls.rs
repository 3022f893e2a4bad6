//! The test controls over HTTP.

use std::time::Duration;

use coracle_transport::Body;
use http::{Method, Response, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Call, media::Format, response::reply_value};
use crate::{
    auth::{self, Access},
    controls::{Controls, Effect, Fault, Injected, Received, Requests},
    error::{ApiError, Result},
    object::Json,
};

pub(super) const PREFIX: &str = "/coracle/v1/";
const FILTERS: [&str; 6] = ["verb", "resource", "namespace", "name", "user", "path"];

pub(super) async fn serve(
    call: &Call<'_>,
    method: &Method,
    path: &str,
    warnings: &mut Vec<String>,
) -> Result<Response<Body>> {
    let off = "the test controls are off; use `coracle run`, the envtest drop-in or `coracle up --test-controls`";
    let controls = Controls::of(call.server).ok_or_else(|| not_found(off))?;
    // A role that may read every URL must not be enough.
    if !auth::allows(call.server, call.user, &Access { verb: "*", group: "*", resource: "*", ..Access::default() }) {
        return Err(ApiError::forbidden("", "", "", "the test controls are for cluster administrators"));
    }
    let segments: Vec<_> = path.strip_prefix(PREFIX).unwrap_or_default().trim_end_matches('/').split('/').collect();
    let mut filter = |fields: &mut Map<String, Value>| {
        let requests = take_filter(fields)?;
        warnings.extend(controls.doubt(&requests));
        Ok(requests)
    };
    let injected = |id: &str| {
        let found = controls.faults().into_iter().find(|fault| fault.id().to_string() == id);
        found.ok_or_else(|| not_found(&format!("there is no fault {id:?}")))
    };
    let answer = match (method.as_str(), &segments[..]) {
        ("POST", ["faults"]) => {
            let mut fields = fields(call)?;
            let (requests, given) = (filter(&mut fields)?, parse::<GivenFault>(fields)?);
            let injected = controls.inject(given.check(&requests).map_err(ApiError::bad_request)?.on(requests));
            return Ok(reply_value(StatusCode::CREATED, Format::Json, &show_fault(&injected)));
        }
        ("GET", ["faults"]) => json!({"items": Vec::from_iter(controls.faults().iter().map(show_fault))}),
        ("GET", ["faults", id]) => show_fault(&injected(id)?),
        ("DELETE", ["faults", id]) => show_fault(&injected(id).inspect(Injected::remove)?),
        ("DELETE", ["faults"]) => {
            parse::<Nothing>(fields(call)?)?;
            controls.clear_faults();
            json!({})
        }
        ("POST", ["watches", "cut"]) => {
            let mut fields = fields(call)?;
            let (watches, Nothing {}) = (filter(&mut fields)?, parse(fields)?);
            only_watches(&watches, "watches/cut").map_err(ApiError::bad_request)?;
            json!({"cut": controls.cut_watches(&watches)})
        }
        ("GET", ["requests"]) => {
            let mut fields = fields(call)?;
            let (requests, Nothing {}) = (filter(&mut fields)?, parse(fields)?);
            let items = Vec::from_iter(controls.requests(&requests).iter().map(show_request));
            json!({"items": items, "dropped": controls.dropped_requests()})
        }
        ("DELETE", ["requests"]) => {
            parse::<Nothing>(fields(call)?)?;
            controls.clear_requests();
            json!({})
        }
        ("POST", ["history", "expire"]) => {
            parse::<Nothing>(fields(call)?)?;
            controls.expire_history().await;
            json!({})
        }
        ("GET", ["clock"]) => json!({"now": controls.now().to_string()}),
        ("POST", ["clock", "advance"]) => {
            let Advance { seconds } = parse(fields(call)?)?;
            controls.advance(duration(seconds).map_err(ApiError::bad_request)?);
            json!({"now": controls.now().to_string()})
        }
        (_, ["faults" | "requests" | "clock"] | ["faults", _])
        | (_, ["watches", "cut"] | ["history", "expire"] | ["clock", "advance"]) => {
            return Err(ApiError::method_not_allowed());
        }
        _ => return Err(not_found("the controls are faults, watches/cut, history/expire, requests and clock")),
    };
    Ok(reply_value(StatusCode::OK, Format::Json, &answer))
}

fn not_found(message: &str) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "NotFound", message)
}

/// The query's parameters, and the body's fields, which are JSON whatever type a client has given them.
fn fields(call: &Call<'_>) -> Result<Map<String, Value>> {
    let mut fields: Map<_, _> = match call.body.trim_ascii() {
        b"" => Map::new(),
        body => serde_json::from_slice(body)
            .map_err(|cause| ApiError::bad_request(format_args!("the body is not a JSON object: {cause}")))?,
    };
    // Clients add these to any request.
    let own = call.query.pairs().filter(|(name, _)| !matches!(*name, "timeout" | "pretty"));
    fields.extend(own.map(|(name, value)| (name.into(), value.into())));
    fields.retain(|_, value| !value.is_null() && value != "");
    Ok(fields)
}

fn parse<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T> {
    serde_json::from_value(fields.into()).map_err(|cause| {
        let advice = match cause.to_string() {
            text if text.starts_with("unknown field") => format!(" (requests are selected by {})", FILTERS.join(", ")),
            text if text.starts_with("invalid type: string") => " (a number goes in the body, without quotes)".into(),
            _ => String::new(),
        };
        ApiError::bad_request(format_args!("{cause}{advice}"))
    })
}

fn take_filter(fields: &mut Map<String, Value>) -> Result<Requests> {
    let [verb, resource, namespace, name, user, path] = FILTERS.map(|field| match fields.remove(field) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(ApiError::bad_request(format_args!("{field} must be a string"))),
    });
    let requests =
        Requests { verb: verb?, resource: resource?, namespace: namespace?, name: name?, user: user?, path: path? };
    requests.check_spelling().map_err(ApiError::bad_request)?;
    Ok(requests)
}

fn only_watches(requests: &Requests, control: &str) -> Result<(), String> {
    match requests.verb.as_deref() {
        None | Some("watch") => Ok(()),
        Some(_) => Err(format!("{control} applies only to the verb watch")),
    }
}

fn duration(seconds: f64) -> Result<Duration, String> {
    Duration::try_from_secs_f64(seconds).map_err(|_| format!("{seconds:e} seconds is negative or too long"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Advance {
    seconds: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenFault {
    action: Action,
    code: Option<u16>,
    reason: Option<String>,
    message: Option<String>,
    seconds: Option<f64>,
    #[serde(default)]
    after: u64,
    times: Option<u64>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Action {
    Error,
    Conflict,
    LoseReply,
    Delay,
    HoldWatches,
}

impl GivenFault {
    fn check(self, requests: &Requests) -> Result<Fault, String> {
        let Self { action, code, reason, message, seconds, after, times } = self;
        let effect = match (action, code, seconds) {
            (Action::Error, Some(code @ 400..600), None) => Effect::Error(code),
            (Action::Error, _, None) => return Err("an error needs a code from 400 to 599".into()),
            (Action::Delay, None, seconds) => Effect::Delay(duration(seconds.ok_or("a delay needs seconds")?)?),
            (Action::Conflict, None, None) => Effect::Conflict,
            (Action::LoseReply, None, None) => Effect::LostReply,
            (Action::HoldWatches, None, None) => Effect::HeldWatches,
            _ => return Err("only an error has a code, and only a delay has seconds".into()),
        };
        if (reason.is_some() || message.is_some()) && !matches!(action, Action::Error | Action::Conflict) {
            return Err("only an error or a conflict has a reason or a message".into());
        }
        if action == Action::HoldWatches {
            only_watches(requests, "holdWatches")?;
        }
        if times == Some(0) {
            return Err("times must be at least 1; leave it out for a fault that lasts until it is deleted".into());
        }
        Ok(Fault { after, times, reason, message, ..Fault::new(effect) })
    }
}

fn show_fault(injected: &Injected) -> Value {
    let Fault { effect, requests, after, times, reason, message } = injected.fault();
    let mut shown = match effect {
        Effect::Error(code) => json!({"action": "error", "code": code}),
        Effect::Conflict => json!({"action": "conflict"}),
        Effect::LostReply => json!({"action": "loseReply"}),
        Effect::Delay(delay) => json!({"action": "delay", "seconds": delay.as_secs_f64()}),
        Effect::HeldWatches => json!({"action": "holdWatches"}),
    };
    let Requests { verb, resource, namespace, name, user, path } = requests;
    let filters = FILTERS.into_iter().zip([verb, resource, namespace, name, user, path]);
    for (field, text) in filters.chain([("reason", reason), ("message", message)]) {
        shown.set(field, text.as_deref());
    }
    let counts =
        [("id", Some(injected.id())), ("hits", Some(injected.hits())), ("after", Some(*after)), ("times", *times)];
    counts.into_iter().for_each(|(field, count)| shown.set(field, count));
    shown
}

fn show_request(request: &Received) -> Value {
    let Received { verb, resource, namespace, name, user, path, code, fault } = request;
    json!({
        "verb": verb, "resource": resource, "namespace": namespace, "name": name, "user": user, "path": path,
        "code": code, "fault": fault,
    })
}
