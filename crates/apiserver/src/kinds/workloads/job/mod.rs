mod indexes;
mod spec;
mod status;

use coracle_schema::{names, time};
use jiff::Timestamp;
use serde_json::Value;
pub(super) use spec::validate_spec;

use super::{
    Part, Rules, Selectable, Write, passes, pod_spec, same,
    workload::{self, CONTAINERS, IMAGES, SELECTOR, TEMPLATE},
};
use crate::{
    admission::matching::selects,
    deletion::Wishes,
    fields::folded,
    object::{Json, Object},
    table::{AGE, Column, NAME, age},
    validation::{Field, Problems},
};

pub(super) struct Job;

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
/// The labels that a Job gives its Pods, and the field of its metadata that each holds.
const OWN_LABELS: [(&str, &str); 4] =
    [("controller-uid", "uid"), ("job-name", "name"), (UID_LABEL, "uid"), ("batch.kubernetes.io/job-name", "name")];
const IMMUTABLE: [&str; 6] =
    ["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"];
/// What a queue may change in the template of a Job that has never run.
const PLACEMENT: [&str; 6] = [
    "metadata.labels",
    "metadata.annotations",
    "spec.affinity.nodeAffinity",
    "spec.nodeSelector",
    "spec.tolerations",
    "spec.schedulingGates",
];

/// These go to a Job, and not to a CronJob's template of one.
pub(super) fn defaults(spec: &mut Value) {
    if spec["parallelism"].is_null() {
        spec.set("parallelism", 1);
        spec.set_default("completions", 1);
    }
    spec.set_default("backoffLimit", if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX });
    spec.set_default("completionMode", "NonIndexed");
    spec.set_default("suspend", false);
    spec.set_default("manualSelector", false);
    let replacement = if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" };
    spec.set_default("podReplacementPolicy", replacement);
}

impl Rules for Job {
    fn prepare(&self, job: &mut Value, write: &Write<'_>) {
        workload::prepare_template(job, TEMPLATE);
        let had_labels = !job.at("spec.template.metadata.labels").is_null();
        if write.old.is_none() && job.at("spec.manualSelector") != true {
            generate_selector(job);
        }
        // Kubernetes finds fault with the labels only if the template's author wrote some.
        if job.meta()["labels"].is_null() && (had_labels || names::label_value(job.name()).is_empty()) {
            inherit_labels(job);
        }
    }

    fn validate(&self, job: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(job, |job| match write.old {
            Some(old) if write.part == Part::Status => status::validate(job, old),
            Some(old) => {
                validate_job(job);
                validate_update(job.get("spec"), old);
            }
            None => validate_job(job),
        });
    }

    fn warn(&self, job: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        warn(job, "spec", write, warnings);
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Status", |job, _| state(job).into()),
                Column::text("Completions", |job, _| completions(job).into()),
                Column::text("Duration", |job, now| duration(job, now).into()),
                AGE,
                CONTAINERS,
                IMAGES,
                SELECTOR,
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("status.successful").at("status.succeeded").or("0")] }
    }

    fn deletion_warning(&self, wishes: &Wishes) -> Option<&'static str> {
        wishes.propagation.is_none().then_some(
            "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove \
             them or set propagationPolicy=Orphan to suppress this warning",
        )
    }
}

/// Unless its author picks the selector, a Job selects its Pods by its own UID.
fn generate_selector(job: &mut Value) {
    for (label, field) in OWN_LABELS {
        let value = job.meta()[field].text().to_owned();
        job.child("spec").child("template").meta_mut().child("labels").set_default(label, value);
    }
    let uid = job.meta()["uid"].clone();
    job.child("spec").child("selector").child("matchLabels").set_default(UID_LABEL, uid);
}

/// A Job without labels gets its template's, the generated ones included, which is why this is not a default.
fn inherit_labels(job: &mut Value) {
    let labels = job.at("spec.template.metadata.labels").clone();
    job.meta_mut().set("labels", labels);
    folded::unfold(job);
    for entry in job.meta_mut().items_mut("managedFields").iter_mut().filter(|entry| entry["operation"] == "Update") {
        let owned = entry.at("fieldsV1.f:spec.f:template.f:metadata.f:labels").clone();
        entry.set_at("fieldsV1.f:metadata.f:labels", owned);
    }
}

