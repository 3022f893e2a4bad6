//! What a write does to ownership.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use serde_json::Value;

use super::{
    Conflicts, Error, Managers, Scope, Topology,
    check::check,
    compare::{Changes, fields_of},
    last_applied,
    managers::{Entry, Manager, Operation},
    merge::merge,
    prune::prune,
    set::FieldSet,
};

/// The object as a whole, what names it, and what the server keeps for it.
static UNOWNED: LazyLock<FieldSet> = LazyLock::new(|| {
    let metadata =
        ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields"];
    let mut places = vec![FieldSet::leaf()];
    places.extend(["apiVersion", "kind", "metadata"].map(FieldSet::at));
    places.extend(metadata.map(|name| FieldSet::at(&format!("metadata.{name}"))));
    FieldSet::union(places)
});

/// The versions of an object's kind. Each manager's fields are kept in the version in which it wrote them.
pub trait Versions: Sync {
    /// `None` if there is no such version. Its managers are then forgotten.
    fn topology(&self, api_version: &str) -> Option<Topology<'_>>;

    /// The fields that the write at hand can change, as this version names them.
    fn scope(&self, _api_version: &str) -> Scope<'_> {
        Scope::ALL
    }

    /// Converts `object` from the version that it names to another one that has a topology.
    fn convert(&self, object: Value, api_version: &str) -> impl Future<Output = Result<Value, String>> + Send;
}

pub(super) async fn convert(versions: &impl Versions, object: Value, api_version: &str) -> Result<Value, Error> {
    if object["apiVersion"] == api_version {
        return Ok(object);
    }
    versions.convert(object, api_version).await.map_err(Error::Conversion)
}

pub(super) async fn view<'v>(
    versions: &impl Versions,
    object: &'v Value,
    api_version: &str,
) -> Result<Cow<'v, Value>, Error> {
    if object["apiVersion"] == api_version {
        return Ok(Cow::Borrowed(object));
    }
    convert(versions, object.clone(), api_version).await.map(Cow::Owned)
}

/// One manager's write to one object. Objects are given and returned in the writer's version.
pub struct Writer<'a, V> {
    versions: &'a V,
    api_version: &'a str,
    manager: &'a str,
    now: &'a str,
    subresource: &'a str,
}

/// The changes that a write makes, as each version sees them.
type ChangesByVersion = BTreeMap<String, Changes>;

impl<'a, V: Versions> Writer<'a, V> {
    /// `now` is the time as an object shows it.
    pub fn new(versions: &'a V, api_version: &'a str, manager: &'a str, now: &'a str) -> Self {
        let manager = if manager.is_empty() { "unknown" } else { manager };
        Self { versions, api_version, manager, now, subresource: "" }
    }

    /// Sets the subresource that it writes through.
    pub fn through(self, subresource: &'a str) -> Self {
        Self { subresource, ..self }
    }

    /// Records a create, an update or a patch. The writer takes each field that it changes from its owners.
    ///
    /// An item that its list cannot identify ends the tracking, as in Kubernetes.
    pub async fn update(&self, mut managers: Managers, old: &Value, new: &Value) -> Result<Managers, Error> {
        self.reconcile(&mut managers);
        let mut changes = self.compare(&managers, old, new).await?;
        disown(&mut managers, &changes);
        let mut written = changes.remove(self.api_version).unwrap_or_default().written;
        if written.has_nameless_item() {
            return Ok(Managers::default());
        }
        written.subtract(&UNOWNED);
        if !written.is_empty() {
            let manager = self.identity(Operation::Update { api_version: self.api_version.into() });
            let entry = managers.0.entry(manager).or_default();
            (entry.api_version, entry.time) = (self.api_version.into(), self.now.into());
            entry.fields = FieldSet::union(vec![std::mem::take(&mut entry.fields), written]);
        }
        managers.cap_updaters();
        Ok(managers)
    }

