//! `/metrics`, under kube-apiserver's names. Whatever can be read at a scrape is not counted on the way.

mod process;
mod requests;
mod text;
mod webhooks;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
pub(crate) use requests::Series;
use text::Page;
pub(crate) use webhooks::{WebhookCall, WebhookOutcome};

use super::health;
use crate::{ApiServer, Server, catalog::Catalog, discovery, object::Json};

pub(crate) const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Writer = Arc<dyn Fn(&mut String) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) requests: requests::Requests,
    pub(crate) authentications: Attempts,
    pub(crate) authorizations: Attempts,
    webhooks: webhooks::Webhooks,
    others: Mutex<BTreeMap<&'static str, Writer>>,
}

/// Those that failed, and those that succeeded.
#[derive(Default)]
pub(crate) struct Attempts([AtomicU64; 2]);

impl Attempts {
    pub(crate) fn count(&self, succeeded: bool) {
        self.0[usize::from(succeeded)].fetch_add(1, Relaxed);
    }

    fn write(&self, page: &mut Page, results: [&str; 2]) {
        for (result, count) in results.into_iter().zip(&self.0) {
            page.value(&[("result", result)], count.load(Relaxed));
        }
    }
}

impl ApiServer {
    /// Adds to `/metrics` the lines that `write` appends, in Prometheus's text format. It replaces whatever was given
    /// for the same `source` before.
    pub fn extra_metrics(&self, source: &'static str, write: impl Fn(&mut String) + Send + Sync + 'static) {
        self.0.metrics.others.lock().insert(source, Arc::new(write));
    }
}

pub(crate) fn scrape(server: &Server) -> String {
    let (metrics, catalog, mut page) = (&server.metrics, server.catalog(), Page::default());
    // A request that raced with a deletion may have brought a series back.
    metrics.requests.forget_unserved(&catalog);
    metrics.requests.write(&mut page);
    metrics.webhooks.write(server, &mut page);
    page.counter("authentication_attempts", "Requests, by whether their credentials were accepted");
    metrics.authentications.write(&mut page, ["error", "success"]);
    page.counter("authorization_attempts_total", "Requests, by whether their user may make them");
    metrics.authorizations.write(&mut page, ["no-opinion", "allowed"]);
    write_load(server, &mut page);
    write_storage(server, &catalog, &mut page);
    if let Some(log) = &server.options.audit {
        let (events, lost) = log.counts();
        page.counter("apiserver_audit_event_total", "Audit events").value(&[], events);
        page.counter("apiserver_audit_error_total", "Audit events that were lost").value(&[("plugin", "log")], lost);
    }
    page.gauge("kubernetes_healthcheck", "1 if a health check passes");
    for (endpoint, name, passes) in health::outcomes(server) {
        page.value(&[("name", name), ("type", endpoint)], u8::from(passes));
    }
    write_build(&mut page);
    process::write(&mut page);
    let others = metrics.others.lock().clone();
    others.values().for_each(|write| write(&mut page.text));
    page.text
}

fn write_load(server: &Server, page: &mut Page) {
    page.gauge("apiserver_current_inflight_requests", "Requests that count against the limits now");
    for (kind, count) in ["readOnly", "mutating"].into_iter().zip(server.limits.in_flight()) {
        page.value(&[("request_kind", kind)], count);
    }
    page.counter("coracle_rejected_requests_total", "Requests that were refused for load, by the limit that they met");
    for (reason, count) in server.limits.refusals() {
        page.value(&[("reason", reason)], count);
    }
}

fn write_storage(server: &Server, catalog: &Catalog, page: &mut Page) {
    let resources = catalog.groups.iter().flat_map(|group| &group.versions).flat_map(|version| &version.resources);
    let stored: BTreeSet<&str> =
        resources.filter(|resource| resource.verbs.contains(&"watch")).map(|resource| &*resource.collection).collect();
    let counts: Vec<_> = stored.into_iter().map(|name| (name, server.store.snapshot(name).range("").count())).collect();
    page.gauge("apiserver_storage_objects", "Stored objects");
    for (collection, count) in &counts {
        page.value(&[("resource", collection)], count);
    }
    page.gauge("apiserver_resource_objects", "Stored objects");
    for (collection, count) in &counts {
        let (plural, group) = requests::split(collection);
        page.value(&[("group", group), ("resource", plural)], count);
    }
    page.gauge("coracle_store_revision", "The newest resourceVersion that this server has seen");
    page.value(&[], server.store.revision());
    let file = server.folder.lock().as_ref().map(|folder| folder.path().join("data.redb"));
    if let Some(file) = file.and_then(|path| path.metadata().ok()) {
        page.gauge("apiserver_storage_size_bytes", "The size of the data file");
        page.value(&[("storage_cluster_id", "etcd-0")], file.len());
    }
}

fn write_build(page: &mut Page) {
    let version = discovery::version();
    let labels = [
        ("build_date", "buildDate"),
        ("compiler", "compiler"),
        ("git_commit", "gitCommit"),
        ("git_tree_state", "gitTreeState"),
        ("git_version", "gitVersion"),
        ("go_version", "goVersion"),
        ("major", "major"),
        ("minor", "minor"),
        ("platform", "platform"),
    ];
    page.gauge("kubernetes_build_info", "Always 1, with the version in its labels");
    page.value(&labels.map(|(label, field)| (label, version[field].text())), 1);
}
