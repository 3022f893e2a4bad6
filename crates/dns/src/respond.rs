//! From a query to its reply. It does no I/O: what needs an upstream is handed back, to be finished elsewhere.

use std::net::IpAddr;

use crate::{
    forward::Forwarder,
    records::{Found, Port, Records, Zone},
    wire::{Answer, CLASS_IN, Data, Name, Query, Question, Reply, Section, Soa, Transport, code, flag, kind},
};

const MAX_ALIASES: usize = 10;
const SCHEMA_VERSION: &[u8] = b"\x051.1.0";
const VERSION_TTL: u32 = 28800;
const MAX_SOA_TTL: u32 = 300;
/// The seconds of refresh, retry and expiry, which matter only to a secondary.
const SOA_TIMERS: [u32; 3] = [7200, 1800, 86400];

/// One moment's view, which a batch of queries can share.
#[derive(Clone, Copy)]
pub(crate) struct Responder<'a> {
    pub(crate) zone: &'a Zone,
    pub(crate) records: &'a Records,
    pub(crate) forwarder: &'a Forwarder,
    /// Until then, a name that is missing proves nothing.
    pub(crate) is_ready: bool,
}

/// What an upstream has said to a question. `None` is a failure.
pub(crate) type Asked<'a> = (&'a Question, Option<&'a Answer>);

impl<'a> Responder<'a> {
    /// Writes the reply to `out` and returns its code, or else the question that must first be asked upstream.
    /// Call it again with the outcome of that.
    pub(crate) fn respond(
        self,
        query: &'a Query,
        transport: Transport,
        asked: Option<Asked<'a>>,
        out: &'a mut Vec<u8>,
    ) -> Result<u16, Question> {
        let mut reply = Reply::new(query, transport, out);
        let code = match query.edns {
            Some(edns) if edns.version > 0 => code::BAD_VERSION,
            _ if query.class != CLASS_IN || matches!(query.kind, kind::AXFR | kind::IXFR) => code::REFUSED,
            _ => self.resolve(query, asked, &mut reply)?,
        };
        // A stub resolver takes a server without this for the wrong one to ask.
        reply.set(if code == code::REFUSED { 0 } else { flag::RECURSION_AVAILABLE });
        Ok(reply.finish(code))
    }

    fn resolve(self, query: &'a Query, asked: Option<Asked<'a>>, reply: &mut Reply<'a>) -> Result<u16, Question> {
        let (Self { zone, records, forwarder, is_ready }, mut name) = (self, query.name());
        let mut followed = [&b""[..]; MAX_ALIASES];
        for step in 0..MAX_ALIASES {
            let local = records.look_up(zone, name);
            if local.is_some() && !is_ready {
                return Ok(code::SERVER_FAILURE);
            }
            // Most addresses are not the cluster's, so an unknown one is for the upstream to deny.
            let is_foreign = |(apex, found): &(&Name, Found<'_>)| {
                matches!(found, Found::Nothing) && **apex != zone.apex && forwarder.has_route(name)
            };
            let Some((apex, found)) = local.filter(|local| !is_foreign(local)) else {
                // A stub domain that is not known yet may have what the usual upstream denies.
                let is_final =
                    |answer: &&Answer| is_ready || answer.records.iter().any(|record| record.kind == query.kind);
                return match forwarder.has_route(name) {
                    true => {
                        relay(query, name, asked.map(|(question, answer)| (question, answer.filter(is_final))), reply)
                    }
                    false if !is_ready => Ok(code::SERVER_FAILURE),
                    false => Ok(if step == 0 { code::REFUSED } else { code::NO_ERROR }),
                };
            };
            reply.set(flag::AUTHORITATIVE);
            let Found::Alias(target) = found else { return Ok(self.answer(name, query.kind, apex, &found, reply)) };
            reply.add(Section::Answer, name, zone.ttl, Data::Name(kind::CNAME, target));
            if matches!(query.kind, kind::CNAME | kind::ANY) {
                return Ok(code::NO_ERROR);
            }
            (followed[step], name) = (name, target);
            if followed.contains(&name) {
                break;
            }
        }
        Ok(code::SERVER_FAILURE)
    }

