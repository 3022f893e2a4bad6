//! The `file` backend: one redb file, read whole at start and written by one thread.

mod committer;
mod disk;
mod engine;
mod fault;
mod reserve;
mod restore;
mod staged;
#[cfg(test)]
mod tests;
mod usage;
mod witness;
mod writer;

use std::{fs::File, io, path::Path, sync::Arc};

use committer::Committer;
use disk::Disk;
use engine::Engine;
pub(crate) use fault::is_full;
use redb::{StorageBackend, backends::FileBackend};
pub(crate) use reserve::NAME as RESERVE_NAME;
use reserve::Reserve;
use usage::Usage;
use witness::Witness;
pub(crate) use writer::Writer;

use crate::{Folder, HistoryLimits, OpenError, Record, Revision, cache::Cache};

pub(crate) const FORMAT_VERSION: u64 = 1;
const FILE_NAME: &str = "data.redb";

type Opened<T> = (Arc<Cache<T>>, Writer<T>);

pub(crate) fn open<T: Record>(folder: &Folder, limits: HistoryLimits) -> Result<Opened<T>, OpenError> {
    let path = folder.path().join(FILE_NAME);
    let unusable = |cause| OpenError::Io { path: path.clone(), cause };
    let acknowledged = Witness::read(folder).map_err(|cause| unusable_file(folder, witness::NAME, cause))?;
    if !path.try_exists().map_err(unusable)? {
        let evidence = [witness::NAME, restore::DRAFT].into_iter().find(|name| folder.path().join(name).exists());
        if let Some(evidence) = evidence {
            return Err(OpenError::Missing { path, evidence: folder.path().join(evidence) });
        }
        // It gets its name only when complete, so a file by that name that looks empty is damaged, not new.
        let create = |file| Engine::create(disk(file, folder)).and_then(Engine::close).map_err(io_error);
        folder.publish(FILE_NAME, create).map_err(unusable)?;
    }
    if acknowledged.is_none() {
        // The witness is made after this, so a first start that was killed here does it again.
        folder.sync_with_parents().map_err(unusable)?;
    }
    let file = File::options().read(true).write(true).open(&path).map_err(unusable)?;
    let reserve = || folder.open(RESERVE_NAME).map(|file| Reserve::new(FileBackend::new(file)));
    start(folder, disk(file, folder), reserve, acknowledged.unwrap_or(0), limits)
}

/// Nothing in the folder is written until all of the data file has been read and accepted.
fn start<T: Record>(
    folder: &Folder,
    disk: Arc<Disk>,
    reserve: impl FnOnce() -> io::Result<Reserve>,
    acknowledged: Revision,
    limits: HistoryLimits,
) -> Result<Opened<T>, OpenError> {
    let path = folder.path().join(FILE_NAME);
    let unreadable = |error| unreadable(&path, error);
    let engine = Engine::inspect(disk.clone()).map_err(unreadable)?;
    match engine.format().map_err(unreadable)? {
        FORMAT_VERSION => {}
        found => return Err(OpenError::Newer { path, found }),
    }
    let revision = engine.revision().map_err(unreadable)?;
    if revision < acknowledged {
        let cause = format!(
            "it ends at revision {revision}, but {acknowledged} was acknowledged; remove {} to go on without the rest",
            witness::NAME
        );
        return Err(OpenError::Damaged { path, cause });
    }
    let (cache, size) = engine.load(limits).map_err(unreadable)?;
    let usage = Usage::new(size, disk.len().map_err(|error| unreadable(error.into()))?);
    let witness = Witness::open(folder).map_err(|cause| unusable_file(folder, witness::NAME, cause))?;
    let reserve = reserve().map_err(|cause| unusable_file(folder, RESERVE_NAME, cause))?;
    let cache = Arc::new(cache);
    let committer = Committer::new(cache.clone(), disk, engine, witness, reserve, usage);
    let writer = Writer::start(committer, folder.clone()).map_err(|cause| OpenError::Io { path, cause })?;
    Ok((cache, writer))
}

fn disk(file: File, folder: &Folder) -> Arc<Disk> {
    Arc::new(Disk::new(FileBackend::new(file), folder.syncs))
}

fn unusable_file(folder: &Folder, name: &str, cause: io::Error) -> OpenError {
    OpenError::Io { path: folder.path().join(name), cause }
}

/// A disk that cannot be read says nothing about the file, whose owner should not be told to replace it.
fn unreadable(path: &Path, error: redb::Error) -> OpenError {
    match error {
        redb::Error::Io(cause) if cause.raw_os_error().is_some() => OpenError::Io { path: path.into(), cause },
        error => OpenError::Damaged { path: path.into(), cause: explain(error) },
    }
}

fn explain(error: redb::Error) -> String {
    match error {
        redb::Error::Corrupted(cause) => cause,
        redb::Error::Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => "it is cut short".into(),
        other => other.to_string(),
    }
}

fn io_error(error: redb::Error) -> io::Error {
    match error {
        redb::Error::Io(error) => error,
        other => io::Error::other(explain(other)),
    }
}
