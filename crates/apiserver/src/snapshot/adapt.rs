//! From the entries of a snapshot to what a store holds.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    io::Read,
    sync::Arc,
};

use bytes::Bytes;
use coracle_store::{Key, Record};
use jiff::Timestamp;
use serde_json::Value;

use super::{Entry, ReadError, Reader, Source};
use crate::{
    catalog::{Catalog, Resource},
    definitions,
    kinds::{defaults, network},
    metadata,
    object::{Json, Object},
    stored::{self, Stored},
    verbs,
};

/// Yields each key with its bytes. Nothing follows an error.
pub(super) struct Records<R> {
    pub(super) reader: Reader<R>,
    /// The resources that store in their own version, by collection.
    builtin: HashMap<Arc<str>, Arc<Resource>>,
    /// Hashes, so that an object costs a few bytes however long its name is.
    seen: HashSet<u64>,
    hasher: RandomState,
    /// What Services hold. It comes last, because the snapshot may have IPAddresses of its own.
    holdings: Vec<(Key, Value)>,
    /// By collection: how many objects lost fields that this release does not know, and one such field.
    unknown: BTreeMap<String, (u64, String)>,
    /// How many objects make a server call out.
    callers: u64,
    has_failed: bool,
}

impl<R: Read> Records<R> {
    pub(super) fn new(input: R) -> Result<Self, ReadError> {
        let resources = Catalog::builtin().groups.into_iter().flat_map(|group| group.versions);
        let storing = resources.flat_map(|version| version.resources).filter(|it| it.api_version == it.storage_version);
        let builtin = storing.map(|resource| (resource.collection.clone(), resource)).collect();
        let (seen, hasher, holdings, unknown, callers, has_failed) = Default::default();
        Ok(Self { reader: Reader::new(input)?, builtin, seen, hasher, holdings, unknown, callers, has_failed })
    }

    /// What someone who restores these records should know.
    pub(super) fn notes(&self) -> Vec<String> {
        let dropped = self.unknown.iter().map(|(collection, (objects, field))| {
            format!(
                "fields that Kubernetes 1.34 lacks, such as {field}, are dropped from {objects} of the {collection}"
            )
        });
        let calling = (self.callers > 0).then(|| {
            format!("the restored cluster will call webhooks, which {} of its objects configure", self.callers)
        });
        dropped.chain(calling).collect()
    }

    fn record(&mut self) -> Result<Option<(Key, Bytes)>, ReadError> {
        if let Some(Entry { collection, name, json }) = self.reader.next_entry()? {
            let key = Key { collection: collection.into(), name: name.into() };
            let bytes = if self.is_new(&key) { self.adapt(&key, json) } else { Err("it occurs twice".into()) };
            return match bytes {
                Ok(bytes) => Ok(Some((key, bytes.into()))),
                Err(cause) => Err(self.reader.damaged(format!("{:.256} {:.512}: {cause}", key.collection, key.name))),
            };
        }
        while let Some((key, mut object)) = self.holdings.pop() {
            if self.is_new(&key) {
                if !object.name().is_empty() {
                    metadata::initialize(&mut object, Timestamp::now());
                }
                return Ok(Some((key, stored::encode(&object).into())));
            }
        }
        Ok(None)
    }

    fn is_new(&mut self, key: &Key) -> bool {
        self.seen.insert(self.hasher.hash_one(key))
    }

    fn adapt(&mut self, key: &Key, json: Vec<u8>) -> Result<Vec<u8>, String> {
        let mut object: Value = serde_json::from_slice(&json).map_err(|cause| cause.to_string())?;
        if !(object["apiVersion"].is_string() && object["kind"].is_string() && object.meta().is_object()) {
            return Err("it lacks apiVersion, kind or metadata".into());
        }
        let converts =
            *key.collection == *definitions::COLLECTION && object.at("spec.conversion.strategy") == "Webhook";
        let admits = key.collection.ends_with("webhookconfigurations.admissionregistration.k8s.io");
        self.callers += u64::from(converts || admits && !object["webhooks"].items().is_empty());
        if self.reader.header().source == Source::Store {
            let is_laid_out = Stored::decode(&json, 0)?.metadata() == *object.meta();
            let is_stored = is_laid_out && object.meta()["resourceVersion"].is_null();
            return if is_stored { Ok(json) } else { Err("it is not in the stored layout".into()) };
        }
        self.naturalize(key, &mut object)?;
        Ok(stored::encode(&object))
    }

    /// Makes an object that another server has served into what this one would have stored.
    fn naturalize(&mut self, key: &Key, object: &mut Value) -> Result<(), String> {
        let resource = self.builtin.get(&key.collection);
        let (namespace, name) = (object.meta()["namespace"].text(), object.name());
        let own = if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") };
        if name.is_empty() || own != *key.name || resource.is_some_and(|it| it.namespaced == namespace.is_empty()) {
            return Err("its metadata has another name or namespace".into());
        }
        match resource {
            Some(it) if object["apiVersion"] != *it.api_version || object["kind"] != *it.kind => {
                return Err(format!("it is not a {} of {}", it.kind, it.api_version));
            }
            None if !key.collection.contains('.') => return Err("there is no such resource".into()),
            _ => {}
        }
        let message = resource.and_then(|resource| resource.message);
        let unknown = verbs::normalize(message, object).map_err(|cause| cause.to_string())?;
        if let Some(field) = unknown.into_iter().next() {
            self.unknown.entry(key.collection.to_string()).or_insert((0, field)).0 += 1;
        }
        if let Some(message) = message {
            defaults::apply(message, object);
        }
        // Only the placeholder of a namespace that could not be read has none.
        if object.meta()["uid"].text().is_empty() {
            metadata::initialize(object, Timestamp::now());
        }
        if &*key.collection == "services" {
            self.holdings.extend(network::holdings(object));
        }
        Ok(())
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<(Key, Bytes), ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.record().inspect_err(|_| self.has_failed = true).transpose()
    }
}
