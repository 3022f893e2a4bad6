use coracle_schema::names;
use serde_json::Value;

use crate::{
    kinds::{Rules, Write},
    validation::Problems,
};

/// A CSIStorageCapacity.
pub(super) struct Capacity;

impl Rules for Capacity {
    fn validate(&self, capacity: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(capacity, |capacity| {
            capacity.get("nodeTopology").label_selector();
            capacity.get("storageClassName").format(names::dns_subdomain);
            capacity.get("capacity").non_negative();
        });
        if let Some(old) = write.old {
            problems.immutable("nodeTopology", capacity, old);
            problems.immutable("storageClassName", capacity, old);
        }
    }
}
