//! The kinds that can be compared, and the fields of each.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use coracle_schema::{Field, Message, ResourceFacts};

use super::places::{FieldId, struct_within};

/// The kinds that applications are made of, on which agreement is required.
const STARRED: &str = "ClusterRole ClusterRoleBinding ConfigMap CronJob DaemonSet Deployment EndpointSlice \
    HorizontalPodAutoscaler Ingress Job Lease MutatingWebhookConfiguration NetworkPolicy PersistentVolume \
    PersistentVolumeClaim Pod PodDisruptionBudget ReplicaSet ReplicationController Role RoleBinding Secret Service \
    StatefulSet ValidatingWebhookConfiguration";

/// Kinds outside namespaces whose smallest objects have no effect on other requests.
const INERT_IN_CLUSTER: &str = "CSIDriver IngressClass Node PersistentVolume PriorityClass RuntimeClass StorageClass \
    VolumeAttachment VolumeAttributesClass";

/// Kinds in namespaces that would change the answers for other kinds.
const ACTIVE_IN_NAMESPACE: &str = "LimitRange ResourceQuota";

/// The fields that lead from the top of an object to the last of them.
pub type Route = Vec<&'static Field>;

pub struct Kind {
    pub facts: ResourceFacts,
    pub message: &'static Message,
    /// Its name, with the API version where two share a name.
    pub label: String,
    /// Every field at any depth, with the ways to reach it.
    pub routes: BTreeMap<FieldId, Vec<Route>>,
}

impl Kind {
    /// Those with these names, or all if there are none.
    pub fn select(names: &[String]) -> Result<Vec<Self>> {
        // A Binding is an action on a Pod, and is not accepted without one.
        let creatable = |facts: &ResourceFacts| facts.verbs.contains(&"create") && facts.kind != "Binding";
        let all: Vec<_> = ResourceFacts::builtin().filter(creatable).collect();
        for name in names {
            ensure!(all.iter().any(|facts| facts.kind.eq_ignore_ascii_case(name)), "no kind is named `{name}`");
        }
        let named = |facts: &&ResourceFacts| names.iter().any(|name| facts.kind.eq_ignore_ascii_case(name));
        let chosen = all.iter().filter(|facts| names.is_empty() || named(facts));
        chosen.map(|facts| Self::new(facts, all.iter().filter(|other| other.kind == facts.kind).count() > 1)).collect()
    }

    fn new(facts: &ResourceFacts, ambiguous: bool) -> Result<Self> {
        let ResourceFacts { api_version, kind, .. } = facts;
        let message = Message::of_kind(api_version, kind).with_context(|| format!("{kind} has no type"))?;
        let label = if ambiguous { format!("{kind} ({api_version})") } else { (*kind).into() };
        let mut routes = BTreeMap::new();
        add_routes(message, &Route::new(), &mut routes);
        Ok(Self { facts: facts.clone(), message, label, routes })
    }

    pub fn is_starred(&self) -> bool {
        self.is_among(STARRED)
    }

    /// Whether an object may really be created, as it must be before an update can be tried.
    pub fn may_be_stored(&self) -> bool {
        let harmless =
            if self.facts.namespaced { !self.is_among(ACTIVE_IN_NAMESPACE) } else { self.is_among(INERT_IN_CLUSTER) };
        harmless && self.facts.verbs.contains(&"patch")
    }

    pub fn collection(&self, namespace: &str) -> String {
        let ResourceFacts { api_version, plural, namespaced, .. } = self.facts;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespaced { format!("namespaces/{namespace}/") } else { String::new() };
        format!("/{root}/{api_version}/{scope}{plural}")
    }

    /// A number that is the same in every run, and differs from kind to kind.
    pub fn fingerprint(&self) -> u64 {
        self.label.bytes().fold(0, |sum, byte| sum.wrapping_mul(131).wrapping_add(byte.into()))
    }

    fn is_among(&self, names: &str) -> bool {
        names.split(' ').any(|name| name == self.facts.kind)
    }
}

fn add_routes(message: &'static Message, above: &Route, routes: &mut BTreeMap<FieldId, Vec<Route>>) {
    for field in message.fields() {
        let route = [above.as_slice(), &[field]].concat();
        let entered = |inner: &Message| {
            above.iter().filter_map(|field| struct_within(field.shape())).any(|outer| outer.name() == inner.name())
        };
        if let Some(inner) = struct_within(field.shape()).filter(|inner| !entered(inner)) {
            add_routes(inner, &route, routes);
        }
        routes.entry(FieldId::new(message, field)).or_default().push(route);
    }
}

/// Divides `count` objects among the kinds, by the square root of the number of their fields.
pub fn shares(kinds: &[Kind], count: usize) -> Vec<usize> {
    let weight = |kind: &Kind| kind.routes.len().isqrt() * if kind.is_starred() { 2 } else { 1 };
    let total: usize = kinds.iter().map(weight).sum();
    let mut before = 0;
    let share = |kind| {
        let start = count * before / total;
        before += weight(kind);
        count * before / total - start
    };
    kinds.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_name_real_kinds() {
        for list in [STARRED, INERT_IN_CLUSTER, ACTIVE_IN_NAMESPACE] {
            Kind::select(&list.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
        }
    }

    #[test]
    fn shares_add_up_and_leave_no_kind_out() {
        let shares = shares(&Kind::select(&[]).unwrap(), 1001);
        assert_eq!(shares.iter().sum::<usize>(), 1001);
        assert!(!shares.contains(&0));
    }

    #[test]
    fn nothing_that_a_server_would_dial_is_stored() {
        let names = "APIService CustomResourceDefinition MutatingWebhookConfiguration ValidatingWebhookConfiguration";
        let kinds = Kind::select(&names.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
        assert!(!kinds.iter().any(Kind::may_be_stored));
    }
}
