//! The options of each verb, read from a request and checked.

use std::time::Duration;

use coracle_schema::{
    Message,
    selector::{FieldSelector, FieldTerm, LabelSelector},
};
use coracle_store::Revision;
use serde_json::{Value, json};

use super::{
    Call,
    media::{self, Format},
    query::Query,
    route::Verb,
};
use crate::{
    catalog::Resource,
    deletion::{Propagation, Wishes},
    error::{ApiError, Result},
    fields::{self, MAX_MANAGER_BYTES},
    kinds::Part,
    limits::MAX_SELECTOR_TERMS,
    object::Json,
    validation::Problems,
    verbs::{
        DeleteOptions, Edit, Expected, FieldValidation, ListOptions, PatchType, Request, Selection, Start, WatchOptions,
    },
};

const MATCH: &str = "resourceVersionMatch";

fn verdict(kind: &str, problems: &Problems) -> Result<()> {
    if problems.is_empty() { Ok(()) } else { Err(ApiError::invalid("meta.k8s.io", kind, "", problems)) }
}

/// `name` is the one in the path, as in the old `/watch/` routes.
pub(super) fn selection(query: &Query, resource: &Resource, namespace: &str, name: &str) -> Result<Selection> {
    let labels: LabelSelector = query.text("labelSelector").parse().map_err(ApiError::bad_request)?;
    let fields: FieldSelector = query.text("fieldSelector").parse().map_err(ApiError::bad_request)?;
    if labels.len().max(fields.terms().len()) > MAX_SELECTOR_TERMS {
        return Err(ApiError::bad_request(format_args!(
            "a selector may have at most {MAX_SELECTOR_TERMS} requirements"
        )));
    }
    let repeats_name = |term: &FieldTerm| term.field == "metadata.name" && term.equal && term.value == name;
    if !name.is_empty() && !fields.terms().is_empty() && !fields.terms().iter().any(repeats_name) {
        return Err(ApiError::bad_request("fieldSelector metadata.name doesn't match requested name"));
    }
    Selection::new(resource, namespace, name, labels, &fields)
}

/// The revision that the object must not be older than.
pub(super) fn get(query: &Query) -> Result<Revision> {
    if query.flag("export") == Some(true) {
        return Err(ApiError::bad_request("the export parameter, deprecated since v1.14, is no longer supported"));
    }
    Ok(query.revision()?.unwrap_or(0))
}

/// The page size of a list and the seconds of a watch. Each verb refuses a malformed value of either.
fn bounds(query: &Query) -> Result<[Option<u64>; 2]> {
    let positive = |number: Option<i64>| number.filter(|number| *number > 0).map(i64::unsigned_abs);
    Ok([query.integer("limit")?, query.integer("timeoutSeconds")?].map(positive))
}

pub(super) fn list(query: &Query) -> Result<ListOptions<'_>> {
    let (revision, matching, token) = (query.revision()?, query.text(MATCH), query.text("continue"));
    let [limit, _] = bounds(query)?;
    let limit = limit.and_then(|limit| usize::try_from(limit).ok());
    let mut problems = Problems::default();
    if !matching.is_empty() {
        if revision.is_none() {
            problems.forbidden(MATCH, "resourceVersionMatch is forbidden unless resourceVersion is provided");
        }
        refuse_match_with_token(query, &mut problems);
        problems.one_of(MATCH, matching, &["Exact", "NotOlderThan", ""]);
        if matching == "Exact" && revision == Some(0) {
            problems.forbidden(MATCH, r#"resourceVersionMatch "exact" is forbidden for resourceVersion "0""#);
        }
    }
    if query.flag("sendInitialEvents").is_some() {
        problems.forbidden("sendInitialEvents", "sendInitialEvents is forbidden for list");
    }
    verdict("ListOptions", &problems)?;
    let (start, limit) = match revision {
        None | Some(0) if !token.is_empty() => (Start::Token(token), limit),
        Some(_) if !token.is_empty() => {
            return Err(ApiError::bad_request("specifying resource version is not allowed when using continue"));
        }
        None => (Start::NotOlderThan(0), limit),
        // Reflectors count on "any version" coming in one piece.
        Some(0) => (Start::NotOlderThan(0), None),
        Some(revision) if matching == "Exact" || matching.is_empty() && limit.is_some() => {
            (Start::Exact(revision), limit)
        }
        Some(revision) => (Start::NotOlderThan(revision), limit),
    };
    Ok(ListOptions { start, limit })
}

