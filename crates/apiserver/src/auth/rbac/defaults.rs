//! The roles and bindings that every cluster has. Each start gives them back what they lack.
//!
//! They are turned straight into text: most starts either store them whole or find them unchanged.

use std::fmt::Write;

use coracle_schema::time;
use coracle_store::{Key, Record};
use serde_json::Value;

use super::{
    BINDINGS, CLUSTER_BINDINGS, CLUSTER_ROLES, GROUP, ROLES,
    rule::{Rule, uncovered},
};
use crate::{
    Server,
    auth::bootstrap::Repair,
    object::{Json, Object},
    stored::{self, Stored},
};

/// Nothing in it needs escaping in JSON.
const TABLE: &str = include_str!("defaults.txt");
const AUTOUPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";
const LABEL: &str = "kubernetes.io/bootstrapping";

struct Wanted {
    kind: &'static str,
    /// The name, after the namespace and a slash if it has one.
    key: &'static str,
    /// The role that this role is aggregated to.
    feeds: Option<&'static str>,
    is_aggregated: bool,
    /// A binding's role.
    role: Option<&'static str>,
    /// The rules or the subjects, as the inside of a JSON list.
    items: String,
}

/// The objects to write.
pub(in crate::auth) fn repairs(server: &Server) -> Vec<Repair> {
    let now = time::format(server.now());
    let repair = |wanted: Wanted| {
        let found = server.store.get(wanted.collection(), wanted.key);
        let bytes = match &found {
            None => wanted.json(&now).into_bytes(),
            Some(stored) if wanted.is_plainly(stored) => return None,
            Some(stored) => {
                stored::encode(&repaired(&stored.value(), &serde_json::from_str(&wanted.json(&now)).ok()?)?)
            }
        };
        let key = Key { collection: wanted.collection().into(), name: wanted.key.into() };
        Some((key, found.map(|stored| stored.revision()), bytes))
    };
    table().into_iter().filter_map(repair).collect()
}

fn table() -> Vec<Wanted> {
    let mut all: Vec<Wanted> = Vec::new();
    for line in TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match (&line.split(' ').collect::<Vec<_>>()[..], all.split_last_mut()) {
            (["", "", "gathers", sources], Some((role, earlier))) => {
                role.is_aggregated = true;
                for source in sources.split(',').filter_map(|name| earlier.iter().find(|other| other.key == name)) {
                    role.add(format_args!("{}", source.items));
                }
            }
            (["", "", verbs, rest @ ..], Some((role, _))) => role.add_rule(verbs, rest),
            ([kind, key, rest @ ..], _) => {
                let (first, is_binding) = (rest.first().copied(), kind.ends_with("Binding"));
                let (feeds, role) = if is_binding { (None, first) } else { (first, None) };
                let mut wanted = Wanted { kind, key, feeds, is_aggregated: false, role, items: String::new() };
                rest.iter()
                    .filter_map(|word| word.split_once('='))
                    .for_each(|(kind, name)| wanted.add_subject(kind, name));
                all.push(wanted);
            }
            _ => {}
        }
    }
    all
}

/// A column of the table, as a JSON list.
struct List<'a>(&'a str);

impl std::fmt::Display for List<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, item) in self.0.split(',').enumerate() {
            f.write_str(if index == 0 { "[\"" } else { "\",\"" })?;
            f.write_str(if item == "-" { "" } else { item })?;
        }
        f.write_str("\"]")
    }
}

impl Wanted {
    fn add(&mut self, item: std::fmt::Arguments<'_>) {
        if !self.items.is_empty() {
            self.items.push(',');
        }
        // Writing to a `String` cannot fail.
        let _ = self.items.write_fmt(item);
    }

