//! Fills each aggregated ClusterRole with the rules of the roles that it selects.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use coracle_client::{Api, ResourceType};
use coracle_runtime::{BoxError, Key, Manager, Next};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

const FIELD_MANAGER: &str = "clusterrole-aggregation-controller";

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Role {
    metadata: Metadata,
    aggregation_rule: Option<Aggregation>,
    /// Most are never gathered, and text is a tenth of the size.
    rules: Option<Box<RawValue>>,
}

#[derive(Clone, Deserialize)]
struct Metadata {
    name: String,
    uid: String,
    #[serde(default)]
    labels: Labels,
}

type Labels = BTreeMap<Box<str>, Box<str>>;

#[derive(Clone, Deserialize)]
struct Aggregation {
    #[serde(default, rename = "clusterRoleSelectors")]
    selectors: Vec<Selector>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Requirement {
    key: Box<str>,
    operator: String,
    values: Vec<Box<str>>,
}

pub(crate) fn register(manager: &mut Manager, name: &str) {
    let resource = ResourceType::cluster_scoped("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
    let api = manager.informers().client().dynamic(&resource).reading::<Role>();
    let roles = manager.informers().watch(&api).start();
    // Any role may matter to any other, so all share one key.
    let controller = manager.controller_of(name, &roles).when(|_| false).watches(&roles, |_| [Key::new("", "all")]);
    controller.reconcile_key(move |_, _| fill_one(api.clone(), roles.list()));
}

/// Its write brings the next round. Roles that select each other could trade rules for ever if written together.
async fn fill_one(api: Api<Role>, roles: Vec<Arc<Role>>) -> Result<Next, BoxError> {
    let mut outcome = Ok(Next::Done);
    for role in &roles {
        let Some(rules) = role.gather(&roles).filter(|rules| *rules != role.rules()) else { continue };
        // With the UID, it cannot bring back a role that has just been deleted.
        let intent = json!({"metadata": {"name": role.metadata.name, "uid": role.metadata.uid}, "rules": rules});
        match api.apply(FIELD_MANAGER, &intent).force().await {
            Ok(written) if written.rules() != role.rules() => break,
            // One role that admission refuses or resets must not hold up the rest.
            written => outcome = outcome.and(super::unless_stale(written).map(|()| Next::Done)),
        }
    }
    Ok(outcome?)
}

impl Role {
    fn rules(&self) -> Vec<Value> {
        self.rules.as_ref().and_then(|rules| serde_json::from_str(rules.get()).ok()).unwrap_or_default()
    }

    /// The rules that it should have, if it is aggregated. `all` is in the order of names.
    fn gather(&self, all: &[Arc<Self>]) -> Option<Vec<Value>> {
        let (mut rules, mut seen) = (Vec::new(), HashSet::new());
        for selector in &self.aggregation_rule.as_ref()?.selectors {
            let others = all.iter().filter(|other| other.metadata.name != self.metadata.name);
            let selected = others.filter(|other| selector.matches(&other.metadata.labels));
            rules.extend(selected.flat_map(|other| other.rules()).filter(|rule| seen.insert(rule.to_string())));
        }
        Some(rules)
    }
}

impl Selector {
    fn matches(&self, labels: &Labels) -> bool {
        let holds = |Requirement { key, operator, values }: &_| match (operator.as_str(), labels.get(key)) {
            ("In", Some(value)) => values.contains(value),
            ("NotIn", Some(value)) => !values.contains(value),
            ("Exists", Some(_)) | ("NotIn" | "DoesNotExist", None) => true,
            _ => false,
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}
