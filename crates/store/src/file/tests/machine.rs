//! A disk with a page cache, which can fill up, fail and lose power.

use std::{collections::BTreeSet, io, sync::Arc};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use redb::{BackendError, StorageBackend};

const SECTOR: usize = 512;
const BLOCK: usize = 4096;

/// As a [`StorageBackend`], it is the data file.
#[derive(Clone, Debug)]
pub(super) struct Machine(Arc<Mutex<State>>);

#[derive(Debug, Default)]
pub(super) struct State {
    /// The power goes after this many more writes, resizes and syncs.
    pub(super) power: Option<usize>,
    /// The share of writes, resizes and syncs that fail.
    pub(super) failure_rate: f32,
    /// The next sync puts everything on the disk but reports failure, and the disk then fails until it is mended.
    pub(super) lying_sync: bool,
    /// The same, at the next cut of the file's length, which follows a commit's sync.
    pub(super) failing_shrink: bool,
    pub(super) capacity: Option<usize>,
    random: Rng,
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
    unsynced_lengths: Vec<usize>,
    /// The file is sparse: only what has been written takes room.
    blocks: BTreeSet<usize>,
    reserved: usize,
}

impl Machine {
    pub(super) fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State { random: Rng::with_seed(seed), ..State::default() })))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Cuts the power, and returns the machine that starts afterwards.
    pub(super) fn reboot(&self) -> Self {
        let mut old = self.state();
        old.power = Some(0);
        old.flush_some();
        let (cached, durable, blocks) = (old.durable.clone(), old.durable.clone(), old.blocks.clone());
        let (random, reserved) = (old.random.fork(), old.reserved);
        Self(Arc::new(Mutex::new(State { random, cached, durable, blocks, reserved, ..State::default() })))
    }
}

impl State {
    pub(super) fn used(&self) -> usize {
        self.blocks.len() * BLOCK + self.reserved
    }

    fn room_for(&self, more: usize) -> io::Result<()> {
        let full = more > 0 && self.capacity.is_some_and(|capacity| self.used() + more > capacity);
        if full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    /// Fails if the power is off, and otherwise says whether the operation is to go wrong.
    fn operate(&mut self) -> io::Result<bool> {
        if let Some(left) = &mut self.power {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("no power"))?;
        }
        Ok(self.random.f32() < self.failure_rate)
    }

    /// Unsynced writes reach the disk in any order, and each whole, torn or not at all.
    fn flush_some(&mut self) {
        let lengths = self.unsynced_lengths.len();
        self.unsynced_lengths.truncate(self.random.usize(..=lengths));
        self.random.shuffle(&mut self.unsynced);
        let (dropped, torn) = [(0.0, 0.0), (0.1, 0.0), (0.0, 0.1), (0.5, 0.5)][self.random.usize(..4)];
        for (offset, data) in std::mem::take(&mut self.unsynced) {
            if self.random.f32() >= dropped {
                let whole = self.random.f32() >= torn;
                let sectors = (offset..).step_by(SECTOR).zip(data.chunks(SECTOR).map(Vec::from));
                self.unsynced.extend(sectors.filter(|_| whole || self.random.bool()));
            }
        }
        self.flush();
    }

    fn flush(&mut self) {
        self.unsynced_lengths.drain(..).for_each(|length| resize(&mut self.durable, length));
        for (offset, data) in self.unsynced.drain(..) {
            if let Some(place) = self.durable.get_mut(offset..offset + data.len()) {
                place.copy_from_slice(&data);
            }
        }
    }
}

/// Unoptimised, `Vec::resize` takes a step for each byte.
fn resize(bytes: &mut Vec<u8>, length: usize) {
    bytes.truncate(length);
    bytes.extend_from_slice(&vec![0; length - bytes.len()]);
}

fn outcome(failed: bool, operation: &str) -> Result<(), BackendError> {
    if failed { Err(io::Error::other(format!("injected {operation} error")).into()) } else { Ok(()) }
}

impl StorageBackend for Machine {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.state().cached.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (state, start) = (self.state(), offset as usize);
        let stored = state.cached.get(start..start + out.len()).ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?;
        out.copy_from_slice(stored);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let (mut state, length) = (self.state(), length as usize);
        if length < state.cached.len() && std::mem::take(&mut state.failing_shrink) {
            state.failure_rate = 1.0;
        }
        let failed = state.operate()?;
        if !failed || state.random.bool() {
            resize(&mut state.cached, length);
            state.blocks.split_off(&length.div_ceil(BLOCK));
            state.unsynced_lengths.push(length);
        }
        outcome(failed, "resize")
    }

    /// As on Linux, what a failed sync did not write stays in the cache, and no later sync writes it.
    fn sync_data(&self) -> Result<(), BackendError> {
        let mut state = self.state();
        let (failed, lying) = (state.operate()?, std::mem::take(&mut state.lying_sync));
        if failed {
            let lengths = state.unsynced_lengths.clone();
            state.flush_some();
            state.unsynced_lengths = lengths;
        } else {
            state.flush();
        }
        if lying {
            state.failure_rate = 1.0;
        }
        outcome(failed || lying, "sync")
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let (mut state, start) = (self.state(), offset as usize);
        let failed = state.operate()?;
        let data = if failed { &data[..state.random.usize(..=data.len() / SECTOR) * SECTOR] } else { data };
        let blocks = start / BLOCK..(start + data.len()).div_ceil(BLOCK);
        state.room_for(blocks.clone().filter(|block| !state.blocks.contains(block)).count() * BLOCK)?;
        state.blocks.extend(blocks);
        state.cached[start..start + data.len()].copy_from_slice(data);
        state.unsynced.push((start, data.into()));
        outcome(failed, "write")
    }
}

/// The reserve, of which only the room that it takes matters.
#[derive(Debug)]
pub(super) struct Ballast(pub(super) Machine);

impl StorageBackend for Ballast {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.state().reserved as u64)
    }

    fn read(&self, _: u64, _: &mut [u8]) -> Result<(), BackendError> {
        Err(BackendError::Unsupported)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.0.state().reserved = length as usize;
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut state = self.0.state();
        let more = (offset as usize + data.len()).saturating_sub(state.reserved);
        state.room_for(more)?;
        state.reserved += more;
        Ok(())
    }
}
