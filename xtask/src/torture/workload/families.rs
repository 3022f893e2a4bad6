//! A client that makes owners with dependents, and deletes the owners in each way.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::torture::{
    client::{Client, metadata},
    round::Round,
};

const PERIOD: Duration = Duration::from_millis(1000);
/// Room for a new leader's election, and then for the collector's longest pause between tries.
const COLLECTION_LIMIT: Duration = Duration::from_secs(120);
const POLICIES: [&str; 3] = ["Background", "Foreground", "Orphan"];

/// The UID of each ConfigMap that must never be collected, by name.
pub type Survivors = BTreeMap<String, String>;

pub struct Families<'a> {
    round: &'a Round<'a>,
    collection: String,
    living: RefCell<Survivors>,
    doomed: RefCell<Vec<String>>,
}

struct Family {
    owner: String,
    /// Its child and grandchild, which may not exist. It also has a child that it shares with an owner who lives on.
    descendants: [String; 2],
}

impl<'a> Families<'a> {
    pub fn new(round: &'a Round<'a>) -> Self {
        let collection = format!("/api/v1/namespaces/{}/configmaps", round.namespace);
        Self { round, collection, living: RefCell::default(), doomed: RefCell::default() }
    }

    pub async fn work(&self, mut rng: Rng) -> Result<()> {
        let client = self.round.cluster.client()?;
        let (mut immortal, mut families) = (None, Vec::new());
        while self.round.tick(PERIOD).await {
            let replica = rng.usize(..client.replicas());
            if immortal.is_none() {
                immortal = self.create(&client, replica, &self.new_name("immortal"), &[]).await?;
            }
            match &immortal {
                Some(_) if rng.usize(..2) < families.len() => {
                    let family = families.swap_remove(rng.usize(..families.len()));
                    self.end(&client, replica, family, POLICIES[rng.usize(..POLICIES.len())]).await?;
                }
                Some(immortal) => families.extend(self.found(&client, replica, immortal).await?),
                None => {}
            }
        }
        Ok(())
    }

    fn new_name(&self, role: &str) -> String {
        format!("{role}-{}", self.round.new_write())
    }

    /// Each generation goes to another replica, which may not have heard of the one before.
    async fn found(&self, client: &Client, replica: usize, immortal: &Value) -> Result<Option<Family>> {
        let [owner, child, grandchild, shared] =
            ["owner", "child", "grandchild", "shared"].map(|role| self.new_name(role));
        let Some(parent) = self.create(client, replica, &owner, &[]).await? else { return Ok(None) };
        if let Some(child) = self.create(client, client.other(replica), &child, &[&parent]).await? {
            self.create(client, replica, &grandchild, &[&child]).await?;
        }
        self.create(client, replica, &shared, &[&parent, immortal]).await?;
        Ok(Some(Family { owner, descendants: [child, grandchild] }))
    }

    /// Returns a reference to it, if it was acknowledged.
    async fn create(&self, client: &Client, replica: usize, name: &str, owners: &[&Value]) -> Result<Option<Value>> {
        let object = json!({"metadata": {"name": name, "ownerReferences": owners}});
        let Ok(answer) = client.send(replica, Method::POST, &self.collection, &object).await else { return Ok(None) };
        let uid = metadata(&answer.expect(&[201])?, "uid")?.to_owned();
        let reference =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid, "blockOwnerDeletion": true});
        self.living.borrow_mut().insert(name.into(), uid);
        Ok(Some(reference))
    }

    async fn end(&self, client: &Client, replica: usize, family: Family, policy: &str) -> Result<()> {
        self.look(client, replica).await?;
        let path = format!("{}/{}", self.collection, family.owner);
        let descendants = family.descendants.into_iter().filter(|_| policy != "Orphan");
        for name in descendants.chain([family.owner]) {
            self.living.borrow_mut().remove(&name);
            self.doomed.borrow_mut().push(name);
        }
        client
            .insist(replica, Method::DELETE, &path, &json!({"propagationPolicy": policy}))
            .await?
            .expect(&[200, 404])?;
        self.round.tally.count("family: owner deleted");
        self.round.tally.count(&format!("family: owner deleted, {policy}"));
        Ok(())
    }

    /// Checks that the living are there, and returns the doomed that still are.
    async fn look(&self, client: &Client, replica: usize) -> Result<Vec<String>> {
        let items = client.insist_on_list(replica, &self.collection).await?;
        let find = |name: &String| items.iter().map(|item| &item["metadata"]).find(|found| found["name"] == *name);
        for (name, uid) in self.living.borrow().iter() {
            let lives = find(name).is_some_and(|found| found["uid"] == *uid && found["deletionTimestamp"].is_null());
            ensure!(lives, "ConfigMap {name} was lost or collected, though it has a living owner or needs none");
        }
        Ok(self.doomed.borrow().iter().filter(|name| find(name).is_some()).cloned().collect())
    }

    /// Waits for the collector to finish.
    pub async fn settle(&self, client: &Client) -> Result<Survivors> {
        let started = Instant::now();
        loop {
            let left = self.look(client, 0).await?;
            if left.is_empty() {
                self.round.tally.add("family: members gone, as they must be", self.doomed.borrow().len() as u64);
                self.round.tally.add("family: members kept, as they must be", self.living.borrow().len() as u64);
                return Ok(self.living.take());
            }
            ensure!(started.elapsed() < COLLECTION_LIMIT, "these ConfigMaps were never collected: {left:?}");
            sleep(PERIOD / 4).await;
        }
    }
}
