//! What every round so far has left, which must all still be there.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::{
    client::{Client, metadata},
    history::{History, List, Operation, Revision, State, Version},
    tally::Tally,
    workload::{ONLY_KEYS, Survivors, version},
};

#[derive(Default)]
pub struct Ledger(Vec<Legacy>);

struct Legacy {
    namespace: String,
    revision: Revision,
    keys: State,
    survivors: Survivors,
    /// Writes of unknown outcome. They have until the end of the next round to take effect.
    stragglers: Vec<Operation>,
}

impl Ledger {
    pub fn revision(&self) -> Revision {
        self.0.last().map_or(0, |legacy| legacy.revision)
    }

    pub fn add(&mut self, namespace: &str, last: List, history: &History, survivors: Survivors) {
        self.0.iter_mut().rev().skip(1).for_each(|legacy| legacy.stragglers.clear());
        let stragglers = history.operations.iter().filter(|operation| operation.is_unknown_write()).cloned().collect();
        self.0.push(Legacy {
            namespace: namespace.into(),
            revision: last.revision,
            keys: last.items,
            survivors,
            stragglers,
        });
    }

    pub async fn audit(&mut self, client: &Client, tally: &Tally) -> Result<()> {
        for replica in 0..client.replicas() {
            let mut keys = BTreeMap::<String, State>::new();
            for item in client.insist_on_list(replica, &format!("/api/v1/serviceaccounts?{ONLY_KEYS}")).await? {
                keys.entry(metadata(&item, "namespace")?.into()).or_default().extend([version(&item)?]);
            }
            let maps = client.insist_on_list(replica, "/api/v1/configmaps").await?;
            let uids = maps.iter().map(|item| metadata(item, "uid")).collect::<Result<BTreeSet<_>>>()?;
            for legacy in &mut self.0 {
                legacy.compare(keys.remove(&legacy.namespace).unwrap_or_default(), replica, tally)?;
                for (name, uid) in &legacy.survivors {
                    ensure!(uids.contains(&**uid), "replica {replica} has lost ConfigMap {}/{name}", legacy.namespace);
                }
            }
        }
        Ok(())
    }
}

impl Legacy {
    fn compare(&mut self, found: State, replica: usize, tally: &Tally) -> Result<()> {
        for key in self.keys.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
            let (then, now) = (self.keys.get(key), found.get(key));
            if then != now {
                let is_late = self.stragglers.iter().any(|late| late.key == *key && self.is_work_of(late, now));
                ensure!(is_late, "{}/{key} was left as {then:?}, but replica {replica} has {now:?}", self.namespace);
                tally.count("writes to keys: took effect after their round");
            }
        }
        self.keys = found;
        Ok(())
    }

    fn is_work_of(&self, late: &Operation, found: Option<&Version>) -> bool {
        match found {
            Some(version) => late.request.write() == Some(version.write) && version.revision > self.revision,
            None => late.request.is_delete(),
        }
    }
}
