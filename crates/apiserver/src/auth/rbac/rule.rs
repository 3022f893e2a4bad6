//! What one rule allows, and whether some rules allow all that another does.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::auth::Access;

/// The comparisons that one check may make. A rule allows the product of its lists, so a small one can mean billions.
const MAX_COMPARISONS: usize = 100_000_000;
/// What looking at a rule counts for, besides its entries.
const COMPARISONS_PER_RULE: usize = 32;
const MAX_REPORTED: usize = 1024;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(in crate::auth) struct Rule {
    #[serde(deserialize_with = "list")]
    verbs: Vec<String>,
    #[serde(rename = "apiGroups", skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<String>,
    #[serde(rename = "resourceNames", skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub(in crate::auth) urls: Vec<String>,
}

/// Reads a list that Go writes as null when it is empty.
pub(super) fn list<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Rule {
    /// The rules of a role that has been normalized.
    pub(super) fn of(role: &Value) -> serde_json::Result<Vec<Self>> {
        list(&role["rules"])
    }

    /// The rules that allow everything.
    pub(in crate::auth) fn everything() -> [Self; 2] {
        let any = || vec!["*".into()];
        [
            Self { verbs: any(), groups: any(), resources: any(), ..Self::default() },
            Self { verbs: any(), urls: any(), ..Self::default() },
        ]
    }

    pub(super) fn allows(&self, access: &Access<'_>) -> bool {
        let lists = |list: &[String], wanted| list.iter().any(|item| item == "*" || item == wanted);
        let is_url = |url: &String| {
            url == access.path || url.ends_with('*') && access.path.starts_with(url.trim_end_matches('*'))
        };
        let is_resource = |resource: &String| match (resource.split_once('/'), access.subresource) {
            _ if resource == "*" => true,
            (_, "") => resource == access.resource,
            (Some((parent, child)), subresource) => child == subresource && ["*", access.resource].contains(&parent),
            (None, _) => false,
        };
        lists(&self.verbs, access.verb)
            && if access.path.is_empty() {
                lists(&self.groups, access.group)
                    && self.resources.iter().any(is_resource)
                    && (self.names.is_empty() || self.names.iter().any(|name| name == access.name))
            } else {
                self.urls.iter().any(is_url)
            }
    }

    /// Each single thing that it allows.
    fn permissions(&self) -> impl Iterator<Item = Access<'_>> {
        // Without resources, verbs and groups would be multiplied out for nothing.
        let groups = if self.resources.is_empty() { &[] } else { &self.groups[..] };
        self.verbs.iter().flat_map(move |verb| {
            let of_resources = groups.iter().flat_map(move |group| {
                self.resources.iter().flat_map(move |resource| {
                    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                    let names = self.names.iter().map(String::as_str).chain(self.names.is_empty().then_some(""));
                    names.map(move |name| Access { verb, group, resource, subresource, name, ..Access::default() })
                })
            });
            of_resources.chain(self.urls.iter().map(move |path| Access { verb, path, ..Access::default() }))
        })
    }

    fn size(&self) -> usize {
        [&self.verbs, &self.groups, &self.resources, &self.names, &self.urls].map(Vec::len).iter().sum()
    }
}

/// Some or all of what `wanted` allows and `held` does not, or `None` if that is too costly to tell.
pub(super) fn uncovered<'a>(wanted: &'a [Rule], held: &[&Rule]) -> Option<Vec<Access<'a>>> {
    let (mut missing, mut budget) = (Vec::new(), MAX_COMPARISONS);
    'permissions: for permission in wanted.iter().flat_map(Rule::permissions) {
        for rule in held {
            budget = budget.checked_sub(COMPARISONS_PER_RULE + rule.size())?;
            // Here no name stands for every name, and not for the empty one.
            if rule.allows(&permission) && (rule.names.is_empty() || !permission.name.is_empty()) {
                continue 'permissions;
            }
        }
        missing.push(permission);
        if missing.len() == MAX_REPORTED {
            break;
        }
    }
    Some(missing)
}
