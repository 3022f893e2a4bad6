//! A query, read in place.

use super::{DNSSEC_OK, HEADER_BYTES, MAX_UDP_BYTES, Transport, code, flag, input::Input, kind, name::MAX_NAME_BYTES};

const CLASSIC_UDP_BYTES: usize = 512;

#[derive(Clone)]
pub(crate) struct Query {
    pub(crate) id: u16,
    pub(crate) flags: u16,
    pub(crate) kind: u16,
    pub(crate) class: u16,
    pub(crate) edns: Option<Edns>,
    asked: [u8; MAX_NAME_BYTES],
    lowered: [u8; MAX_NAME_BYTES],
    name_bytes: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Edns {
    pub(crate) size: u16,
    pub(crate) version: u8,
    pub(crate) dnssec_ok: bool,
}

pub(crate) enum Unreadable {
    /// It has no header, or is itself a response, and answering those is how loops start.
    Ignored,
    /// This header is the whole reply.
    Refused([u8; HEADER_BYTES]),
}

impl Query {
    pub(crate) fn read(packet: &[u8]) -> Result<Self, Unreadable> {
        let mut input = Input(packet);
        let [id, flags, questions, answers, authorities, additionals] = input.words().ok_or(Unreadable::Ignored)?;
        if flags & flag::RESPONSE != 0 {
            return Err(Unreadable::Ignored);
        }
        let refusal = |code| {
            let mut header = [0; HEADER_BYTES];
            let flags = flag::RESPONSE | flags & (flag::OPCODE | flag::RECURSION_DESIRED) | code;
            header[..4].copy_from_slice([id, flags].map(u16::to_be_bytes).as_flattened());
            Unreadable::Refused(header)
        };
        if flags & flag::OPCODE != 0 {
            return Err(refusal(code::NOT_IMPLEMENTED));
        }
        let mut body = || {
            let name = input.plain_name().filter(|_| questions == 1)?;
            let [kind, class] = input.words()?;
            let edns = input.edns(u32::from(answers) + u32::from(authorities), additionals)?;
            let mut asked = [0; MAX_NAME_BYTES];
            asked.get_mut(..name.len())?.copy_from_slice(name);
            let mut lowered = asked;
            // No length is as high as a capital letter.
            lowered[..name.len()].make_ascii_lowercase();
            Some(Self { id, flags, kind, class, edns, asked, lowered, name_bytes: name.len() })
        };
        body().ok_or_else(|| refusal(code::FORMAT_ERROR))
    }

    /// The name in lower case.
    pub(crate) fn name(&self) -> &[u8] {
        &self.lowered[..self.name_bytes]
    }

    /// The name as it was spelled.
    pub(crate) fn asked(&self) -> &[u8] {
        &self.asked[..self.name_bytes]
    }

    pub(crate) fn wants_dnssec(&self) -> bool {
        self.edns.is_some_and(|edns| edns.dnssec_ok)
    }

    /// The longest reply that the client can take.
    pub(crate) fn room(&self, transport: Transport) -> usize {
        match transport {
            Transport::Udp => {
                usize::from(self.edns.map_or(0, |edns| edns.size)).clamp(CLASSIC_UDP_BYTES, MAX_UDP_BYTES)
            }
            Transport::Tcp => u16::MAX.into(),
        }
    }
}

impl Input<'_> {
    /// Reads all records. There may be one OPT, for the root and among the additional ones.
    fn edns(&mut self, others: u32, additionals: u16) -> Option<Option<Edns>> {
        let mut edns = None;
        for place in 0..others + u32::from(additionals) {
            let (name, _) = self.name()?;
            let [kind, size, version, flags, length] = self.words()?;
            self.take(length.into())?;
            let read = Edns { size, version: version.to_be_bytes()[1], dnssec_ok: flags & DNSSEC_OK != 0 };
            if kind == kind::OPT && (place < others || name != [0] || edns.replace(read).is_some()) {
                return None;
            }
        }
        Some(edns)
    }
}
