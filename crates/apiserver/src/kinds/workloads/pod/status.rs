//! What the kubelet and the controllers report of a Pod.

use std::collections::{HashMap, HashSet, VecDeque};

use coracle_schema::names;
use serde_json::Value;

use super::update;
use crate::{
    kinds::workloads::pod_spec::{self, is_sidecar, security::validate_id},
    object::Json,
    validation::{Field, addresses},
};

const CONTAINER_STATUSES: [&str; 3] = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"];
const ADDRESS_LISTS: [&str; 2] = ["podIPs", "hostIPs"];
const OBSERVED: &str = "observedGeneration";

/// Older clients leave out fields that they do not know, which must not clear them.
pub(super) fn prepare(pod: &mut Value, old: &Value) {
    let (status, old) = (pod.child("status"), &old["status"]);
    for field in ["qosClass", OBSERVED] {
        status.set_default(field, old[field].clone());
    }
    let mut observed = HashMap::<_, VecDeque<_>>::new();
    for condition in old["conditions"].items() {
        observed.entry(condition["type"].text()).or_default().push_back(&condition[OBSERVED]);
    }
    for condition in status.items_mut("conditions") {
        let before = observed.get_mut(condition["type"].text()).and_then(VecDeque::pop_front);
        condition.set_default(OBSERVED, before.cloned());
    }
    status.unset("extendedResourceClaimStatus");
    for list in CONTAINER_STATUSES {
        status.items_mut(list).iter_mut().for_each(|container| drop(container.unset("allocatedResourcesStatus")));
    }
}

pub(super) fn validate(pod: Field<'_>, old: &Value) {
    let (spec, status) = (&pod["spec"], pod.get("status"));
    update::validate_annotations(pod, old);
    pod_spec::validate_annotations(pod.get("metadata.annotations"), spec);
    for holder in status.get("conditions").each().chain([status]) {
        holder.get(OBSERVED).within(0..=i64::MAX, "must be a non-negative integer");
    }
    for condition in status.get("conditions").each() {
        condition.get("Type").format_of(condition["type"].text(), names::qualified_name);
    }
    status.get("nominatedNodeName").format(names::dns_subdomain);
    status.get("qosClass").immutable(old.at("status.qosClass"));
    for list in CONTAINER_STATUSES {
        refuse_restarts(status.get(list), list, old);
        for container in status.get(list).each() {
            validate_user(container.get("user.linux"), spec);
        }
    }
    validate_claims(status.get("resourceClaimStatuses"), spec);
    let first_host = &status["hostIPs"][0]["ip"];
    if !first_host.is_null() && first_host.text() != status["hostIP"].text() {
        status.get("hostIPs").item(0).get("ip").invalid("must be equal to `hostIP`");
    }
    ADDRESS_LISTS.iter().for_each(|list| validate_addresses(status.get(list)));
}

pub(super) fn warn(status: Field<'_>, warnings: &mut Vec<String>) {
    for list in ADDRESS_LISTS {
        warnings.extend(status.get(list).each().filter_map(|address| address.get("ip").ip_warning()));
    }
}

/// A container that has ended stays so, unless the Pod's policy restarts it.
fn refuse_restarts(statuses: Field<'_>, list: &str, old: &Value) {
    let alive = statuses.items().iter().filter(|status| status.at("state.terminated").is_null());
    let alive: HashSet<_> = alive.map(|status| status["name"].text()).collect();
    let sidecars = old.at("spec.initContainers").items().iter().filter(|container| is_sidecar(container));
    let sidecars: HashSet<_> = sidecars.map(|container| container["name"].text()).collect();
    for (index, before) in old["status"][list].items().iter().enumerate() {
        let (name, ended) = (before["name"].text(), before.at("state.terminated"));
        let restarts = match old.at("spec.restartPolicy").text() {
            _ if list == "ephemeralContainerStatuses" => false,
            "Always" => true,
            policy => sidecars.contains(name) || policy == "OnFailure" && ended["exitCode"] != 0,
        };
        if !ended.is_null() && !restarts && alive.contains(name) {
            statuses.item(index).get("state").forbidden("may not be transitioned to non-terminated state");
        }
    }
}

fn validate_user(user: Field<'_>, spec: &Value) {
    if spec.at("os.name") == "windows" {
        return user.must_be_unset("cannot be set for a windows pod");
    }
    [user.get("uid"), user.get("gid")].into_iter().chain(user.get("supplementalGroups").each()).for_each(validate_id);
}

fn validate_claims(statuses: Field<'_>, spec: &Value) {
    let claims: HashSet<_> = spec["resourceClaims"].items().iter().map(|claim| claim["name"].text()).collect();
    let mut seen = HashSet::new();
    for status in statuses.each() {
        let name = status.get("name");
        if !claims.contains(name.text()) {
            name.invalid("must match the name of an entry in `spec.resourceClaims`");
        }
        name.unique(&mut seen);
        name.holding(&status["resourceClaimName"]).format(names::dns_subdomain);
    }
}

fn validate_addresses(list: Field<'_>) {
    for entry in list.each() {
        entry.holding(&entry["ip"].text().into()).ip();
    }
    let family = |index: usize| addresses::parse_ip(list[index]["ip"].text()).map(|address| address.is_ipv4());
    if list.len() > 2 || list.len() == 2 && family(0).zip(family(1)).is_none_or(|(one, other)| one == other) {
        list.invalid("may specify no more than one IP for each IP family");
    }
}
