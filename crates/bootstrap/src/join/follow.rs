//! Keeping an identity and a hosts file up to date.

use std::{
    convert::Infallible,
    future::pending,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use coracle_transport::CallError;
use http::StatusCode;
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};

use super::{
    Address, Error, Progress,
    folder::Folder,
    hosts_file,
    identity::Identity,
    outcome::Report,
    retry::{PATIENCE, Rounds, status},
};
use crate::{
    Clock,
    hosts::{HostStream, StreamError, Table},
    messages::{NO_KUBE_PROXY, RENEW_PATH},
};

/// A clock that is far ahead finds each new certificate due at once. Half a lifetime is used if that is less.
const LEAST_TIME_BETWEEN_RENEWALS: Duration = Duration::from_secs(10);
/// A stream that breaks sooner counts as a failure to open one.
const STEADY_STREAM: Duration = Duration::from_secs(10);
/// Other programs write the hosts file too, and may drop the block.
const HOSTS_RECHECK: Duration = Duration::from_secs(30);

/// Renews the certificates that a [`Join`](super::Join) wrote, and listens for host records.
#[non_exhaustive]
pub struct Follow {
    /// Where the identity is.
    pub folder: PathBuf,
    /// If not empty, these replace the addresses that the node joined with.
    pub servers: Vec<Address>,
    /// Where to keep a marked block of the records. Without it, no file outside the folder is touched.
    pub hosts_file: Option<PathBuf>,
    /// Says when to renew.
    pub clock: Clock,
}

/// The lines of the block, once the records are known.
type Lines = Option<Vec<String>>;

impl Follow {
    /// A follower that keeps no hosts file.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), servers: Vec::new(), hosts_file: None, clock: Clock::default() }
    }

    /// Fails if the hosts file cannot be written or has damaged markers. It changes nothing.
    pub fn check_hosts_file(&self) -> Result<(), Error> {
        self.hosts_file.as_deref().map_or(Ok(()), |path| hosts_file::check(path).map_err(Error::at(path)))
    }

    /// Runs until it is dropped, which is safe at any time, or until the identity is of no more use.
    pub async fn run(&self, report: impl Fn(Progress) + Sync) -> Result<Infallible, Error> {
        self.check_hosts_file()?;
        let (lines, changes) = watch::channel(None);
        tokio::select! {
            outcome = self.keep_identity(&lines, &report) => outcome,
            never = self.keep_hosts_file(changes, &report) => Ok(never),
        }
    }

    async fn keep_identity(&self, lines: &watch::Sender<Lines>, report: Report<'_>) -> Result<Infallible, Error> {
        let (mut table, mut earliest_renewal) = (Table::default(), SystemTime::UNIX_EPOCH);
        let mut identity = self.open(report).await?.1;
        loop {
            let due = renewal_time(&identity, fastrand::f64()).max(earliest_renewal);
            report(Progress::RenewalDue(due));
            // Either way the stream ends here, before a new key is used: that retires the old one.
            let was_refused = tokio::select! {
                outcome = self.renew_at(due, &identity, report) => outcome?.is_err(),
                Refused = listen(&identity, &mut table, lines, report) => true,
            };
            // Another process may have renewed, or joined again.
            let latest = self.open(report).await?.1;
            if was_refused && latest.is_same_as(&identity) {
                return Err(Error::Revoked(identity.node));
            }
            identity = latest;
            earliest_renewal = self.clock.now() + LEAST_TIME_BETWEEN_RENEWALS.min(length_of_life(&identity) / 2);
        }
    }

    async fn open(&self, report: Report<'_>) -> Result<(Folder, Identity), Error> {
        let not_joined = || Error::NotJoined(self.folder.clone());
        if !self.folder.exists() {
            return Err(not_joined());
        }
        let folder = Folder::lock(&self.folder, report).await?;
        let mut identity = folder.load()?.ok_or_else(not_joined)?;
        if self.clock.now() >= identity.lifetime.end {
            return Err(Error::Expired(identity.node, identity.lifetime.end));
        }
        if !self.servers.is_empty() {
            identity.cluster.servers = self.servers.clone();
        }
        Ok((folder, identity))
    }

    /// Returns once the folder holds a newer identity than `old`, or a server has refused it.
    async fn renew_at(&self, due: SystemTime, old: &Identity, report: Report<'_>) -> Result<Renewal, Error> {
        self.clock.sleep_until(due).await;
        let mut rounds = Rounds::new(&old.cluster.servers);
        loop {
            let (folder, stored) = self.open(report).await?;
            if !stored.is_same_as(old) {
                return Ok(Ok(()));
            }
            let failure = match renew(&folder, old, rounds.address(), report).await {
                Ok(renewal) => return Ok(renewal),
                Err(failure) => failure,
            };
            drop(folder);
            let (address, wait) = (rounds.address(), rounds.failed());
            report(Progress::Retrying(format!("renewing through {address}: {failure}"), wait));
            sleep(wait).await;
        }
    }

    /// A file that goes bad is reported and left alone, since giving up would also end renewal.
    async fn keep_hosts_file(&self, mut changes: watch::Receiver<Lines>, report: Report<'_>) -> Infallible {
        let Some(path) = &self.hosts_file else { return pending().await };
        loop {
            let recheck = self.clock.now() + HOSTS_RECHECK;
            let lines = changes.borrow_and_update().clone();
            if let Some(lines) = lines {
                let (count, file) = (lines.len(), path.clone());
                let written = spawn_blocking(move || hosts_file::update(&file, &lines)).await;
                match written.unwrap_or_else(|cause| Err(cause.into())) {
                    Ok(true) => report(Progress::HostsWritten(count)),
                    Ok(false) => {}
                    Err(cause) => report(Progress::Retrying(Error::at(path)(cause).to_string(), HOSTS_RECHECK)),
                }
            }
            tokio::select! {
                Ok(()) = changes.changed() => {}
                () = self.clock.sleep_until(recheck) => {}
            }
        }
    }
}

