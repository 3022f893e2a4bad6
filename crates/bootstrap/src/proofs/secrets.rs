//! The Secrets of `kube-system`, read uncached and changed by compare-and-swap.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use coracle_client::{Api, Client, DynamicObject, Patch, ResourceType};
use serde::Deserialize;
use serde_json::json;

use crate::Refusal;

const MAX_SWAPS: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Secret {
    metadata: Metadata,
    #[serde(rename = "type")]
    pub(super) kind: String,
    data: BTreeMap<String, Option<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
}

impl Secret {
    /// An entry. Bytes that are not UTF-8 are replaced, so a damaged entry is never taken for an absent one.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let bytes = STANDARD.decode(self.data.get(key)?.as_deref().unwrap_or_default()).unwrap_or_default();
        Some(String::from_utf8_lossy(&bytes).into())
    }

    /// An entry that is a list with commas.
    pub(super) fn list(&self, key: &str) -> Vec<String> {
        self.text(key).unwrap_or_default().split(',').filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    pub(super) fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

pub(super) type Entries = Vec<(&'static str, String)>;

fn encode(entries: Entries) -> BTreeMap<&'static str, String> {
    entries.into_iter().map(|(key, text)| (key, STANDARD.encode(text))).collect()
}

#[derive(Clone)]
pub(super) struct Secrets(Api<DynamicObject>);

impl Secrets {
    pub(super) fn new(client: &Client) -> Self {
        Self(client.dynamic(&ResourceType::namespaced("v1", "Secret", "secrets")).within("kube-system"))
    }

    pub(super) async fn get(&self, name: &str) -> coracle_client::Result<Option<Secret>> {
        self.0.reading().get(name).optional().await
    }

    /// For a verifier. One that is being deleted counts as gone.
    pub(super) async fn find(&self, name: &str) -> Result<Option<Secret>, Refusal> {
        let found = self.get(name).await.map_err(|cause| Refusal::Unavailable(cause.into()))?;
        Ok(found.filter(|secret| !secret.is_being_deleted()))
    }

    pub(super) async fn create(&self, name: &str, kind: &str, entries: Entries) -> coracle_client::Result<()> {
        let secret = json!({"metadata": {"name": name}, "type": kind, "data": encode(entries)});
        self.0.reading().create(&secret).await.map(drop)
    }

    /// Sets entries, provided that the Secret is still as it was `read`.
    pub(super) async fn swap(&self, name: &str, read: &Secret, entries: Entries) -> coracle_client::Result<()> {
        let metadata = json!({"resourceVersion": read.metadata.resource_version});
        let patch = Patch::merge(json!({"metadata": metadata, "data": encode(entries)}));
        self.0.reading::<Secret>().patch(name, patch).await.map(drop)
    }

    pub(super) async fn delete(&self, name: &str) -> coracle_client::Result<()> {
        self.0.delete(name).await.map(drop)
    }

    /// Sets the entries that `decide` gives. Whenever another write came first, it decides again on what that left.
    pub(super) async fn settle(
        &self,
        name: &str,
        mut read: Secret,
        decide: impl Fn(&Secret) -> Result<Entries, Refusal>,
    ) -> Result<(), Refusal> {
        for _ in 0..MAX_SWAPS {
            let entries = decide(&read)?;
            if entries.is_empty() {
                return Ok(());
            }
            match self.swap(name, &read, entries).await {
                Err(lost) if lost.is_conflict() || lost.is_not_found() => {}
                outcome => return outcome.map_err(|cause| Refusal::Unavailable(cause.into())),
            }
            let same = self.find(name).await?.filter(|now| now.metadata.uid == read.metadata.uid);
            read = same.ok_or_else(|| Refusal::Denied(format!("the Secret {name} was deleted during the join")))?;
        }
        Err(Refusal::Unavailable(format!("the Secret {name} keeps changing").into()))
    }
}
