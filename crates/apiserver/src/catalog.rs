//! The resources that are served. A catalog never changes; a change of definitions makes a new one.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, LazyLock, OnceLock},
};

use coracle_schema::{Message, ResourceFacts};
use coracle_store::{Key, Record, Revision};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    definitions::{self, CustomVersion},
    discovery,
    error::{ApiError, Qualified, Result},
    fields::folded,
    kinds::{self, Conversion, Rules, Traits},
    object::{Json, Object},
    stored::Stored,
};

/// One version of one resource, built in or custom.
pub(crate) struct Resource {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) api_version: String,
    pub(crate) plural: String,
    pub(crate) singular: String,
    pub(crate) kind: String,
    pub(crate) list_kind: String,
    pub(crate) namespaced: bool,
    pub(crate) verbs: Vec<&'static str>,
    pub(crate) short_names: Vec<String>,
    pub(crate) categories: Vec<String>,
    pub(crate) subresources: Vec<Subresource>,
    /// Where its objects are stored. All versions share it.
    pub(crate) collection: Arc<str>,
    pub(crate) storage_version: String,
    pub(crate) conversion: Conversion,
    /// `None` for a custom resource.
    pub(crate) message: Option<&'static Message>,
    /// A custom resource's definition, as of the last change to what is served.
    pub(crate) definition: Option<Arc<Stored>>,
    pub(crate) custom: Option<CustomVersion>,
    /// Whether its definition is being deleted.
    pub(crate) terminating: bool,
    /// The warning that every request gets.
    pub(crate) deprecation: Option<String>,
    pub(crate) traits: Traits,
    pub(crate) rules: Box<dyn Rules>,
    /// Cancelled when its definition changes or goes, which ends its watches.
    pub(crate) retired: CancellationToken,
}

pub(crate) struct Subresource {
    pub(crate) name: &'static str,
    pub(crate) kind: String,
    /// Where it is not the parent's.
    pub(crate) api_version: Option<&'static str>,
    pub(crate) verbs: Vec<&'static str>,
}

pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Resource {
    fn builtin(facts: ResourceFacts) -> Self {
        let (group, version) = split_api_version(facts.api_version);
        let (storage_version, conversion) = kinds::storage(facts.api_version, facts.plural);
        let collection = Qualified(facts.plural, split_api_version(storage_version).0).to_string();
        let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
        let subresources = facts.subresources.into_iter().map(|facts| Subresource {
            name: facts.name,
            kind: facts.kind.into(),
            api_version: facts.api_version,
            verbs: facts.verbs,
        });
        Self {
            group: group.into(),
            version: version.into(),
            api_version: facts.api_version.into(),
            plural: facts.plural.into(),
            singular: facts.singular.into(),
            kind: facts.kind.into(),
            list_kind: format!("{}List", facts.kind),
            namespaced: facts.namespaced,
            verbs: facts.verbs,
            short_names: owned(facts.short_names),
            categories: owned(facts.categories),
            subresources: subresources.collect(),
            collection: collection.into(),
            storage_version: storage_version.into(),
            conversion,
            message: Message::of_kind(facts.api_version, facts.kind),
            definition: None,
            custom: None,
            terminating: false,
            deprecation: kinds::deprecation(facts.api_version, facts.kind).map(String::from),
            traits: Traits::of(group, facts.plural),
            rules: kinds::rules(group, facts.plural),
            retired: CancellationToken::new(),
        }
    }

    pub(crate) fn subresource(&self, name: &str) -> Option<&Subresource> {
        self.subresources.iter().find(|subresource| subresource.name == name)
    }

    /// A custom resource's `openAPIV3Schema` in this version, parsed on first use.
    pub(crate) fn schema(&self) -> Option<&Value> {
        self.custom.as_ref().map(CustomVersion::source)
    }

    /// The version in which rules and admission see an object. Each version of a custom resource has rules of its own.
    pub(crate) fn working_version(&self) -> &str {
        if self.message.is_some() { &self.storage_version } else { &self.api_version }
    }

    pub(crate) fn has_conversion_webhook(&self) -> bool {
        matches!(self.conversion, Conversion::Webhook)
    }

    pub(crate) fn storage_message(&self) -> Option<&'static Message> {
        self.message.and(Message::of_kind(&self.storage_version, &self.kind))
    }

    pub(crate) fn key(&self, namespace: &str, name: &str) -> Key {
        let name = if self.namespaced { format!("{namespace}/{name}").into() } else { name.into() };
        Key { collection: self.collection.clone(), name }
    }

    /// A stored object, as this version shows it.
    pub(crate) fn served(&self, stored: &Arc<Stored>) -> Result<Arc<Stored>> {
        Ok(self.converted(stored)?.map_or_else(|| stored.clone(), Arc::new))
    }

    /// `None` if the stored bytes will do.
    pub(crate) fn converted(&self, stored: &Stored) -> Result<Option<Stored>> {
        let is_current = || {
            stored.has_api_version(&self.api_version)
                && self.custom.as_ref().is_none_or(|custom| custom.is_vouched_for(stored))
        };
        if is_current() {
            return Ok(None);
        }
        // Reading finds out whether an object that is older than its schema fits it.
        let object = self.read(stored)?;
        Ok((!is_current()).then(|| self.transient(&object, stored.revision())))
    }

    /// An object in this version that is to be shown as it is.
    pub(crate) fn transient(&self, object: &Value, revision: Revision) -> Stored {
        let shown = Stored::transient(object, revision);
        self.vouch_for(&shown);
        shown
    }

    /// Notes that an object needs no pruning and no defaults.
    pub(crate) fn vouch_for(&self, stored: &Stored) {
        if let Some(custom) = &self.custom {
            custom.vouch_for(stored);
        }
    }

    /// A stored object as a value in this version, with its resourceVersion. It calls no webhook.
    pub(crate) fn read(&self, stored: &Stored) -> Result<Value> {
        match &self.custom {
            Some(custom) => custom.read(stored),
            None => self.convert(stored.value(), &self.api_version),
        }
    }

    /// It calls no webhook, as `Collection::convert` does.
    pub(crate) fn convert(&self, mut object: Value, api_version: &str) -> Result<Value> {
        if object["apiVersion"] == api_version {
            return Ok(object);
        } else if let Some(custom) = &self.custom {
            return custom.relabel(object, api_version);
        }
        match self.conversion {
            Conversion::None | Conversion::Webhook => {}
            Conversion::Builtin { to_storage, .. } if api_version == self.storage_version => to_storage(&mut object),
            Conversion::Builtin { from_storage, .. } => from_storage(&mut object),
        }
        object.set("apiVersion", api_version);
        if let Some(message) = self.message.and(Message::of_kind(api_version, &self.kind)) {
            let name = object.name().to_owned();
            folded::unfold(&mut object);
            message.normalize(&mut object).map_err(|error| ApiError::bad_request(format_args!("{name}: {error}")))?;
        }
        Ok(object)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Qualified(&self.plural, &self.group).fmt(f)
    }
}