/// A server does not take the node's certificate.
struct Refused;

type Renewal = Result<(), Refused>;

/// From 70% of the lifetime to 90%, as `chance` goes from 0 to 1.
fn renewal_time(identity: &Identity, chance: f64) -> SystemTime {
    identity.lifetime.start + length_of_life(identity).mul_f64(0.7 + 0.2 * chance)
}

fn length_of_life(identity: &Identity) -> Duration {
    identity.lifetime.end.duration_since(identity.lifetime.start).unwrap_or_default()
}

async fn renew(folder: &Folder, old: &Identity, address: &Address, report: Report<'_>) -> Result<Renewal, Error> {
    // If a reply was lost, the server knows the keys of that request.
    let mut keys = folder.pending_keys()?.unwrap_or_default().completed(old.has_kube_proxy())?;
    let request = keys.request()?;
    folder.keep_pending_keys(&keys)?;
    let pool = address.pool(old.tls.clone());
    let mut reply = pool.call(RENEW_PATH, &request, None, PATIENCE).await;
    // Holding out for it would let the kubelet's expire too.
    if matches!(&reply, Err(CallError::Status { message, .. }) if message == NO_KUBE_PROXY) {
        let failure = format!("renewing through {address}: {NO_KUBE_PROXY}, so only the kubelet's are renewed");
        report(Progress::Retrying(failure, Duration::ZERO));
        keys = keys.completed(false)?;
        reply = pool.call(RENEW_PATH, &keys.request()?, None, PATIENCE).await;
    }
    let reply = match reply {
        Err(error) if status(&error) == Some(StatusCode::FORBIDDEN) => {
            folder.forget_pending_keys();
            return Ok(Err(Refused));
        }
        reply => reply.map_err(Error::other)?,
    };
    let new = Identity::from_reply(old.cluster.clone(), keys, reply);
    let new = new.map_err(|cause| Error::Other(format!("cannot use the reply: {cause}")))?;
    folder.store(&new)?;
    report(Progress::Renewed(new.lifetime.end));
    Ok(Ok(()))
}

async fn listen(identity: &Identity, table: &mut Table, lines: &watch::Sender<Lines>, report: Report<'_>) -> Refused {
    let mut rounds = Rounds::new(&identity.cluster.servers);
    loop {
        let address = rounds.address();
        let pool = address.pool(identity.tls.clone());
        let opened = timeout(PATIENCE, HostStream::open(&pool, table.cursor())).await;
        let error = match opened.unwrap_or_else(|_| Err(StreamError::Broken("it timed out".into()))) {
            Err(error) => error,
            Ok(stream) => {
                report(Progress::Listening(address.clone()));
                let since = Instant::now();
                let error = read(stream, table, lines).await;
                if since.elapsed() >= STEADY_STREAM {
                    rounds.succeeded();
                }
                error
            }
        };
        if matches!(error, StreamError::Refused(_)) {
            return Refused;
        }
        let wait = rounds.failed();
        report(Progress::Retrying(format!("listening to {address}: {error}"), wait));
        sleep(wait).await;
    }
}

async fn read(mut stream: HostStream, table: &mut Table, lines: &watch::Sender<Lines>) -> StreamError {
    loop {
        match stream.next().await {
            Ok(update) => table.apply(update),
            Err(error) => return error,
        };
        // Neither an `IpAddr` nor a `NodeName` can hold a space, a `#` or a line break.
        let records = table.records();
        let all = records.flat_map(|record| record.addresses.iter().map(move |ip| format!("{ip}\t{}", record.name)));
        lines.send_replace(Some(all.collect()));
    }
}
