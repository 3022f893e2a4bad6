//! A snapshot that has been checked, and filling a store from it.

use std::{
    fmt,
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use coracle_store::{EtcdOptions, Folder, HistoryLimits, Key, Revision, Store};
use parking_lot::Mutex;

use super::{Header, ReadError, Summary, adapt::Records};
use crate::stored::Stored;

/// Room for what the source wrote after the snapshot, even if its clock and ours disagree.
const GAP: Revision = 1_000_000_000;
/// Clients read a resourceVersion as a signed number, and there must be room to go on.
const MAX_REVISION: Revision = 1 << 62;

/// Why a store was not filled. It is one line, which says what to do where that is known.
#[derive(Debug, thiserror::Error)]
#[error("cannot restore the snapshot: {0}")]
pub struct RestoreError(String);

fn failed(cause: impl fmt::Display) -> RestoreError {
    RestoreError(cause.to_string())
}

/// A snapshot that was read to its end and found whole. Its objects stay in the file, which it holds open.
#[derive(Clone)]
pub struct Snapshot {
    file: Arc<Mutex<File>>,
    header: Header,
    summary: Summary,
    progress: Arc<dyn Fn(u64) + Send + Sync>,
}

impl Snapshot {
    /// Checks a file. This blocks. `progress` is told how many objects have been checked.
    pub fn open(path: &Path, progress: impl FnMut(u64)) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        if file.metadata()?.is_file() { Self::check(file, progress) } else { Self::read(file, progress) }
    }

    /// As [`open`](Self::open), for what can be read only once. It is kept in a temporary file without a name.
    pub fn read(mut input: impl Read, progress: impl FnMut(u64)) -> Result<Self, ReadError> {
        let mut file = tempfile::tempfile()?;
        // Endless input of some other kind is refused before it has filled a disk.
        let mut reader = super::Reader::new(BufReader::new(Copying { from: &mut input, to: &mut file }))?;
        while reader.next_entry()?.is_some() {}
        drop(reader);
        Self::check(file, progress)
    }

    fn check(file: File, mut progress: impl FnMut(u64)) -> Result<Self, ReadError> {
        let file = Arc::new(Mutex::new(file));
        let mut records = records(&file)?;
        (1..).zip(&mut records).try_for_each(|(count, record)| record.map(|_| progress(count)))?;
        let mut summary = records.reader.summary().cloned().unwrap_or_default();
        if summary.revision > MAX_REVISION {
            return Err(records.reader.damaged("its revision is too high"));
        }
        summary.notes.extend(records.notes());
        Ok(Self { file, header: records.reader.header().clone(), summary, progress: Arc::new(|_| {}) })
    }

    /// How and when it was taken.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// What it holds and lacks. The notes also say what restoring changes.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// A restore will tell `progress` how many objects it has read.
    pub fn on_progress(self, progress: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }

    /// Writes the data file of a folder that has none. This blocks.
    pub fn restore_file(&self, folder: &Folder) -> Result<(), RestoreError> {
        Store::<Stored>::restore_file(folder, self.floor(), self.values()?).map(drop).map_err(failed)
    }

    /// Fills a prefix of etcd that holds nothing.
    pub async fn restore_etcd(&self, etcd: &EtcdOptions) -> Result<(), RestoreError> {
        Store::<Stored>::restore_etcd(etcd, self.values()?, self.floor()).await.map_err(failed)
    }

    pub(crate) fn restore_memory(&self, limits: HistoryLimits) -> Result<Store<Stored>, RestoreError> {
        Store::restore_memory(self.values()?, self.floor(), limits).map_err(failed)
    }

    /// It rises by one each microsecond, faster than any cluster's revision. So it is also above whatever an earlier
    /// restore of the same snapshot has reached.
    fn floor(&self) -> Revision {
        let since =
            jiff::Timestamp::now().as_microsecond().saturating_sub(self.header.taken.max(0).saturating_mul(1_000_000));
        self.summary.revision + GAP + Revision::try_from(since).unwrap_or_default()
    }

    fn values(&self) -> Result<impl Iterator<Item = Result<(Key, Bytes), ReadError>> + Send + use<>, RestoreError> {
        let (records, progress) = (records(&self.file).map_err(failed)?, self.progress.clone());
        if *records.reader.header() != self.header {
            return Err(failed("the file has changed since it was checked"));
        }
        Ok((1..).zip(records).map(move |(count, record)| record.inspect(|_| progress(count))))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("header", &self.header).field("summary", &self.summary).finish_non_exhaustive()
    }
}

fn records(file: &Arc<Mutex<File>>) -> Result<Records<BufReader<Cursor>>, ReadError> {
    Records::new(BufReader::with_capacity(1 << 16, Cursor { file: file.clone(), offset: 0 }))
}

/// A place of its own in a file that several clusters may be reading.
struct Cursor {
    file: Arc<Mutex<File>>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.offset))?;
        file.read(buffer).inspect(|length| self.offset += *length as u64)
    }
}

struct Copying<'a> {
    from: &'a mut dyn Read,
    to: &'a mut dyn io::Write,
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.from.read(buffer)?;
        self.to.write_all(&buffer[..length]).map(|()| length)
    }
}
