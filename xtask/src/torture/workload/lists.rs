//! Lists of the keys, whole or in pages.

use anyhow::{Context, Result, ensure};

use super::keys::{ONLY_KEYS, collection, version};
use crate::torture::{
    client::{Client, metadata, revision},
    history::{Expiry, List, Revision, Span, State},
    round::Round,
};

#[derive(Clone, Copy)]
pub enum Freshness {
    Current,
    Exact(Revision),
    AtLeast(Revision),
}

pub struct Lister<'a> {
    pub round: &'a Round<'a>,
    pub client: &'a Client,
    pub id: usize,
    /// It asks another replica for each page.
    pub roams: bool,
}

impl Lister<'_> {
    /// Records the list, unless a page fails. A `limit` of 0 is none.
    pub async fn list(&self, mut replica: usize, freshness: Freshness, limit: usize) -> Result<Option<List>> {
        let Self { round, client, id, roams } = *self;
        let (word, mut query, mut needed) = match freshness {
            Freshness::Current => ("current", String::new(), None),
            Freshness::Exact(at) => ("exact", format!("&resourceVersion={at}&resourceVersionMatch=Exact"), Some(at)),
            Freshness::AtLeast(at) => {
                ("not older", format!("&resourceVersion={at}&resourceVersionMatch=NotOlderThan"), None)
            }
        };
        let (call, mut first, mut items) = (round.now(), None, State::new());
        loop {
            let path = format!("{}?{ONLY_KEYS}&limit={limit}{query}", collection(round));
            let Ok(answer) = client.get(replica, &path).await else {
                round.tally.count("list: failed");
                return Ok(None);
            };
            if let (410, Some(revision)) = (answer.code, needed) {
                round.history.borrow_mut().expiries.push(Expiry { at: round.now(), replica, revision });
                round.tally.count("list: 410");
                return Ok(None);
            }
            let page = answer.expect(&[200]).with_context(|| path.clone())?;
            let revision = revision(&page)?;
            let is_too_old = matches!(freshness, Freshness::AtLeast(least) if revision < least);
            ensure!(!is_too_old && needed.is_none_or(|at| at == revision), "{path} was answered at {revision}");
            round.tally.add("list: later page", first.is_some().into());
            let span = *first.get_or_insert(Span { client: id, replica, call, end: round.now() });
            for item in page["items"].as_array().context("a list has no items")? {
                let (key, version) = version(item)?;
                let is_in_order = items.last_key_value().is_none_or(|(last, _)| *last < key);
                ensure!(is_in_order, "{path} gave {key} after {items:?}");
                items.insert(key, version);
            }
            let Some(token) = metadata(&page, "continue").ok().filter(|token| !token.is_empty()) else {
                let list = List { span, is_current: matches!(freshness, Freshness::Current), revision, items };
                round.tally.count(&format!("list: {word}"));
                round.history.borrow_mut().lists.push(list.clone());
                return Ok(Some(list));
            };
            let next = format!("&continue={token}");
            ensure!(next != query, "{path} leads back to itself");
            (query, needed) = (next, Some(revision));
            if roams {
                replica = client.other(replica);
            }
        }
    }
}
