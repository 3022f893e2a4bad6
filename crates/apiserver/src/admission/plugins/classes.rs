//! Priority, RuntimeClass, DefaultStorageClass and DefaultIngressClass: what an object takes from its class.

use serde_json::Value;

use super::{Admitting, Verdict, push};
use crate::object::{Json, Object};

pub(super) const PRIORITY_CLASSES: &str = "priorityclasses.scheduling.k8s.io";
pub(super) const STORAGE_CLASSES: &str = "storageclasses.storage.k8s.io";
pub(super) const BETA_STORAGE_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

/// Every Pod asks for it, so it is kept.
fn default_priority_class(admitting: &Admitting<'_>) -> std::sync::Arc<Value> {
    let server = admitting.server;
    server.admission.default_priority_class.get(&server.store, &[PRIORITY_CLASSES], |_| {
        let defaults = admitting.all(PRIORITY_CLASSES, "").into_iter().filter(|class| class["globalDefault"] == true);
        defaults.min_by_key(|class| class["value"].int()).unwrap_or_default()
    })
}

pub(super) fn resolve_priority(admitting: &Admitting<'_>, pod: &mut Value) -> Verdict {
    let spec = pod.child("spec");
    if let Some(old) = admitting.attempt.old {
        ["priority", "preemptionPolicy"]
            .into_iter()
            .for_each(|field| spec.set_default(field, old["spec"][field].clone()));
        return Ok(());
    }
    let class = match spec["priorityClassName"].text() {
        "" => default_priority_class(admitting),
        name => admitting
            .find(PRIORITY_CLASSES, name)
            .ok_or_else(|| format!("no PriorityClass with name {name} was found"))?
            .into(),
    };
    spec.set("priorityClassName", class.meta()["name"].clone());
    let policy = class["preemptionPolicy"].as_str().unwrap_or("PreemptLowerPriority");
    for (field, title, computed) in [
        ("priority", "integer value of priority", class["value"].int().into()),
        ("preemptionPolicy", "string value of PreemptionPolicy", Value::from(policy)),
    ] {
        if !spec[field].is_null() && spec[field] != computed {
            let [given, computed] = [&spec[field], &computed].map(|value| value.to_string().replace('"', ""));
            return Err(format!(
                "the {title} ({given}) must not be provided in pod spec; priority admission controller computed {computed} from the given PriorityClass name"
            ));
        }
        spec.set(field, computed);
    }
    Ok(())
}

pub(super) fn check_one_default(admitting: &Admitting<'_>, class: &Value) -> Verdict {
    match default_priority_class(admitting).name() {
        other
            if class["globalDefault"] != true
                || other.is_empty()
                || other == class.name() && !admitting.is_create() =>
        {
            Ok(())
        }
        other => Err(format!("PriorityClass {other} is already marked as default. Only one default can exist")),
    }
}

fn runtime_class(admitting: &Admitting<'_>, pod: &Value) -> Result<Value, String> {
    let Some(name) = pod.at("spec.runtimeClassName").as_str() else { return Ok(Value::Null) };
    admitting
        .find("runtimeclasses.node.k8s.io", name)
        .ok_or_else(|| format!("pod rejected: RuntimeClass {name:?} not found"))
}

pub(super) fn apply_runtime_class(admitting: &Admitting<'_>, pod: &mut Value) -> Verdict {
    if !admitting.is_create() {
        return Ok(());
    }
    let (class, spec) = (runtime_class(admitting, pod)?, pod.child("spec"));
    spec.set_default("overhead", class.at("overhead.podFixed").clone());
    for (key, wanted) in class.at("scheduling.nodeSelector").entries() {
        if let Some(own) = spec["nodeSelector"][key].as_str().filter(|own| wanted != own) {
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {}; pod.spec.nodeSelector[{key}] = {own}",
                wanted.text()
            ));
        }
        spec.child("nodeSelector").set(key, wanted.clone());
    }
    for toleration in class.at("scheduling.tolerations").items() {
        if !spec["tolerations"].items().contains(toleration) {
            push(spec, "tolerations", toleration.clone());
        }
    }
    Ok(())
}

pub(super) fn check_overhead(admitting: &Admitting<'_>, pod: &Value) -> Verdict {
    if !admitting.is_create() {
        return Ok(());
    }
    match runtime_class(admitting, pod)?.at("overhead.podFixed") {
        fixed if fixed == pod.at("spec.overhead") => Ok(()),
        Value::Null => Err("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead".into()),
        _ => Err("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead".into()),
    }
}

pub(super) fn default_storage_class(admitting: &Admitting<'_>, claim: &mut Value) -> Verdict {
    let marks = ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];
    default_class(admitting, claim, ("storageClassName", BETA_STORAGE_CLASS), STORAGE_CLASSES, &marks);
    Ok(())
}

pub(super) fn default_ingress_class(admitting: &Admitting<'_>, ingress: &mut Value) -> Verdict {
    let (classes, marks) = ("ingressclasses.networking.k8s.io", ["ingressclass.kubernetes.io/is-default-class"]);
    default_class(admitting, ingress, ("ingressClassName", "kubernetes.io/ingress.class"), classes, &marks);
    Ok(())
}

/// Of several that are marked as the default, the newest wins, and then the first by name.
fn default_class(
    admitting: &Admitting<'_>,
    object: &mut Value,
    (field, annotation): (&str, &str),
    classes: &str,
    marks: &[&str],
) {
    if admitting.is_create() && object["spec"][field].is_null() && object.meta()["annotations"][annotation].is_null() {
        let all = admitting.all(classes, "");
        let defaults = all.iter().filter(|class| marks.iter().any(|mark| class.meta()["annotations"][mark] == "true"));
        if let Some(class) = defaults.rev().max_by_key(|class| class.meta()["creationTimestamp"].text()) {
            object.child("spec").set(field, class.name());
        }
    }
}
