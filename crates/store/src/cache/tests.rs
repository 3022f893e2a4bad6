use super::*;

struct Blank(Revision);

impl Record for Blank {
    fn decode(_: &[u8], revision: Revision) -> Result<Self, String> {
        Ok(Self(revision))
    }

    fn revision(&self) -> Revision {
        self.0
    }

    fn at_revision(&self, revision: Revision) -> Self {
        Self(revision)
    }

    fn size(&self) -> usize {
        0
    }
}

#[test]
fn quiet_collections_lose_their_history_and_unused_ones_go() {
    let cache = Arc::new(Cache::<Blank>::new(1, [], HistoryLimits::default()));
    let key = |collection: &str| Key { collection: collection.into(), name: "a".into() };
    let commit = |transaction: Transaction| cache.commit_in_memory(&transaction).unwrap().revision;
    let quiet = commit(Transaction::default().put(key("quiet"), "".into()));
    let created = commit(Transaction::default().put(key("emptied"), "".into()));
    let emptied = commit(Transaction::default().delete(key("emptied")));
    let mut watch = Cache::watch(&cache, &"watched".into(), 1);
    drop(Cache::watch(&cache, &"once watched".into(), 1));

    let mut state = cache.state.write();
    state.sweep(Instant::now() + 2 * cache.limits.age, &cache.limits);
    assert_eq!(state.collections.len(), 2);
    assert!(state.collections["quiet"].history.is_empty());
    drop(state);

    assert_eq!([cache.last_change("quiet"), cache.last_change("emptied")], [quiet, emptied]);
    assert_eq!(cache.snapshot_at("emptied", created).err(), Some(RevisionError::Expired { oldest: emptied }));
    commit(Transaction::default().put(key("watched"), "".into()));
    assert_eq!(watch.ready().unwrap().len(), 1);
}
