use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{OpenError, file};

/// A folder that this process alone may use, for as long as a clone of this value lives.
///
/// The operating system holds the lock, so a killed process leaves none behind.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    pub(crate) syncs: bool,
    _lock: Arc<File>,
}

impl Folder {
    /// Locks `path`, creating it for its owner alone if it does not exist.
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        let failed = |cause| OpenError::Io { path: path.into(), cause };
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).map_err(failed)?;
        let lock = private().create(true).open(path.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: std::path::absolute(path).map_err(failed)?, syncs: true, _lock: Arc::new(lock) }),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked(path.into())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    /// The same folder, where nothing waits for the disk. Writes then survive a killed process, but not a power cut.
    pub fn without_syncs(self) -> Self {
        Self { syncs: false, ..self }
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file that only its owner can read. Readers see all of it or none.
    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        self.with_room(|| self.publish(name, |mut file| file.write_all(content)))
    }

    /// As [`write`](Self::write), and the file also survives a power cut.
    pub fn write_durably(&self, name: &str, content: &[u8]) -> io::Result<()> {
        if !self.syncs {
            return self.write(name, content);
        }
        self.with_room(|| self.publish(name, |mut file| file.write_all(content).and_then(|()| file.sync_all())))?;
        self.sync()
    }

    /// A server writes a few small files at each start, so on a full disk they may use the store's reserve.
    fn with_room(&self, write: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let free_reserve = || private().truncate(true).open(self.path.join(file::RESERVE_NAME));
        write().or_else(|cause| if file::is_full(&cause) && free_reserve().is_ok() { write() } else { Err(cause) })
    }

    /// Opens a file that only its owner can read, or creates it.
    pub(crate) fn open(&self, name: &str) -> io::Result<File> {
        private().create(true).open(self.path.join(name))
    }

    pub(crate) fn publish(&self, name: &str, fill: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
        self.publish_from(&format!(".{name}.draft"), name, fill)
    }

    pub(crate) fn publish_from(
        &self,
        draft: &str,
        name: &str,
        fill: impl FnOnce(File) -> io::Result<()>,
    ) -> io::Result<()> {
        let draft = self.path.join(draft);
        let filled = fill(private().create(true).truncate(true).open(&draft)?);
        filled.and_then(|()| fs::rename(&draft, self.path.join(name))).inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Makes the folder's own name durable too, since it or any folder above it may be new.
    pub(crate) fn sync_with_parents(&self) -> io::Result<()> {
        self.sync()?;
        if cfg!(unix) && self.syncs {
            for parent in self.path.ancestors().skip(1) {
                // One that cannot be read, or is on a filesystem without syncs, was not made for this folder.
                let _ = File::open(parent).and_then(|parent| parent.sync_all());
            }
        }
        Ok(())
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        if cfg!(unix) && self.syncs { File::open(&self.path)?.sync_all() } else { Ok(()) }
    }
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
