//! The bytes of the data file, and how to take back a commit whose sync failed.
//!
//! After a failed sync the kernel may go on showing pages that it will never write. Opening the file again would find
//! that commit whole, and later ones would rest on it until a power cut took them all. So the header, from which alone
//! a commit can be reached, is first put back as it was last synced: a state that a power cut could have left too.

use std::io;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

#[derive(Debug)]
pub(super) struct Disk {
    file: Box<dyn StorageBackend>,
    syncs: bool,
    /// The header at the last sync, if it has been written since.
    synced_header: Mutex<Option<Vec<u8>>>,
}

impl Disk {
    pub(super) fn new(file: impl StorageBackend, syncs: bool) -> Self {
        Self { file: Box::new(file), syncs, synced_header: Mutex::new(None) }
    }

    /// Durably takes back any commit that was not synced.
    pub(super) fn rewind(&self) -> io::Result<()> {
        if let Some(header) = &*self.synced_header.lock() {
            self.file.write(0, header)?;
        }
        Ok(self.sync_data()?)
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.file.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.file.set_len(length)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.syncs {
            self.file.sync_data()?;
        }
        *self.synced_header.lock() = None;
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if offset == 0
            && let synced @ None = &mut *self.synced_header.lock()
        {
            let mut header = vec![0; data.len()];
            self.file.read(0, &mut header)?;
            *synced = Some(header);
        }
        self.file.write(offset, data)
    }
}
