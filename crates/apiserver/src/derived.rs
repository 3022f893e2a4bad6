//! What is worked out from stored objects, such as an index of roles, and kept until they change.

use std::sync::Arc;

use coracle_store::{Revision, Store};
use parking_lot::Mutex;

use crate::stored::Stored;

/// It is rebuilt by the first reader after a change, so a write takes effect before it is acknowledged.
pub(crate) struct Derived<T>(Mutex<Option<(Revision, Arc<T>)>>);

impl<T> Derived<T> {
    /// `build` reads `collections`. It gets the earlier value, from which it may take what has not changed.
    pub(crate) fn get(
        &self,
        store: &Store<Stored>,
        collections: &[&str],
        build: impl FnOnce(Option<&T>) -> T,
    ) -> Arc<T> {
        let changed = collections.iter().map(|collection| store.last_change(collection)).max().unwrap_or(0);
        let mut kept = self.0.lock();
        if let Some((_, value)) = kept.as_ref().filter(|(as_of, _)| *as_of >= changed) {
            return value.clone();
        }
        let value = Arc::new(build(kept.as_ref().map(|(_, earlier)| &**earlier)));
        kept.insert((changed, value)).1.clone()
    }
}

impl<T> Default for Derived<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}
