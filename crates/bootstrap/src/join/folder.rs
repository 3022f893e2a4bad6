//! Where a node keeps its identity.
//!
//! Each set of files is written whole into a folder of its own. The link `.current` names the set in use, and the
//! files that others read are links through it, so that one rename changes them all.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Error, Progress,
    files::{self, PRIVATE, if_present},
    identity::{FILES, Identity, Keys, STATE},
    outcome::Report,
};

const CURRENT: &str = ".current";
const SET_PREFIX: &str = ".identity-";
const PENDING: &str = "pending-keys.json";
const PENDING_VERSION: u32 = 1;
const LOCK_POLL: Duration = Duration::from_millis(25);

#[derive(Deserialize, Serialize)]
struct Pending {
    version: u32,
    keys: Keys,
}

/// A folder that no other join or renewal can use until this is dropped.
pub(super) struct Folder {
    path: PathBuf,
    /// The folders that were made for it, innermost first. They go again if nothing is put in them.
    made: Vec<PathBuf>,
    _lock: File,
}

impl Folder {
    pub(super) async fn lock(path: &Path, report: Report<'_>) -> Result<Self, Error> {
        let (mut made, mut has_waited) = (Vec::new(), false);
        loop {
            let missing = path.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
            made.extend(missing.map(PathBuf::from));
            if let Some(lock) = try_lock(path).map_err(Error::at(path))? {
                return Ok(Self { path: path.into(), made, _lock: lock });
            }
            if !std::mem::replace(&mut has_waited, true) {
                report(Progress::WaitingForFolder);
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// Also finishes a [`store`](Self::store) that a crash cut short.
    pub(super) fn load(&self) -> Result<Option<Identity>, Error> {
        let current = self.path.join(CURRENT);
        if if_present(current.symlink_metadata()).map_err(Error::at(&current))?.is_none() {
            return Ok(None);
        }
        let read = |name: &str| fs::read_to_string(current.join(name)).map_err(|cause| format!("{name}: {cause}"));
        let identity = Identity::from_files(read).map_err(|cause| Error::Damaged(self.path.clone(), cause))?;
        self.tidy(&identity).map_err(Error::at(&self.path))?;
        Ok(Some(identity))
    }

    /// Fails if storing would replace a file that no join wrote, such as a kubeconfig from kubeadm.
    pub(super) fn check_vacant(&self) -> Result<(), Error> {
        let is_foreign = |name: &&str| self.path.join(name).symlink_metadata().is_ok() && !self.is_linked(name);
        match linked_names().find(is_foreign) {
            Some(name) => Err(Error::Other(format!(
                "{:?} was not written by a join; move it away, or use another folder",
                self.path.join(name)
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn store(&self, identity: &Identity) -> Result<(), Error> {
        let (name, contents) = (format!("{SET_PREFIX}{:016x}", fastrand::u64(..)), identity.files()?);
        let set = self.path.join(&name);
        let swap = || {
            DirBuilder::new().mode(0o755).create(&set)?;
            for (name, content, mode) in &contents {
                files::create(&set.join(name), content.as_bytes(), *mode)?;
            }
            files::sync_folder(&set)?;
            files::sync_folder(&self.path)?;
            files::replace(&self.path.join(CURRENT), |draft| symlink(&name, draft))
        };
        if let Err(cause) = swap() {
            let _ = fs::remove_dir_all(&set);
            return Err(Error::File(self.path.clone(), cause));
        }
        files::sync_folder(&self.path).and_then(|()| self.tidy(identity)).map_err(Error::at(&self.path))
    }

    /// Leaves a link for each file of the set in use, and no other set.
    fn tidy(&self, identity: &Identity) -> io::Result<()> {
        for name in linked_names() {
            let (link, target) = (self.path.join(name), Path::new(CURRENT).join(name));
            match self.path.join(&target).exists() {
                true if link.symlink_metadata().is_err() => symlink(target, link)?,
                false if self.is_linked(name) => fs::remove_file(link)?,
                _ => {}
            }
        }
        let in_use = fs::read_link(self.path.join(CURRENT))?;
        for entry in fs::read_dir(&self.path)? {
            let name = entry?.file_name();
            if name.as_encoded_bytes().starts_with(SET_PREFIX.as_bytes()) && Some(&*name) != in_use.file_name() {
                fs::remove_dir_all(self.path.join(name))?;
            }
        }
        if self.pending_keys().is_ok_and(|keys| keys.is_some_and(|keys| identity.has_key_of(&keys))) {
            self.forget_pending_keys();
        }
        Ok(())
    }

    fn is_linked(&self, name: &str) -> bool {
        fs::read_link(self.path.join(name)).is_ok_and(|target| target == Path::new(CURRENT).join(name))
    }

    /// The keys of an earlier join whose outcome is unknown. A token that it spent still works with these.
    pub(super) fn pending_keys(&self) -> Result<Option<Keys>, Error> {
        let path = self.path.join(PENDING);
        let Some(content) = if_present(fs::read(&path)).map_err(Error::at(&path))? else { return Ok(None) };
        let pending = serde_json::from_slice::<Pending>(&content).ok().filter(|read| read.version == PENDING_VERSION);
        let unreadable = || Error::Other(format!("cannot read the keys in {path:?}; delete it to join with new ones"));
        pending.map(|pending| Some(pending.keys)).ok_or_else(unreadable)
    }

    pub(super) fn keep_pending_keys(&self, keys: &Keys) -> Result<(), Error> {
        let content = serde_json::to_vec(&Pending { version: PENDING_VERSION, keys: keys.clone() });
        let content = content.map_err(Error::other)?;
        let kept = files::replace(&self.path.join(PENDING), |draft| files::create(draft, &content, PRIVATE));
        kept.and_then(|()| files::sync_folder(&self.path)).map_err(Error::at(&self.path))
    }

    pub(super) fn forget_pending_keys(&self) {
        let _ = fs::remove_file(self.path.join(PENDING));
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Only an empty folder can be removed like this.
        let _ = self.made.iter().try_for_each(fs::remove_dir);
    }
}

fn linked_names() -> impl Iterator<Item = &'static str> {
    [STATE].into_iter().chain(FILES)
}

/// Locks the folder itself, so that there is no lock file to leave behind.
fn try_lock(path: &Path) -> io::Result<Option<File>> {
    if path.exists() && !path.is_dir() {
        return Err(io::Error::other("it is not a folder"));
    }
    DirBuilder::new().recursive(true).mode(0o755).create(path)?;
    let Some(folder) = if_present(File::open(path))? else { return Ok(None) };
    match folder.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    // A join that failed may have removed it since it was opened.
    let locked = folder.metadata()?.ino();
    Ok(if_present(path.metadata())?.is_some_and(|there| there.ino() == locked).then_some(folder))
}