static BUILTIN: LazyLock<Vec<Arc<Resource>>> =
    LazyLock::new(|| ResourceFacts::builtin().map(Resource::builtin).map(Arc::new).collect());

pub(crate) struct Catalog {
    /// The core group first, then the others in order of preference.
    pub(crate) groups: Vec<Group>,
    positions: HashMap<String, usize>,
    pub(crate) aggregated: OnceLock<discovery::Aggregated>,
}

pub(crate) struct Group {
    pub(crate) name: String,
    /// The preferred one first.
    pub(crate) versions: Vec<Version>,
}

pub(crate) struct Version {
    pub(crate) name: String,
    pub(crate) api_version: String,
    pub(crate) resources: Vec<Arc<Resource>>,
    pub(crate) openapi: OnceLock<discovery::Tagged>,
}

impl Version {
    /// Such as `apis/apps/v1`.
    pub(crate) fn path(&self) -> String {
        format!("{}/{}", if self.api_version.contains('/') { "apis" } else { "api" }, self.api_version)
    }
}

impl Catalog {
    pub(crate) fn builtin() -> Self {
        Self::with_custom([])
    }

    /// Built-in resources win over custom ones of the same name.
    pub(crate) fn with_custom(custom: impl IntoIterator<Item = Arc<Resource>>) -> Self {
        let mut catalog = Self { groups: Vec::new(), positions: HashMap::new(), aggregated: OnceLock::new() };
        let mut custom: Vec<_> = custom.into_iter().filter(|resource| !is_builtin(&resource.to_string())).collect();
        custom.sort_by_cached_key(|custom| {
            (custom.group.clone(), definitions::version_rank(&custom.version), custom.plural.clone())
        });
        BUILTIN.iter().cloned().chain(custom).for_each(|resource| catalog.add(resource));
        catalog
    }

    fn add(&mut self, resource: Arc<Resource>) {
        let position = *self.positions.entry(resource.group.clone()).or_insert(self.groups.len());
        if position == self.groups.len() {
            self.groups.push(Group { name: resource.group.clone(), versions: Vec::new() });
        }
        let versions = &mut self.groups[position].versions;
        match versions.iter_mut().find(|version| version.name == resource.version) {
            Some(version) => version.resources.push(resource),
            None => versions.push(Version {
                name: resource.version.clone(),
                api_version: resource.api_version.clone(),
                resources: vec![resource],
                openapi: OnceLock::new(),
            }),
        }
    }

    pub(crate) fn group(&self, name: &str) -> Option<&Group> {
        self.positions.get(name).map(|position| &self.groups[*position])
    }

    pub(crate) fn version(&self, group: &str, version: &str) -> Option<&Version> {
        self.group(group)?.versions.iter().find(|served| served.name == version)
    }

    pub(crate) fn resource(&self, group: &str, version: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.version(group, version)?.resources.iter().find(|resource| resource.plural == plural)
    }

    pub(crate) fn namespaces(&self) -> &Arc<Resource> {
        self.resource("", "v1", "namespaces").expect("namespaces are built in")
    }

    pub(crate) fn definitions(&self) -> &Arc<Resource> {
        self.resource("apiextensions.k8s.io", "v1", "customresourcedefinitions").expect("definitions are built in")
    }
}

pub(crate) fn is_builtin_group(group: &str) -> bool {
    BUILTIN.iter().any(|resource| resource.group == group)
}

/// Whether a name such as `deployments.apps` is taken by a built-in resource.
pub(crate) fn is_builtin(name: &str) -> bool {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    BUILTIN.iter().any(|resource| resource.plural == plural && resource.group == group)
}
