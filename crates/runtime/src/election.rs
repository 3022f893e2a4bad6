use std::time::Duration;

use coracle_client::{Api, Client, Error, Result};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{RunError, backoff::jittered};

/// Leader election on a Lease, in step with client-go's: Go and Rust candidates can share one.
///
/// The leader stops working one renew deadline after it *sent* its last renewal. A candidate takes over one whole lease
/// after it *saw* that renewal. So the two never overlap, and no clock is compared with another machine's.
#[derive(Clone, Debug)]
pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    lease: Duration,
    renew_deadline: Duration,
    retry: Duration,
}

/// A Lease that this process holds.
pub(crate) struct Term {
    election: Election,
    lease: Lease,
    renewed: Instant,
}

impl Election {
    /// An election on the Lease of this name, which is created if need be.
    pub fn new(client: &Client, namespace: &str, name: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "process".into());
        Self {
            leases: client.namespaced(namespace),
            name: name.into(),
            identity: format!("{host}_{:032x}", fastrand::u128(..)),
            lease: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry: Duration::from_secs(2),
        }
    }

    /// The holder's name in the Lease. No two candidates may share one. The default is the host's and a random number.
    pub fn identity(self, identity: &str) -> Self {
        Self { identity: identity.into(), ..self }
    }

    /// How long others wait for a silent leader (rounded up to whole seconds), how long the leader works without a
    /// renewal, and how often both try. Each must be shorter than the one before. The defaults are 15, 10 and 2 s.
    pub fn timing(self, lease: Duration, renew_deadline: Duration, retry: Duration) -> Self {
        Self { lease, renew_deadline, retry, ..self }
    }

    /// Waits to become the leader, runs `work`, and gives up the Lease so that the next need not wait.
    ///
    /// If the Lease cannot be renewed in time, `work` is dropped. Tasks that it spawned must end with it, as those of a
    /// `JoinSet` do.
    pub async fn lead<T>(self, work: impl Future<Output = T>) -> Result<T, RunError> {
        self.win().await?.hold(work).await
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) async fn win(self) -> Result<Term, RunError> {
        self.check().map_err(|rule| RunError::Setup(format!("cannot hold an election on {:?}: {rule}", self.name)))?;
        let mut seen = None;
        loop {
            let sent = Instant::now();
            match timeout(self.renew_deadline / 2, self.stand(&mut seen)).await.unwrap_or(Err(Error::Timeout)) {
                Ok(Some(lease)) => {
                    tracing::info!("{} leads {}", self.identity, self.name);
                    return Ok(Term { election: self, lease, renewed: sent });
                }
                Ok(None) => {}
                Err(error) if error.is_conflict() || error.is_already_exists() => {}
                Err(error) if error.is_invalid() || matches!(error, Error::Request(_)) => {
                    return Err(RunError::Setup(error.to_string()));
                }
                Err(error) => tracing::warn!("cannot take the Lease {}: {error}", self.name),
            }
            sleep(jittered(self.retry)).await;
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        if self.identity.is_empty() {
            Err("the identity is empty")
        } else if self.lease > Duration::from_secs(i32::MAX as u64) {
            Err("the lease is too long")
        } else if self.retry.is_zero() || self.retry >= self.renew_deadline || self.renew_deadline >= self.lease {
            Err("the lease must be longer than the renew deadline, that than the retry period, and that than zero")
        } else {
            Ok(())
        }
    }

    /// `seen` is another's record, and when it was first seen.
    async fn stand(&self, seen: &mut Option<(LeaseSpec, Instant)>) -> Result<Option<Lease>> {
        let found = self.leases.get(&self.name).optional().await?;
        let is_held = |(record, since): &(LeaseSpec, Instant)| {
            let duration = Duration::from_secs(record.lease_duration_seconds.unwrap_or(0).try_into().unwrap_or(0));
            !["", &self.identity].contains(&record.holder_identity.as_deref().unwrap_or_default())
                && since.elapsed() < duration
        };
        if let Some(record) = found.as_ref().map(|lease| lease.spec.clone().unwrap_or_default())
            && seen.as_ref().is_none_or(|(earlier, _)| *earlier != record)
        {
            *seen = Some((record, Instant::now()));
        }
        // Even if the Lease was deleted, its holder may be working until it notices.
        if seen.as_ref().is_some_and(is_held) {
            return Ok(None);
        }
        let mut lease = found.clone().unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        let record = lease.spec.get_or_insert_default();
        if record.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            record.acquire_time = Some(now());
            record.lease_transitions =
                Some(record.lease_transitions.unwrap_or(0).saturating_add(found.is_some().into()));
        }
        record.lease_duration_seconds = Some(self.lease.as_secs_f64().ceil() as i32);
        record.renew_time = Some(now());
        if found.is_some() { self.leases.update(&lease) } else { self.leases.create(&lease) }.await.map(Some)
    }
}

impl Term {
    pub(crate) async fn hold<T>(mut self, work: impl Future<Output = T>) -> Result<T, RunError> {
        let outcome = tokio::select! {
            // After a pause of the whole process, the deadline is looked at before the work goes on.
            biased;
            cause = self.renew_while_possible() => return Err(RunError::LostLeadership(cause)),
            outcome = work => outcome,
        };
        let release = |record: &mut LeaseSpec| {
            (record.holder_identity, record.lease_duration_seconds) = (Some(String::new()), Some(1));
        };
        if let Err(error) = self.write(release).await {
            tracing::warn!("cannot give up the Lease {}: {error}", self.election.name);
        }
        Ok(outcome)
    }

    async fn renew_while_possible(&mut self) -> String {
        let Election { retry, renew_deadline, .. } = self.election;
        let mut last_error = Error::Timeout;
        loop {
            let deadline = self.renewed + renew_deadline;
            let attempt = async {
                sleep(retry).await;
                (Instant::now(), self.write(|record| record.renew_time = Some(now())).await)
            };
            match timeout_at(deadline, attempt).await {
                Ok((sent, Ok(true))) => self.renewed = sent,
                Ok((_, Ok(false))) => return format!("the Lease {} was taken or deleted", self.election.name),
                Ok((_, Err(error))) => last_error = error,
                Err(_) => {
                    return format!(
                        "the Lease {} was not renewed in {renew_deadline:?}: {last_error}",
                        self.election.name
                    );
                }
            }
        }
    }

    /// Changes the record, and returns whether it was still this process's to change.
    async fn write(&mut self, change: impl Fn(&mut LeaseSpec)) -> Result<bool> {
        let Election { leases, name, identity, renew_deadline, .. } = &self.election;
        let attempts = async {
            for _ in 0..2 {
                let mut wanted = self.lease.clone();
                let record = wanted.spec.get_or_insert_default();
                if record.holder_identity.as_ref() != Some(identity) {
                    return Ok(false);
                }
                change(record);
                match leases.update(&wanted).await {
                    Ok(lease) => {
                        self.lease = lease;
                        return Ok(true);
                    }
                    Err(error) if error.is_conflict() => {
                        self.lease = leases.get(name).optional().await?.unwrap_or_default()
                    }
                    Err(error) => return Err(error),
                }
            }
            Err(Error::Request("someone else keeps changing it".into()))
        };
        timeout(*renew_deadline / 2, attempts).await.unwrap_or(Err(Error::Timeout))
    }
}

fn now() -> MicroTime {
    MicroTime(jiff::Timestamp::now())
}