    fn answer(self, name: &'a [u8], wanted: u16, apex: &'a Name, found: &Found<'a>, reply: &mut Reply<'a>) -> u16 {
        let (Self { zone, records, .. }, mut is_answered) = (self, false);
        let mut add = |ttl, data: Data<'a>| {
            let is_wanted = wanted == data.kind() || wanted == kind::ANY;
            is_answered |= is_wanted;
            !is_wanted || reply.add(Section::Answer, name, ttl, data)
        };
        match *found {
            Found::Nothing | Found::Parent | Found::Alias(_) => {}
            Found::Version => _ = add(VERSION_TTL, Data::Raw(kind::TXT, SCHEMA_VERSION)),
            Found::Pod(address) => _ = add(zone.ttl, Data::Address(address)),
            Found::Reverse(address) => {
                _ = records.names_of(address).all(|name| add(zone.ttl, Data::Name(kind::PTR, name)))
            }
            Found::Apex => {
                add(zone.ttl.min(MAX_SOA_TTL), self.soa());
                add(zone.ttl, Data::Name(kind::NS, &zone.server));
                if wanted == kind::NS {
                    reply.add_extras(&zone.server, zone.ttl, as_data(records.server_addresses(zone)));
                }
            }
            Found::Host { addresses, ports }
                if !ports.is_empty() && (wanted == kind::SRV || wanted == kind::ANY && addresses.is_empty()) =>
            {
                is_answered = true;
                self.services(name, ports, reply);
            }
            Found::Host { addresses, .. } => {
                let (v4, v6) = addresses.split_at(addresses.partition_point(IpAddr::is_ipv4));
                for (family, _) in [(v4, kind::A), (v6, kind::AAAA)]
                    .into_iter()
                    .filter(|(_, kind)| [*kind, kind::ANY].contains(&wanted))
                {
                    _ = rotated(family).all(|address| add(zone.ttl, Data::Address(*address)));
                }
            }
        }
        if !is_answered {
            reply.add(Section::Authority, apex, zone.ttl.min(MAX_SOA_TTL), self.soa());
        }
        if matches!(found, Found::Nothing) { code::NO_SUCH_NAME } else { code::NO_ERROR }
    }

    fn services(self, name: &'a [u8], ports: &'a [Port], reply: &mut Reply<'a>) {
        let ttl = self.zone.ttl;
        // As CoreDNS does, a hundred is shared among all pairs of an address and a port.
        let weight = (100 / ports.iter().map(|port| port.host.addresses.len()).sum::<usize>().max(1)).max(1) as u16;
        for (_, Port { number, host, .. }) in
            rotated_with_places(ports).filter(|(place, port)| !port.repeats_record(*place))
        {
            if !reply.add(Section::Answer, name, ttl, Data::Service { weight, port: *number, target: &host.name }) {
                return;
            }
        }
        for (_, Port { host, .. }) in ports.iter().enumerate().filter(|(place, port)| !port.repeats_host(*place)) {
            reply.add_extras(&host.name, ttl, as_data(&host.addresses));
        }
    }

    fn soa(self) -> Data<'a> {
        let (Zone { server, mailbox, ttl, .. }, [refresh, retry, expiry]) = (self.zone, SOA_TIMERS);
        Data::Soa(Soa { server, mailbox, numbers: [self.records.serial, refresh, retry, expiry, *ttl] })
    }
}

/// Adds what the upstream says of `name`, which is the query's or the target of an alias.
fn relay<'a>(query: &Query, name: &[u8], asked: Option<Asked<'a>>, reply: &mut Reply<'a>) -> Result<u16, Question> {
    let answer = match asked {
        None => {
            let (dnssec_ok, checking_disabled) = (query.wants_dnssec(), query.flags & flag::CHECKING_DISABLED != 0);
            return Err(Question { name: Name::from_wire(name), kind: query.kind, dnssec_ok, checking_disabled });
        }
        Some((question, Some(answer))) if *question.name == *name => answer,
        // The upstream has failed, or the alias has changed meanwhile.
        Some(_) => return Ok(code::SERVER_FAILURE),
    };
    // An upstream's refusal of a target is no refusal of the alias, which is ours.
    if name != query.name() && !matches!(answer.code, code::NO_ERROR | code::NO_SUCH_NAME) {
        return Ok(code::SERVER_FAILURE);
    }
    let may_vouch = name == query.name() && (query.wants_dnssec() || query.flags & flag::AUTHENTIC_DATA != 0);
    reply.set(if answer.is_authentic && may_vouch { flag::AUTHENTIC_DATA } else { 0 });
    let age = answer.received.elapsed().as_secs().try_into().unwrap_or(u32::MAX);
    for set in answer
        .records
        .chunk_by(|one, next| (one.section, one.kind, &one.owner) == (next.section, next.kind, &next.owner))
    {
        let (first, records) = (&set[0], rotated(set).map(|record| record.data()));
        let ttl = set.iter().map(|record| record.ttl).min().unwrap_or_default().saturating_sub(age);
        match first.section {
            Section::Additional => reply.add_extras(&first.owner, ttl, records),
            section => records.for_each(|data| _ = reply.add(section, &first.owner, ttl, data)),
        }
    }
    Ok(answer.code)
}

/// Many clients use only the first record.
fn rotated<T>(records: &[T]) -> impl Iterator<Item = &T> {
    rotated_with_places(records).map(|(_, record)| record)
}

fn rotated_with_places<T>(records: &[T]) -> impl Iterator<Item = (usize, &T)> {
    let first = if records.len() > 1 { fastrand::usize(..records.len()) } else { 0 };
    (first..records.len()).chain(0..first).map(|place| (place, &records[place]))
}

fn as_data(addresses: &[IpAddr]) -> impl Iterator<Item = Data<'_>> {
    addresses.iter().map(|address| Data::Address(*address))
}
