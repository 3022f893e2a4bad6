//! The newest acknowledged revision, kept beside the data file.
//!
//! The engine takes a damaged last commit for one that a crash cut short, and falls back to the one before. This file
//! tells the two apart, and shows that the folder has held data. It is written after each sync but not itself synced
//! until the store closes, so a power cut can leave it behind the data file, and never ahead.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
};

use crate::{Folder, Revision};

pub(super) const NAME: &str = "data.acknowledged";

pub(super) struct Witness {
    file: File,
    syncs: bool,
}

impl Witness {
    /// `None` if the folder is not known to have held a data file.
    pub(super) fn read(folder: &Folder) -> io::Result<Option<Revision>> {
        let path = folder.path().join(NAME);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let first = bytes.split(|byte| *byte == b' ').next().and_then(|first| str::from_utf8(first).ok()?.parse().ok());
        let revision = first.filter(|revision| bytes.starts_with(line(*revision).as_bytes()));
        if revision.is_none() && !bytes.is_empty() {
            tracing::warn!("{} is damaged, so the data file cannot be checked against it", path.display());
        }
        Ok(Some(revision.unwrap_or(0)))
    }

    pub(super) fn open(folder: &Folder) -> io::Result<Self> {
        Ok(Self { file: folder.open(NAME)?, syncs: folder.syncs })
    }

    /// The revision is durable whether or not this works, and an older one here is still true.
    pub(super) fn record(&mut self, revision: Revision) {
        if let Err(cause) = self.file.rewind().and_then(|()| self.file.write_all(line(revision).as_bytes())) {
            tracing::warn!("cannot write {NAME}: {cause}");
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if self.syncs {
            let _ = self.file.sync_data();
        }
    }
}

/// The revision and, as a check, its complement. Every line has one length, so writing one needs no new space.
fn line(revision: Revision) -> String {
    format!("{revision:020} {:016x}\n", !revision)
}
