//! Fills an empty folder from elsewhere, all at once.

use std::fmt::Display;

use bytes::Bytes;

use super::{Engine, FILE_NAME, Witness, disk, io_error, unusable_file, witness};
use crate::{Folder, Key, OpenError, Record, Revision, Store};

/// The data file's name until it is complete. A server that finds one refuses to start empty.
pub(super) const DRAFT: &str = "data.restoring";

impl<T: Record> Store<T> {
    /// Makes a data file of `values` in a folder that has none, and returns the revision that they all get, which is
    /// above `floor` and above any that the folder remembers. This blocks. After an error there is no data file.
    pub fn restore_file<E: Display>(
        folder: &Folder,
        floor: Revision,
        values: impl IntoIterator<Item = Result<(Key, Bytes), E>>,
    ) -> Result<Revision, OpenError> {
        let unusable = |cause| unusable_file(folder, FILE_NAME, cause);
        if folder.path().join(FILE_NAME).try_exists().map_err(unusable)? {
            return Err(OpenError::Occupied(folder.path().into()));
        }
        let remembered = Witness::read(folder).map_err(|cause| unusable_file(folder, witness::NAME, cause))?;
        let floor = floor.max(remembered.unwrap_or(1));
        // Clients read revisions as signed numbers, and later writes need room too.
        if floor >= 1 << 62 {
            return Err(OpenError::Unrestorable(format!("revision {floor} is too large")));
        }
        let revision = floor + 1;
        let checked = |value: Result<(Key, Bytes), E>| {
            let (key, bytes) = value.map_err(|cause| cause.to_string())?;
            T::decode(&bytes, revision).map_err(|cause| format!("{} {:?}: {cause}", key.collection, key.name))?;
            Ok((revision, (key, Some(bytes))))
        };
        let mut refused = None;
        let published = folder.publish_from(DRAFT, FILE_NAME, |file| {
            folder.sync()?;
            let engine = Engine::create(disk(file, folder)).map_err(io_error)?;
            let writes = values.into_iter().map_while(|value| checked(value).map_err(|why| refused = Some(why)).ok());
            engine.commit(writes, revision).map_err(io_error)?;
            if refused.is_some() {
                Err(std::io::ErrorKind::InvalidData.into())
            } else {
                engine.close().map_err(io_error)
            }
        });
        refused.map_or(published.map_err(unusable), |cause| Err(OpenError::Unrestorable(cause)))?;
        folder.sync_with_parents().and_then(|()| Witness::open(folder)).map_err(unusable)?.record(revision);
        Ok(revision)
    }
}
