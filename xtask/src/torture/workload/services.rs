//! Clients that compete for a few addresses and node ports. Nothing ever connects to those.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};

use crate::torture::{
    client::{Client, Failure, metadata},
    round::Round,
};

pub const ADDRESS_RANGE: &str = "10.96.0.0/28";
/// The last byte of each address in the range.
const HOSTS: RangeInclusive<u8> = 1..=14;
pub const PORTS: RangeInclusive<u16> = 30000..=30005;
const COLLECTION: &str = "/api/v1/namespaces/default/services";
const PERIOD: Duration = Duration::from_millis(420);

/// Addresses and ports, by the name of the Service that holds them.
type Claims = BTreeMap<String, Vec<String>>;

/// It lasts the whole run, so that Services outlive many faults.
#[derive(Default)]
pub struct Services {
    /// Those whose creation was acknowledged, and which nobody has tried to delete.
    held: RefCell<Claims>,
    /// Those that may or may not exist.
    doubtful: RefCell<Vec<String>>,
    made: Cell<u64>,
}

impl Services {
    pub async fn work(&self, round: &Round<'_>, mut rng: Rng) -> Result<()> {
        let client = round.cluster.client()?;
        while round.tick(PERIOD).await {
            let replica = rng.usize(..client.replicas());
            let outcome = match rng.usize(..10) {
                0 => self.list(&client, replica).await?,
                // The fuller the range, the likelier a deletion.
                _ if rng.usize(..16) < self.held.borrow().len() + self.doubtful.borrow().len() => {
                    self.delete(&client, replica, &mut rng).await?
                }
                choice => {
                    let mut spec = spec(choice > 2);
                    match choice {
                        2 | 3 => spec["clusterIP"] = format!("10.96.0.{}", rng.u8(HOSTS)).into(),
                        4 => spec["ports"][0]["nodePort"] = rng.u16(PORTS).into(),
                        _ => {}
                    }
                    self.create(&client, replica, spec).await?
                }
            };
            round.tally.count(&format!("service: {outcome}"));
        }
        Ok(())
    }

    async fn create(&self, client: &Client, replica: usize, spec: Value) -> Result<&'static str> {
        self.made.update(|made| made + 1);
        let name = format!("s-{}", self.made.get());
        match client.send(replica, Method::POST, COLLECTION, &json!({"metadata": {"name": name}, "spec": spec})).await {
            Ok(answer) if answer.code == 422 && answer.to_string().contains("already allocated") => Ok("taken"),
            Ok(answer) => {
                self.held.borrow_mut().insert(name, claims(&answer.expect(&[201])?)?);
                ensure_distinct(&self.held.borrow())?;
                Ok("created")
            }
            Err(Failure::Server(_, cause)) if cause.contains("range is full") => Ok("full"),
            Err(Failure::Refused(_)) => Ok("failed"),
            Err(_) => {
                self.doubtful.borrow_mut().push(name);
                Ok("failed")
            }
        }
    }

    async fn delete(&self, client: &Client, replica: usize, rng: &mut Rng) -> Result<&'static str> {
        let doubtful = self.doubtful.borrow_mut().pop();
        let name =
            doubtful.or_else(|| rng.choice(self.held.borrow().keys()).cloned()).context("there is no Service")?;
        let must_exist = self.held.borrow_mut().remove(&name).is_some();
        let Ok(answer) = client.send(replica, Method::DELETE, &format!("{COLLECTION}/{name}"), &Value::Null).await
        else {
            self.doubtful.borrow_mut().push(name);
            return Ok("failed");
        };
        answer
            .expect(if must_exist { &[200] } else { &[200, 404] })
            .with_context(|| format!("deleting Service {name}"))?;
        Ok(if must_exist { "deleted" } else { "doubt removed" })
    }

    async fn list(&self, client: &Client, replica: usize) -> Result<&'static str> {
        let before = self.held.borrow().clone();
        let Ok(answer) = client.get(replica, COLLECTION).await else { return Ok("failed") };
        self.compare(&before, answer.expect(&[200])?["items"].as_array().context("a list has no items")?)?;
        Ok("listed")
    }

    /// A list must show what was held both before it and after it.
    fn compare(&self, before: &Claims, items: &[Value]) -> Result<Claims> {
        let listed = items.iter().map(|service| Ok((metadata(service, "name")?.to_owned(), claims(service)?)));
        let listed = listed.collect::<Result<Claims>>()?;
        ensure_distinct(&listed)?;
        for (name, claims) in before.iter().filter(|(name, _)| self.held.borrow().contains_key(*name)) {
            ensure!(listed.get(name) == Some(claims), "Service {name} was given {claims:?}, but a list has {listed:?}");
        }
        Ok(listed)
    }

    async fn all(&self, client: &Client) -> Result<Claims> {
        let before = self.held.borrow().clone();
        self.compare(&before, &client.insist_on_list(0, COLLECTION).await?)
    }

    /// Deletes those that were made by writes whose outcome was unknown.
    pub async fn settle(&self, client: &Client) -> Result<()> {
        self.doubtful.take();
        for name in self.all(client).await?.into_keys() {
            if name != "kubernetes" && !self.held.borrow().contains_key(&name) {
                client
                    .insist(0, Method::DELETE, &format!("{COLLECTION}/{name}"), &Value::Null)
                    .await?
                    .expect(&[200, 404])?;
            }
        }
        Ok(())
    }

    /// Every address and port must still be there to be given out.
    pub async fn check_nothing_leaked(&self, client: &Client) -> Result<()> {
        let capacity = HOSTS.len() + PORTS.len();
        for has_port in [true, false] {
            for _ in 0..2 * capacity {
                if self.create(client, 0, spec(has_port)).await? == "full" {
                    break;
                }
            }
        }
        let taken: BTreeSet<_> = self.all(client).await?.into_values().flatten().collect();
        ensure!(taken.len() == capacity, "of {capacity} addresses and ports, only these can be had: {taken:?}");
        Ok(())
    }
}

fn spec(has_port: bool) -> Value {
    json!({"type": if has_port { "NodePort" } else { "ClusterIP" }, "ports": [{"port": 80}]})
}

fn claims(service: &Value) -> Result<Vec<String>> {
    let address = service["spec"]["clusterIP"].as_str().with_context(|| format!("{service} has no address"))?;
    let port = service["spec"]["ports"][0]["nodePort"].as_u64();
    Ok([address.to_owned()].into_iter().chain(port.map(|port| port.to_string())).collect())
}

fn ensure_distinct(services: &Claims) -> Result<()> {
    let mut holders = BTreeMap::new();
    for (name, claims) in services {
        for claim in claims {
            if let Some(other) = holders.insert(claim, name) {
                bail!("Services {other} and {name} both hold {claim}");
            }
        }
    }
    Ok(())
}
