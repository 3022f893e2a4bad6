use std::marker::PhantomData;

use futures_util::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::request::Request;
use crate::{
    Error, Result,
    wire::{self, Head},
};

/// The objects of a collection at one moment, or a page of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct List<K> {
    /// The objects, by namespace and name.
    pub items: Vec<K>,
    /// That moment, from which a watch can go on.
    pub resource_version: String,
    /// The token for [`Listing::page`], if more pages follow.
    pub next_page: Option<String>,
    /// How many objects those pages hold, if the server knows.
    pub remaining: Option<u64>,
}

impl<K> IntoIterator for List<K> {
    type Item = K;
    type IntoIter = std::vec::IntoIter<K>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }
}

/// Reads a collection, and yields a [`List`].
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Listing<K> {
    request: Request,
    objects: PhantomData<fn() -> K>,
}

impl<K> Listing<K> {
    pub(crate) fn new(request: Request) -> Self {
        Self { request, objects: PhantomData }
    }

    selectors!();

    /// Returns one page of at most this many objects.
    pub fn limit(self, objects: u32) -> Self {
        Self::new(self.request.param("limit", objects))
    }

    /// Goes on from a [`List::next_page`], with the same selectors.
    pub fn page(self, token: &str) -> Self {
        Self::new(self.request.param("continue", token).param("resourceVersion", "").param("resourceVersionMatch", ""))
    }

    /// Reads the collection as it was at a resourceVersion, while the server remembers it.
    pub fn at(self, resource_version: &str) -> Self {
        Self::new(self.request.param("resourceVersion", resource_version).param("resourceVersionMatch", "Exact"))
    }

    /// Reads every page, each when it is asked for. All show one moment. An error ends the stream.
    pub fn pages(self, objects_per_page: u32) -> BoxStream<'static, Result<List<K>>>
    where
        K: DeserializeOwned + 'static,
    {
        stream::try_unfold(Some(self.limit(objects_per_page)), |call| async move {
            let Some(call) = call else { return Ok(None) };
            let page = fetch(&call.request).await?;
            let next = page.next_page.as_ref().map(|token| call.page(token));
            Ok(Some((page, next)))
        })
        .boxed()
    }
}

impl<K: DeserializeOwned + 'static> IntoFuture for Listing<K> {
    type Output = Result<List<K>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        async move { fetch(&self.request).await }.boxed()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawList<'a> {
    #[serde(default)]
    api_version: String,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    metadata: ListMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: Option<String>,
    remaining_item_count: Option<u64>,
}

fn is_untyped(fields: &str, raw: &RawValue) -> bool {
    let says_type =
        || matches!(Head::of(raw.get().as_bytes()), head if !head.kind.is_empty() || !head.api_version.is_empty());
    !fields.starts_with(r#""apiVersion""#) && !fields.trim_start().starts_with('}') && !says_type()
}

async fn fetch<K: DeserializeOwned>(request: &Request) -> Result<List<K>> {
    let json = request.fetch().await?.object().ok_or_else(|| Error::decode("the list", "the server sent a Status"))?;
    let list: RawList<'_> = serde_json::from_slice(&json).map_err(|cause| Error::decode("the list", cause))?;
    // The items of a built-in list do not say their type, which a dynamic object must know.
    let types = serde_json::json!({"apiVersion": list.api_version, "kind": list.kind.strip_suffix("List")}).to_string();
    let item = |raw: &RawValue| match raw.get().strip_prefix('{') {
        Some(fields) if is_untyped(fields, raw) => {
            wire::decode([types.trim_end_matches('}'), ",", fields].concat().as_bytes())
        }
        _ => wire::decode(raw.get().as_bytes()),
    };
    Ok(List {
        items: list.items.into_iter().flatten().map(item).collect::<Result<_>>()?,
        resource_version: list.metadata.resource_version,
        next_page: list.metadata.r#continue.filter(|token| !token.is_empty()),
        remaining: list.metadata.remaining_item_count,
    })
}
