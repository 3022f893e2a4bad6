//! Metrics and the query log.

use std::{fmt, net::SocketAddr};

use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{counter::Counter, family::Family, gauge::ConstGauge},
    registry::Registry,
};

use crate::{
    Shared,
    wire::{Query, Transport, code, flag, kind, show},
};

const TRANSPORTS: [&str; 2] = ["udp", "tcp"];
/// The last of each list stands for all others.
const KINDS: [(u16, &str); 9] = [
    (kind::A, "A"),
    (kind::AAAA, "AAAA"),
    (kind::SRV, "SRV"),
    (kind::PTR, "PTR"),
    (kind::CNAME, "CNAME"),
    (kind::TXT, "TXT"),
    (kind::SOA, "SOA"),
    (kind::NS, "NS"),
    (0, "other"),
];
const CODES: [(u16, &str); 5] = [
    (code::NO_ERROR, "NOERROR"),
    (code::NO_SUCH_NAME, "NXDOMAIN"),
    (code::SERVER_FAILURE, "SERVFAIL"),
    (code::REFUSED, "REFUSED"),
    (u16::MAX, "other"),
];

/// Counters are found by index, since a query has no time to hash labels.
#[derive(Default)]
pub(crate) struct Telemetry {
    logs_queries: bool,
    requests: [[Counter; KINDS.len()]; TRANSPORTS.len()],
    responses: [Counter; CODES.len()],
    truncated: Counter,
    pub(crate) unreadable: Counter,
    pub(crate) evictions: Counter,
    pub(crate) cache_hits: Counter,
    pub(crate) cache_misses: Counter,
    pub(crate) refused_configurations: Counter,
}

impl Telemetry {
    pub(crate) fn new(logs_queries: bool) -> Self {
        Self { logs_queries, ..Self::default() }
    }

    pub(crate) fn answered(
        &self,
        query: &Query,
        (client, transport): (SocketAddr, Transport),
        code: u16,
        reply: &[u8],
    ) {
        self.requests[transport as usize][place(&KINDS, query.kind)].inc();
        self.responses[place(&CODES, code)].inc();
        if reply.get(2).is_some_and(|flags| u16::from(*flags) << 8 & flag::TRUNCATED != 0) {
            self.truncated.inc();
        }
        if self.logs_queries {
            let (kind, code) = (name(&KINDS, "TYPE", query.kind), name(&CODES, "RCODE", code));
            let (transport, name, bytes) = (TRANSPORTS[transport as usize], show(query.asked()), reply.len());
            tracing::info!(target: "coracle_dns::queries", "{client} {transport} {kind} {name} {code} {bytes}");
        }
    }
}

fn place(names: &[(u16, &str)], number: u16) -> usize {
    names.iter().position(|(known, _)| *known == number).unwrap_or(names.len() - 1)
}

fn name(names: &'static [(u16, &str)], prefix: &'static str, number: u16) -> impl fmt::Display {
    fmt::from_fn(move |f| match names[place(names, number)] {
        (_, "other") => write!(f, "{prefix}{number}"),
        (_, name) => f.write_str(name),
    })
}

pub(crate) fn write(shared: &Shared, text: &mut String) {
    let (own, mut all) = (&shared.telemetry, Registry::with_prefix("coracle_dns"));
    let [requests, responses] = [(); 2].map(|()| Family::<Vec<(&str, &str)>, Counter>::default());
    for (transport, counters) in TRANSPORTS.into_iter().zip(&own.requests) {
        for ((_, kind), counter) in KINDS.into_iter().zip(counters) {
            requests.get_or_create(&vec![("proto", transport), ("type", kind)]).inc_by(counter.get());
        }
    }
    for ((_, code), counter) in CODES.into_iter().zip(&own.responses) {
        responses.get_or_create(&vec![("rcode", code)]).inc_by(counter.get());
    }
    all.register("requests", "Queries that were answered", requests);
    all.register("responses", "Replies, by their code", responses);
    for (name, help, counter) in [
        ("truncated", "Replies that did not fit", &own.truncated),
        ("unreadable", "Packets that were not queries", &own.unreadable),
        ("tcp_evictions", "Connections closed to make room", &own.evictions),
        ("cache_hits", "Other names answered from the cache", &own.cache_hits),
        ("cache_misses", "Other names that waited for an upstream", &own.cache_misses),
        ("refused_configurations", "Configurations that were not applied", &own.refused_configurations),
    ] {
        all.register(name, help, counter.clone());
    }
    let records = shared.records.load();
    for (name, help, value) in [
        ("services", "Services that have records", records.service_count()),
        ("last_change_seconds", "The Unix time of the last change to the records", records.serial as usize),
        ("cache_entries", "Answers in the cache", shared.forwarder.cached_answers()),
    ] {
        all.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
    }
    // Writing to a string cannot fail.
    let _ = encode_registry(text, &all);
}
