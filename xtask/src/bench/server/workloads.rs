//! The requests that are measured, and the check of each reply.

use std::{cell::RefCell, collections::HashMap, fmt, num::NonZeroUsize, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::definitions;
use crate::{
    bench::{
        load::{IN_FLIGHT, POD, concurrently, pod_name},
        meter::{self, Cost},
    },
    server::Server,
    wait,
};

const STORED_PODS: &str = "/api/v1/namespaces/stored/pods";
const DEPENDENT_PODS: &str = "/api/v1/namespaces/collected/pods";
const OWNERS: &str = "/api/v1/namespaces/collected/configmaps";
const COLLECTION_LIMIT: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, clap::Args)]
pub struct Counts {
    /// Pods to create, which stay for the other workloads
    #[arg(long, value_name = "N", default_value = "10000")]
    pub pods: NonZeroUsize,
    /// Gets of one Pod, taking each in turn
    #[arg(long, value_name = "N", default_value = "20000")]
    gets: NonZeroUsize,
    /// Lists of all the Pods, without pages
    #[arg(long, value_name = "N", default_value = "8")]
    lists: NonZeroUsize,
    /// Further Pods with one owner, which is deleted in the background
    #[arg(long, value_name = "N", default_value = "2000")]
    dependents: NonZeroUsize,
    /// Strategic patches of a Pod's image, applies of a whole Pod, and creates of a custom resource: this many of each
    #[arg(long, value_name = "N", default_value = "2000")]
    writes: NonZeroUsize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pods, gets, lists, dependents, writes } = self;
        write!(
            f,
            "{pods} creates, {gets} gets, {lists} lists, {dependents} dependents and {writes} of each other write, with "
        )?;
        write!(f, "up to {IN_FLIGHT} requests in flight")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Create,
    Get,
    List,
    Collect,
    Patch,
    Apply,
    CreateCustom,
}

/// Enough of a Pod to tell that it is the right one, and whole. The rest is only checked to be JSON.
#[derive(Debug, Deserialize, PartialEq)]
struct Pod {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: String,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Spec {
    containers: Vec<Named>,
    volumes: Vec<Named>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

pub struct Workloads<'a> {
    server: &'a Server,
    counts: Counts,
    template: Value,
    spec: Spec,
    /// What each create of a stored Pod returned, by name. Every later read must agree.
    stored: RefCell<HashMap<String, Pod>>,
}

impl<'a> Workloads<'a> {
    pub fn new(server: &'a Server, counts: Counts) -> Result<Self> {
        let template: Value = serde_json::from_str(POD)?;
        Ok(Self { server, counts, spec: Spec::deserialize(&template["spec"])?, template, stored: RefCell::default() })
    }

    pub async fn run(self) -> Result<Vec<(Work, Cost)>> {
        for name in ["stored", "collected"] {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            self.server.api.create::<IgnoredAny>("/api/v1/namespaces", &namespace).await?;
        }
        definitions::install_sites(self.server).await?;
        let Counts { pods, gets, lists, writes, .. } = self.counts;
        Ok(vec![
            (Work::Create, self.measure(pods, async |index| self.store(index).await).await?),
            (Work::Get, self.measure(gets, async |index| self.get(index % pods).await).await?),
            (Work::List, self.measure(lists, async |_| self.list().await).await?),
            (Work::Collect, self.collect().await?),
            (Work::Patch, self.measure(writes.min(pods), async |index| self.patch(index).await).await?),
            (Work::Apply, self.measure(writes.min(pods), async |index| self.apply(index).await).await?),
            (Work::CreateCustom, self.measure(writes, async |index| self.create_custom(index).await).await?),
        ])
    }

    async fn measure(&self, count: NonZeroUsize, request: impl AsyncFn(usize) -> Result<()>) -> Result<Cost> {
        meter::measure(self.server, count.get(), concurrently(count, request)).await
    }

    async fn store(&self, index: usize) -> Result<()> {
        let pod = self.create(STORED_PODS, index, None).await?;
        self.stored.borrow_mut().insert(pod_name(index), pod);
        Ok(())
    }