pub(super) fn watch(query: &Query) -> Result<WatchOptions> {
    let (revision, matching) = (query.revision()?.unwrap_or(0), query.text(MATCH));
    let ([_, seconds], streaming) = (bounds(query)?, query.flag("sendInitialEvents"));
    let mut problems = Problems::default();
    if streaming.is_some() && matching != "NotOlderThan" {
        problems.forbidden(MATCH, "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan");
    }
    if !matching.is_empty() {
        if streaming.is_none() {
            problems
                .forbidden(MATCH, "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided");
        }
        problems.one_of(MATCH, matching, &["NotOlderThan"]);
    }
    // A watch from the present implies the match.
    if !matching.is_empty() || revision == 0 {
        refuse_match_with_token(query, &mut problems);
    }
    verdict("ListOptions", &problems)?;
    Ok(WatchOptions {
        revision,
        initial_events: streaming.unwrap_or(revision == 0),
        bookmarks: query.flag("allowWatchBookmarks") == Some(true),
        timeout: seconds.map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into()))),
    })
}

fn refuse_match_with_token(query: &Query, problems: &mut Problems) {
    if !query.text("continue").is_empty() {
        problems.forbidden(MATCH, "resourceVersionMatch is forbidden when continue is provided");
    }
}

pub(super) fn write<'a>(call: &Call<'a>, verb: Verb) -> Result<(Request<'a>, FieldValidation)> {
    write_with(call, verb, Problems::default())
}

/// `problems` are those of the options that only this verb has.
fn write_with<'a>(call: &Call<'a>, verb: Verb, mut problems: Problems) -> Result<(Request<'a>, FieldValidation)> {
    let query = call.query;
    let manager = query.text("fieldManager");
    fields::validate_manager("fieldManager", manager, &mut problems);
    let dry_run = dry_run(&query.all("dryRun").collect(), &mut problems);
    let validation = query.text("fieldValidation");
    problems.one_of("fieldValidation", validation, &["", "Ignore", "Strict", "Warn"]);
    let kind = match verb {
        Verb::Create => "CreateOptions",
        Verb::Patch => "PatchOptions",
        _ => "UpdateOptions",
    };
    verdict(kind, &problems)?;
    let mut options =
        json!({"apiVersion": "meta.k8s.io/v1", "kind": if verb == Verb::Patch { "UpdateOptions" } else { kind }});
    options.set("dryRun", dry_run.then(|| json!(["All"])));
    options.set("fieldManager", Some(manager).filter(|manager| !manager.is_empty()));
    options.set("fieldValidation", Some(validation).filter(|validation| !validation.is_empty()));
    let validation = match validation {
        "Ignore" => FieldValidation::Ignore,
        "Strict" => FieldValidation::Strict,
        _ => FieldValidation::Warn,
    };
    let manager = if manager.is_empty() { agent(call) } else { manager };
    Ok((Request { user: call.user, manager, dry_run, options, is_admitted: false }, validation))
}

pub(super) fn patch<'a>(call: &Call<'a>, resource: &Resource, part: Part) -> Result<(Request<'a>, Edit)> {
    let patch_type = media::patch_type(call.headers, resource.message.and(Expected::of(resource, part).message))?;
    let (force, mut problems) = (call.query.flag("force"), Problems::default());
    match patch_type {
        PatchType::Apply if call.query.text("fieldManager").is_empty() => {
            problems.required("fieldManager", "is required for apply patch");
        }
        PatchType::Apply => {}
        _ if force.is_some() => problems.forbidden("force", "may not be specified for non-apply patch"),
        _ => {}
    }
    let (request, validation) = write_with(call, Verb::Patch, problems)?;
    Ok((request, Edit::patch(patch_type, &call.body, validation, force == Some(true))?))
}

