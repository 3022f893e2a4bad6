//! The entries of `managedFields`.

use std::{collections::BTreeMap, fmt};

use coracle_schema::FOLDED_FIELDS;
use serde_json::Value;

use super::{Error, set::FieldSet};

/// Past this, the oldest entries of updates are merged.
const MAX_UPDATERS: usize = 10;
const MERGED_UPDATERS: &str = "ancient-changes";

/// Who owns which fields of an object.
#[derive(Clone, Debug, Default)]
pub struct Managers(pub(super) BTreeMap<Manager, Entry>);

/// What tells one entry from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Manager {
    pub(super) name: String,
    pub(super) operation: Operation,
    pub(super) subresource: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Apply,
    /// Updates have an entry for each version, since they never restate what they own.
    Update {
        api_version: String,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub(super) api_version: String,
    /// In UTC and to the second, so that it sorts as text. It may be empty.
    pub(super) time: String,
    pub(super) fields: FieldSet,
}

impl Managers {
    /// Reads `metadata.managedFields`, which may be null or folded. Its times must be normalized.
    pub fn decode(entries: Value) -> Result<Self, Error> {
        let Value::Array(entries) = entries else { return Ok(Self::default()) };
        let entries = entries.into_iter().enumerate().map(|(index, entry)| decode_entry(index, entry));
        entries.collect::<Result<_, _>>().map(Self).map_err(Error::Unreadable)
    }

    /// The value of `metadata.managedFields`, which is null if there are none.
    pub fn encode(self) -> Value {
        self.encode_with(|fields| ("fieldsV1", fields.encode()))
    }

    /// As [`encode`](Self::encode), with each entry [folded](FOLDED_FIELDS), which is far cheaper to copy and write out.
    #[doc(hidden)]
    pub fn encode_folded(self) -> Value {
        self.encode_with(|fields| (FOLDED_FIELDS, fields.to_text().into()))
    }

    fn encode_with(self, fields: EncodeFields) -> Value {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        fn rank((manager, entry): &(Manager, Entry)) -> impl Ord {
            (
                manager.operation != Operation::Apply,
                &entry.time,
                &manager.name,
                &entry.api_version,
                &manager.subresource,
            )
        }
        entries.sort_by(|a, b| rank(a).cmp(&rank(b)));
        if entries.is_empty() {
            Value::Null
        } else {
            entries.into_iter().map(|entry| encode_entry(entry, fields)).collect()
        }
    }

    /// Whether ownership is not being tracked.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The owners of one field, as the managers of a view in `api_version` that shows it at `shown_at`.
    ///
    /// `path` gives the place of the field in each version of the object, such as `spec.replicas`.
    pub fn of_view(&self, path: impl Fn(&str) -> Option<String>, api_version: &str, shown_at: &str) -> Self {
        let owners =
            self.0.iter().filter(|(_, entry)| path(&entry.api_version).is_some_and(|path| entry.fields.has(&path)));
        let entry = || Entry { api_version: api_version.into(), fields: FieldSet::at(shown_at), ..Entry::default() };
        Self(owners.map(|(manager, _)| (manager.in_version(api_version), entry())).collect())
    }

    /// Takes back what [`of_view`](Self::of_view) gave, after a write to the view. New owners get `api_version`.
    pub fn update_from_view(
        &mut self,
        view: Self,
        path: impl Fn(&str) -> Option<String>,
        api_version: &str,
        shown_at: &str,
    ) {
        let owners = view.0.into_iter().filter(|(_, entry)| entry.fields.has(shown_at));
        let mut owners: BTreeMap<_, _> = owners.map(|(manager, _)| (manager.in_version(api_version), true)).collect();
        self.0.retain(|manager, entry| {
            if let Some(path) = path(&entry.api_version).filter(|path| entry.fields.has(path)) {
                match owners.get_mut(&manager.in_version(api_version)) {
                    Some(is_new) => *is_new = false,
                    None => entry.fields.subtract(&FieldSet::at(&path)),
                }
            }
            !entry.fields.is_empty()
        });
        let fields = path(api_version).map(|path| FieldSet::at(&path)).unwrap_or_default();
        for (manager, _) in owners.into_iter().filter(|(_, is_new)| *is_new) {
            self.put(manager, Entry { api_version: api_version.into(), fields: fields.clone(), ..Entry::default() });
        }
    }

