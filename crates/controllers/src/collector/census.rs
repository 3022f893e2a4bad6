//! Asks the server for an owner's dependents, just before the owner is let go.
//!
//! Any one watch may be behind the others. If an orphaning owner went while a dependent was still on its way, that
//! dependent would be collected as garbage. Lists are consistent, so one that starts after the delete misses nothing.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use coracle_client::{Client, Error, ResourceType, Result};
use coracle_runtime::Recorder;
use futures_util::{StreamExt, TryStreamExt, future::join_all, stream};
use serde::Deserialize;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{
    freshness::Freshness,
    item::{Item, Reference, Uid, is_collected},
    machine::Input,
    metrics::Metrics,
    requests,
    watches::Watches,
};

const CONCURRENT_LISTS: usize = 8;
const PAGE: u32 = 500;
/// With more namespaces than this, one list of them all is the cheaper.
const MAX_NAMESPACES: usize = 4;
/// Owners gather while a census is under way, to share the next. One that drags on holds them up for only this long.
const GATHERING: Duration = Duration::from_secs(1);
const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

type Owners = HashMap<Uid, Arc<Item>>;
/// A kind, or a version that discovery cannot describe, and why it could not be read.
type Unlisted = BTreeMap<String, String>;

pub(super) struct Census {
    pub(super) client: Client,
    /// None in a dry run.
    pub(super) recorder: Option<Recorder>,
    pub(super) patience: Duration,
    pub(super) watches: Arc<Watches>,
    pub(super) freshness: Arc<Freshness>,
    pub(super) inputs: mpsc::UnboundedSender<Input>,
    pub(super) metrics: Metrics,
}

#[derive(Deserialize)]
struct Listed {
    metadata: References,
}

#[derive(Deserialize)]
struct References {
    #[serde(rename = "ownerReferences")]
    owners: Option<Vec<Reference>>,
}

impl Census {
    /// Gives an [`Input::Counted`] for each owner.
    pub(super) async fn serve(self: Arc<Self>, mut asked: mpsc::UnboundedReceiver<Arc<Item>>) {
        let (mut gathered, mut running) = (Vec::new(), JoinSet::new());
        while asked.recv_many(&mut gathered, usize::MAX).await > 0 {
            while running.try_join_next().is_some() {}
            let earlier = running.len();
            let owners = gathered.drain(..).map(|owner| (owner.uid().clone(), owner));
            let (namespaced, others): (Owners, Owners) =
                owners.partition(|(_, owner)| owner.address.resource.namespaced);
            for owners in [namespaced, others].into_iter().filter(|owners| !owners.is_empty()) {
                running.spawn(self.clone().take(owners));
            }
            let _ =
                timeout(GATHERING, async { while running.len() > earlier && running.join_next().await.is_some() {} })
                    .await;
        }
    }

    async fn take(self: Arc<Self>, mut owners: Owners) {
        let (mut listed, mut failing_since, mut pause) = (self.fresh_kinds(&owners).await, None, FIRST_RETRY);
        let mut has_warned = false;
        loop {
            match self.attempt(&mut owners, &mut listed).await {
                Ok(unlisted) if unlisted.is_empty() || owners.is_empty() => break,
                Ok(unlisted) => {
                    // A kind that has just gone fails once, and is not worth an event.
                    if pause > FIRST_RETRY && !std::mem::replace(&mut has_warned, true) {
                        let wait = format!("waits up to {:?} for kinds that cannot be listed", self.patience);
                        self.warn(&owners, "WaitingForUnlistedKinds", &wait, &unlisted).await;
                    }
                    let left = self.patience.saturating_sub(failing_since.get_or_insert_with(Instant::now).elapsed());
                    if left.is_zero() {
                        self.warn(
                            &owners,
                            "SkippedUnlistedKinds",
                            "goes on without kinds that cannot be listed",
                            &unlisted,
                        )
                        .await;
                        self.metrics.unverified_releases.inc_by(owners.len() as u64);
                        break;
                    }
                    pause = pause.min(left);
                }
                // The time for which the whole server is away does not count against a kind.
                Err(_) => failing_since = None,
            }
            sleep(pause).await;
            pause = (pause * 2).clamp(FIRST_RETRY, LONGEST_RETRY);
        }
        owners.into_values().for_each(|owner| self.answer(owner, false));
    }

