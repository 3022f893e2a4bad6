use serde_json::Value;

use crate::{
    kinds::{Rules, Write},
    validation::{Field, Problems},
};

/// A Role or a ClusterRole.
pub(super) struct Role {
    pub(super) namespaced: bool,
}

impl Rules for Role {
    fn validate(&self, role: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.of(role, |role| {
            role.get("rules").each().for_each(|rule| self.validate_rule(&rule));
            if let Some(aggregation) = role.get("aggregationRule").if_set() {
                validate_selectors(&aggregation.get("clusterRoleSelectors"));
            }
        });
    }
}

impl Role {
    fn validate_rule(&self, rule: &Field<'_>) {
        let [verbs, groups, resources, names, urls] =
            ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"].map(|field| rule.get(field));
        if verbs.len() == 0 {
            verbs.missing("verbs must contain at least one value");
        }
        if urls.is_set() {
            if self.namespaced {
                urls.invalid("namespaced rules cannot apply to non-resource URLs");
            }
            if groups.is_set() || resources.is_set() || names.is_set() {
                urls.invalid("rules cannot apply to both regular resources and non-resource URLs");
            }
            return;
        }
        if !groups.is_set() {
            groups.missing("resource rules must supply at least one api group");
        }
        if !resources.is_set() {
            resources.missing("resource rules must supply at least one resource");
        }
    }
}

fn validate_selectors(selectors: &Field<'_>) {
    if !selectors.is_set() {
        selectors.missing("at least one clusterRoleSelector required if aggregationRule is non-nil");
    }
    for selector in selectors.each() {
        selector.label_selector();
        // Kubernetes blames the selector as a whole, too.
        let mut faults = Problems::default();
        faults.of(&selector, |selector| selector.label_selector());
        if !faults.is_empty() {
            selector.report(|path, _, problems| problems.invalid(path, &Value::Null, "invalid label selector."));
        }
    }
}
