//! What the collector says of itself on `/metrics`.

use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::decision::Write;

#[derive(Clone, Default)]
pub(super) struct Metrics {
    writes: Family<[(&'static str, &'static str); 2], Counter>,
    pub(super) discovery_errors: Counter,
    pub(super) unverified_releases: Counter,
    pub(super) objects: Gauge,
    pub(super) backlog: Gauge,
    pub(super) kinds: Gauge,
    pub(super) failing_kinds: Gauge,
}

impl Metrics {
    pub(super) fn count(&self, write: &Write, result: &'static str) {
        let action = match write {
            Write::Delete(_) => "delete",
            Write::SetOwners(_) => "set_owners",
            Write::RemoveFinalizer(_) => "release",
        };
        self.writes.get_or_create(&[("action", action), ("result", result)]).inc();
    }

    pub(super) fn write(&self, text: &mut String) {
        let Self { writes, discovery_errors, unverified_releases, objects, backlog, kinds, failing_kinds } =
            self.clone();
        let mut all = Registry::default();
        all.register("garbagecollector_controller_resources_sync_error", "Discoveries that failed", discovery_errors);
        let own = all.sub_registry_with_prefix("coracle_gc");
        own.register("writes", "Changes to objects, by how they ended", writes);
        own.register("unverified_releases", "Owners let go although a kind could not be listed", unverified_releases);
        own.register("objects", "Objects in the graph", objects);
        own.register("backlog", "Objects that wait to be looked at", backlog);
        own.register("kinds", "Kinds that are watched", kinds);
        own.register("failing_kinds", "Kinds whose watch was failing at the last discovery", failing_kinds);
        // Writing to a string cannot fail.
        let _ = encode_registry(text, &all);
    }
}

pub(super) fn set(gauge: &Gauge, count: usize) {
    gauge.set(count.try_into().unwrap_or(i64::MAX));
}
