use std::{
    borrow::Borrow,
    collections::{BTreeSet, HashMap, hash_map::Entry},
    fmt,
    hash::Hash,
    sync::Arc,
};

use parking_lot::RwLock;

use super::Informer;
use crate::{Key, panics::contained};

/// The objects of an informer, by some value of theirs. It changes at the same moment as the cache.
///
/// ```
/// # use k8s_openapi::api::core::v1::Pod;
/// # fn example(pods: coracle_runtime::Informer<Pod>) {
/// let by_node = pods.index(|pod| pod.spec.as_ref().and_then(|spec| spec.node_name.clone()));
/// println!("{} Pods run on the node", by_node.get("worker-1").len());
/// # }
/// ```
pub struct Index<K, V> {
    informer: Informer<K>,
    table: Arc<Table<K, V>>,
}

type ValuesOf<K, V> = Box<dyn Fn(&K) -> Vec<V> + Send + Sync>;

struct Table<K, V> {
    values_of: ValuesOf<K, V>,
    keys: RwLock<HashMap<V, BTreeSet<Key>>>,
}

pub(super) trait Indexer<K>: Send + Sync {
    fn update(&self, key: &Key, old: Option<&K>, new: Option<&K>);
}

impl<K, V: Eq + Hash + Send + Sync> Indexer<K> for Table<K, V> {
    fn update(&self, key: &Key, old: Option<&K>, new: Option<&K>) {
        let values = |object: Option<&K>| {
            let values = contained(|| object.map(&self.values_of));
            values.inspect_err(|panic| tracing::error!("an index of {key} {panic}")).ok().flatten().unwrap_or_default()
        };
        let (old, new, mut keys) = (values(old), values(new), self.keys.write());
        for value in old {
            if let Entry::Occupied(mut holders) = keys.entry(value)
                && holders.get_mut().remove(key)
                && holders.get().is_empty()
            {
                holders.remove();
            }
        }
        for value in new {
            keys.entry(value).or_default().insert(key.clone());
        }
    }
}

impl<K: Send + Sync + 'static, V: Eq + Hash + Send + Sync + 'static> Index<K, V> {
    pub(super) fn new(informer: Informer<K>, values_of: ValuesOf<K, V>) -> Self {
        let table = Arc::new(Table { values_of, keys: RwLock::default() });
        let mut contents = informer.cache.contents.write();
        for (joined, entry) in &contents.objects {
            let key = Key::from_joined(joined);
            table.update(&key, None, informer.cache.read(&key, entry.held.clone()).as_deref());
        }
        contents.indexes.push(Arc::downgrade(&table) as _);
        drop(contents);
        Self { informer, table }
    }

    /// The objects that have this value, by namespace and name.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, value: &Q) -> Vec<Arc<K>>
    where
        V: Borrow<Q>,
    {
        let contents = self.informer.cache.contents.read();
        let held = |key: Key| Some((contents.objects.get(key.joined())?.held.clone(), key));
        let found: Vec<_> = self.keys(value).into_iter().filter_map(held).collect();
        drop(contents);
        found.into_iter().filter_map(|(held, key)| self.informer.cache.read(&key, held)).collect()
    }

    /// The keys of those objects, which is what [`Controller::watches`](crate::Controller::watches) asks for.
    pub fn keys<Q: Eq + Hash + ?Sized>(&self, value: &Q) -> Vec<Key>
    where
        V: Borrow<Q>,
    {
        self.table.keys.read().get(value).into_iter().flatten().cloned().collect()
    }
}

impl<K, V> Clone for Index<K, V> {
    fn clone(&self) -> Self {
        Self { informer: self.informer.clone(), table: self.table.clone() }
    }
}

impl<K, V> fmt::Debug for Index<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Index").field(&self.informer).finish()
    }
}
