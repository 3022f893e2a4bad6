//! What a join or a follower has to say.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::Address;
use crate::NodeName;

/// Text that is not an [`Address`] or a [`Pin`](super::Pin).
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub(super) &'static str);

/// Why a join or a follower gave up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server has not got the pinned authority.
    #[error("the server at {0} does not have the pinned certificate authority, so no secret was sent to it")]
    WrongAuthority(Address),
    /// The server answered 403, and gives no reason.
    #[error("the server at {0} refused the proof (403)")]
    Refused(Address),
    /// The server answered 409.
    #[error("the server at {0} says that a Node of this name is registered and Ready, or is still being deleted (409)")]
    NodeIsReady(Address),
    /// The deadline passed. This has the last failure of each address.
    #[error("the time to join ran out: {0}")]
    TimedOut(String),
    /// The folder holds no identity.
    #[error("no node has joined in {0:?}")]
    NotJoined(PathBuf),
    /// The folder holds the identity of another node, or of another cluster's.
    #[error("{0:?} already holds the identity of {1}, which is another node or in another cluster")]
    Occupied(PathBuf, NodeName),
    /// The identity in the folder cannot be read.
    #[error("cannot use {0:?}: {1}")]
    Damaged(PathBuf, String),
    /// The node's certificate ran out before it was renewed.
    #[error("the certificate of {0} expired at {when}, by this machine's clock", when = Moment(*.1))]
    Expired(NodeName, SystemTime),
    /// The server no longer takes the node's certificate.
    #[error("the identity of {0} is revoked: its Node was deleted, or another machine has joined under its name")]
    Revoked(NodeName),
    /// A file could not be read or written.
    #[error("cannot use {0:?}: {1}")]
    File(PathBuf, io::Error),
    /// Anything else that another try would not mend.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File(path.into(), cause)
    }

    pub(super) fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

/// A step that whoever is watching would want to know of. It displays as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Progress {
    /// Another process is writing to the folder.
    WaitingForFolder,
    /// A join is being tried here.
    Trying(Address),
    /// Something failed, and will be tried again after this long.
    Retrying(String, Duration),
    /// The certificates will be renewed at this time.
    RenewalDue(SystemTime),
    /// The folder has new certificates, which are good until this time.
    Renewed(SystemTime),
    /// Host records are coming from here.
    Listening(Address),
    /// The hosts file was changed, and its block now has this many lines.
    HostsWritten(usize),
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WaitingForFolder => write!(f, "Waiting for another join that is using the folder"),
            Self::Trying(address) => write!(f, "Joining through {address}"),
            Self::Retrying(failure, Duration::ZERO) => write!(f, "Failed: {failure}"),
            Self::Retrying(failure, wait) => write!(f, "Failed: {failure}; trying again in {:.1}s", wait.as_secs_f64()),
            Self::RenewalDue(at) => write!(f, "The certificates will be renewed at {}", Moment(*at)),
            Self::Renewed(until) => write!(f, "Renewed the certificates until {}", Moment(*until)),
            Self::Listening(address) => write!(f, "Listening to {address}"),
            Self::HostsWritten(1) => write!(f, "The hosts file now has 1 record"),
            Self::HostsWritten(count) => write!(f, "The hosts file now has {count} records"),
        }
    }
}

pub(super) type Report<'a> = &'a (dyn Fn(Progress) + Sync);

struct Moment(SystemTime);

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", jiff::Timestamp::try_from(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}
