//! Where etcd is, and waiting until it answers.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;
use coracle_transport::{ClientTls, Dialer, Identity, Trust};
use http::Uri;
use tokio::time::{Instant, sleep};

use super::{
    layout::Layout,
    member::{Failure, Kind, Member, QUICK, SLOW},
    wire::{Compare, Operation, Range, Txn},
};
use crate::OpenError;

pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);
/// etcd hangs up on a client that pings more often than every five seconds.
const PING_INTERVAL: Duration = Duration::from_secs(6);

/// How to reach an etcd cluster, and which part of it to use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EtcdOptions {
    /// The client URLs of its members, `http` or `https`. They are tried in this order.
    pub servers: Vec<String>,
    /// What the store's keys start with. Stores with different prefixes never see each other.
    pub prefix: String,
    /// The authorities that sign etcd's certificates, in PEM. By default, those that the system trusts.
    pub ca_file: Option<PathBuf>,
    /// The certificate to present to etcd, in PEM.
    pub cert_file: Option<PathBuf>,
    /// Its key, in PEM.
    pub key_file: Option<PathBuf>,
    /// How often etcd is compacted, and so the least history that it keeps, under every prefix. Zero means never.
    pub compaction_interval: Duration,
    /// How long to wait for etcd at the start. By default, for ever.
    pub patience: Option<Duration>,
}

impl EtcdOptions {
    /// Uses the prefix `/coracle`, and compacts every five minutes.
    pub fn new(servers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            servers: servers.into_iter().map(Into::into).collect(),
            prefix: "/coracle".into(),
            ca_file: None,
            cert_file: None,
            key_file: None,
            compaction_interval: Duration::from_secs(300),
            patience: None,
        }
    }

    /// A small value on which all replicas agree: the first `candidate` that any of them offered under this name.
    /// It is in no collection. This waits for etcd as [`Store::etcd`](crate::Store::etcd) does.
    pub async fn shared_value(&self, name: &str, candidate: Bytes) -> Result<Bytes, OpenError> {
        let layout = Layout::new(&self.prefix)?;
        let (layout, key, candidate) = (&layout, &layout.shared(name), &candidate);
        let settle = |member: Member| async move {
            let head = layout.read_or_create_head(&member).await?;
            loop {
                if let Some(entry) = member.call(&Range::one(key), QUICK).await?.entries.pop() {
                    return Ok(entry.value);
                }
                head.check_whole()?;
                let create = vec![Operation::put(key.clone(), candidate.clone())];
                member.call(&Txn::new(vec![Compare::written_at(key.clone(), 0)], create), SLOW).await?;
            }
        };
        self.wait_for(&self.dialers()?, settle).await
    }

    /// Tries `attempt` on each member in turn, until it succeeds or none is left that waiting could cure.
    pub(super) async fn wait_for<R, F: Future<Output = Result<R, Failure>>>(
        &self,
        dialers: &[Dialer],
        attempt: impl Fn(Member) -> F,
    ) -> Result<R, OpenError> {
        let (started, mut reminded) = (Instant::now(), None::<Instant>);
        loop {
            let (mut causes, mut curable, mut hopeless) = (Vec::new(), false, false);
            for dialer in dialers {
                let member = Member::new(dialer);
                let url = member.url.clone();
                let (failure, reached) = match member.check_version().await {
                    Err(failure) => (failure, false),
                    Ok(()) => match attempt(member).await {
                        Ok(done) => return Ok(done),
                        Err(failure) => (failure, true),
                    },
                };
                let incurable = matches!(failure.kind, Kind::Incurable | Kind::TooLarge | Kind::NoSpace);
                causes.push(format!("{url}: {failure}"));
                curable |= !incurable;
                // What one member says of the data, they would all say.
                if incurable && reached {
                    (causes, hopeless) = (causes.split_off(causes.len() - 1), true);
                    break;
                }
            }
            let causes = causes.join("; ");
            if hopeless || !curable || self.patience.is_some_and(|patience| started.elapsed() >= patience) {
                return Err(OpenError::Etcd(causes));
            }
            if reminded.is_none_or(|at| at.elapsed() >= REMINDER_INTERVAL) {
                tracing::warn!("waiting for an etcd member that has a leader ({causes})");
                reminded = Some(Instant::now());
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    pub(super) fn dialers(&self) -> Result<Vec<Dialer>, OpenError> {
        let urls: Vec<_> = self.servers.iter().map(|server| parse_url(server)).collect::<Result<_, _>>()?;
        if urls.is_empty() {
            return Err(OpenError::Etcd("no server is given; name one, such as http://127.0.0.1:2379".into()));
        }
        let tls = self.tls(&urls).map_err(OpenError::Etcd)?;
        let dialer = |url| {
            let mut dialer = Dialer::new(url, tls.clone());
            (dialer.connect_timeout, dialer.ping_interval, dialer.ping_timeout) = (QUICK, PING_INTERVAL, 2 * QUICK);
            dialer.plain_http2 = true;
            dialer
        };
        Ok(urls.into_iter().map(dialer).collect())
    }

    fn tls(&self, urls: &[Uri]) -> Result<ClientTls, String> {
        let is_plain = |url: &&Uri| url.scheme_str() == Some("http");
        if let Some(url) = urls.iter().find(is_plain)
            && (self.ca_file.is_some() || self.cert_file.is_some() || self.key_file.is_some())
        {
            return Err(format!("{url} would not use the TLS files; write https, or leave the files out"));
        }
        let read =
            |path: &Path| std::fs::read(path).map_err(|cause| format!("cannot read {} ({cause})", path.display()));
        let identity = match (&self.cert_file, &self.key_file) {
            (None, None) => None,
            (Some(chain), Some(key)) => Some(
                Identity::from_pem(&read(chain)?, &read(key)?)
                    .map_err(|cause| format!("{} and {}: {cause}", chain.display(), key.display()))?,
            ),
            _ => return Err("a client certificate and its key go together; give both, or neither".into()),
        };
        if let Some(path) = &self.ca_file {
            let tls = ClientTls::new(Trust::Authorities(&read(path)?), identity);
            return tls.map_err(|cause| format!("{}: {cause}", path.display()));
        }
        // Loading the system's authorities takes time, which is wasted if no connection uses TLS.
        let trust = if urls.iter().all(|url| is_plain(&url)) { Trust::Anyone } else { Trust::System };
        ClientTls::new(trust, identity).map_err(|cause| cause.to_string())
    }
}

fn parse_url(text: &str) -> Result<Uri, OpenError> {
    if text.contains('@') {
        return Err(OpenError::Etcd("a server's URL cannot hold a user or password; use a client certificate".into()));
    }
    let is_usable = |url: &Uri| {
        let (authority, host) = (url.authority().map_or("", |found| found.as_str()), url.host().unwrap_or_default());
        matches!(url.scheme_str(), Some("http" | "https"))
            && !host.is_empty()
            && (authority == host || url.port_u16().is_some())
            && url.path() == "/"
            && url.query().is_none()
    };
    let url = text.trim().parse().ok().filter(is_usable);
    url.ok_or_else(|| {
        OpenError::Etcd(format!("{text:?} is not a server's URL; write it as http://HOST:PORT or https://HOST:PORT"))
    })
}
