//! The owners and namespaces that saved objects need, but no list has brought.
//!
//! A restored cluster's collector deletes an object whose owners are absent. So an owner that exists is saved too: whole
//! if it may be, and else as a placeholder, which has its identity and nothing of its content.

use std::{
    collections::{BTreeMap, HashSet},
    io::Write,
};

use anyhow::Result;
use coracle_client::ResourceType;
use serde_json::{Value, json};

use super::{Listing, is_fatal, key_of, kinds, names, text};

const PLACEHOLDER_LABEL: &str = "coracle.dev/placeholder";
/// Annotations are not among them, since kubectl keeps a copy of the whole object there.
const KEPT: [&str; 5] = ["uid", "creationTimestamp", "ownerReferences", "finalizers", "deletionTimestamp"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Needed {
    group: String,
    kind: String,
    /// That of the object which needs it.
    namespace: String,
    name: String,
    /// Empty for the namespace of an object.
    uid: String,
}

impl Needed {
    pub fn by(object: &Value) -> impl Iterator<Item = Self> {
        let namespace = text(&object["metadata"]["namespace"]);
        let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let owners = references.map(|owner| Self {
            group: text(&owner["apiVersion"]).split_once('/').map_or("", |(group, _)| group).into(),
            kind: text(&owner["kind"]).into(),
            namespace: namespace.into(),
            name: text(&owner["name"]).into(),
            uid: text(&owner["uid"]).into(),
        });
        owners.chain((!namespace.is_empty()).then(|| Self::namespace(namespace)))
    }

    pub fn namespace(name: &str) -> Self {
        let (group, namespace, uid) = Default::default();
        Self { group, kind: "Namespace".into(), namespace, name: name.into(), uid }
    }

    /// `found` is the object's own metadata, or null.
    fn placeholder(&self, kind: &ResourceType, found: &Value) -> Value {
        let mut metadata = json!({"name": self.name, "uid": self.uid, "labels": {PLACEHOLDER_LABEL: "true"}});
        if kind.namespaced {
            metadata["namespace"] = self.namespace.as_str().into();
        }
        for field in KEPT.into_iter().filter(|field| !found[field].is_null()) {
            metadata[field] = found[field].clone();
        }
        let mut object = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
        if *kind == kinds::namespaces() {
            object["spec"] = json!({"finalizers": ["kubernetes"]});
        }
        object
    }
}

impl<W: Write> Listing<'_, W> {
    pub(super) async fn add_needed(&mut self, known: &[ResourceType]) -> Result<()> {
        let (mut forbidden, mut placeholders, mut gone) = (HashSet::new(), BTreeMap::<_, u64>::new(), Vec::new());
        while let Some(needed) = self.needed.pop_first() {
            // A reference to an unknown kind, or from outside every namespace into one, never lets anything be deleted.
            let kind = known.iter().find(|it| it.group() == needed.group && it.kind.eq_ignore_ascii_case(&needed.kind));
            let Some(kind) = kind.filter(|kind| !(kind.namespaced && needed.namespace.is_empty())) else { continue };
            let namespace = if kind.namespaced { &*needed.namespace } else { "" };
            let key = key_of(namespace, &needed.name);
            let is_taken = self.saved.has((kind.to_string(), &key));
            if needed.name.is_empty() || if needed.uid.is_empty() { is_taken } else { self.saved.has(&*needed.uid) } {
                continue;
            }
            let (api, is_withheld) = (self.client.dynamic(kind).within(namespace), self.withholds(kind));
            let api = if is_withheld { api.metadata().reading::<Value>() } else { api.reading() };
            let answer = if is_taken || forbidden.contains(kind) { None } else { Some(api.get(&needed.name).await) };
            let metadata = match answer {
                Some(Ok(found)) if !needed.uid.is_empty() && found["metadata"]["uid"] != *needed.uid => None,
                Some(Ok(found)) if is_withheld => Some(found["metadata"].clone()),
                Some(Ok(found)) => {
                    self.add(kind, found)?;
                    continue;
                }
                Some(Err(error)) if is_fatal(&error) => return Err(error.into()),
                Some(Err(error)) if error.is_not_found() => None,
                unanswered => {
                    if matches!(unanswered, Some(Err(error)) if error.is_forbidden()) {
                        forbidden.insert(kind);
                    }
                    (!is_taken && !self.listed.contains(kind)).then_some(Value::Null)
                }
            };
            match metadata {
                Some(metadata) => {
                    self.add(kind, needed.placeholder(kind, &metadata))?;
                    *placeholders.entry(kind.to_string()).or_default() += 1;
                }
                None if needed.uid.is_empty() => self.miss(format!("the namespace {key}"), "it does not exist"),
                None => gone.push(format!("{kind} {key}")),
            }
        }
        if !placeholders.is_empty() {
            let counts = names(placeholders.iter().map(|(kind, count)| format!("{kind} ({count})")));
            let purpose = "stand in for owners and namespaces that were left out, so that nothing is collected";
            self.summary.notes.push(format!("empty placeholders labelled {PLACEHOLDER_LABEL} {purpose}: {counts}"));
        }
        if !gone.is_empty() {
            let fate = "a restored cluster collects what only they own";
            self.summary.notes.push(format!("these owners no longer exist, and {fate}: {}", names(gone)));
        }
        Ok(())
    }
}