    async fn create(&self, collection: &str, index: usize, owner: Option<&Value>) -> Result<Pod> {
        let (name, mut sent) = (pod_name(index), self.template.clone());
        sent["metadata"]["name"] = name.as_str().into();
        if let Some(owner) = owner {
            sent["metadata"]["ownerReferences"] = json!([owner]);
        }
        let pod: Pod = self.server.api.create(collection, &sent).await?;
        ensure!(pod.metadata.name == name && pod.spec == self.spec, "creating {name} returned {pod:?}");
        Ok(pod)
    }

    async fn get(&self, index: usize) -> Result<()> {
        let name = pod_name(index);
        let pod: Pod = self.server.api.get(&format!("{STORED_PODS}/{name}")).await?;
        ensure!(self.stored.borrow().get(&name) == Some(&pod), "getting {name} returned {pod:?}");
        Ok(())
    }

    async fn list(&self) -> Result<()> {
        let List::<Pod> { items } = self.server.api.get(STORED_PODS).await?;
        let stored = self.stored.borrow();
        ensure!(items.len() == stored.len(), "a list holds {} Pods, not {}", items.len(), stored.len());
        ensure!(items.is_sorted_by(|a, b| a.metadata.name < b.metadata.name), "a list is unsorted or repeats a Pod");
        let changed = items.iter().find(|&pod| stored.get(&pod.metadata.name) != Some(pod));
        ensure!(changed.is_none(), "a list holds a Pod that is not as it was created: {changed:?}");
        Ok(())
    }

    async fn patch(&self, index: usize) -> Result<()> {
        let container = json!({"name": self.spec.containers[0].name, "image": "storefront:patched"});
        let (path, patch) =
            (format!("{STORED_PODS}/{}", pod_name(index)), json!({"spec": {"containers": [container]}}));
        let pod: Value = self.server.api.patch(&path, "application/strategic-merge-patch+json", &patch).await?;
        let is_patched = pod["spec"]["containers"][0]["image"] == container["image"];
        ensure!(is_patched && Spec::deserialize(&pod["spec"])? == self.spec, "patching {path} returned {pod}");
        Ok(())
    }

    /// It takes back the image that the patch changed.
    async fn apply(&self, index: usize) -> Result<()> {
        let (name, mut sent) = (pod_name(index), self.template.clone());
        sent["metadata"]["name"] = name.as_str().into();
        // A Pod's tolerations are one list, which admission has added to and an update may not shorten.
        sent["spec"].as_object_mut().context("the Pod has no spec")?.remove("tolerations");
        let path = format!("{STORED_PODS}/{name}?fieldManager=applier&force=true");
        let pod: Value = self.server.api.patch(&path, "application/apply-patch+yaml", &sent).await?;
        let is_owner = pod["metadata"]["managedFields"][0]["manager"] == "applier";
        let is_applied = pod["spec"]["containers"][0]["image"] == sent["spec"]["containers"][0]["image"];
        ensure!(is_owner && is_applied, "applying {name} returned {pod}");
        Ok(())
    }

    async fn create_custom(&self, index: usize) -> Result<()> {
        let name = pod_name(index);
        let site: Value = self.server.api.create(definitions::SITES, &definitions::site(&name)).await?;
        ensure!(
            site["metadata"]["name"] == name && site["spec"]["routes"][19]["port"] == 80,
            "creating {name} returned {site}"
        );
        Ok(())
    }

    async fn collect(&self) -> Result<Cost> {
        let (api, dependents) = (&self.server.api, self.counts.dependents);
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}});
        let owner: Value = api.create(OWNERS, &owner).await?;
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
        concurrently(dependents, async |index| self.create(DEPENDENT_PODS, index, Some(&owner)).await.map(drop))
            .await?;

        // A watch would add an event for each deletion to the cost; a page of one is asked for a few hundred times.
        let first_page = format!("{DEPENDENT_PODS}?limit=1");
        let none_left = async || Ok(api.get::<List<IgnoredAny>>(&first_page).await?.items.is_empty());
        ensure!(!none_left().await?, "the dependents went before their owner");
        let cost = meter::measure(self.server, dependents.get(), async {
            api.delete(&format!("{OWNERS}/owner?propagationPolicy=Background")).await?;
            wait::until("the dependents are collected", COLLECTION_LIMIT, &none_left).await
        })
        .await?;
        self.list().await.context("the collection touched Pods that have no owner")?;
        Ok(cost)
    }
}