    /// An entry without fields is dropped.
    pub(super) fn put(&mut self, manager: Manager, entry: Entry) {
        if entry.fields.is_empty() {
            self.0.remove(&manager)
        } else {
            self.0.insert(manager, entry)
        };
    }

    /// Merges the oldest updaters of each version, as far as that is needed and saves an entry.
    pub(super) fn cap_updaters(&mut self) {
        let updaters = || self.0.iter().filter(|(manager, _)| manager.operation != Operation::Apply);
        let excess = updaters().count().saturating_sub(MAX_UPDATERS);
        if excess == 0 {
            return;
        }
        let mut updaters: Vec<_> = updaters().map(|(manager, entry)| (entry.time.clone(), manager.clone())).collect();
        updaters.sort();
        let (mut oldest, mut gathered, mut merged) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new(), 0);
        for (time, manager) in updaters {
            let first = oldest.entry(manager.operation.clone()).or_insert_with(|| manager.clone());
            let bucket = Manager {
                name: MERGED_UPDATERS.into(),
                operation: manager.operation.clone(),
                subresource: String::new(),
            };
            if merged == excess || *first == manager || bucket == manager {
                continue;
            }
            let entry = self.0.remove(&bucket).or_else(|| self.0.remove(first)).unwrap_or_default();
            gathered.entry(bucket.clone()).or_default().extend(self.0.remove(&manager).map(|entry| entry.fields));
            self.0.insert(bucket, Entry { time, ..entry });
            merged += 1;
        }
        for (bucket, mut sets) in gathered {
            let fields = &mut self.0.entry(bucket).or_default().fields;
            sets.push(std::mem::take(fields));
            *fields = FieldSet::union(sets);
        }
    }
}

impl Manager {
    fn in_version(&self, api_version: &str) -> Self {
        let operation = match self.operation {
            Operation::Apply => Operation::Apply,
            Operation::Update { .. } => Operation::Update { api_version: api_version.into() },
        };
        Self { operation, ..self.clone() }
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {:?}", self.subresource)?;
        }
        match &self.operation {
            Operation::Apply => Ok(()),
            Operation::Update { api_version } => write!(f, " using {api_version}"),
        }
    }
}

fn decode_entry(index: usize, mut entry: Value) -> Result<(Manager, Entry), String> {
    let fields = entry.get_mut("fieldsV1").map(Value::take).unwrap_or_default();
    let text = |name: &str| entry[name].as_str().unwrap_or_default();
    let api_version = text("apiVersion").to_owned();
    let operation = match text("operation") {
        "Apply" => Operation::Apply,
        "Update" => Operation::Update { api_version: api_version.clone() },
        _ => return Err("operation must be `Apply` or `Update`".into()),
    };
    match text("fieldsType") {
        _ if api_version.is_empty() => return Err("apiVersion must not be empty".into()),
        "FieldsV1" => {}
        "" => return Err(format!("missing fieldsType in managed fields entry {index}")),
        other => return Err(format!("invalid fieldsType {other:?} in managed fields entry {index}")),
    }
    let fields = entry[FOLDED_FIELDS].as_str().map_or_else(|| FieldSet::decode(fields), FieldSet::parse);
    let fields = fields.map_err(|cause| format!("error decoding set of entry {index}: {cause}"))?;
    let manager = Manager { name: text("manager").into(), operation, subresource: text("subresource").into() };
    Ok((manager, Entry { api_version, time: text("time").into(), fields }))
}

type EncodeFields = fn(FieldSet) -> (&'static str, Value);

fn encode_entry((Manager { name, operation, subresource }, entry): (Manager, Entry), fields: EncodeFields) -> Value {
    let texts = [
        ("apiVersion", entry.api_version),
        ("fieldsType", "FieldsV1".into()),
        ("manager", name),
        ("operation", if operation == Operation::Apply { "Apply" } else { "Update" }.into()),
        ("subresource", subresource),
        ("time", entry.time),
    ];
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name, Value::from(text)));
    texts.chain([fields(entry.fields)]).collect()
}
