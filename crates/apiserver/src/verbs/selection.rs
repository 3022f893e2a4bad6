//! Which objects a list or a watch is about.

use std::{borrow::Cow, sync::Arc};

use coracle_schema::selector::{FieldSelector, LabelSelector};
use coracle_store::Snapshot;
use serde_json::Value;

use super::index::Topic;
use crate::{
    catalog::Resource,
    definitions::CustomVersion,
    error::{ApiError, Result},
    http::route::NODE_FIELD,
    kinds::Selectable,
    object::Json,
    stored::Stored,
};

#[derive(Default)]
pub(crate) struct Selection {
    /// The start of every selected key.
    prefix: String,
    /// Whether that is a whole key.
    single: bool,
    labels: LabelSelector,
    terms: Vec<Term>,
    selectable: &'static [Selectable],
    /// A custom resource selects on its objects as this version shows them.
    custom: Option<CustomVersion>,
}

struct Term {
    field: Field,
    value: String,
    equal: bool,
}

impl Term {
    fn holds(&self, actual: &str) -> bool {
        (actual == self.value) == self.equal
    }
}

enum Field {
    Name,
    Namespace,
    /// An index into the kind's selectable fields.
    Other(usize),
}

impl Selection {
    /// `namespace` and `name` may be empty.
    pub(crate) fn new(
        resource: &Resource,
        namespace: &str,
        name: &str,
        labels: LabelSelector,
        fields: &FieldSelector,
    ) -> Result<Self> {
        let selectable = resource.rules.selectable();
        let mut terms =
            Vec::from_iter((!name.is_empty()).then(|| Term { field: Field::Name, value: name.into(), equal: true }));
        for term in fields.terms() {
            let field = match term.field.as_str() {
                "metadata.name" => Field::Name,
                "metadata.namespace" if resource.namespaced || resource.custom.is_none() => Field::Namespace,
                other => {
                    let index = match &resource.custom {
                        Some(custom) => custom.selectable().position(|name| name == other),
                        None => selectable.iter().position(|field| field.name == other),
                    };
                    Field::Other(index.ok_or_else(|| unknown_field(other, resource))?)
                }
            };
            terms.push(Term { field, value: term.value.clone(), equal: term.equal });
        }
        let named = terms.iter().find(|term| matches!(term.field, Field::Name) && term.equal);
        let (prefix, single) = match named {
            _ if resource.namespaced && namespace.is_empty() => (String::new(), false),
            Some(term) => (resource.key(namespace, &term.value).name.to_string(), true),
            None => (resource.key(namespace, "").name.to_string(), false),
        };
        Ok(Self { prefix, single, labels, terms, selectable, custom: resource.custom.clone() })
    }

    /// Whether it takes everything in its namespace.
    pub(super) fn is_unfiltered(&self) -> bool {
        self.labels.is_empty() && self.terms.is_empty()
    }

    /// The narrowest of an object, a node and a namespace that it is confined to.
    pub(super) fn topic(&self) -> Option<Topic<'_>> {
        let node = self.terms.iter().find_map(|term| match term.field {
            Field::Other(index) if self.custom.is_none() && term.equal && self.selectable[index].name == NODE_FIELD => {
                Some(Topic::Field(self.selectable, index, &term.value))
            }
            _ => None,
        });
        node.filter(|_| !self.single).or((!self.prefix.is_empty()).then_some(Topic::Key(&self.prefix)))
    }

    /// Whether it looks at more than the metadata.
    pub(super) fn reads_content(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.field, Field::Other(_)))
    }

    /// For an object that needs a conversion webhook, [`Self::matches_content`] has the last word once it is converted.
    pub(super) fn matches(&self, key: &str, stored: &Stored) -> bool {
        let holds = |term: &Term| {
            let (namespace, name) = key.split_once('/').unwrap_or(("", key));
            match term.field {
                Field::Name => term.holds(name),
                Field::Namespace => term.holds(namespace),
                Field::Other(_) => true,
            }
        };
        key.starts_with(&self.prefix)
            && self.terms.iter().all(holds)
            && self.labels.matches(|key| stored.label(key))
            && self.matches_content(stored)
    }

    pub(super) fn matches_content(&self, stored: &Stored) -> bool {
        let fields = match &self.custom {
            _ if !self.reads_content() => return true,
            Some(custom) if custom.needs_webhook(stored) => return true,
            Some(custom) => stored.fields(custom.identity(), || {
                let object = custom.read(stored).unwrap_or_default();
                let text = |value: &Value| value.as_str().map_or_else(|| value.to_string().into(), Box::from);
                let read = |path| Some(object.at(path)).filter(|value| !value.is_null()).map(text).unwrap_or_default();
                custom.selectable().map(read).collect()
            }),
            None => builtin_fields(self.selectable, stored),
        };
        self.terms.iter().all(|term| match term.field {
            Field::Other(index) => term.holds(&fields[index]),
            _ => true,
        })
    }

    /// The selected objects with their keys, from the key `start` on.
    pub(super) fn scan<'a>(
        &'a self,
        snapshot: &'a Snapshot<Stored>,
        start: &'a str,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a Arc<Stored>)> {
        (snapshot.range(start.max(&self.prefix)).take(if self.single { 1 } else { usize::MAX }))
            .take_while(|(key, _)| key.starts_with(&self.prefix))
            .filter(|(key, stored)| self.matches(key, stored))
    }
}

pub(super) fn builtin_fields<'a>(selectable: &[Selectable], stored: &'a Stored) -> Cow<'a, [Box<str>]> {
    stored.fields((0, 0), || {
        let object = stored.folded();
        selectable.iter().map(|field| field.read(&object)).collect()
    })
}

fn unknown_field(field: &str, resource: &Resource) -> ApiError {
    ApiError::bad_request(match resource.rules.selectable() {
        [] if resource.message.is_some() => {
            format!(r#"{field:?} is not a known field selector: only "metadata.name", "metadata.namespace""#)
        }
        _ => format!("field label not supported: {field}"),
    })
}
