//! A Job may be run by any controller, so the server holds its status to the rules of the built-in one.

use std::collections::HashSet;

use serde_json::Value;

use super::indexes;
use crate::{
    object::{Json, Object},
    validation::Field,
};

/// Whether the condition is true.
pub(super) fn is(job: &Value, condition: &str) -> bool {
    job.at("status.conditions").items().iter().any(|found| found["type"] == condition && found["status"] == "True")
}

fn has_finished(job: &Value) -> bool {
    is(job, "Complete") || is(job, "Failed")
}

pub(super) fn validate(job: Field<'_>, old: &Value) {
    validate_counts(job, old);
    validate_conditions(job, old);
    validate_times(job, old);
    validate_indexes(job, old);
}

fn validate_counts(job: Field<'_>, old: &Value) {
    let (spec, status) = (&job["spec"], job.get("status"));
    let changed = |field: &str| status[field] != old["status"][field];
    for count in ["active", "succeeded", "failed", "ready", "terminating"] {
        status.get(count).non_negative();
    }
    let (uncounted, mut seen) = (status.get("uncountedTerminatedPods"), HashSet::new());
    for outcome in ["succeeded", "failed"] {
        for uid in uncounted.get(outcome).each() {
            if uid.is_blank() {
                uid.invalid("must not be empty");
            } else {
                uid.unique(&mut seen);
            }
        }
    }
    let is_checked = |field: &str| has_finished(&job) && (!has_finished(old) || changed(field));
    for count in ["active", "terminating"].into_iter().filter(|count| is_checked(count)) {
        status.get(count).within(i64::MIN..=0, format_args!("{count}>0 is invalid for finished job"));
    }
    if is_checked("uncountedTerminatedPods") && !seen.is_empty() {
        uncounted.invalid("must be empty for finished job");
    }
    if changed("ready") || changed("active") {
        status.get("ready").within(i64::MIN..=status["active"].int(), "cannot set more ready pods than active");
    }
    // Scaling an indexed Job down takes successes away.
    let is_elastic = spec["completionMode"] == "Indexed" && spec["completions"] == spec["parallelism"];
    for counter in ["failed", "succeeded"].into_iter().filter(|counter| *counter == "failed" || !is_elastic) {
        let detail = format_args!("cannot decrease the {counter} counter");
        status
            .get(counter)
            .holding(&status[counter].int().into())
            .within(old["status"][counter].int()..=i64::MAX, detail);
    }
}

fn validate_conditions(job: Field<'_>, old: &Value) {
    let conditions = job.get("status.conditions");
    let [complete, failed, doomed, met] =
        ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"].map(|name| is(&job, name));
    let gained = |name: &str| is(&job, name) && !is(old, name);
    let faults = [
        (complete && failed, "cannot set Complete=True and Failed=true conditions"),
        (complete && doomed, "cannot set Complete=True and FailureTarget=true conditions"),
        (gained("Failed") && !doomed, "cannot set Failed=True condition without the FailureTarget=true condition"),
        (
            gained("Complete") && !met,
            "cannot set Complete=True condition without the SuccessCriteriaMet=true condition",
        ),
        (met && failed, "cannot set SuccessCriteriaMet=True and Failed=true conditions"),
        (met && doomed, "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions"),
        (is(old, "SuccessCriteriaMet") && !met, "cannot disable the SuccessCriteriaMet=True condition"),
        (
            is(old, "Complete") && gained("SuccessCriteriaMet"),
            "cannot set SuccessCriteriaMet=True for Job already has Complete=true conditions",
        ),
    ];
    faults.iter().filter(|(holds, _)| *holds).for_each(|(_, fault)| conditions.inconsistent(fault));
    for name in ["Failed", "Complete", "FailureTarget"].into_iter().filter(|name| is(old, name) && !is(&job, name)) {
        conditions.inconsistent(format_args!("cannot disable the terminal {name}=True condition"));
    }
}

fn validate_times(job: Field<'_>, old: &Value) {
    let (start, end) = (job.get("status.startTime"), job.get("status.completionTime"));
    let (old_start, old_end) = (old.at("status.startTime"), old.at("status.completionTime"));
    match (is(&job, "Complete"), end.is_set()) {
        (false, true) => end.invalid("cannot set completionTime when there is no Complete=True condition"),
        (true, false) => end.missing("completionTime is required for Complete jobs"),
        _ => {}
    }
    // Times in canonical form sort as text.
    if end.is_set() && end.text() < start.text() {
        end.invalid("must be equal to or after `startTime`");
    }
    if end.is_set() && !old_end.is_null() {
        end.immutable(old_end);
    }
    let is_suspended = job.at("spec.suspend") == true;
    if has_finished(&job) && !start.is_set() && !(is_suspended && job.at("spec.completions") == 0) {
        start.missing("startTime is required for finished job");
    }
    let is_resuming = is(old, "Suspended") && job.condition("Suspended")["status"] == "False";
    if !old_start.is_null() && *start != *old_start && !is_suspended && !is_resuming {
        start.missing("startTime cannot be removed for unsuspended job");
    }
}

fn validate_indexes(job: Field<'_>, old: &Value) {
    let (spec, status) = (&job["spec"], job.get("status"));
    let changed = |field: &str| status[field] != old["status"][field];
    let (completed, failed) = (status.get("completedIndexes"), status.get("failedIndexes"));
    if changed("completedIndexes") && completed.is_set() && spec["completionMode"] != "Indexed" {
        completed.invalid("cannot set non-empty completedIndexes when non-indexed completion mode");
    }
    if changed("failedIndexes") && failed.is_set() && spec["backoffLimitPerIndex"].is_null() {
        failed.invalid("cannot set non-null failedIndexes when backoffLimitPerIndex is null");
    }
    let Some(completions) = spec["completions"].as_i64() else { return };
    let [done, lost] = ["completedIndexes", "failedIndexes"].map(|field| {
        indexes::parse(status[field].text(), completions).unwrap_or_else(|cause| {
            if changed(field) {
                status.get(field).invalid(format_args!("error parsing {field}: {cause}"));
            }
            Vec::new()
        })
    });
    if let Some(index) = indexes::overlap(&done, &lost) {
        failed.invalid(format_args!("failedIndexes and completedIndexes overlap at index: {index}"));
    }
}
