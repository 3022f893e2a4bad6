//! Choosing among the servers of one route, and learning which of them to avoid.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::exchange::{ask, random};
use crate::wire::{Answer, Name, Question, code, kind};

/// Less than the five seconds for which a C library waits.
const PATIENCE: Duration = Duration::from_secs(4);
/// After this long the next server is asked too.
const HEAD_START: Duration = Duration::from_secs(1);
/// For how long a server that failed is asked last, and one that loops is not asked.
const DISGRACE: Duration = Duration::from_secs(30);

pub(super) struct Route {
    pub(super) domain: Name,
    servers: Vec<Server>,
}

struct Server {
    address: SocketAddr,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    failed: Option<Instant>,
    looped: Option<Instant>,
    /// A random name that only this server has been asked. If it is asked of us, the server sends our queries back.
    probe: Option<(Name, Instant)>,
}

fn is_recent(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| moment.elapsed() < DISGRACE)
}

impl Route {
    pub(super) fn new(domain: Name, addresses: &[SocketAddr]) -> Arc<Self> {
        let servers = addresses.iter().map(|&address| Server { address, health: Mutex::default() }).collect();
        Arc::new(Self { domain, servers })
    }

    /// The first useful answer, or else the last refusal.
    pub(super) async fn ask(&self, question: &Question) -> Option<Answer> {
        let mut order = Vec::from_iter(self.servers.iter().filter(|server| !is_recent(server.health.lock().looped)));
        order.sort_by_cached_key(|server| is_recent(server.health.lock().failed));
        let (mut waiting, mut silent, mut refusal) = (order.into_iter(), Vec::new(), None);
        let race = async {
            let mut asked = FuturesUnordered::new();
            loop {
                if let Some(server) = waiting.next() {
                    silent.push(server);
                    asked.push(async move { (server, ask(server.address, question).await) });
                }
                let (server, outcome) = tokio::select! {
                    outcome = asked.next() => outcome?,
                    () = sleep(HEAD_START) => continue,
                };
                // Those that were asked later than one that answers have not had their time.
                let place = silent.iter().position(|other| other.address == server.address)?;
                match outcome {
                    Ok(answer) if matches!(answer.code, code::NO_ERROR | code::NO_SUCH_NAME) => {
                        server.health.lock().failed = None;
                        silent.truncate(place);
                        return Some(answer);
                    }
                    Ok(answer) => {
                        // A forwarder in a loop may lose patience before we do.
                        if answer.code == code::SERVER_FAILURE {
                            server.probe(&self.domain);
                        }
                        refusal = Some(answer);
                    }
                    Err(cause) => server.fail(&cause),
                }
                silent.remove(place);
            }
        };
        let answer = timeout(PATIENCE, race).await.ok().flatten();
        for server in silent {
            server.fail(&"it does not answer in time");
            server.probe(&self.domain);
        }
        answer.or(refusal)
    }

    /// Whether `name` is a probe that has come back. Its server is then avoided.
    pub(super) fn notice_loop(&self, name: &Name) -> bool {
        self.servers.iter().any(|Server { address, health }| {
            let mut health = health.lock();
            let is_probe = health.probe.as_ref().is_some_and(|(probe, _)| probe == name);
            if is_probe && !is_recent(health.looped.replace(Instant::now())) {
                tracing::error!(
                    "the upstream {address} sends queries back here, which is a loop; name another upstream"
                );
            }
            is_probe
        })
    }
}

impl Server {
    fn fail(&self, cause: &dyn std::fmt::Display) {
        let mut health = self.health.lock();
        if !is_recent(health.failed) {
            tracing::warn!("the upstream {} has failed: {cause}", self.address);
            health.failed = Some(Instant::now());
        }
    }

    /// A query that loops is merged with itself, and so looks like silence.
    fn probe(&self, domain: &Name) {
        let mut health = self.health.lock();
        let name = random().ok().and_then(|bytes| domain.below([&*format!("loop-{:016x}", u64::from_ne_bytes(bytes))]));
        let Some(name) = name.filter(|_| !is_recent(health.probe.as_ref().map(|(_, sent)| *sent))) else { return };
        health.probe = Some((name.clone(), Instant::now()));
        let (address, question) =
            (self.address, Question { name, kind: kind::HINFO, dnssec_ok: false, checking_disabled: false });
        tokio::spawn(async move { timeout(HEAD_START, ask(address, &question)).await });
    }
}