    fn add_rule(&mut self, verbs: &str, columns: &[&str]) {
        let verbs = List(verbs);
        match &Vec::from_iter(columns.iter().copied().map(List))[..] {
            [urls] => self.add(format_args!(r#"{{"nonResourceURLs":{urls},"verbs":{verbs}}}"#)),
            [groups, resources, names @ ..] => {
                let names = names.first().map(|names| format!(r#""resourceNames":{names},"#)).unwrap_or_default();
                self.add(format_args!(r#"{{"apiGroups":{groups},{names}"resources":{resources},"verbs":{verbs}}}"#));
            }
            [] => {}
        }
    }

    fn add_subject(&mut self, kind: &str, name: &str) {
        match name.split_once('/') {
            Some((namespace, name)) => {
                self.add(format_args!(r#"{{"kind":"{kind}","name":"{name}","namespace":"{namespace}"}}"#));
            }
            None => self.add(format_args!(r#"{{"apiGroup":"{GROUP}","kind":"{kind}","name":"{name}"}}"#)),
        }
    }

    fn collection(&self) -> &'static str {
        match self.kind {
            "ClusterRole" => CLUSTER_ROLES,
            "Role" => ROLES,
            "ClusterRoleBinding" => CLUSTER_BINDINGS,
            _ => BINDINGS,
        }
    }

    /// The annotations and the labels, as entries of a JSON object.
    fn markings(&self) -> [String; 2] {
        let feeds = self.feeds.map(|role| format!(r#","{GROUP}/aggregate-to-{role}":"true""#)).unwrap_or_default();
        [
            format!(r#""annotations":{{"{AUTOUPDATE}":"true"}}"#),
            format!(r#""labels":{{"{LABEL}":"rbac-defaults"{feeds}}}"#),
        ]
    }

    /// What follows the metadata.
    fn content(&self) -> String {
        let Self { key, items, .. } = self;
        match self.role {
            Some(role) => {
                let kind = self.kind.trim_end_matches("Binding");
                let subjects = if items.is_empty() { String::new() } else { format!(r#","subjects":[{items}]"#) };
                format!(r#""roleRef":{{"apiGroup":"{GROUP}","kind":"{kind}","name":"{role}"}}{subjects}}}"#)
            }
            None if self.is_aggregated => {
                let selector = format_args!(r#"{{"matchLabels":{{"{GROUP}/aggregate-to-{key}":"true"}}}}"#);
                format!(r#""aggregationRule":{{"clusterRoleSelectors":[{selector}]}},"rules":[{items}]}}"#)
            }
            None => format!(r#""rules":[{items}]}}"#),
        }
    }

    /// Who owns what, as Kubernetes has it once it has started.
    fn managed_fields(&self, now: &str) -> String {
        let entry = |manager: &str, operation: &str, fields: &str| {
            format!(
                r#"{{"apiVersion":"{GROUP}/v1","fieldsType":"FieldsV1","fieldsV1":{{{fields}}},"manager":"{manager}","operation":"{operation}","time":"{now}"}}"#
            )
        };
        let feeds = self.feeds.map(|role| format!(r#","f:{GROUP}/aggregate-to-{role}":{{}}"#)).unwrap_or_default();
        let metadata = format!(
            r#""f:metadata":{{"f:annotations":{{".":{{}},"f:{AUTOUPDATE}":{{}}}},"f:labels":{{".":{{}},"f:{LABEL}":{{}}{feeds}}}}}"#
        );
        let own = |fields: String| entry("kube-apiserver", "Update", &fields);
        match self.role {
            Some(_) if self.items.is_empty() => own(metadata + r#","f:roleRef":{}"#),
            Some(_) => own(metadata + r#","f:roleRef":{},"f:subjects":{}"#),
            None if self.is_aggregated => {
                let filled = entry("clusterrole-aggregation-controller", "Apply", r#""f:rules":{}"#);
                let rule = r#""f:aggregationRule":{".":{},"f:clusterRoleSelectors":{}}"#;
                format!("{filled},{}", own(format!("{rule},{metadata}")))
            }
            None => own(metadata + r#","f:rules":{}"#),
        }
    }

    /// The object in its stored form.
    fn json(&self, now: &str) -> String {
        let ([annotations, labels], kind, uid) = (self.markings(), self.kind, uuid::Uuid::new_v4());
        let name = match self.key.split_once('/') {
            Some((namespace, name)) => format!(r#""name":"{name}","namespace":"{namespace}""#),
            None => format!(r#""name":"{}""#, self.key),
        };
        let (fields, content) = (self.managed_fields(now), self.content());
        format!(
            r#"{{"apiVersion":"{GROUP}/v1","kind":"{kind}","metadata":{{{annotations},"creationTimestamp":"{now}",{labels},"managedFields":[{fields}],{name},"uid":"{uid}"}},{content}"#
        )
    }

    /// Whether it can be seen, without parsing, that `stored` lacks nothing.
    fn is_plainly(&self, stored: &Stored) -> bool {
        let metadata = str::from_utf8(stored.metadata_json()).unwrap_or_default();
        stored.json().ends_with(format!("}},{}", self.content()).as_bytes())
            && self.markings().iter().all(|entry| metadata.contains(entry))
    }
}

/// `found` with what it lacks of `wanted`. `None` if that is nothing, or if its owner has asked to be left alone.
fn repaired(found: &Value, wanted: &Value) -> Option<Value> {
    if found.meta()["annotations"][AUTOUPDATE] == "false" {
        return None;
    }
    let mut object = found.clone();
    for field in ["annotations", "labels"] {
        for (key, value) in wanted.meta()[field].entries() {
            object.meta_mut().child(field).set_default(key, value.clone());
        }
    }
    if !wanted["roleRef"].is_null() {
        // Those who were bound to another role were not meant to have this one.
        if object["roleRef"] != wanted["roleRef"] {
            object.copy_from(wanted, "roleRef");
            object.unset("subjects");
        }
        add_missing(&mut object, wanted, "subjects");
    } else if !wanted["aggregationRule"].is_null() {
        add_missing(&mut object, wanted, "aggregationRule.clusterRoleSelectors");
    } else {
        object.unset("aggregationRule");
        let (held, needed) = (Rule::of(found).ok()?, Rule::of(wanted).ok()?);
        if uncovered(&needed, &Vec::from_iter(&held)).is_none_or(|missing| !missing.is_empty()) {
            add_missing(&mut object, wanted, "rules");
        }
    }
    (object != *found).then_some(object)
}

fn add_missing(object: &mut Value, wanted: &Value, path: &str) {
    let had = object.at(path).items();
    let missing: Vec<_> = wanted.at(path).items().iter().filter(|item| !had.contains(item)).cloned().collect();
    if !missing.is_empty() {
        object.set_at(path, [had, &missing].concat());
    }
}
