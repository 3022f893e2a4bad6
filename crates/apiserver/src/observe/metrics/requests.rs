//! Requests and commits, by resource. A label's value comes from the catalog or a fixed list, never from the request.

use std::{collections::HashMap, sync::Arc, time::Duration};

use http::{Method, StatusCode, header::CONTENT_TYPE, request::Parts};
use parking_lot::{Mutex, RwLock};

use super::text::{Histogram, Label, Page};
use crate::{
    catalog::{Catalog, Resource},
    http::route::{Route, Target, Verb},
};

const NAMED_PATHS: [&str; 8] =
    ["/healthz", "/livez", "/readyz", "/metrics", "/version", "/openapi/v2", "/openapi/v3", "/coracle/v1"];

#[derive(Clone, Copy, Default, PartialEq)]
struct Shape {
    verb: &'static str,
    scope: &'static str,
    subresource: &'static str,
    dry_run: bool,
}

/// The requests of one shape for one resource.
pub(crate) struct Series {
    shape: Shape,
    /// The group, the version and the plural, all empty for what is not a served resource.
    resource: [Box<str>; 3],
    counts: Mutex<Counts>,
}

#[derive(Clone, Default)]
struct Counts {
    codes: Vec<(StatusCode, Outcomes)>,
    durations: Histogram,
    open: u64,
}

#[derive(Clone, Copy, Default)]
struct Outcomes {
    all: u64,
    terminated: u64,
}

impl Series {
    /// A request is terminated if the server gave up on it, for load or for time.
    pub(crate) fn record(&self, code: StatusCode, took: Duration, is_terminated: bool) {
        let mut counts = self.counts.lock();
        counts.durations.add(took);
        let place = counts.codes.iter().position(|(known, _)| *known == code).unwrap_or_else(|| {
            counts.codes.push((code, Outcomes::default()));
            counts.codes.len() - 1
        });
        counts.codes[place].1.all += 1;
        counts.codes[place].1.terminated += u64::from(is_terminated);
    }

    pub(crate) fn open_watch(&self) {
        self.counts.lock().open += 1;
    }

    pub(crate) fn close_watch(&self) {
        self.counts.lock().open -= 1;
    }

    fn labels<'a>(&'a self, more: &[Label<'a>]) -> Vec<Label<'a>> {
        let ([group, version, plural], Shape { verb, scope, subresource, .. }) = (&self.resource, self.shape);
        let component = if plural.is_empty() { "" } else { "apiserver" };
        let names = ["component", "group", "resource", "scope", "subresource", "verb", "version"];
        let values = [component, group, plural, scope, subresource, verb, version];
        names.into_iter().zip(values).chain(more.iter().copied()).collect()
    }

    fn dry_run(&self) -> Label<'static> {
        ("dry_run", if self.shape.dry_run { "All" } else { "" })
    }
}

#[derive(Default)]
struct Collection {
    series: Vec<Arc<Series>>,
    commits: Mutex<Commits>,
}

#[derive(Clone, Default)]
struct Commits {
    durations: Histogram,
    errors: u64,
}

/// By collection. What is not a served resource is under `""`.
#[derive(Default)]
pub(crate) struct Requests(RwLock<HashMap<Arc<str>, Collection>>);

impl Requests {
    pub(crate) fn series(&self, catalog: &Catalog, head: &Parts, route: &Route, dry_run: bool) -> Arc<Series> {
        let method = &head.method;
        let served = match route {
            Route::Resource(target) => catalog.resource(&target.group, &target.version, &target.plural),
            Route::Document { .. } => None,
        };
        let shape = match (route, served) {
            (Route::Resource(target), Some(resource)) => shape_of(target, resource, head, dry_run),
            (Route::Resource(_), None) => Shape { verb: method_label(method), ..Shape::default() },
            (Route::Document { path, .. }, _) => {
                let subresource = NAMED_PATHS.into_iter().find(|named| path.starts_with(named)).unwrap_or_default();
                Shape { verb: method_label(method), subresource, ..Shape::default() }
            }
        };
        let collection = served.map_or("", |resource| &resource.collection);
        let names = served.map_or([""; 3], |resource| [&*resource.group, &resource.version, &resource.plural]);
        let find = |known: &Collection| {
            let is_it = |series: &&Arc<Series>| {
                series.shape == shape && *series.resource[0] == *names[0] && *series.resource[1] == *names[1]
            };
            known.series.iter().find(is_it).cloned()
        };
        if let Some(series) = self.0.read().get(collection).and_then(find) {
            return series;
        }
        let mut all = self.0.write();
        let known = all.entry(collection.into()).or_default();
        find(known).unwrap_or_else(|| {
            let series = Arc::new(Series { shape, resource: names.map(Box::from), counts: Mutex::default() });
            known.series.push(series.clone());
            series
        })
    }

