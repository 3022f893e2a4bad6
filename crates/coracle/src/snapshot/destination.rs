//! Where a snapshot is written. A file appears whole or not at all.

use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::NamedTempFile;

pub enum Destination {
    StandardOutput,
    /// Dropping it removes the draft.
    File {
        draft: NamedTempFile,
        path: PathBuf,
        replaces: bool,
    },
}

impl Destination {
    pub fn prepare(path: &Path, replaces: bool) -> Result<Self> {
        if path == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "a snapshot is not text; name a file, or redirect standard output");
            return Ok(Self::StandardOutput);
        }
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => bail!("{path:?} is not a plain file; name one, or - for standard output"),
            Ok(_) if !replaces => return Err(exists(path)),
            _ => {}
        }
        // Only its owner can read it.
        let draft = tempfile::Builder::new().prefix(".coracle-snapshot-").tempfile_in(folder_of(path));
        let draft = draft.with_context(|| format!("cannot write {path:?}"))?;
        Ok(Self::File { draft, path: path.into(), replaces })
    }

    pub fn open(&self) -> io::Result<File> {
        match self {
            Self::StandardOutput => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            Self::File { draft, .. } => draft.as_file().try_clone(),
        }
    }

    /// Afterwards the file survives a power cut.
    pub fn publish(self) -> Result<()> {
        let Self::File { draft, path, replaces } = self else { return Ok(()) };
        let published = draft.as_file().sync_all().and_then(|()| {
            if replaces { draft.persist(&path) } else { draft.persist_noclobber(&path) }?;
            File::open(folder_of(&path))?.sync_all()
        });
        match published {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(exists(&path)),
            outcome => outcome.with_context(|| format!("cannot write {path:?}")),
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn exists(path: &Path) -> anyhow::Error {
    anyhow!("{path:?} exists; choose another name, or replace it with --force")
}
