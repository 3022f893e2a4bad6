//! What is asked of an upstream, and what is kept of its reply.

use std::net::IpAddr;

use tokio::time::Instant;

use super::{CLASS_IN, DNSSEC_OK, Data, Name, Section, code, flag, input::Input, kind};

/// Replies of this size are not fragmented on any usual network.
const UPSTREAM_UDP_BYTES: u16 = 1232;
/// A reply of 64 KiB could otherwise expand to a hundred times that.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub(crate) name: Name,
    pub(crate) kind: u16,
    pub(crate) dnssec_ok: bool,
    pub(crate) checking_disabled: bool,
}

pub(crate) struct Answer {
    pub(crate) code: u16,
    pub(crate) is_authentic: bool,
    /// In the order of their sections, without the OPT.
    pub(crate) records: Box<[Record]>,
    /// Times to live count from here.
    pub(crate) received: Instant,
}

/// No name in it is compressed.
pub(crate) struct Record {
    pub(crate) section: Section,
    pub(crate) owner: Name,
    pub(crate) kind: u16,
    pub(crate) ttl: u32,
    data: Box<[u8]>,
}

pub(crate) enum Read {
    Whole(Answer),
    Truncated,
    /// The server does not know EDNS.
    NotUnderstood,
}

impl Question {
    pub(crate) fn write(&self, id: u16, with_edns: bool) -> Vec<u8> {
        let unchecked = if self.checking_disabled { flag::CHECKING_DISABLED } else { 0 };
        let flags = flag::RECURSION_DESIRED | flag::AUTHENTIC_DATA | unchecked;
        let mut packet = [id, flags, 1, 0, 0, with_edns.into()].map(u16::to_be_bytes).concat();
        packet.extend_from_slice(&self.name);
        packet.extend([self.kind, CLASS_IN].map(u16::to_be_bytes).as_flattened());
        if with_edns {
            let opt = [kind::OPT, UPSTREAM_UDP_BYTES, 0, if self.dnssec_ok { DNSSEC_OK } else { 0 }, 0];
            packet.extend([0].iter().chain(opt.map(u16::to_be_bytes).as_flattened()));
        }
        packet
    }

    /// `None` unless `packet` is a well-formed reply to this question. No record outlives `max_ttl`.
    pub(crate) fn read_reply(&self, id: u16, packet: &[u8], max_ttl: u32) -> Option<Read> {
        let mut input = Input(packet);
        let [replied_id, flags, questions, answers, authorities, additionals] = input.words()?;
        if (replied_id, flags & (flag::RESPONSE | flag::OPCODE)) != (id, flag::RESPONSE) {
            return None;
        }
        let mut code = flags & 0xf;
        // A server that could not read the question cannot repeat it.
        if (code, questions) != (code::FORMAT_ERROR, 0)
            && (questions != 1
                || !input.plain_name()?.eq_ignore_ascii_case(&self.name)
                || input.words()? != [self.kind, CLASS_IN])
        {
            return None;
        }
        if code == code::FORMAT_ERROR {
            return Some(Read::NotUnderstood);
        }
        if flags & flag::TRUNCATED != 0 {
            return Some(Read::Truncated);
        }
        let (mut records, mut bytes) = (Vec::new(), 0);
        for (section, count) in
            [(Section::Answer, answers), (Section::Authority, authorities), (Section::Additional, additionals)]
        {
            for _ in 0..count {
                let (class, mut record) = Record::read(section, &mut input, packet)?;
                bytes += record.size();
                if bytes > MAX_EXPANDED_BYTES {
                    return None;
                } else if record.kind == kind::OPT {
                    code |= u16::from(record.ttl.to_be_bytes()[0]) << 4;
                } else if class == CLASS_IN {
                    record.ttl = record.lifetime().min(max_ttl);
                    records.push(record);
                }
            }
        }
        // An extended code is about our own query, and the client may have no OPT to carry it.
        let code = if code > 0xf { code::SERVER_FAILURE } else { code };
        let is_authentic = flags & flag::AUTHENTIC_DATA != 0;
        Some(Read::Whole(Answer { code, is_authentic, records: records.into(), received: Instant::now() }))
    }
}

impl Answer {
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + self.records.iter().map(Record::size).sum::<usize>()
    }
}

impl Record {
    /// Also returns its class.
    fn read(section: Section, input: &mut Input<'_>, packet: &[u8]) -> Option<(u16, Self)> {
        let (mut owner, mut data) = (Vec::new(), Vec::new());
        input.expand_name(packet, &mut owner)?;
        let [kind, class, ttl_high, ttl_low, length] = input.words()?;
        let mut sent = Input(input.take(length.into())?);
        // The types that may have compressed names (RFC 3597, section 4): the bytes before the names, and how many.
        let (before, names) = match kind {
            2..=5 | 7..=9 | 12 | 30 => (0, 1),
            6 | 14 | 17 => (0, 2),
            15 | 18 | 21 => (2, 1),
            24 => (18, 1),
            26 => (2, 2),
            33 => (6, 1),
            35 => ((0..3).try_fold(4, |at, _| Some(at + 1 + usize::from(*sent.0.get(at)?)))?, 1),
            _ => (0, 0),
        };
        data.extend_from_slice(sent.take(before)?);
        (0..names).try_for_each(|_| sent.expand_name(packet, &mut data))?;
        let is_sound = match kind {
            kind::A if class == CLASS_IN => sent.0.len() == 4,
            kind::AAAA if class == CLASS_IN => sent.0.len() == 16,
            kind::NS | kind::CNAME | kind::PTR | kind::MX | kind::SRV => sent.0.is_empty(),
            kind::SOA => sent.0.len() == 20,
            _ => true,
        };
        data.extend_from_slice(sent.0);
        let (owner, ttl) = (Name::from_wire(&owner), u32::from(ttl_high) << 16 | u32::from(ttl_low));
        is_sound.then(|| (class, Self { section, owner, kind, ttl, data: data.into() }))
    }

    /// A time with its highest bit set is zero (RFC 2181), and a denial lasts at most its SOA's minimum (RFC 2308).
    fn lifetime(&self) -> u32 {
        let is_denial = (self.section, self.kind) == (Section::Authority, kind::SOA);
        let minimum = self.data.last_chunk().filter(|_| is_denial).map_or(u32::MAX, |bytes| u32::from_be_bytes(*bytes));
        if self.ttl > i32::MAX as u32 { 0 } else { self.ttl.min(minimum) }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.owner.len() + self.data.len()
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.kind {
            kind::A => <[u8; 4]>::try_from(&*self.data).ok().map(IpAddr::from),
            kind::AAAA => <[u8; 16]>::try_from(&*self.data).ok().map(IpAddr::from),
            _ => None,
        }
    }

    pub(crate) fn data(&self) -> Data<'_> {
        match self.kind {
            kind::CNAME | kind::NS | kind::PTR => Data::Name(self.kind, &self.data),
            _ => Data::Raw(self.kind, &self.data),
        }
    }
}
