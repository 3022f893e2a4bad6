//! The audit log: an `audit.k8s.io/v1` Event on each line.

mod annotations;
mod file;
mod policy;
mod queue;
mod trail;

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

pub(crate) use annotations::{Annotations, annotate, collecting, is_collecting, note_validation_failure};
use coracle_schema::text::printable;
use file::LogFile;
use policy::Policy;
use queue::Queue;
pub(crate) use trail::{Trail, id};

const API_VERSION: &str = "audit.k8s.io/v1";

/// An audit policy that cannot be used, or a log that cannot be opened.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AuditError(String);

impl AuditError {
    fn new(cause: impl fmt::Display) -> Self {
        Self(printable(&cause.to_string()))
    }
}

/// Where an [`AuditLog`] goes, how much of it is kept, and what it records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditOptions {
    /// The file, or `-` for standard output.
    pub path: PathBuf,
    /// The file is set aside before it grows past this. The default is 100 MiB.
    pub max_bytes: u64,
    /// How many of the files that were set aside are kept. The default is 10.
    pub max_backups: Option<usize>,
    /// How long they are kept. By default, their age does not matter.
    pub max_age: Option<Duration>,
    policy: Policy,
}

impl AuditOptions {
    /// Records the metadata of every request, except health checks and scrapes.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            max_bytes: 100 << 20,
            max_backups: Some(10),
            max_age: None,
            policy: Policy::default(),
        }
    }

    /// Records what an `audit.k8s.io/v1` Policy, in YAML or JSON, asks for.
    pub fn set_policy(&mut self, content: &[u8]) -> Result<(), AuditError> {
        self.policy = Policy::parse(content)?;
        Ok(())
    }
}

/// An open audit log. Its clones write to the same file.
#[derive(Clone)]
pub struct AuditLog(Arc<Open>);

struct Open {
    policy: Policy,
    queue: Queue,
}

impl AuditLog {
    /// Opens the file, or makes it for its owner alone, and starts the thread that writes to it.
    pub fn open(options: AuditOptions) -> Result<Self, AuditError> {
        let (policy, path) = (options.policy.clone(), options.path.clone());
        let queue = LogFile::open(options).and_then(|mut file| Queue::start(move |lines| file.write(lines)));
        let queue =
            queue.map_err(|cause| AuditError::new(format_args!("cannot open the audit log {path:?}: {cause}")))?;
        Ok(Self(Arc::new(Open { policy, queue })))
    }

    pub(crate) fn flush(&self) {
        self.0.queue.flush();
    }

    /// How many events there have been, and how many of them were lost.
    pub(super) fn counts(&self) -> (u64, u64) {
        self.0.queue.counts()
    }
}

impl fmt::Debug for AuditLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditLog").finish_non_exhaustive()
    }
}
