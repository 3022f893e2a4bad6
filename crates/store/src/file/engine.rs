//! The tables of the data file, and the engine that keeps them.

use std::{borrow::Borrow, io, sync::Arc};

use redb::{CompactionMode, Database, Error, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};

use super::{FORMAT_VERSION, disk::Disk, staged::StagedFile};
use crate::{HistoryLimits, Key, Record, Revision, Write, cache::Cache};

/// Holds [`FORMAT`] and [`REVISION`]. Every format version must keep this table and `FORMAT` as they are.
const HEADER: TableDefinition<&str, u64> = TableDefinition::new("header");
const FORMAT: &str = "format";
const REVISION: &str = "revision";

/// From (collection, name) to (revision, bytes).
const VALUES: TableDefinition<(&str, &str), (Revision, &[u8])> = TableDefinition::new("values");

/// Reads never reach the engine, so it needs to cache little more than the upper pages of its tree.
const CACHE_BYTES: usize = 4 << 20;

/// An open data file. After any error it refuses everything, and has to be opened again.
pub(super) struct Engine {
    database: Database,
    file: StagedFile,
}

impl Engine {
    /// Makes an empty file into an empty store.
    pub(super) fn create(disk: Arc<Disk>) -> Result<Self, Error> {
        let file = StagedFile::new(disk)?;
        file.release()?;
        let database = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(file.clone())?;
        let transaction = database.begin_write()?;
        transaction.open_table(VALUES)?;
        for (name, value) in [(FORMAT, FORMAT_VERSION), (REVISION, 1)] {
            transaction.open_table(HEADER)?.insert(name, value)?;
        }
        transaction.commit()?;
        Ok(Self { database, file })
    }

    /// Verifies every checksum. Nothing is written until [`accept`](Self::accept).
    pub(super) fn inspect(disk: Arc<Disk>) -> Result<Self, Error> {
        if disk.len()? == 0 {
            return Err(Error::Corrupted("it is empty".into()));
        }
        let file = StagedFile::new(disk)?;
        let database = (Database::builder().set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true))
            .create_with_backend(file.clone())?;
        Ok(Self { database, file })
    }

    pub(super) fn accept(self) -> io::Result<Self> {
        self.file.release().map(|()| self)
    }

    pub(super) fn format(&self) -> Result<u64, Error> {
        self.header(FORMAT)
    }

    pub(super) fn revision(&self) -> Result<Revision, Error> {
        self.header(REVISION)
    }

    fn header(&self, name: &str) -> Result<u64, Error> {
        let missing = || Error::Corrupted(format!("it records no {name}"));
        let table = self.database.begin_read()?.open_table(HEADER).map_err(|error| match error {
            redb::TableError::Storage(error) => error.into(),
            _ => missing(),
        })?;
        Ok(table.get(name)?.ok_or_else(missing)?.value())
    }

    /// Returns every value, and their total size.
    pub(super) fn load<T: Record>(&self, limits: HistoryLimits) -> Result<(Cache<T>, u64), Error> {
        let (mut size, mut failure, mut shared) = (0, None, Arc::<str>::default());
        let values = self.database.begin_read()?.open_table(VALUES)?;
        let records = values.iter()?.map(|entry| {
            let (key, value) = entry?;
            let ((collection, name), (revision, bytes)) = (key.value(), value.value());
            let unreadable = |cause| Error::Corrupted(format!("{collection} {name:?}: {cause}"));
            let record = T::decode(bytes, revision).map_err(unreadable)?;
            size += bytes.len() as u64;
            if *shared != *collection {
                shared = collection.into();
            }
            Ok((Key { collection: shared.clone(), name: name.into() }, record))
        });
        let records = records.map_while(|record| record.map_err(|error| failure = Some(error)).ok());
        let cache = Cache::new(self.revision()?, records, limits);
        failure.map_or(Ok((cache, size)), Err)
    }

    /// Commits each write at its revision, and leaves the store at `newest`. Returns by how much the values grew.
    pub(super) fn commit<W: Borrow<Write>>(
        &self,
        writes: impl IntoIterator<Item = (Revision, W)>,
        newest: Revision,
    ) -> Result<i64, Error> {
        let transaction = self.database.begin_write()?;
        let mut values = transaction.open_table(VALUES)?;
        let mut growth = 0;
        for (revision, write) in writes {
            let (key, bytes) = write.borrow();
            let key = (&*key.collection, &*key.name);
            let replaced = match bytes {
                Some(bytes) => values.insert(key, (revision, &**bytes))?,
                None => values.remove(key)?,
            };
            growth += bytes.as_ref().map_or(0, |bytes| bytes.len() as i64);
            growth -= replaced.map_or(0, |replaced| replaced.value().1.len() as i64);
        }
        drop(values);
        transaction.open_table(HEADER)?.insert(REVISION, newest)?;
        transaction.commit()?;
        Ok(growth)
    }

    /// Moves the values to the start of the file, and cuts off the rest.
    pub(super) fn compact(&mut self) -> Result<(), Error> {
        self.database.compact(CompactionMode::Balanced)?;
        Ok(())
    }

    pub(super) fn close(self) -> Result<(), Error> {
        Ok(self.database.close()?)
    }
}
