//! LimitRanger: the defaults and bounds that a namespace's LimitRanges set.

use serde_json::Value;

use super::{
    Admitting, Verdict,
    amounts::{self, Amounts},
};
use crate::object::{Json, Object};

const RANGES: &str = "limitranges";

pub(super) fn default_resources(admitting: &Admitting<'_>, pod: &mut Value) -> Verdict {
    for range in admitting.is_create().then(|| admitting.neighbours(RANGES)).into_iter().flatten() {
        let mut notes = Vec::new();
        let limits: Vec<_> =
            range.at("spec.limits").items().iter().filter(|limit| limit["type"] == "Container").collect();
        for (list, title) in [("containers", "container"), ("initContainers", "init container")] {
            for container in pod.child("spec").items_mut(list) {
                for (side, source, noun) in [("requests", "defaultRequest", "request"), ("limits", "default", "limit")]
                {
                    let mut set = Vec::new();
                    for (name, amount) in limits.iter().rev().flat_map(|limit| limit[source].entries()) {
                        if container["resources"][side][name].is_null() {
                            container.child("resources").child(side).set(name, amount.clone());
                            set.push(name.as_str());
                        }
                    }
                    set.sort_unstable();
                    notes.extend(
                        (!set.is_empty())
                            .then(|| format!("{} {noun} for {title} {}", set.join(", "), container["name"].text())),
                    );
                }
            }
        }
        if !notes.is_empty() {
            pod.meta_mut()
                .child("annotations")
                .set("kubernetes.io/limit-ranger", format!("LimitRanger plugin set: {}", notes.join("; ")));
        }
    }
    Ok(())
}

pub(super) fn check_pod(admitting: &Admitting<'_>, pod: &Value) -> Verdict {
    let spec = &pod["spec"];
    let of_container =
        |container: &Value| ["requests", "limits"].map(|side| amounts::read(&container["resources"][side]));
    let applies = admitting.is_create() || admitting.attempt.subresource == "resize";
    check(admitting, applies, |scope| match scope {
        "Container" => {
            spec["containers"].items().iter().chain(spec["initContainers"].items()).map(of_container).collect()
        }
        "Pod" => vec![["requests", "limits"].map(|side| amounts::pod_total(spec, side))],
        _ => Vec::new(),
    })
}

pub(super) fn check_claim(admitting: &Admitting<'_>, claim: &Value) -> Verdict {
    let applies = admitting.is_whole() && !admitting.attempt.old.is_some_and(Value::is_marked);
    let wanted = || [amounts::read(claim.at("spec.resources.requests")), Amounts::new()];
    check(admitting, applies, |scope| Vec::from_iter((scope == "PersistentVolumeClaim").then(wanted)))
}

/// `subjects` gives the requests and limits of each thing that a type of limit is about.
fn check(admitting: &Admitting<'_>, applies: bool, subjects: impl Fn(&str) -> Vec<[Amounts; 2]>) -> Verdict {
    for range in applies.then(|| admitting.neighbours(RANGES)).into_iter().flatten() {
        let mut complaints = Vec::new();
        for limit in range.at("spec.limits").items() {
            subjects(limit["type"].text()).iter().for_each(|subject| complain(limit, subject, &mut complaints));
        }
        let mut seen = std::collections::HashSet::new();
        complaints.retain(|complaint| seen.insert(complaint.clone()));
        match &complaints[..] {
            [] => {}
            [only] => return Err(only.clone()),
            several => return Err(format!("[{}]", several.join(", "))),
        }
    }
    Ok(())
}

fn complain(bounds: &Value, [requests, limits]: &[Amounts; 2], complaints: &mut Vec<String>) {
    let scope = bounds["type"].text();
    for (name, least) in amounts::read(&bounds["min"]) {
        let rule = format!("minimum {name} usage per {scope} is {least}");
        complaints.extend(match (requests.get(&name), limits.get(&name)) {
            (None, _) => Some(format!("{rule}.  No request is specified")),
            (Some(request), _) if request.milli < least.milli => Some(format!("{rule}, but request is {request}")),
            (_, Some(limit)) if limit.milli < least.milli => Some(format!("{rule}, but limit is {limit}")),
            _ => None,
        });
    }
    let is_claim = scope == "PersistentVolumeClaim";
    for (name, most) in amounts::read(&bounds["max"]) {
        let rule = format!("maximum {name} usage per {scope} is {most}");
        complaints.extend(match (requests.get(&name), limits.get(&name)) {
            (None, _) if is_claim => Some(format!("{rule}.  No request is specified")),
            (_, None) if !is_claim => Some(format!("{rule}.  No limit is specified")),
            (_, Some(limit)) if limit.milli > most.milli => Some(format!("{rule}, but limit is {limit}")),
            (Some(request), _) if request.milli > most.milli => Some(format!("{rule}, but request is {request}")),
            _ => None,
        });
    }
    for (name, most) in amounts::read(&bounds["maxLimitRequestRatio"]).into_iter().filter(|_| !is_claim) {
        let rule = format!("{name} max limit to request ratio per {scope} is {most}");
        let [request, limit] = [requests, limits].map(|side| side.get(&name).map_or(0.0, |amount| amount.milli as f64));
        complaints.extend(match limit / request {
            _ if request == 0.0 => Some(format!("{rule}, but no request is specified or request is 0")),
            _ if limit == 0.0 => Some(format!("{rule}, but no limit is specified or limit is 0")),
            ratio => (ratio * 1000.0 > most.milli as f64).then(|| format!("{rule}, but provided ratio is {ratio:.6}")),
        });
    }
}
