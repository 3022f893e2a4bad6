//! Which requests are recorded, and how much of each.

use coracle_schema::{text, yaml};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::AuditError;
use crate::auth::{Access, User};

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, PartialOrd)]
pub(super) enum Level {
    None,
    Metadata,
    Request,
    RequestResponse,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq)]
pub(super) enum Stage {
    RequestReceived,
    ResponseStarted,
    ResponseComplete,
    Panic,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Policy {
    api_version: String,
    kind: String,
    #[serde(default, rename = "metadata")]
    _metadata: IgnoredAny,
    rules: Vec<Rule>,
    #[serde(default)]
    omit_stages: Vec<Stage>,
    #[serde(default)]
    omit_managed_fields: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    level: Option<Level>,
    users: Vec<String>,
    user_groups: Vec<String>,
    verbs: Vec<String>,
    resources: Vec<GroupResources>,
    namespaces: Vec<String>,
    #[serde(rename = "nonResourceURLs")]
    paths: Vec<String>,
    omit_stages: Vec<Stage>,
    omit_managed_fields: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct GroupResources {
    group: String,
    resources: Vec<String>,
    resource_names: Vec<String>,
}

/// What a policy wants of one request.
pub(super) struct Wanted {
    pub(super) level: Level,
    pub(super) omitted: Vec<Stage>,
    pub(super) omits_managed_fields: bool,
}

/// One line of metadata for each request but those of probes and scrapers, and another when a watch starts.
impl Default for Policy {
    fn default() -> Self {
        let paths = ["/healthz*", "/livez*", "/readyz*", "/metrics"].map(String::from).into();
        let probes = Rule { level: Some(Level::None), paths, ..Rule::default() };
        Self {
            api_version: super::API_VERSION.into(),
            kind: "Policy".into(),
            _metadata: IgnoredAny,
            rules: vec![probes, Rule { level: Some(Level::Metadata), ..Rule::default() }],
            omit_stages: vec![Stage::RequestReceived],
            omit_managed_fields: false,
        }
    }
}

impl Policy {
    pub(super) fn parse(content: &[u8]) -> Result<Self, AuditError> {
        let content = text::decode(content).map_err(AuditError::new)?;
        let document = yaml::parse(content.as_bytes()).map_err(AuditError::new)?;
        if let Some(path) = document.duplicates.first() {
            return Err(AuditError::new(format_args!("{path} is given twice")));
        }
        let policy: Self = serde_json::from_value(document.value).map_err(AuditError::new)?;
        if policy.api_version != super::API_VERSION || policy.kind != "Policy" {
            return Err(AuditError::new("it must have the apiVersion audit.k8s.io/v1 and the kind Policy"));
        }
        if policy.rules.is_empty() {
            return Err(AuditError::new("it has no rules; add one, such as {level: Metadata}"));
        }
        match policy.rules.iter().enumerate().find_map(|(index, rule)| Some((index, rule.complaint()?))) {
            Some((index, complaint)) => Err(AuditError::new(format_args!("rules[{index}]: {complaint}"))),
            None => Ok(policy),
        }
    }

    /// The first rule that matches decides. `None` if nothing is to be recorded.
    pub(super) fn wanted(&self, user: &User, access: &Access<'_>) -> Option<Wanted> {
        let rule = self.rules.iter().find(|rule| rule.matches(user, access))?;
        Some(Wanted {
            level: rule.level.filter(|level| *level != Level::None)?,
            omitted: [&self.omit_stages[..], &rule.omit_stages].concat(),
            omits_managed_fields: rule.omit_managed_fields.unwrap_or(self.omit_managed_fields),
        })
    }
}

impl Rule {
    fn is_for_resources(&self) -> bool {
        !self.resources.is_empty() || !self.namespaces.is_empty()
    }

    fn complaint(&self) -> Option<&'static str> {
        let is_path = |path: &String| {
            path == "*" || path.starts_with('/') && !path.strip_suffix('*').unwrap_or(path).contains('*')
        };
        if self.level.is_none() {
            Some("it needs a level: None, Metadata, Request or RequestResponse")
        } else if self.is_for_resources() && !self.paths.is_empty() {
            Some("nonResourceURLs cannot go with resources or namespaces; write two rules")
        } else if !self.paths.iter().all(is_path) {
            Some("each of nonResourceURLs must start with /, and may have a * only at its end")
        } else if self.resources.iter().any(|some| some.group.contains('/')) {
            Some("a group has no version; write apps, not apps/v1")
        } else if self.resources.iter().any(|some| some.resources.is_empty() && !some.resource_names.is_empty()) {
            Some("resourceNames needs resources beside it")
        } else {
            None
        }
    }

    fn matches(&self, user: &User, access: &Access<'_>) -> bool {
        let is_resource = access.path.is_empty();
        let is_target = if self.is_for_resources() {
            is_resource
                && admits(&self.namespaces, access.namespace)
                && (self.resources.is_empty() || self.resources.iter().any(|some| some.matches(access)))
        } else {
            let covers =
                |path: &String| path.strip_suffix('*').map_or(path == access.path, |p| access.path.starts_with(p));
            self.paths.is_empty() || !is_resource && self.paths.iter().any(covers)
        };
        is_target
            && admits(&self.users, &user.name)
            && admits(&self.verbs, access.verb)
            && (self.user_groups.is_empty() || self.user_groups.iter().any(|group| user.groups.contains(group)))
    }
}

impl GroupResources {
    fn matches(&self, access: &Access<'_>) -> bool {
        let covers = |pattern: &String| match pattern.split_once('/') {
            None => pattern == "*" || pattern == access.resource && access.subresource.is_empty(),
            Some((resource, "*")) => resource == access.resource,
            Some((resource, subresource)) => {
                (resource == "*" || resource == access.resource) && subresource == access.subresource
            }
        };
        (self.group == access.group || self.group == "*")
            && admits(&self.resource_names, access.name)
            && (self.resources.is_empty() || self.resources.iter().any(covers))
    }
}

/// An empty list admits everything.
fn admits(list: &[String], given: &str) -> bool {
    list.is_empty() || list.iter().any(|item| item == given)
}
