//! A client that follows the keys as an informer does, and resumes on another replica each time.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use tokio::time::sleep;

use super::{
    EXPIRED_WATCH,
    keys::{LAST_KEY, ONLY_KEYS, collection, version},
    lists::{Freshness, Lister},
};
use crate::torture::{
    client::{Answer, Client, Events, RETRY_PAUSE, revision},
    history::{Event, EventKind, Expiry, List, Revision, Span, State, Watch},
    round::Round,
};

/// Returns once it has seen the last key.
pub async fn watch(round: &Round<'_>, id: usize, mut rng: Rng) -> Result<()> {
    let client = round.cluster.client()?;
    let mut watcher = Watcher { round, client: &client, id, replica: id % client.replicas(), is_done: false };
    while !watcher.is_done {
        let (list, events) = if rng.bool() { watcher.streamed_list().await? } else { (watcher.list().await?, None) };
        match list {
            Some(list) => watcher.follow(list, events, &mut rng).await?,
            None => sleep(RETRY_PAUSE).await,
        }
        watcher.replica = client.other(watcher.replica);
    }
    Ok(())
}

struct Watcher<'a> {
    round: &'a Round<'a>,
    client: &'a Client,
    id: usize,
    replica: usize,
    is_done: bool,
}

impl<'a> Watcher<'a> {
    /// A short timeout brings a bookmark, and a reason to resume.
    fn path(&self, query: &str) -> String {
        format!("{}?{ONLY_KEYS}&watch=true&allowWatchBookmarks=true&timeoutSeconds=1&{query}", collection(self.round))
    }

    async fn list(&self) -> Result<Option<List>> {
        let lister = Lister { round: self.round, client: self.client, id: self.id, roams: false };
        lister.list(self.replica, Freshness::Current, 0).await
    }

    /// Also returns the rest of the stream.
    async fn streamed_list(&self) -> Result<(Option<List>, Option<Events<'a>>)> {
        let (path, call) = (self.path("sendInitialEvents=true&resourceVersionMatch=NotOlderThan"), self.round.now());
        let Ok(opened) = self.client.watch(self.replica, &path).await else { return Ok((None, None)) };
        let (mut events, mut items) = (opened.map_err(|answer| answer.unexpected())?, State::new());
        while let Some(event) = events.next().await? {
            let object = &event["object"];
            match event["type"].as_str() {
                Some("ADDED") => {
                    let (key, version) = version(object)?;
                    ensure!(items.insert(key, version).is_none(), "a streamed list repeats {object}");
                }
                Some("BOOKMARK") => {
                    let span = Span { client: self.id, replica: self.replica, call, end: self.round.now() };
                    let list = List { span, is_current: true, revision: revision(object)?, items };
                    self.round.history.borrow_mut().lists.push(list.clone());
                    self.round.tally.count("list: streamed");
                    return Ok((Some(list), Some(events)));
                }
                Some("ERROR") if object["code"].as_u64() >= Some(500) => break,
                _ => bail!("a streamed list holds {event}"),
            }
        }
        Ok((None, None))
    }

    /// Until the last key, or a 410, or now and then by choice.
    async fn follow(&mut self, list: List, mut open: Option<Events<'a>>, rng: &mut Rng) -> Result<()> {
        self.is_done = list.items.contains_key(LAST_KEY);
        let mut position = list.revision;
        let index = self.round.history.borrow().watches.len();
        self.round.history.borrow_mut().watches.push(Watch { from: position, state: list.items, events: Vec::new() });
        while !self.is_done {
            if open.is_none() {
                self.replica = self.client.other(self.replica);
                match self.client.watch(self.replica, &self.path(&format!("resourceVersion={position}"))).await {
                    Ok(Ok(events)) => open = Some(events),
                    Ok(Err(Answer { code: 410, .. })) => return self.expire(position),
                    Ok(Err(answer)) => return Err(answer.unexpected()),
                    Err(_) => sleep(RETRY_PAUSE).await,
                }
                self.round.tally.add("watch: resumed", open.is_some().into());
            }
            let Some(mut events) = open.take() else { continue };
            while !self.is_done
                && let Some(event) = events.next().await?
            {
                let object = &event["object"];
                let kind = match event["type"].as_str() {
                    Some("ADDED") => Some(EventKind::Added),
                    Some("MODIFIED") => Some(EventKind::Modified),
                    Some("DELETED") => Some(EventKind::Deleted),
                    Some("BOOKMARK") => None,
                    Some("ERROR") if object["code"] == 410 => return self.expire(position),
                    Some("ERROR") if object["code"].as_u64() >= Some(500) => break,
                    _ => bail!("a watch sent {event}"),
                };
                let change =
                    kind.map(|kind| version(object).map(|(key, version)| (kind, key, version.write))).transpose()?;
                self.is_done = change.as_ref().is_some_and(|(_, key, _)| key == LAST_KEY);
                self.round.tally.count(if change.is_some() { "watch: event" } else { "watch: bookmark" });
                position = revision(object)?;
                let event = Event { at: self.round.now(), replica: self.replica, revision: position, change };
                self.round.history.borrow_mut().watches[index].events.push(event);
            }
            if rng.u8(..10) == 0 {
                break;
            }
            // There should be something to catch up on.
            sleep(Duration::from_millis(rng.u64(..300))).await;
        }
        Ok(())
    }

    fn expire(&self, revision: Revision) -> Result<()> {
        self.round.history.borrow_mut().expiries.push(Expiry { at: self.round.now(), replica: self.replica, revision });
        self.round.tally.count(EXPIRED_WATCH);
        Ok(())
    }
}
