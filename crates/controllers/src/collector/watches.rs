//! One metadata informer for each resource that can be collected, kept in step with discovery.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use coracle_client::{ResourceType, Result};
use coracle_runtime::{Change, Handler, Informer, Informers};
use futures_util::future::join_all;
use tokio::{
    sync::{Mutex, Notify, mpsc},
    time::{sleep, timeout},
};

use super::{
    item::{Address, Item, Kinds, Sent, is_collected},
    machine::Input,
    metrics::{Metrics, set},
};

const DISCOVERY_PERIOD: Duration = Duration::from_secs(30);
/// Kubernetes publishes a kind a moment after its definition says so.
const SECOND_LOOK: Duration = Duration::from_secs(1);
/// Lets a bundle of definitions share a discovery.
const DISCOVERY_GAP: Duration = Duration::from_millis(50);
const USUAL_LAG: Duration = Duration::from_millis(250);
/// Nothing is lost by going on sooner: a deletion needs the server's word, and a release needs a census.
const SETTLE_LIMIT: Duration = Duration::from_secs(3);

pub(super) struct Watches {
    informers: Informers,
    inputs: mpsc::UnboundedSender<Input>,
    metrics: Metrics,
    running: Mutex<BTreeMap<Arc<ResourceType>, Watch>>,
    staleness: Arc<Staleness>,
}

type Watch = (Informer<Item>, Handler);

/// Whether what the server serves may have changed since it was last asked.
struct Staleness {
    is_stale: AtomicBool,
    noticed: Notify,
}

impl Staleness {
    fn notice(&self) {
        self.is_stale.store(true, Ordering::SeqCst);
        self.noticed.notify_one();
    }
}

impl Watches {
    pub(super) fn new(informers: Informers, inputs: mpsc::UnboundedSender<Input>, metrics: Metrics) -> Self {
        let staleness = Arc::new(Staleness { is_stale: true.into(), noticed: Notify::new() });
        Self { informers, inputs, metrics, running: Mutex::default(), staleness }
    }

    pub(super) fn suspect_discovery(&self) {
        self.staleness.notice();
    }

    pub(super) async fn follow_discovery(&self) {
        let mut period = DISCOVERY_PERIOD;
        loop {
            let noticed = timeout(period, self.staleness.noticed.notified()).await.is_ok();
            self.staleness.is_stale.fetch_or(!noticed, Ordering::SeqCst);
            let failed = self.refresh().await.is_err();
            period = if noticed || failed { SECOND_LOOK } else { DISCOVERY_PERIOD };
            sleep(DISCOVERY_GAP).await;
        }
    }

    /// Returns once every change that has reached this process, of any kind that exists, is among the inputs.
    pub(super) async fn settle(&self) {
        let settling = async {
            self.catch_up(defines_kinds).await;
            while self.refresh().await.is_err() {
                sleep(SECOND_LOOK).await;
            }
            self.catch_up(|_| true).await;
        };
        if timeout(SETTLE_LIMIT, settling).await.is_err() {
            tracing::info!(
                "the garbage collector goes on although some watches have not caught up in {SETTLE_LIMIT:?}"
            );
        }
    }

    /// Whether a later version of the item, or its end, is among the inputs now or in a moment.
    pub(super) async fn has_passed(&self, item: &Item) -> bool {
        let Address { resource, namespace, name, .. } = &item.address;
        let passing = async {
            let informer = self.running.lock().await.get(resource).map(|(informer, _)| informer.clone())?;
            informer.synced().await.ok()?;
            while informer.get(namespace, name).is_some_and(|cached| cached.version == item.version) {
                sleep(Duration::from_millis(5)).await;
            }
            informer.settled().await.ok()
        };
        timeout(USUAL_LAG, passing).await.ok().flatten().is_some()
    }

    /// An informer that is failing says so itself, and is not waited for.
    async fn catch_up(&self, is_wanted: fn(&ResourceType) -> bool) {
        let informers: Vec<_> = self.running.lock().await.values().map(|(informer, _)| informer.clone()).collect();
        join_all(informers.iter().filter(|informer| is_wanted(informer.resource())).map(Informer::settled)).await;
    }

    async fn refresh(&self) -> Result<()> {
        let mut running = self.running.lock().await;
        if !self.staleness.is_stale.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        let discovery = self.informers.client().rediscover().await.inspect_err(|error| {
            tracing::warn!("the garbage collector cannot discover the server's resources: {error}");
            self.staleness.is_stale.store(true, Ordering::SeqCst);
            self.metrics.discovery_errors.inc();
        })?;
        let wanted: BTreeSet<_> =
            discovery.preferred().filter(|found| is_collected(found)).map(|found| &found.resource).collect();
        let is_kept =
            |resource: &ResourceType| wanted.contains(resource) || discovery.failures().contains(&resource.api_version);
        for (resource, (informer, handler)) in Vec::from_iter(running.extract_if(.., |resource, _| !is_kept(resource)))
        {
            // The last deletions of a kind that has gone are the only proof that its objects' dependents will get.
            let _ = timeout(SECOND_LOOK, informer.settled()).await;
            drop(handler);
            let _ = self.inputs.send(Input::Unwatched(resource));
        }
        let _ = self.inputs.send(Input::Kinds(Kinds::new(discovery.all().map(|found| found.resource.clone()))));
        for resource in wanted {
            running.entry(Arc::new(resource.clone())).or_insert_with_key(|resource| self.start(resource));
        }
        set(&self.metrics.kinds, running.len());
        set(&self.metrics.failing_kinds, running.values().filter(|(informer, _)| informer.error().is_some()).count());
        Ok(())
    }

    fn start(&self, resource: &Arc<ResourceType>) -> Watch {
        let api = self.informers.client().dynamic(resource).metadata().reading::<Sent>();
        let (inputs, staleness) = (self.inputs.clone(), defines_kinds(resource).then(|| self.staleness.clone()));
        let resource = resource.clone();
        let informer = self.informers.watch(&api).transform(move |sent| Item::new(&resource, sent)).start();
        let handler = informer.on_change(move |Change { old, new, .. }| {
            let removed = old.as_ref().filter(|old| new.as_ref().is_none_or(|new| new.uid() != old.uid()));
            for input in
                removed.map(|old| Input::Removed(old.address.clone())).into_iter().chain(new.clone().map(Input::Seen))
            {
                let _ = inputs.send(input);
            }
            staleness.iter().for_each(|staleness| staleness.notice());
        });
        (informer, handler)
    }
}

fn defines_kinds(resource: &ResourceType) -> bool {
    matches!(resource.group(), "apiextensions.k8s.io" | "apiregistration.k8s.io")
}
