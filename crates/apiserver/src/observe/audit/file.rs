//! The file that events go to, and the older ones beside it.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};

use super::AuditOptions;

/// As kube-apiserver names them: `audit.log` becomes `audit-2025-01-31T23-59-59.999.log`.
const STAMP: &str = "%Y-%m-%dT%H-%M-%S%.3f";

pub(super) struct LogFile {
    options: AuditOptions,
    file: File,
    /// A pipe or a device is only written to.
    rotates: bool,
    /// A write that the disk cut short is finished in the same file.
    is_mid_line: bool,
}

impl LogFile {
    pub(super) fn open(options: AuditOptions) -> io::Result<Self> {
        let is_stdout = options.path == Path::new("-");
        let file =
            if is_stdout { io::stdout().as_fd().try_clone_to_owned()?.into() } else { append_to(&options.path)? };
        let rotates = !is_stdout && fs::symlink_metadata(&options.path)?.is_file();
        let log = Self { options, file, rotates, is_mid_line: false };
        if rotates {
            log.end_torn_line()?;
            log.remove_old();
        }
        Ok(log)
    }

    /// A process that died while writing may have left half a line, which must not spoil the next.
    fn end_torn_line(&self) -> io::Result<()> {
        let (Some(end), mut last) = (self.file.metadata()?.len().checked_sub(1), [0]) else { return Ok(()) };
        File::open(&self.options.path)?.read_exact_at(&mut last, end)?;
        if last == *b"\n" { Ok(()) } else { (&self.file).write_all(b"\n") }
    }

    /// Writes the start of `lines`, and returns how many bytes that was.
    pub(super) fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let first = lines.iter().position(|byte| *byte == b'\n').map_or(lines.len(), |end| end + 1);
        let length = if !self.rotates {
            lines.len()
        } else if self.is_mid_line {
            first
        } else {
            let room = &lines[..self.make_room(first)?.min(lines.len())];
            room.iter().rposition(|byte| *byte == b'\n').map_or(first, |end| end + 1)
        };
        let written = self.file.write(&lines[..length])?;
        self.is_mid_line = *lines[..written].last().ok_or(io::ErrorKind::WriteZero)? != b'\n';
        Ok(written)
    }

    /// Returns how many bytes the file can take. An empty one takes a line of any length.
    fn make_room(&mut self, needed: usize) -> io::Result<usize> {
        let AuditOptions { path, max_bytes, .. } = &self.options;
        // logrotate, or a person, may have moved it away.
        let own = self.file.metadata()?;
        if !fs::metadata(path).is_ok_and(|named| (named.dev(), named.ino()) == (own.dev(), own.ino())) {
            self.file = append_to(path)?;
        }
        let mut size = self.file.metadata()?.len();
        if size > 0 && size + needed as u64 > *max_bytes {
            fs::rename(path, self.next_backup())?;
            self.remove_old();
            (self.file, size) = (append_to(path)?, 0);
        }
        Ok(max_bytes.saturating_sub(size).try_into().unwrap_or(usize::MAX))
    }

    /// What comes before and after the time in a backup's name.
    fn affixes(&self) -> (String, String) {
        let path = &self.options.path;
        let extension = path.extension().map(|extension| format!(".{}", extension.display()));
        (format!("{}-", path.file_stem().unwrap_or_default().display()), extension.unwrap_or_default())
    }

    /// It is named after every other, even if the clock has gone back.
    fn next_backup(&self) -> PathBuf {
        let after = self.backups().first().and_then(|(at, _)| at.checked_add(SignedDuration::from_millis(1)).ok());
        let (time, (prefix, suffix)) = (after.unwrap_or_default().max(Timestamp::now()), self.affixes());
        self.options.path.with_file_name(format!("{prefix}{}{suffix}", time.strftime(STAMP)))
    }

    /// The newest first.
    fn backups(&self) -> Vec<(Timestamp, PathBuf)> {
        let (prefix, suffix) = self.affixes();
        let dated = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let time = DateTime::strptime(STAMP, name.to_str()?.strip_prefix(&prefix)?.strip_suffix(&suffix)?).ok()?;
            Some((Offset::UTC.to_timestamp(time).ok()?, entry.path()))
        };
        let entries = fs::read_dir(folder_of(&self.options.path)).into_iter().flatten().flatten();
        let mut backups: Vec<_> = entries.filter_map(dated).collect();
        backups.sort_by(|a, b| b.cmp(a));
        backups
    }

    fn remove_old(&self) {
        let (AuditOptions { max_backups, max_age, .. }, now) = (&self.options, Timestamp::now());
        for (index, (time, path)) in self.backups().into_iter().enumerate() {
            let is_old = max_age.is_some_and(|age| time < now && now.duration_since(time).unsigned_abs() > age);
            if (is_old || max_backups.is_some_and(|most| index >= most))
                && let Err(cause) = fs::remove_file(&path)
            {
                tracing::warn!("cannot remove the old audit log {path:?}: {cause}");
            }
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn append_to(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder_of(path))?;
    File::options().append(true).create(true).mode(0o600).open(path)
}
