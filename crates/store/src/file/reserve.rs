//! Space set aside for when the disk is full, because deleting needs some before it frees any.

use std::io;

use redb::StorageBackend;

pub(crate) const NAME: &str = "data.reserve";
const BYTES: u64 = 1 << 20;
/// A disk is no longer full once it has this much besides the reserve. With none, it would be full again at once.
const MARGIN: u64 = BYTES / 4;
const CHUNK: usize = 64 << 10;

pub(super) struct Reserve(Box<dyn StorageBackend>);

impl Reserve {
    pub(super) fn new(file: impl StorageBackend) -> Self {
        Self(Box::new(file))
    }

    /// Sets the space aside, unless it already is. An error leaves none of it taken.
    pub(super) fn take(&self) -> io::Result<()> {
        if self.0.len()? == BYTES {
            return Ok(());
        }
        let zeros = vec![0; CHUNK];
        let filled = (0..BYTES + MARGIN).step_by(CHUNK).try_for_each(|offset| self.0.write(offset, &zeros));
        Ok(filled.and_then(|()| self.0.set_len(BYTES)).inspect_err(|_| self.give_up())?)
    }

    pub(super) fn give_up(&self) {
        if let Err(cause) = self.0.set_len(0) {
            tracing::warn!("cannot empty {NAME}: {cause}");
        }
    }
}
