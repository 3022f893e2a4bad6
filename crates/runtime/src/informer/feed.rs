//! Lists and watches one namespace, or all, for ever.

use std::{convert::Infallible, time::Duration};

use coracle_client::{Api, Error, Event, Result, Watch, call::Watching};
use futures_util::TryStreamExt;
use tokio::{
    sync::watch,
    task::coop::consume_budget,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::raw::Raw;
use crate::backoff::{Backoff, jittered};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(15) };
const PAGE: u32 = 500;
const WATCH_SECONDS: std::ops::Range<u64> = 300..600;
/// A server that ignores the request for a streaming list never marks its end.
const LIST_SILENCE: Duration = Duration::from_secs(10);
/// Bookmarks come every minute. This finds a dead HTTP/1.1 connection, which has no pings.
const WATCH_SILENCE: Duration = Duration::from_secs(90);
/// A watch that ends sooner than this counts as a failure, so that a broken server is not asked in a tight loop.
const HEALTHY_WATCH: Duration = Duration::from_secs(1);

pub(super) enum Step {
    /// A list begins, and any that was under way is void.
    Listing,
    Listed(Raw),
    /// The list is whole, as of this version.
    Complete(Box<str>),
    Changed(Raw),
    Removed(Raw),
    /// The watch works, and nothing else has happened up to this version.
    Advanced(Box<str>),
    /// Nothing was waiting to be read, at a moment after this ping.
    Idle(u64),
    Failed(Error),
    /// The namespace is no longer followed.
    Dropped,
}

pub(super) struct Feed<D> {
    pub(super) api: Api<Raw>,
    pub(super) labels: String,
    pub(super) fields: String,
    pub(super) pings: watch::Receiver<u64>,
    pub(super) deliver: D,
}

impl<D: Fn(Step)> Feed<D> {
    pub(super) async fn run(mut self) -> Infallible {
        let (mut version, mut failures) = (None, 0);
        loop {
            let (started, was_listed) = (Instant::now(), version.is_some());
            let outcome = self.list_and_watch(&mut version).await;
            if version.is_some() && started.elapsed() >= HEALTHY_WATCH {
                failures = 0;
            }
            if let Err(error) = &outcome {
                // A 404 means that the resource went away, and whatever takes its place starts afresh.
                if error.is_expired() || error.is_not_found() || error.has_cause("ResourceVersionTooLarge") {
                    version = None;
                }
                if was_listed && (error.is_expired() || error.is_not_found()) {
                    tracing::debug!("listing {} again: {error}", self.api.resource());
                } else {
                    tracing::warn!("cannot watch {}: {error}", self.api.resource());
                }
                (self.deliver)(Step::Failed(error.clone()));
            }
            if outcome.is_err() || failures > 0 {
                sleep(jittered(BACKOFF.after(failures))).await;
            }
            failures = failures.saturating_add(1);
        }
    }

    async fn list_and_watch(&mut self, version: &mut Option<Box<str>>) -> Result<()> {
        let (version, open) = match version {
            Some(version) => (version, None),
            None => {
                let (listed, open) = self.list().await?;
                (self.deliver)(Step::Complete(listed.clone()));
                (version.insert(listed), open)
            }
        };
        let watch = match open {
            Some(watch) => watch,
            None => self.watching().after(version).await?,
        };
        (self.deliver)(Step::Advanced(version.clone()));
        self.follow(watch, version).await
    }

    fn watching(&self) -> Watching<Raw> {
        let lifetime = Duration::from_secs(fastrand::u64(WATCH_SECONDS));
        self.api.watch().labels(&self.labels).fields(&self.fields).bookmarks().lasting(lifetime)
    }

    /// Both kinds of list are consistent reads, so a cache never goes back in time.
    async fn list(&mut self) -> Result<(Box<str>, Option<Watch<Raw>>)> {
        (self.deliver)(Step::Listing);
        match self.watching().streaming_list().await {
            Ok(mut watch) => {
                if let Some(version) = self.read_streaming_list(&mut watch).await {
                    return Ok((version, Some(watch)));
                }
            }
            Err(error) if error.status().is_none() || error.is_too_many_requests() => return Err(error),
            Err(_) => {}
        }
        (self.deliver)(Step::Listing);
        let (mut pages, mut version) = (self.api.list().labels(&self.labels).fields(&self.fields).pages(PAGE), None);
        while let Some(page) = pages.try_next().await? {
            version.get_or_insert(page.resource_version.into());
            for raw in page.items {
                (self.deliver)(Step::Listed(raw));
            }
            consume_budget().await;
        }
        Ok((version.unwrap_or_default(), None))
    }

    /// `None` if the stream does anything but send a whole list.
    async fn read_streaming_list(&mut self, watch: &mut Watch<Raw>) -> Option<Box<str>> {
        loop {
            match timeout(LIST_SILENCE, watch.next()).await.ok()??.ok()? {
                Event::Added(raw) => (self.deliver)(Step::Listed(raw)),
                Event::Bookmark { resource_version, ends_list: true, .. } => return Some(resource_version.into()),
                _ => return None,
            }
            consume_budget().await;
        }
    }

    async fn follow(&mut self, mut watch: Watch<Raw>, version: &mut Box<str>) -> Result<()> {
        let (mut answered, mut silence) = (0, std::pin::pin!(sleep_until(Instant::now() + WATCH_SILENCE)));
        loop {
            let ping = *self.pings.borrow_and_update();
            let event = tokio::select! {
                biased;
                event = watch.next() => event,
                // With no budget left, a watch that has events would seem idle too.
                () = consume_budget(), if ping > answered => {
                    (self.deliver)(Step::Idle(ping));
                    answered = ping;
                    continue;
                }
                Ok(()) = self.pings.changed() => continue,
                () = &mut silence => None,
            };
            let step = match event.transpose()? {
                None => return Ok(()),
                Some(Event::Added(raw) | Event::Modified(raw)) => Step::Changed(raw),
                Some(Event::Deleted(raw)) => Step::Removed(raw),
                Some(Event::Bookmark { resource_version, .. }) => Step::Advanced(resource_version.into()),
                Some(_) => continue,
            };
            if let Step::Changed(Raw { version: reached, .. })
            | Step::Removed(Raw { version: reached, .. })
            | Step::Advanced(reached) = &step
            {
                version.clone_from(reached);
            }
            (self.deliver)(step);
            silence.as_mut().reset(Instant::now() + WATCH_SILENCE);
            consume_budget().await;
        }
    }
}