/// The user agent, up to its first slash.
fn agent<'a>(call: &Call<'a>) -> &'a str {
    let header = call.headers.get(http::header::USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let name = header.split('/').next().unwrap_or_default();
    &name[..name.floor_char_boundary(MAX_MANAGER_BYTES)]
}

fn dry_run(stages: &Value, problems: &mut Problems) -> bool {
    if stages.items().iter().any(|stage| stage != "All") {
        problems.unsupported("dryRun", stages, &["All"]);
    }
    !stages.items().is_empty()
}

/// From the body if there is one, and otherwise from the query. The two are never merged.
pub(super) fn delete<'a>(call: &Call<'a>, body: Option<(Format, &[u8])>) -> Result<(Request<'a>, DeleteOptions)> {
    let query = call.query;
    let mut options = match body {
        Some((format, bytes)) => delete_body(format, bytes)?,
        None => json!({
            "gracePeriodSeconds": query.integer("gracePeriodSeconds")?,
            "orphanDependents": query.flag("orphanDependents"),
            "propagationPolicy": query.all("propagationPolicy").next(),
            "dryRun": query.all("dryRun").collect::<Value>(),
            "preconditions": {"uid": query.all("uid").next(), "resourceVersion": query.all("resourceVersion").next()},
        }),
    };
    let (deletion, dry_run) = DeleteOptions::read(&options)?;
    delete_message().normalize(&mut options).map_err(ApiError::bad_request)?;
    options.set("apiVersion", "meta.k8s.io/v1");
    options.set("kind", "DeleteOptions");
    if options["preconditions"].entries().next().is_none() {
        options.unset("preconditions");
    }
    Ok((Request { user: call.user, manager: agent(call), dry_run, options, is_admitted: false }, deletion))
}

impl DeleteOptions {
    /// Checks a `DeleteOptions` object. Also returns whether it asks for a dry run.
    pub(crate) fn read(options: &Value) -> Result<(Self, bool)> {
        let (policy, orphan) = (options["propagationPolicy"].as_str(), options["orphanDependents"].as_bool());
        let mut problems = Problems::default();
        if let Some(policy) = policy {
            if orphan.is_some() {
                let detail = "orphanDependents and deletionPropagation cannot be both set";
                problems.invalid("propagationPolicy", &policy.into(), detail);
            }
            problems.one_of("propagationPolicy", policy, &["Foreground", "Background", "Orphan"]);
        }
        let dry_run = dry_run(&options["dryRun"], &mut problems);
        verdict("DeleteOptions", &problems)?;
        let propagation = match (policy, orphan) {
            (Some("Orphan"), _) | (_, Some(true)) => Some(Propagation::Orphan),
            (Some("Foreground"), _) => Some(Propagation::Foreground),
            (Some(_), _) | (_, Some(false)) => Some(Propagation::Background),
            (None, None) => None,
        };
        let grace_period = options["gracePeriodSeconds"].as_i64();
        let precondition = |name: &str| options["preconditions"][name].as_str().map(String::from);
        let deletion = Self {
            wishes: Wishes { grace_period, propagation, legacy_cascade: orphan == Some(false) },
            uid: precondition("uid"),
            resource_version: precondition("resourceVersion"),
        };
        Ok((deletion, dry_run))
    }
}

fn delete_message() -> &'static Message {
    Message::of_kind("v1", "DeleteOptions").expect("every release has DeleteOptions")
}

fn delete_body(format: Format, bytes: &[u8]) -> Result<Value> {
    let message = delete_message();
    let mut options = format.decode(bytes, Some(message)).map_err(ApiError::bad_request)?.value;
    message.normalize(&mut options).map_err(ApiError::bad_request)?;
    match options["kind"].text() {
        "" | "DeleteOptions" => Ok(options),
        other => Err(ApiError::bad_request(format_args!("the body of a DELETE must be DeleteOptions, not {other}"))),
    }
}
