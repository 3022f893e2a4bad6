//! Protobuf's wire format: varints, tags and lengths.

use crate::DecodeError;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

#[derive(Default)]
pub(super) struct Writer(pub(super) Vec<u8>);

impl Writer {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub(super) fn integer(&mut self, number: u64, value: i64) {
        self.varint(number << 3 | VARINT);
        self.varint(value as u64);
    }

    pub(super) fn float(&mut self, number: u64, value: f64) {
        self.varint(number << 3 | FIXED64);
        self.0.extend(value.to_le_bytes());
    }

    pub(super) fn header(&mut self, number: u64, length: usize) {
        self.varint(number << 3 | LENGTH_DELIMITED);
        self.varint(length as u64);
    }

    pub(super) fn bytes(&mut self, number: u64, bytes: &[u8]) {
        self.header(number, bytes.len());
        self.0.extend_from_slice(bytes);
    }

    /// Most messages are short, so one byte is kept for the length and the content is moved only if it needs more.
    pub(super) fn nested(&mut self, number: u64, content: impl FnOnce(&mut Self)) {
        self.header(number, 0);
        let start = self.0.len();
        content(self);
        match self.0.len() - start {
            short @ ..0x80 => self.0[start - 1] = short as u8,
            long => {
                let mut length = Self::default();
                length.varint(long as u64);
                self.0.splice(start - 1..start, length.0);
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Varint(u64),
    Fixed64([u8; 8]),
    Fixed32,
    Bytes(&'a [u8]),
}

impl<'a> Payload<'a> {
    pub(super) fn bytes(self) -> Result<&'a [u8], DecodeError> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(wrong_type()) }
    }

    pub(super) fn integer(self) -> Result<i64, DecodeError> {
        if let Self::Varint(value) = self { Ok(value as i64) } else { Err(wrong_type()) }
    }

    pub(super) fn float(self) -> Result<f64, DecodeError> {
        if let Self::Fixed64(bytes) = self { Ok(f64::from_le_bytes(bytes)) } else { Err(wrong_type()) }
    }
}

fn wrong_type() -> DecodeError {
    DecodeError::new("proto: wrong wire type for a field")
}

fn truncated() -> DecodeError {
    DecodeError::new("proto: unexpected end of message")
}

/// The fields of a message, in the order written.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn varint(&mut self) -> Result<u64, DecodeError> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first().ok_or_else(truncated)?;
            value |= u64::from(byte & 0x7f) << shift;
            if *byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DecodeError::new("proto: integer overflow"))
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8], DecodeError> {
        usize::try_from(length).ok().and_then(|length| self.0.split_off(..length)).ok_or_else(truncated)
    }

    fn field(&mut self) -> Result<(u64, Payload<'a>), DecodeError> {
        let tag = self.varint()?;
        let payload = match tag & 7 {
            _ if tag >> 3 == 0 => return Err(DecodeError::new("proto: illegal tag 0")),
            VARINT => Payload::Varint(self.varint()?),
            FIXED64 => Payload::Fixed64(self.take(8)?.try_into().map_err(|_| truncated())?),
            LENGTH_DELIMITED => Payload::Bytes(self.varint().and_then(|length| self.take(length))?),
            FIXED32 => self.take(4).map(|_| Payload::Fixed32)?,
            _ => return Err(wrong_type()),
        };
        Ok((tag >> 3, payload))
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Result<(u64, Payload<'a>), DecodeError>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| self.field().inspect_err(|_| self.0 = &[]))
    }
}

/// The last value of a field, which is the one that counts.
pub(super) fn last(message: &[u8], wanted: u64) -> Result<Option<Payload<'_>>, DecodeError> {
    Reader(message).try_fold(None, |found, entry| {
        entry.map(|(number, payload)| if number == wanted { Some(payload) } else { found })
    })
}

pub(super) fn last_bytes(message: &[u8], number: u64) -> Result<&[u8], DecodeError> {
    last(message, number)?.map_or(Ok(&[]), Payload::bytes)
}

pub(super) fn last_integer(message: &[u8], number: u64) -> Result<i64, DecodeError> {
    last(message, number)?.map_or(Ok(0), Payload::integer)
}

pub(super) fn text(bytes: &[u8]) -> Result<&str, DecodeError> {
    str::from_utf8(bytes).map_err(|_| DecodeError::new("proto: a name is not UTF-8"))
}