fn validate_job(job: Field<'_>) {
    let (spec, selector) = (job.get("spec"), job.get("spec.selector"));
    let is_usable = passes(&selector, |selector| selector.label_selector());
    if spec["manualSelector"] != true && selector.is_set() {
        let labels = job.get("spec.template.metadata.labels");
        for (label, expected) in OWN_LABELS.map(|(label, field)| (labels.key(label), job.meta()[field].text())) {
            match label.as_str() {
                None => label.missing(&format!("must be '{expected}'")),
                Some(given) if given != expected => label.invalid(format_args!("must be '{expected}'")),
                Some(_) => {}
            }
        }
        let own =
            |key: &str| OWN_LABELS.iter().find(|(label, _)| *label == key).map(|(_, field)| job.meta()[field].text());
        if is_usable && !selects(&selector, own) {
            selector.invalid("`selector` not auto-generated");
        }
    }
    validate_spec(spec);
    selector.required();
    selector.label_selector();
    if is_usable {
        workload::validate_selected(spec.get("template"), &selector);
    }
    if spec["completionMode"] == "Indexed" && spec["completions"].int() > 0 {
        let last_host = format!("{}-{}", job.name(), spec["completions"].int() - 1);
        if !names::dns_label(&last_host).is_empty() {
            let detail = format_args!("will not able to create pod with invalid DNS label: {last_host}");
            job.get("metadata.name").invalid(detail);
        }
    }
}

fn validate_update(spec: Field<'_>, old: &Value) {
    let (completions, template) = (spec.get("completions"), spec.get("template"));
    if spec["completionMode"] != "Indexed" {
        completions.immutable(old.at("spec.completions"));
    } else if completions.is_set() && *completions != *old.at("spec.completions") && *completions != spec["parallelism"]
    {
        completions.invalid("can only be modified in tandem with spec.parallelism");
    }
    for field in IMMUTABLE {
        spec.get(field).immutable(&old["spec"][field]);
    }
    let is_queued = old.at("spec.suspend") == true && old.at("status.startTime").is_null();
    let old = old.at(TEMPLATE);
    let is_kept = if is_queued { same(&unplaced(&template), &unplaced(old)) } else { same(&template, old) };
    if !is_kept {
        template.invalid("field is immutable");
    }
}

fn unplaced(template: &Value) -> Value {
    let mut template = template.clone();
    template.child("spec").child("affinity");
    PLACEMENT.iter().for_each(|path| template.set_at(path, Value::Null));
    template
}

/// For the Job or CronJob that has a Job's spec at `path`.
pub(super) fn warn(object: &Value, path: &str, write: &Write<'_>, warnings: &mut Vec<String>) {
    workload::warn_of_name(object, write, warnings);
    if !workload::is_new_generation(object, write) {
        return;
    }
    let job = object.at(path);
    if job["completionMode"] == "Indexed"
        && job["completions"].int() > spec::MANY_INDEXES
        && job["parallelism"].int() > spec::MAX_AMONG_MANY
    {
        warnings.push(format!(
            "{path}: In Indexed Jobs with a number of completions higher than 10^5 and a parallelism higher than 10^4, \
             Kubernetes might not be able to track completedIndexes when a big number of indexes fail"
        ));
    }
    Field::read(object, |object| pod_spec::warnings::warn(object.get(path).get("template"), warnings));
}

fn state(job: &Value) -> &'static str {
    let first = |conditions: &[&'static str]| conditions.iter().copied().find(|name| status::is(job, name));
    (first(&["Complete", "Failed"]).or(job.is_marked().then_some("Terminating")))
        .or(first(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
        .unwrap_or("Running")
}

fn completions(job: &Value) -> String {
    let succeeded = job.at("status.succeeded").int();
    match (job.at("spec.completions").as_i64(), job.at("spec.parallelism").int()) {
        (None, parallelism @ 2..) => format!("{succeeded}/1 of {parallelism}"),
        (wanted, _) => format!("{succeeded}/{}", wanted.unwrap_or(1)),
    }
}

fn duration(job: &Value, now: Timestamp) -> String {
    match job.at("status.startTime") {
        Value::Null => String::new(),
        start => age(start, time::parse(job.at("status.completionTime").text()).unwrap_or(now)),
    }
}