    /// The kinds of which the machine has been told all up to these owners' deletions. It decides again after the census.
    async fn fresh_kinds(&self, owners: &Owners) -> BTreeSet<ResourceType> {
        let passed = async |witness: Arc<Item>| {
            self.watches.has_passed(&witness).await.then(|| (*witness.address.resource).clone())
        };
        join_all(self.freshness.witnesses(owners.keys()).into_iter().map(passed)).await.into_iter().flatten().collect()
    }

    /// Reads the kinds that are not `listed` yet, and answers for the owners that turn out to be held.
    async fn attempt(&self, owners: &mut Owners, listed: &mut BTreeSet<ResourceType>) -> Result<Unlisted> {
        let discovery = self.client.rediscover().await?;
        let mut namespaces = BTreeSet::from_iter(owners.values().map(|owner| owner.address.namespace.clone()));
        // What belongs to no namespace cannot be collected for an owner that is in one.
        let is_anywhere = namespaces.contains("");
        if is_anywhere || namespaces.len() > MAX_NAMESPACES {
            namespaces = BTreeSet::from([Box::default()]);
        }
        let kinds = discovery.preferred().filter(|found| is_collected(found)).map(|found| found.resource.clone());
        let kinds: Vec<_> = kinds.filter(|kind| (is_anywhere || kind.namespaced) && !listed.contains(kind)).collect();
        let (sought, namespaces) = (&*owners, &namespaces);
        let lists =
            stream::iter(kinds).map(|kind| async move { (self.held_by(&kind, namespaces, sought).await, kind) });
        let outcomes: Vec<_> = lists.buffer_unordered(CONCURRENT_LISTS).collect().await;

        let undescribed = discovery.failures().iter().map(|version| (version.clone(), "discovery fails".into()));
        let mut unlisted = Unlisted::from_iter(undescribed);
        for (outcome, kind) in outcomes {
            match outcome {
                Ok(held) => {
                    held.iter().filter_map(|uid| owners.remove(uid)).for_each(|owner| self.answer(owner, true));
                    listed.insert(kind);
                }
                Err(error) => _ = unlisted.insert(kind.to_string(), error.to_string()),
            }
        }
        Ok(unlisted)
    }

    async fn held_by(
        &self,
        kind: &ResourceType,
        namespaces: &BTreeSet<Box<str>>,
        owners: &Owners,
    ) -> Result<BTreeSet<Uid>> {
        let mut held = BTreeSet::new();
        for namespace in namespaces {
            let mut pages =
                self.client.dynamic(kind).within(namespace).metadata().reading::<Listed>().list().pages(PAGE);
            while let Some(page) = timeout(PAGE_TIMEOUT, pages.try_next()).await.map_err(|_| Error::Timeout)?? {
                let references = page.items.into_iter().filter_map(|object| object.metadata.owners).flatten();
                let holds =
                    |reference: &Reference| owners.get(&reference.uid).is_some_and(|owner| owner.is_held_by(reference));
                held.extend(references.filter(holds).map(|reference| reference.uid));
            }
        }
        Ok(held)
    }

    fn answer(&self, owner: Arc<Item>, is_held: bool) {
        let _ = self.inputs.send(Input::Counted { owner, is_held });
    }

    async fn warn(&self, owners: &Owners, reason: &str, what: &str, unlisted: &Unlisted) {
        let kinds = Vec::from_iter(unlisted.iter().map(|(kind, cause)| format!("{kind} ({cause})")));
        let message = format!("The garbage collector {what}, which may have dependents: {}", kinds.join(", "));
        for Item { address, .. } in owners.values().map(|owner| &**owner) {
            tracing::warn!("{}", crate::inspect::safe(&format!("{address}: {message}")));
            if let Some(recorder) = &self.recorder {
                requests::warn(recorder, address, reason, &message).await;
            }
        }
    }
}
