//! The `file` backend: one redb file, read whole at start and written by one thread.

mod staged;
mod writer;

use std::{fs::File, io, path::Path, sync::Arc};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use staged::StagedFile;
pub(crate) use writer::Writer;

use crate::{Folder, HistoryLimits, Key, OpenError, Record, Revision, cache::Cache};

pub(crate) const FORMAT_VERSION: u64 = 1;
const FILE_NAME: &str = "data.redb";

/// Holds [`FORMAT`] and [`REVISION`]. Every format version must keep this table and `FORMAT` as they are.
const HEADER: TableDefinition<&str, u64> = TableDefinition::new("header");
const FORMAT: &str = "format";
const REVISION: &str = "revision";

/// From (collection, name) to (revision, bytes).
const VALUES: TableDefinition<(&str, &str), (Revision, &[u8])> = TableDefinition::new("values");

/// Reads never reach the engine, so it needs to cache little more than the upper pages of its tree.
const ENGINE_CACHE_BYTES: usize = 4 << 20;

pub(crate) fn open<T: Record>(folder: &Folder, limits: HistoryLimits) -> Result<(Arc<Cache<T>>, Writer<T>), OpenError> {
    let path = folder.path().join(FILE_NAME);
    let unusable = |cause| OpenError::Io { path: path.clone(), cause };
    if !path.try_exists().map_err(unusable)? {
        // It gets its name only when complete, so a file by that name that looks empty is damaged, not new.
        let created = folder.publish(FILE_NAME, |file| initialize(file, folder.syncs).map_err(io::Error::other));
        created.and_then(|()| folder.sync()).map_err(unusable)?;
    }
    let file = File::options().read(true).write(true).open(&path).map_err(unusable)?;
    let file = StagedFile::new(file, folder.syncs).map_err(unusable)?;
    let database = (Database::builder().set_cache_size(ENGINE_CACHE_BYTES).set_check_integrity_on_open(true))
        .create_with_backend(file.clone())
        .map_err(|error| damaged(&path, error))?;
    match header(&database, FORMAT).map_err(|error| damaged(&path, error))? {
        FORMAT_VERSION => {}
        found => return Err(OpenError::Newer { path, found }),
    }
    let cache = Arc::new(load(&database, limits).map_err(|error| damaged(&path, error))?);
    file.release().map_err(unusable)?;
    let writer = Writer::start(database, cache.clone(), folder.clone()).map_err(unusable)?;
    Ok((cache, writer))
}

fn damaged(path: &Path, cause: impl ToString) -> OpenError {
    OpenError::Damaged { path: path.into(), cause: cause.to_string() }
}

fn initialize(file: File, syncs: bool) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let file = StagedFile::new(file, syncs)?;
    file.release()?;
    let database = Database::builder().create_with_backend(file)?;
    let transaction = database.begin_write()?;
    transaction.open_table(VALUES)?;
    for (name, value) in [(FORMAT, FORMAT_VERSION), (REVISION, 1)] {
        transaction.open_table(HEADER)?.insert(name, value)?;
    }
    transaction.commit()?;
    Ok(database.close()?)
}

fn header(database: &Database, name: &str) -> Result<u64, redb::Error> {
    let missing = || redb::Error::Corrupted(format!("it records no {name}"));
    let table = database.begin_read()?.open_table(HEADER).map_err(|_| missing())?;
    Ok(table.get(name)?.ok_or_else(missing)?.value())
}

fn load<T: Record>(database: &Database, limits: HistoryLimits) -> Result<Cache<T>, redb::Error> {
    let mut records = Vec::new();
    for entry in database.begin_read()?.open_table(VALUES)?.iter()? {
        let (key, value) = entry?;
        let ((collection, name), (revision, bytes)) = (key.value(), value.value());
        let unreadable = |cause| redb::Error::Corrupted(format!("{collection} {name:?}: {cause}"));
        let record = T::decode(bytes, revision).map_err(unreadable)?;
        records.push((Key { collection: collection.into(), name: name.into() }, record));
    }
    Ok(Cache::new(header(database, REVISION)?, records, limits))
}
