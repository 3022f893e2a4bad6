//! Writes a reply, with compression, and cuts it to what the client can take.

use std::net::IpAddr;

use super::{CLASS_IN, DNSSEC_OK, HEADER_BYTES, MAX_UDP_BYTES, Query, Transport, flag, kind, suffixes};

const OPT_BYTES: usize = 11;
const POINTER: u16 = 0xc000;
/// Later names are compressed against these many earlier ones, which keeps a long reply's cost linear.
const REMEMBERED: usize = 12;

/// Records must be added in this order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Answer,
    Authority,
    Additional,
}

#[derive(Clone, Copy)]
pub(crate) enum Data<'a> {
    Address(IpAddr),
    /// The type, such as CNAME, and its name.
    Name(u16, &'a [u8]),
    Service {
        weight: u16,
        port: u16,
        target: &'a [u8],
    },
    Soa(Soa<'a>),
    /// A type, and data in which no name is compressed.
    Raw(u16, &'a [u8]),
}

#[derive(Clone, Copy)]
pub(crate) struct Soa<'a> {
    pub(crate) server: &'a [u8],
    pub(crate) mailbox: &'a [u8],
    /// The serial, and the seconds of refresh, retry, expiry and a negative answer.
    pub(crate) numbers: [u32; 5],
}

pub(crate) struct Reply<'a> {
    query: &'a Query,
    out: &'a mut Vec<u8>,
    room: usize,
    flags: u16,
    counts: [u16; 3],
    is_full: bool,
    written: [Written<'a>; REMEMBERED],
    remembered: usize,
}

/// A name in the reply, of which the first `spelled` bytes are at `at`, and the rest behind a pointer.
#[derive(Clone, Copy, Default)]
struct Written<'a> {
    name: &'a [u8],
    at: usize,
    spelled: usize,
}

impl<'a> Reply<'a> {
    /// Replaces what `out` holds.
    pub(crate) fn new(query: &'a Query, transport: Transport, out: &'a mut Vec<u8>) -> Self {
        out.clear();
        out.resize(HEADER_BYTES, 0);
        let room = query.room(transport) - query.edns.map_or(0, |_| OPT_BYTES);
        let flags = flag::RESPONSE | query.flags & (flag::RECURSION_DESIRED | flag::CHECKING_DISABLED);
        let written = [Written::default(); REMEMBERED];
        let mut reply = Self { query, out, room, flags, counts: [0; 3], is_full: false, written, remembered: 0 };
        reply.name(query.asked());
        reply.words([query.kind, query.class]);
        reply
    }

    pub(crate) fn set(&mut self, flags: u16) {
        self.flags |= flags;
    }

    /// Returns whether there was room. Leaving out an additional record is no truncation.
    pub(crate) fn add(&mut self, section: Section, owner: &'a [u8], ttl: u32, data: Data<'a>) -> bool {
        if self.is_full {
            return false;
        }
        let start = self.out.len();
        self.name(if owner.eq_ignore_ascii_case(self.query.asked()) { self.query.asked() } else { owner });
        self.words([data.kind(), CLASS_IN]);
        self.out.extend(ttl.to_be_bytes());
        self.words([0]);
        let data_start = self.out.len();
        self.data(data);
        match u16::try_from(self.out.len() - data_start).ok().filter(|_| self.out.len() <= self.room) {
            Some(length) => {
                self.out[data_start - 2..data_start].copy_from_slice(&length.to_be_bytes());
                self.counts[section as usize] += 1;
            }
            None => {
                self.out.truncate(start);
                self.is_full = true;
                self.set(if section == Section::Additional { 0 } else { flag::TRUNCATED });
            }
        }
        !self.is_full
    }

    /// Adds additional records, all or none: a resolver would take some for the whole set.
    pub(crate) fn add_extras(&mut self, owner: &'a [u8], ttl: u32, records: impl IntoIterator<Item = Data<'a>>) {
        let (length, counts) = (self.out.len(), self.counts);
        if !records.into_iter().all(|data| self.add(Section::Additional, owner, ttl, data)) {
            self.out.truncate(length);
            self.counts = counts;
        }
    }

    /// Returns `code`.
    pub(crate) fn finish(mut self, code: u16) -> u16 {
        let [answers, authorities, mut additionals] = self.counts;
        if let Some(edns) = self.query.edns {
            self.out.push(0);
            self.words([
                kind::OPT,
                MAX_UDP_BYTES as u16,
                code >> 4 << 8,
                if edns.dnssec_ok { DNSSEC_OK } else { 0 },
                0,
            ]);
            additionals += 1;
        }
        let header = [self.query.id, self.flags | code & 0xf, 1, answers, authorities, additionals];
        self.out[..HEADER_BYTES].copy_from_slice(header.map(u16::to_be_bytes).as_flattened());
        code
    }

    fn data(&mut self, data: Data<'a>) {
        match data {
            Data::Address(IpAddr::V4(address)) => self.out.extend(address.octets()),
            Data::Address(IpAddr::V6(address)) => self.out.extend(address.octets()),
            Data::Name(_, name) => self.name(name),
            Data::Service { weight, port, target } => {
                self.words([0, weight, port]);
                // RFC 2782 forbids compressing it.
                self.spell(target, target.len());
            }
            Data::Soa(Soa { server, mailbox, numbers }) => {
                self.name(server);
                self.name(mailbox);
                self.out.extend_from_slice(numbers.map(u32::to_be_bytes).as_flattened());
            }
            Data::Raw(_, bytes) => self.out.extend_from_slice(bytes),
        }
    }

    fn words<const COUNT: usize>(&mut self, words: [u16; COUNT]) {
        self.out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
    }

    fn name(&mut self, name: &'a [u8]) {
        let known =
            suffixes(name).take_while(|suffix| suffix.len() > 1).find_map(|suffix| Some((suffix, self.find(suffix)?)));
        self.spell(name, name.len() - known.map_or(0, |(suffix, _)| suffix.len()));
        if let Some((_, at)) = known {
            self.words([POINTER | at]);
        }
    }

    fn spell(&mut self, name: &'a [u8], spelled: usize) {
        if let Some(free) = self.written.get_mut(self.remembered).filter(|_| spelled > 0) {
            *free = Written { name, at: self.out.len(), spelled };
            self.remembered += 1;
        }
        self.out.extend_from_slice(&name[..spelled]);
    }

    /// Where the reply has this name already. Case counts, so that a question's spelling does not spread into data.
    fn find(&self, wanted: &[u8]) -> Option<u16> {
        self.written[..self.remembered].iter().find_map(|&Written { name, at, spelled }| {
            let skipped = name.strip_suffix(wanted)?.len();
            let is_whole = skipped < spelled && suffixes(name).any(|suffix| suffix.len() == wanted.len());
            u16::try_from(at + skipped).ok().filter(|at| is_whole && at & POINTER == 0)
        })
    }
}

impl Data<'_> {
    pub(crate) fn kind(&self) -> u16 {
        match *self {
            Self::Address(IpAddr::V4(_)) => kind::A,
            Self::Address(IpAddr::V6(_)) => kind::AAAA,
            Self::Service { .. } => kind::SRV,
            Self::Soa(_) => kind::SOA,
            Self::Name(kind, _) | Self::Raw(kind, _) => kind,
        }
    }
}
