//! Changing a hosts file that belongs to someone else.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Read},
    os::unix::fs::{FileExt, MetadataExt, chown},
    path::Path,
};

use super::{
    block,
    files::{self, PRIVATE, PUBLIC, if_present},
};

/// Fails as [`update`] would, but changes nothing.
pub(super) fn check(path: &Path) -> io::Result<()> {
    match read(path)? {
        Some((_, content)) => block::find(&content).map(drop).map_err(io::Error::other),
        None => std::path::absolute(path)?.parent().map_or(Ok(()), |parent| parent.metadata().map(drop)),
    }
}

/// Puts these lines in the block, and says whether that changed the file. One that is missing is made.
pub(super) fn update(path: &Path, lines: &[String]) -> io::Result<bool> {
    let Some((file, old)) = read(path)? else {
        return files::create(path, &block::with_lines(&[], lines).map_err(io::Error::other)?, PUBLIC).map(|()| true);
    };
    let new = block::with_lines(&old, lines).map_err(io::Error::other)?;
    if new == old {
        return Ok(false);
    }
    let metadata = file.metadata()?;
    // A rename would part it from its other names.
    if metadata.nlink() > 1 {
        return overwrite(&file, &old, &new).map(|()| true);
    }
    match swap(&fs::canonicalize(path)?, &metadata, &new) {
        Err(cause) if matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => Err(cause),
        // It is a mount point, as in a container, or we may not write to its folder or give a file to its owner.
        Err(_) => overwrite(&file, &old, &new).map(|()| true),
        Ok(()) => Ok(true),
    }
}

fn read(path: &Path) -> io::Result<Option<(File, Vec<u8>)>> {
    match if_present(path.metadata())? {
        None if path.is_symlink() => return Err(io::Error::other("it is a link to a file that is missing")),
        None => return Ok(None),
        Some(metadata) if !metadata.is_file() => return Err(io::Error::other("it is not a plain file")),
        Some(_) => {}
    }
    let (mut file, mut content) = (File::options().read(true).write(true).open(path)?, Vec::new());
    file.read_to_end(&mut content)?;
    Ok(Some((file, content)))
}

fn swap(path: &Path, like: &Metadata, content: &[u8]) -> io::Result<()> {
    files::replace(path, |draft| {
        files::create(draft, content, PRIVATE)?;
        chown(draft, Some(like.uid()), Some(like.gid()))?;
        fs::set_permissions(draft, like.permissions())
    })
}

/// Never empties the file first, so that a reader always finds the lines above the block.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let write = |content: &[u8]| {
        file.write_all_at(content, 0)?;
        file.set_len(content.len() as u64)?;
        file.sync_all()
    };
    write(new).inspect_err(|_| drop(write(old)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    const WRITTEN: &str = "mine\n# BEGIN coracle hosts\nnew\n# END coracle hosts\n";

    fn hosts() -> (tempfile::TempDir, std::path::PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hosts");
        fs::write(&path, "mine\n").unwrap();
        (folder, path)
    }

    #[test]
    fn a_link_stays_a_link_and_its_file_keeps_its_mode_and_owner() {
        let (folder, path) = hosts();
        let link = folder.path().join("link");
        symlink("hosts", &link).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o664)).unwrap();
        // Only root may, and for others the owner to keep is themselves.
        let _ = chown(&path, Some(12), Some(34));
        let traits = || path.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
        let before = traits();
        assert!(update(&link, &["new".into()]).unwrap());
        assert_eq!((fs::read_to_string(&path).unwrap(), traits(), link.is_symlink()), (WRITTEN.into(), before, true));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }

    #[test]
    fn a_file_that_is_right_is_not_written() {
        let (_folder, path) = hosts();
        fs::write(&path, WRITTEN).unwrap();
        File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert!(!update(&path, &["new".into()]).unwrap());
        assert_eq!(path.metadata().unwrap().mtime(), 0);
    }

    #[test]
    fn a_file_that_cannot_be_replaced_is_written_in_place() {
        let obstacles: [fn(&Path) -> io::Result<()>; 2] = [
            |path| fs::hard_link(path, path.with_file_name("other")),
            |path| fs::create_dir(path.with_file_name(".hosts.coracle-draft")),
        ];
        for obstacle in obstacles {
            let (_folder, path) = hosts();
            obstacle(&path).unwrap();
            let inode = path.metadata().unwrap().ino();
            for line in ["a much longer line", "new"] {
                assert!(update(&path, &[line.into()]).unwrap());
                assert_eq!(path.metadata().unwrap().ino(), inode);
            }
            assert_eq!(fs::read_to_string(&path).unwrap(), WRITTEN);
        }
    }

    #[test]
    fn a_missing_file_is_made_but_not_its_folder() {
        let (folder, _) = hosts();
        let path = folder.path().join("new");
        check(&path).unwrap();
        assert!(!path.exists() && update(&path, &[]).unwrap() && path.exists());
        assert!(check(&folder.path().join("missing/hosts")).is_err() && check(folder.path()).is_err());
    }
}
