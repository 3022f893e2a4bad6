use std::collections::HashSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::SigningRequest;
use coracle_schema::time;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::signer;
use crate::{
    auth::User,
    kinds::{Part, Rules, Selectable, Write},
    object::{Json, Object},
    table::{self, AGE, Column, NAME, or_none},
    validation::{Field, Problems},
};

/// The conditions that only the `approval` subresource writes.
const VERDICTS: [&str; 2] = ["Approved", "Denied"];
/// The conditions that are true once and for all.
const FINAL: [&str; 3] = ["Approved", "Denied", "Failed"];

pub(super) struct Request;

pub(crate) fn parse(request: &Value) -> Result<SigningRequest, coracle_pki::Error> {
    SigningRequest::from_pem(&BASE64_STANDARD.decode(request.at("spec.request").text()).unwrap_or_default())
}

impl Rules for Request {
    fn prepare(&self, request: &mut Value, write: &Write<'_>) {
        let Some(old) = write.old else { return record_author(request.child("spec"), write.user) };
        request.copy_from(old, "spec");
        if write.part == Part::Approval {
            request.child("status").copy_from(&old["status"], "certificate");
        }
        let now = time::format(write.now);
        let earlier: std::collections::HashMap<_, _> =
            old.at("status.conditions").items().iter().map(|condition| (condition["type"].text(), condition)).collect();
        for condition in request.child("status").items_mut("conditions") {
            let earlier = earlier.get(condition["type"].text()).copied();
            if let Some(verdict) =
                earlier.filter(|it| write.part == Part::Status && VERDICTS.contains(&it["type"].text()))
            {
                condition.clone_from(verdict);
            }
            if let Some(same) = earlier.filter(|earlier| earlier["status"] == condition["status"]) {
                condition.set_default("lastTransitionTime", same["lastTransitionTime"].clone());
            }
            condition.set_default("lastTransitionTime", &*now);
            condition.set_default("lastUpdateTime", &*now);
        }
    }

    fn validate(&self, request: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(request, |request| match write.old {
            None => validate_spec(&request),
            Some(old) => {
                validate_conditions(&request.get("status.conditions"));
                validate_progress(&request, old, write.part);
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const SIGNER: Column = Column::text("SignerName", |request, _| or_none(request.at("spec.signerName").text()));
        const REQUESTOR: Column = Column::text("Requestor", |request, _| request.at("spec.username").text().into());
        const DURATION: Column = Column::text("RequestedDuration", |request, _| {
            let end = request.at("spec.expirationSeconds").as_i64().and_then(|end| Timestamp::from_second(end).ok());
            or_none(&end.map(|end| table::age(&time::format(Timestamp::UNIX_EPOCH).into(), end)).unwrap_or_default())
        });
        const CONDITION: Column = Column::text("Condition", |request, _| {
            let verdict = VERDICTS.into_iter().find(|verdict| has(request, verdict)).unwrap_or("Pending");
            let failed = if has(request, "Failed") { ",Failed" } else { "" };
            let issued = if request.at("status.certificate").is_null() { "" } else { ",Issued" };
            [verdict, failed, issued].concat().into()
        });
        &[NAME, AGE, SIGNER, REQUESTOR, DURATION, CONDITION]
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("spec.signerName")] }
    }
}

fn has(request: &Value, condition: &str) -> bool {
    !request.condition(condition).is_null()
}

fn record_author(spec: &mut Value, user: &User) {
    let author = json!(user);
    for field in ["username", "uid", "groups", "extra"] {
        spec.copy_from(&author, field);
    }
}

fn validate_spec(request: &Field<'_>) {
    if let Err(cause) = parse(request) {
        request.get("spec.request").report(|path, value, problems| problems.invalid(path, value, cause));
    }
    let (usages, mut seen) = (request.get("spec.usages"), HashSet::new());
    usages.required();
    usages.each().for_each(|usage| usage.one_of(SigningRequest::USAGES));
    for usage in usages.each() {
        usage.unique(&mut seen);
    }
    if let Some(signer) = request.get("spec.signerName").required() {
        signer::validate_name(&signer);
    }
    let too_short = "may not specify a duration less than 600 seconds (10 minutes)";
    request.get("spec.expirationSeconds").within(600..=i64::MAX, too_short);
}

fn validate_conditions(conditions: &Field<'_>) {
    let mut seen = HashSet::new();
    for condition in conditions.each() {
        let name = condition.get("type");
        name.required();
        let statuses: &[_] = if FINAL.contains(&name.text()) { &["True"] } else { &["False", "True", "Unknown"] };
        condition.get("status").required_one_of(statuses);
        if VERDICTS.contains(&name.text())
            && VERDICTS.iter().any(|other| *other != name.text() && seen.contains(*other))
        {
            conditions.holding(name.value).invalid("Approved and Denied conditions are mutually exclusive");
        }
        name.unique(&mut seen);
    }
}

/// What has been decided or issued stays so.
fn validate_progress(request: &Field<'_>, old: &Value, part: Part) {
    let (conditions, certificate) = (request.get("status.conditions"), request.get("status.certificate"));
    let is_new = *certificate != *old.at("status.certificate");
    if is_new && certificate.is_set() {
        let pem = BASE64_STANDARD.decode(certificate.text()).unwrap_or_default();
        if let Err(cause) = coracle_pki::check_certificates(&pem) {
            certificate.format_of("<certificate data>", |_| vec![cause.to_string()]);
        }
    }
    for name in FINAL.into_iter().filter(|name| has(old, name) && !has(request, name)) {
        conditions.forbidden(format_args!("updates may not remove a condition of type {name:?}"));
    }
    for name in VERDICTS.into_iter().filter(|name| part != Part::Approval && !has(old, name) && has(request, name)) {
        conditions.forbidden(format_args!("updates may not add a condition of type {name:?}"));
    }
    if is_new && !old.at("status.certificate").is_null() {
        certificate.forbidden("updates may not modify existing certificate content");
    }
}
