//! The parts that every message is made of.

use super::name::{MAX_LABEL_BYTES, MAX_NAME_BYTES};

/// More than a name has labels, so only a loop reaches it.
const MAX_POINTERS: usize = 128;

/// What is left of a packet. Each method gives `None` if it is malformed.
pub(super) struct Input<'a>(pub(super) &'a [u8]);

impl<'a> Input<'a> {
    pub(super) fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.0.split_off(..bytes)
    }

    pub(super) fn words<const COUNT: usize>(&mut self) -> Option<[u16; COUNT]> {
        let bytes = self.take(2 * COUNT)?;
        Some(std::array::from_fn(|at| u16::from_be_bytes([bytes[2 * at], bytes[2 * at + 1]])))
    }

    /// Any name, up to its end or its pointer, and whether it has a pointer.
    pub(super) fn name(&mut self) -> Option<(&'a [u8], bool)> {
        let mut end = 0;
        loop {
            match usize::from(*self.0.get(end)?) {
                0 => return Some((self.take(end + 1)?, false)),
                0xc0.. => return Some((self.take(end + 2)?, true)),
                length @ ..=MAX_LABEL_BYTES => end += length + 1,
                _ => return None,
            }
        }
    }

    /// A question is the first name, so it has nothing to point at.
    pub(super) fn plain_name(&mut self) -> Option<&'a [u8]> {
        self.name().filter(|(_, has_pointer)| !has_pointer).map(|(name, _)| name)
    }

    /// Adds a name to `out` in full, following its pointers into `packet`.
    pub(super) fn expand_name(&mut self, packet: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let (start, mut part) = (out.len(), self.name()?);
        for _ in 0..MAX_POINTERS {
            let (name, has_pointer) = part;
            let (labels, pointer) = name.split_at(name.len() - if has_pointer { 2 } else { 0 });
            out.extend_from_slice(labels);
            if out.len() - start > MAX_NAME_BYTES {
                break;
            }
            let &[high, low] = pointer else { return Some(()) };
            part = Input(packet.get(usize::from(u16::from_be_bytes([high & 0x3f, low]))..)?).name()?;
        }
        None
    }
}
