//! One packet, whichever way it came.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Shared,
    forward::{Flight, Outcome, Resolution},
    progress::Step,
    records::Records,
    respond::Responder,
    wire::{Answer, Name, Query, Question, Read, Section, Transport, Unreadable, kind},
};

const MAX_WAITERS: u32 = 4096;

/// Bounds the queries that wait for an upstream. Any more get SERVFAIL at once.
pub(crate) struct Waiters(Arc<Semaphore>);

impl Default for Waiters {
    fn default() -> Self {
        Self(Semaphore::new(MAX_WAITERS as usize).into())
    }
}

impl Waiters {
    pub(super) async fn none_left(&self) {
        let _ = self.0.acquire_many(MAX_WAITERS).await;
    }
}

pub(super) enum Handled {
    Silent,
    Replied,
    Deferred(Box<Deferred>),
}

/// A query that waits for an upstream.
pub(super) struct Deferred {
    query: Query,
    client: (SocketAddr, Transport),
    question: Question,
    flight: Flight,
    _place: OwnedSemaphorePermit,
}

/// The server at one moment, which a batch of packets shares.
pub(super) struct Handler<'a> {
    shared: &'a Shared,
    records: arc_swap::Guard<Arc<Records>>,
    is_ready: bool,
}

impl<'a> Handler<'a> {
    pub(super) fn new(shared: &'a Shared) -> Self {
        // In this order, since the records are published first.
        let is_ready = shared.progress.is_ready();
        Self { shared, records: shared.records.load(), is_ready }
    }

    /// A reply replaces what `out` holds.
    pub(super) fn handle(&self, packet: &[u8], client: (SocketAddr, Transport), out: &mut Vec<u8>) -> Handled {
        let Shared { telemetry, forwarder, waiters, .. } = self.shared;
        let query = match Query::read(packet) {
            Ok(query) => query,
            Err(unreadable) => {
                telemetry.unreadable.inc();
                let Unreadable::Refused(header) = unreadable else { return Handled::Silent };
                header.as_slice().clone_into(out);
                return Handled::Replied;
            }
        };
        let question = match self.responder().respond(&query, client.1, None, out) {
            Ok(code) => {
                telemetry.answered(&query, client, code, out);
                return Handled::Replied;
            }
            Err(question) => question,
        };
        let answer = match forwarder.resolve(&question) {
            Resolution::Cached(answer) => Some(answer).inspect(|_| _ = telemetry.cache_hits.inc()),
            Resolution::Failed => None,
            Resolution::Pending(flight) => {
                telemetry.cache_misses.inc();
                match waiters.0.clone().try_acquire_owned() {
                    Ok(_place) => {
                        return Handled::Deferred(Deferred { query, client, question, flight, _place }.into());
                    }
                    Err(_) => None,
                }
            }
        };
        self.relay(&query, client, (&question, answer.as_deref()), out);
        Handled::Replied
    }

    fn relay(
        &self,
        query: &Query,
        client: (SocketAddr, Transport),
        asked: (&Question, Option<&Answer>),
        out: &mut Vec<u8>,
    ) {
        if let Ok(code) = self.responder().respond(query, client.1, Some(asked), out) {
            self.shared.telemetry.answered(query, client, code, out);
        }
    }

    fn responder(&self) -> Responder<'_> {
        let Shared { zone, forwarder, .. } = self.shared;
        Responder { zone, records: &self.records, forwarder, is_ready: self.is_ready }
    }
}

impl Deferred {
    /// It keeps its place among the waiters until it is dropped.
    pub(super) async fn reply(&mut self, shared: &Shared) -> Vec<u8> {
        let outcome = self.flight.outcome().await;
        self.finish(shared, outcome)
    }

    pub(super) fn finish(&self, shared: &Shared, outcome: Outcome) -> Vec<u8> {
        let mut out = Vec::new();
        Handler::new(shared).relay(&self.query, self.client, (&self.question, outcome.as_deref()), &mut out);
        out
    }
}

/// The addresses that a client would be given for a name. The system's resolver is never asked.
pub(crate) async fn look_up(shared: &Shared, name: &Name) -> Vec<IpAddr> {
    shared.progress.wait_for(Step::Listed).await;
    let mut addresses = Vec::new();
    for kind in [kind::A, kind::AAAA] {
        let question = Question { name: name.clone(), kind, dnssec_ok: false, checking_disabled: false };
        let (client, mut reply) = ((shared.options.listen, Transport::Tcp), Vec::new());
        let handled =
            Handler { is_ready: true, ..Handler::new(shared) }.handle(&question.write(0, false), client, &mut reply);
        if let Handled::Deferred(mut deferred) = handled {
            reply = deferred.reply(shared).await;
        }
        if let Some(Read::Whole(answer)) = question.read_reply(0, &reply, 0) {
            let answers = answer.records.iter().filter(|record| record.section == Section::Answer);
            addresses.extend(answers.filter_map(|record| record.address()));
        }
    }
    addresses
}