    /// Merges `config` into `live`, and removes what the writer alone had applied before and now leaves out.
    ///
    /// Without `force`, a change to a field that another manager owns is a conflict. The result has yet to be normalized
    /// and defaulted.
    pub async fn apply(
        &self,
        mut managers: Managers,
        live: &Value,
        config: &Value,
        force: bool,
    ) -> Result<(Value, Managers), Error> {
        let (topology, manager) = (self.topology(), self.identity(Operation::Apply));
        check(topology, config)?;
        self.reconcile(&mut managers);
        let mut entry =
            Entry { api_version: self.api_version.into(), fields: fields_of(topology, config), ..Entry::default() };
        entry.fields.confine(self.versions.scope(self.api_version));
        let mut object = merge(topology, live.clone(), config);
        if let Some(last) = managers.0.remove(&manager) {
            entry.time.clone_from(&last.time);
            if last.api_version != entry.api_version || !last.fields.is_subset(&entry.fields) {
                managers.0.insert(manager.clone(), entry.clone());
                object = prune(self.versions, object, last, &managers).await?;
                object = convert(self.versions, object, self.api_version).await?;
                managers.0.remove(&manager);
            }
        }
        if object != *live {
            let changes = self.compare(&managers, live, &object).await?;
            if !force {
                self.refuse_conflicts(&managers, &changes, live)?;
            }
            disown(&mut managers, &changes);
            entry.time = self.now.into();
        }
        entry.fields.subtract(&UNOWNED);
        managers.put(manager, entry);
        if self.manager == last_applied::MANAGER {
            last_applied::record(&mut object, config);
        }
        Ok((object, managers))
    }

    fn topology(&self) -> Topology<'a> {
        self.versions.topology(self.api_version).unwrap_or(Topology::DEDUCED)
    }

    fn identity(&self, operation: Operation) -> Manager {
        Manager { name: self.manager.into(), operation, subresource: self.subresource.into() }
    }

    /// Fits the entries to the versions and schemas that there are today.
    fn reconcile(&self, managers: &mut Managers) {
        managers.0.retain(|_, entry| {
            let topology = self.versions.topology(&entry.api_version);
            topology.inspect(|topology| topology.reconcile(&mut entry.fields)).is_some() && !entry.fields.is_empty()
        });
    }

    async fn compare(&self, managers: &Managers, old: &Value, new: &Value) -> Result<ChangesByVersion, Error> {
        let own = Changes::between(self.topology(), old, new, self.versions.scope(self.api_version));
        let mut changes = ChangesByVersion::from([(self.api_version.into(), own)]);
        for Entry { api_version, .. } in managers.0.values() {
            if !changes.contains_key(api_version)
                && let Some(topology) = self.versions.topology(api_version)
            {
                // Metadata is the same in every version, so a finalizer can be cleared while conversion is broken.
                let (old, new) = match differ_only_in_metadata(old, new) {
                    true => (Cow::Borrowed(old), Cow::Borrowed(new)),
                    false => {
                        (view(self.versions, old, api_version).await?, view(self.versions, new, api_version).await?)
                    }
                };
                changes.insert(
                    api_version.clone(),
                    Changes::between(topology, &old, &new, self.versions.scope(api_version)),
                );
            }
        }
        Ok(changes)
    }

    fn refuse_conflicts(&self, others: &Managers, changes: &ChangesByVersion, live: &Value) -> Result<(), Error> {
        let contested = others.0.iter().filter_map(|(owner, entry)| {
            let fields = entry.fields.intersection(&changes.get(&entry.api_version)?.written);
            (!fields.is_empty()).then(|| (owner.clone(), fields))
        });
        let mut contested: Vec<_> = contested.collect();
        if !contested.is_empty()
            && self.manager == last_applied::MANAGER
            && let Some(untouched) = last_applied::untouched(self.topology(), live)
        {
            contested.iter_mut().for_each(|(_, fields)| fields.subtract(&untouched));
        }
        Conflicts::new(contested).map_or(Ok(()), |conflicts| Err(Error::Conflicts(conflicts)))
    }
}

fn differ_only_in_metadata(old: &Value, new: &Value) -> bool {
    let names = [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    names.filter(|name| *name != "metadata").all(|name| old.get(name) == new.get(name))
}

fn disown(managers: &mut Managers, changes: &ChangesByVersion) {
    managers.0.retain(|_, entry| {
        if let Some(Changes { written, removed }) = changes.get(&entry.api_version) {
            entry.fields.subtract(written);
            entry.fields.subtract(removed);
        }
        !entry.fields.is_empty()
    });
}
