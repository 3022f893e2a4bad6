//! Lists, and their pages. Every page of a list comes from the revision of the first.

use std::sync::Arc;

use coracle_store::{ReadError, Revision, RevisionError};

use super::{Collection, Selection, page_token::Token};
use crate::{
    error::{ApiError, Result},
    storage,
    stored::Stored,
};

pub(crate) struct ListOptions<'a> {
    pub(crate) start: Start<'a>,
    pub(crate) limit: Option<usize>,
}

pub(crate) enum Start<'a> {
    NotOlderThan(Revision),
    Exact(Revision),
    Token(&'a str),
}

pub(crate) struct Page {
    pub(crate) revision: Revision,
    pub(crate) items: Vec<Arc<Stored>>,
    pub(crate) next: Option<String>,
    pub(crate) remaining: Option<usize>,
}

impl Token {
    fn parse(text: &str) -> Result<Self> {
        Self::decode(text).ok_or_else(|| ApiError::bad_request("invalid continue token: continue key is not valid"))
    }

    fn expired(&self) -> ApiError {
        let message = "The provided continue parameter is too old to display a consistent list result. Start a new list \
                       without it, or use the token in this reply to get the rest as it is now.";
        let rest = Self { start: self.start.clone(), ..Self::default() };
        ApiError::expired(message).with("metadata.continue", rest.encode())
    }
}

impl Collection<'_> {
    /// A page that is ready to be shown. If only its metadata will be, it needs no conversion webhook.
    pub(crate) async fn list_to_show(
        &self,
        selection: &Selection,
        options: &ListOptions<'_>,
        shows_content: bool,
    ) -> Result<Page> {
        let mut page = self.list(selection, options).await?;
        if self.resource.has_conversion_webhook() && (shows_content || selection.reads_content()) {
            self.prepare_to_show(&mut page.items).await?;
            page.items.retain(|stored| selection.matches_content(stored));
        }
        Ok(page)
    }

    pub(crate) async fn list(&self, selection: &Selection, options: &ListOptions<'_>) -> Result<Page> {
        let (store, collection) = (&self.server.store, &self.resource.collection);
        let token = match options.start {
            Start::NotOlderThan(revision) if revision > store.revision() => {
                return Err(ApiError::future_revision(revision, store.revision()));
            }
            Start::NotOlderThan(_) => Token::default(),
            Start::Exact(revision) => Token { revision: Some(revision), ..Token::default() },
            Start::Token(text) => Token::parse(text)?,
        };
        let snapshot = match token.revision {
            None => store.snapshot(collection),
            Some(revision) => store.read_at(collection, revision).await.map_err(|error| match error {
                ReadError::Revision(RevisionError::Future { current }) => ApiError::future_revision(revision, current),
                ReadError::Revision(_) if matches!(options.start, Start::Token(_)) => token.expired(),
                ReadError::Revision(_) => ApiError::expired("The resourceVersion for the provided list is too old."),
                other => storage::unavailable(other),
            })?,
        };
        let (revision, mut selected) = (snapshot.revision(), selection.scan(&snapshot, &token.start));
        let limit = options.limit.unwrap_or(usize::MAX);
        let items: Vec<_> = selected.by_ref().take(limit).map(|(_, stored)| stored.clone()).collect();
        let Some((start, _)) = selected.next() else {
            return Ok(Page { revision, items, next: None, remaining: None });
        };
        let remaining = selection.is_unfiltered().then(|| match token.remaining {
            Some(before) => before.saturating_sub(items.len()),
            None => 1 + selected.count(),
        });
        let next = Token { revision: Some(revision), start: start.to_string(), remaining }.encode();
        Ok(Page { revision, items, next: Some(next), remaining })
    }
}
