//! A DNS packet: a client's query, or an upstream's reply. Whatever is written from it is read back as the same.

#![no_main]

#[path = "../../crates/dns/src/wire/mod.rs"]
#[allow(dead_code, unused_imports, reason = "some of it serves only the cluster's own records")]
mod wire;

use libfuzzer_sys::fuzz_target;
use wire::{
    Answer, CLASS_IN, Data, Name, Query, Question, Read, Reply, Section, Soa, Transport, Unreadable, code, flag,
};

const MAX_TTL: u32 = 3600;

fuzz_target!(|packet: &[u8]| {
    match Query::read(packet) {
        Ok(query) => check_query(&query),
        Err(Unreadable::Refused(header)) => {
            assert!(header.len() <= packet.len() && header[..2] == packet[..2]);
            assert!(matches!(Query::read(&header), Err(Unreadable::Ignored)), "two servers could loop");
        }
        Err(Unreadable::Ignored) => drop(check_upstream(packet)),
    }
});

fn question_of(query: &Query) -> Question {
    let (dnssec_ok, checking_disabled) = (query.wants_dnssec(), query.flags & flag::CHECKING_DISABLED != 0);
    Question { name: Name::from_wire(query.name()), kind: query.kind, dnssec_ok, checking_disabled }
}

fn check_query(query: &Query) {
    let (question, name) = (question_of(query), query.name());
    assert_eq!(wire::suffixes(name).last(), Some(&[0][..]));
    assert!(wire::show(query.asked()).to_string().bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(Query::read(&question.write(query.id, true)).ok().as_ref().map(question_of).as_ref(), Some(&question));

    // Names that share their ends with the question, so that each can be compressed.
    let parent = wire::split_label(name).map_or(name, |(_, parent)| parent);
    let soa = Data::Soa(Soa { server: parent, mailbox: name, numbers: [1; 5] });
    let records = [Data::Service { weight: 1, port: 80, target: name }, Data::Name(wire::kind::CNAME, parent), soa];
    let mut out = Vec::new();
    let mut reply = Reply::new(query, Transport::Udp, &mut out);
    let fits = records.into_iter().all(|data| reply.add(Section::Answer, name, 1, data));
    reply.finish(code::NO_ERROR);
    assert!(out.len() <= query.room(Transport::Udp));
    match question.read_reply(query.id, &out, MAX_TTL) {
        Some(Read::Whole(answer)) if fits => {
            let sent = records.map(|data| (Section::Answer as u8, name.to_vec(), 1, flat(data)));
            assert_eq!(contents(&answer), sent);
        }
        Some(Read::Truncated) if !fits => {}
        None if query.class != CLASS_IN => {}
        _ => panic!("the reply is unreadable"),
    }
}

/// Takes `packet` as the reply to whatever question it repeats, and relays it.
fn check_upstream(packet: &[u8]) -> Option<()> {
    let header = [packet.get(..2)?, &[0, 0, 0, 1, 0, 0, 0, 0, 0, 0]].concat();
    let asked = Query::read(&[&header, packet.get(header.len()..)?].concat()).ok()?;
    let question = question_of(&asked);
    assert!(question.read_reply(!asked.id, packet, MAX_TTL).is_none(), "a forged id is taken");
    let Read::Whole(answer) = question.read_reply(asked.id, packet, MAX_TTL)? else { return None };
    assert!(
        answer.size() <= 2 << 20 && answer.code <= 0xf && answer.records.iter().all(|record| record.ttl <= MAX_TTL)
    );

    let mut out = Vec::new();
    for transport in [Transport::Udp, Transport::Tcp] {
        let mut reply = Reply::new(&asked, transport, &mut out);
        let records = answer.records.iter();
        let added = records.take_while(|record| reply.add(record.section, &record.owner, record.ttl, record.data()));
        let added = added.count();
        reply.finish(answer.code);
        assert!(out.len() <= asked.room(transport));
        let is_cut = answer.records.get(added).is_some_and(|record| record.section != Section::Additional);
        match question.read_reply(asked.id, &out, MAX_TTL) {
            Some(Read::Whole(relayed)) if !is_cut => assert_eq!(contents(&relayed), contents(&answer)[..added]),
            Some(Read::Truncated) if is_cut => {}
            _ => panic!("what is relayed is unreadable"),
        }
    }
    Some(())
}

type Flat = (u16, Vec<u8>);

fn contents(answer: &Answer) -> Vec<(u8, Vec<u8>, u32, Flat)> {
    let records = answer.records.iter();
    records.map(|record| (record.section as u8, record.owner.to_vec(), record.ttl, flat(record.data()))).collect()
}

/// The type of a record, and its data with no name compressed.
fn flat(data: Data<'_>) -> Flat {
    let bytes = match data {
        Data::Name(_, bytes) | Data::Raw(_, bytes) => bytes.to_vec(),
        Data::Service { weight, port, target } => {
            [[0, weight, port].map(u16::to_be_bytes).as_flattened(), target].concat()
        }
        Data::Soa(Soa { server, mailbox, numbers }) => {
            [server, mailbox, numbers.map(u32::to_be_bytes).as_flattened()].concat()
        }
        Data::Address(_) => unreachable!("an upstream's addresses stay raw"),
    };
    (data.kind(), bytes)
}
