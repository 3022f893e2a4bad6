//! Opening a redb file writes to it: a flag always, and repairs after a crash. A damaged or newer file must be left
//! untouched, so those writes wait in memory until the file has been read and accepted.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::disk::Disk;

#[derive(Clone, Debug)]
pub(super) struct StagedFile(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    file: Arc<Disk>,
    /// `None` once released.
    stage: Mutex<Option<Stage>>,
}

#[derive(Debug)]
struct Stage {
    length_on_disk: u64,
    length: u64,
    operations: Vec<Operation>,
}

#[derive(Debug)]
enum Operation {
    Write(u64, Vec<u8>),
    Resize(u64),
    Sync,
}

impl StagedFile {
    pub(super) fn new(file: Arc<Disk>) -> io::Result<Self> {
        let length = file.len()?;
        let stage = Stage { length_on_disk: length, length, operations: Vec::new() };
        Ok(Self(Arc::new(Shared { file, stage: Mutex::new(Some(stage)) })))
    }

    /// Performs the held operations, in the order on which the engine's crash safety rests.
    pub(super) fn release(&self) -> io::Result<()> {
        let (file, mut stage) = (&self.0.file, self.0.stage.lock());
        let performed = stage.iter().flat_map(|stage| &stage.operations).try_for_each(|operation| match operation {
            Operation::Write(offset, data) => file.write(*offset, data),
            Operation::Resize(length) => file.set_len(*length),
            Operation::Sync => file.sync_data(),
        });
        Ok(performed.map(|()| *stage = None)?)
    }

    /// Returns false if the operation should go to the file instead.
    fn hold(&self, operation: impl FnOnce() -> Operation) -> bool {
        let Some(stage) = &mut *self.0.stage.lock() else { return false };
        let operation = operation();
        if let Operation::Resize(length) = operation {
            stage.length = length;
        }
        stage.operations.push(operation);
        true
    }
}

impl StorageBackend for StagedFile {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.stage.lock().as_ref().map_or_else(|| self.0.file.len(), |stage| Ok(stage.length))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let Some(stage) = &*self.0.stage.lock() else { return self.0.file.read(offset, out) };
        let end = offset.saturating_add(out.len() as u64);
        if end > stage.length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let within = |position: u64| (position.clamp(offset, end) - offset) as usize;
        let (stored, grown) = out.split_at_mut(within(stage.length_on_disk));
        self.0.file.read(offset, stored)?;
        grown.fill(0);
        for operation in &stage.operations {
            match operation {
                Operation::Write(start, data) => {
                    let overlap = &mut out[within(*start)..within(start + data.len() as u64)];
                    if !overlap.is_empty() {
                        overlap.copy_from_slice(&data[offset.saturating_sub(*start) as usize..][..overlap.len()]);
                    }
                }
                Operation::Resize(length) => out[within(*length)..].fill(0),
                Operation::Sync => {}
            }
        }
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        if self.hold(|| Operation::Resize(length)) { Ok(()) } else { self.0.file.set_len(length) }
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.hold(|| Operation::Sync) { Ok(()) } else { self.0.file.sync_data() }
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.hold(|| Operation::Write(offset, data.into())) { Ok(()) } else { self.0.file.write(offset, data) }
    }
}
