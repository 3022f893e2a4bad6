//! Asks other servers about names that are not the cluster's.

mod cache;
mod exchange;
mod servers;

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use arc_swap::ArcSwap;
use cache::Cache;
use parking_lot::Mutex;
use servers::Route;
use tokio::sync::watch;

use crate::wire::{Answer, Name, Question, kind, suffixes};

/// Each holds a socket or two, and a process often may have no more than 1,024.
const MAX_FLIGHTS: usize = 256;

/// `None` is a failure.
pub(crate) type Outcome = Option<Arc<Answer>>;

#[derive(Default)]
pub(crate) struct Forwarder(ArcSwap<Routes>);

/// What was learnt through one set of routes goes with it.
#[derive(Default)]
struct Routes {
    by_domain: HashMap<Name, Arc<Route>>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    cache: Cache,
    /// The questions under way, which everyone who has the same one waits for.
    flights: HashMap<Question, watch::Receiver<Outcome>>,
    flights_by_domain: HashMap<Name, usize>,
}

pub(crate) enum Resolution {
    Cached(Arc<Answer>),
    /// There is no route, too much is under way, or the question is a probe that has come back.
    Failed,
    Pending(Flight),
}

pub(crate) struct Flight(watch::Receiver<Outcome>);

impl Flight {
    /// It ends within a few seconds.
    pub(crate) async fn outcome(&mut self) -> Outcome {
        self.0.changed().await.ok()?;
        self.0.borrow().clone()
    }
}

impl Forwarder {
    /// Gives the servers of each domain. The longest domain that a name is in decides, and the root is the default.
    pub(crate) fn set_routes(&self, routes: impl IntoIterator<Item = (Name, Vec<SocketAddr>)>) {
        let routes = routes.into_iter().filter(|(_, servers)| !servers.is_empty());
        let by_domain = routes.map(|(domain, servers)| (domain.clone(), Route::new(domain, &servers))).collect();
        self.0.store(Arc::new(Routes { by_domain, known: Mutex::default() }));
    }

    pub(crate) fn has_route(&self, name: &[u8]) -> bool {
        self.0.load().route(name).is_some()
    }

    pub(crate) fn cached_answers(&self) -> usize {
        self.0.load().known.lock().cache.len()
    }

    /// It does not wait. A question that must be asked is spawned on the current Tokio runtime.
    pub(crate) fn resolve(&self, question: &Question) -> Resolution {
        let routes = self.0.load_full();
        if question.kind == kind::HINFO && routes.by_domain.values().any(|route| route.notice_loop(&question.name)) {
            return Resolution::Failed;
        }
        let mut known = routes.known.lock();
        if let Some(answer) = known.cache.get(question) {
            return Resolution::Cached(answer);
        }
        if let Some(flight) = known.flights.get(question) {
            return Resolution::Pending(Flight(flight.clone()));
        }
        let Some(route) = routes.route(&question.name).filter(|route| routes.has_room(&known, route)).cloned() else {
            return Resolution::Failed;
        };
        *known.flights_by_domain.entry(route.domain.clone()).or_default() += 1;
        let ((landed, flight), question) = (watch::channel(None), question.clone());
        known.flights.insert(question.clone(), flight.clone());
        drop(known);
        tokio::spawn(async move {
            let outcome = route.ask(&question).await.map(Arc::new);
            let mut known = routes.known.lock();
            outcome.iter().for_each(|answer| known.cache.put(&question, answer));
            known.flights.remove(&question);
            known.flights_by_domain.entry(route.domain.clone()).and_modify(|flights| *flights -= 1);
            landed.send_replace(outcome);
        });
        Resolution::Pending(Flight(flight))
    }
}

impl Routes {
    /// One route of several may have three quarters of what the others leave, so dead ones never take it all.
    fn has_room(&self, known: &Known, route: &Route) -> bool {
        let (free, own) = (MAX_FLIGHTS - known.flights.len(), known.flights_by_domain.get(&route.domain));
        if self.by_domain.len() == 1 { free > 0 } else { own.copied().unwrap_or(0) < 3 * free }
    }

    fn route(&self, name: &[u8]) -> Option<&Arc<Route>> {
        suffixes(name).find_map(|domain| self.by_domain.get(domain))
    }
}
