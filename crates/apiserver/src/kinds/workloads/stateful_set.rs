use std::collections::HashSet;

use coracle_schema::names;
use serde_json::{Value, json};

use super::{
    Part, Rules, Write, pod_spec, same,
    workload::{self, CONTAINERS, IMAGES, READY, TEMPLATE},
};
use crate::{
    kinds::storage_kinds::validate_claim_spec,
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct StatefulSet;

const OCCASIONS: [&str; 2] = ["whenDeleted", "whenScaled"];
const IMMUTABLE: [&str; 4] = ["selector", "volumeClaimTemplates", "serviceName", "podManagementPolicy"];

pub(super) fn defaults(spec: &mut Value) {
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    spec.set_default("podManagementPolicy", "OrderedReady");
    for occasion in OCCASIONS {
        spec.child("persistentVolumeClaimRetentionPolicy").set_default(occasion, "Retain");
    }
    let strategy = spec.child("updateStrategy");
    if strategy["type"].is_null() || strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_object() {
        strategy.set("type", "RollingUpdate");
        strategy.child("rollingUpdate").set_default("partition", 0);
    }
    for claim in spec.items_mut("volumeClaimTemplates") {
        claim.set("apiVersion", "v1");
        claim.set("kind", "PersistentVolumeClaim");
    }
}

impl Rules for StatefulSet {
    fn prepare(&self, set: &mut Value, _write: &Write<'_>) {
        workload::prepare_template(set, TEMPLATE);
        set.set_at("spec.updateStrategy.rollingUpdate.maxUnavailable", Value::Null);
    }

    fn validate(&self, set: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(set, |set| {
            if write.part == Part::Status {
                let subsets = ["readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"];
                return workload::validate_status(set.get("status"), &subsets, write.old);
            }
            let spec = set.get("spec");
            validate_spec(spec);
            match write.old {
                None => validate_claims_and_service(spec),
                Some(old) if IMMUTABLE.iter().all(|field| same(&spec[field], &old["spec"][field])) => {}
                Some(_) => spec.forbidden(
                    "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
                     'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and \
                     'minReadySeconds' are forbidden",
                ),
            }
        });
    }

    fn warn(&self, set: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        workload::warn_of_template(set, TEMPLATE, write, warnings);
        if write.part != Part::Main {
            return;
        }
        Field::read(set, |set| {
            set.get("spec.volumeClaimTemplates")
                .each()
                .for_each(|claim| pod_spec::warnings::warn_of_claim(claim, warnings));
        });
        if set.at("spec.revisionHistoryLimit").int() < 0 {
            let advice = "a negative value retains all historical revisions; a value >= 0 is recommended";
            warnings.push(format!("spec.revisionHistoryLimit: {advice}"));
        }
    }

    fn columns(&self) -> &'static [Column] {
        &[NAME, READY, AGE, CONTAINERS, IMAGES]
    }
}

fn validate_claims_and_service(spec: Field<'_>) {
    for claim in spec.get("volumeClaimTemplates").each() {
        claim.get("spec").report(|path, spec, problems| validate_claim_spec(spec, path, problems));
    }
    if !spec.get("serviceName").is_blank() {
        spec.get("serviceName").format(names::dns_label);
    }
}

fn validate_spec(spec: Field<'_>) {
    if !matches!(spec["podManagementPolicy"].text(), "OrderedReady" | "Parallel") {
        spec.get("podManagementPolicy").invalid("must be 'OrderedReady' or 'Parallel'");
    }
    let (strategy, rolling) = (spec.get("updateStrategy"), spec.get("updateStrategy.rollingUpdate"));
    match strategy["type"].text() {
        "OnDelete" if rolling.is_set() => rolling.invalid("only allowed for updateStrategy 'RollingUpdate'"),
        "OnDelete" | "RollingUpdate" => rolling.get("partition").non_negative(),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
    for occasion in OCCASIONS {
        spec.get("persistentVolumeClaimRetentionPolicy").get(occasion).one_of(&["Retain", "Delete"]);
    }
    for count in ["replicas", "minReadySeconds", "ordinals.start"] {
        spec.get(count).non_negative();
    }
    let (selector, template) = (spec.get("selector"), spec.get("template"));
    selector.required();
    if workload::validate_selector(selector, "statefulset") {
        workload::validate_selected(template, &selector);
        pod_spec::validate_template(template.holding(&effective_template(&spec)));
    } else {
        selector.invalid("");
    }
    workload::validate_lasting(template, "StatefulSet");
}

/// The controller names each Pod's host, and gives it a volume for each claim.
fn effective_template(spec: &Value) -> Value {
    let mut template = spec["template"].clone();
    let pod = template.child("spec");
    pod.unset("hostname");
    pod.unset("subdomain");
    let mut claims = HashSet::new();
    let names = spec["volumeClaimTemplates"].items().iter().map(Object::name).filter(|name| claims.insert(*name));
    let mut volumes: Vec<_> =
        names.map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).collect();
    let others = pod["volumes"].items().iter().filter(|volume| !claims.contains(volume["name"].text()));
    volumes.extend(others.cloned());
    pod.set("volumes", volumes);
    template
}