    /// A commit that lost a race is no error.
    pub(crate) fn record_commit(&self, collection: &Arc<str>, took: Duration, failed: bool) {
        let record = |known: &Collection| {
            let mut commits = known.commits.lock();
            commits.durations.add(took);
            commits.errors += u64::from(failed);
        };
        let is_recorded = self.0.read().get(collection).map(record).is_some();
        if !is_recorded {
            record(self.0.write().entry(collection.clone()).or_default());
        }
    }

    /// Drops the series of custom resources, and of their versions, that are no longer served.
    pub(crate) fn forget_unserved(&self, catalog: &Catalog) {
        self.0.write().retain(|collection, known| {
            known.series.retain(|series| {
                let [group, version, plural] = &series.resource;
                plural.is_empty() || catalog.resource(group, version, plural).is_some()
            });
            let (plural, group) = split(collection);
            let mut versions = catalog.group(group).into_iter().flat_map(|group| &group.versions);
            !known.series.is_empty() || versions.any(|version| version.resources.iter().any(|it| it.plural == plural))
        });
    }

    pub(super) fn write(&self, page: &mut Page) {
        let (mut series, mut commits) = (Vec::new(), Vec::new());
        for (collection, known) in self.0.read().iter() {
            series.extend(known.series.iter().map(|series| (series.clone(), series.counts.lock().clone())));
            commits.push((collection.clone(), known.commits.lock().clone()));
        }
        series.sort_by(|(a, _), (b, _)| a.resource.cmp(&b.resource));
        commits.retain(|(_, commits)| commits.durations.count() > 0);
        commits.sort_by(|(a, _), (b, _)| a.cmp(b));
        write_requests(page, &series);
        page.histogram("etcd_request_duration_seconds", "How long the store took to commit");
        for (collection, commits) in &commits {
            page.durations(&commit_labels(collection), &commits.durations);
        }
        page.counter("etcd_requests_total", "Commits sent to the store");
        for (collection, commits) in &commits {
            page.value(&commit_labels(collection), commits.durations.count());
        }
        page.counter("etcd_request_errors_total", "Commits that the store failed");
        for (collection, commits) in &commits {
            page.value(&commit_labels(collection), commits.errors);
        }
    }
}

fn write_requests(page: &mut Page, all: &[(Arc<Series>, Counts)]) {
    let by_code = || all.iter().flat_map(|(series, counts)| counts.codes.iter().map(move |code| (series, code)));
    page.counter("apiserver_request_total", "Requests that have ended");
    for (series, (code, outcomes)) in by_code() {
        page.value(&series.labels(&[("code", code.as_str()), series.dry_run()]), outcomes.all);
    }
    page.counter("apiserver_request_terminations_total", "Requests that the server gave up on, for load or for time");
    let mut terminated: Vec<(Vec<Label<'_>>, u64)> = Vec::new();
    for (series, (code, outcomes)) in by_code().filter(|(_, (_, outcomes))| outcomes.terminated > 0) {
        // This family does not tell dry runs apart.
        let labels = series.labels(&[("code", code.as_str())]);
        match terminated.iter_mut().find(|(known, _)| *known == labels) {
            Some((_, count)) => *count += outcomes.terminated,
            None => terminated.push((labels, outcomes.terminated)),
        }
    }
    for (labels, count) in terminated {
        page.value(&labels, count);
    }
    page.histogram("apiserver_request_duration_seconds", "How long requests took to answer, and watches lasted");
    for (series, counts) in all.iter().filter(|(_, counts)| counts.durations.count() > 0) {
        page.durations(&series.labels(&[series.dry_run()]), &counts.durations);
    }
    page.gauge("apiserver_longrunning_requests", "Open watches");
    for (series, counts) in all.iter().filter(|(series, _)| series.shape.verb == "WATCH") {
        page.value(&series.labels(&[]), counts.open);
    }
}

fn commit_labels(collection: &str) -> [Label<'_>; 3] {
    let (plural, group) = split(collection);
    [("group", group), ("operation", "txn"), ("resource", plural)]
}

/// The plural and the group of a collection.
pub(super) fn split(collection: &str) -> (&str, &str) {
    collection.split_once('.').unwrap_or((collection, ""))
}

fn shape_of(target: &Target, resource: &Resource, head: &Parts, dry_run: bool) -> Shape {
    let Parts { method, headers, .. } = head;
    let applies = || headers.get(CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(b"application/apply-"));
    let verb = match target.verb {
        Verb::List => "LIST",
        Verb::Watch => "WATCH",
        Verb::Patch if applies() => "APPLY",
        _ => method_label(method),
    };
    let scope = if !target.name.is_empty() || target.selected_name.is_some() || target.verb == Verb::Create {
        "resource"
    } else if target.namespace.is_empty() {
        "cluster"
    } else {
        "namespace"
    };
    let subresource = resource.subresource(target.subresource.split('/').next().unwrap_or_default());
    let subresource = subresource.map_or("", |known| known.name);
    Shape { verb, scope, subresource, dry_run: dry_run && method != Method::GET }
}

fn method_label(method: &Method) -> &'static str {
    let known = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];
    known.into_iter().find(|name| *name == method.as_str()).unwrap_or("other")
}
