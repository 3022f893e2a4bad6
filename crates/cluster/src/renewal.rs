//! Keeps the serving certificate and the kubeconfig good for as long as the cluster runs.
//!
//! It looks at the wall clock every few seconds, because one long sleep would miss a suspend or a jump of that clock.

use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use coracle_pki::{Certificate, Holder, PrivateKey};
use coracle_schema::text;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Cluster, Error, Options,
    credentials::{ADMINISTRATOR, Credentials},
    published::{KUBECONFIG, Published},
};

const DAY: Duration = Duration::from_hours(24);
const LIFETIME: Duration = Duration::from_hours(365 * 24);
/// Two thirds of the lifetime, so that a copy of the kubeconfig is always good for four months.
const RENEW_AFTER: Duration = Duration::from_hours(243 * 24);
/// Allows for a client whose clock is behind.
const BACKDATING: Duration = Duration::from_hours(1);
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const GIVEN_NOTICE: Duration = Duration::from_hours(30 * 24);

pub(crate) struct Renewal {
    credentials: Arc<Credentials>,
    serving: Serving,
    url: String,
    trust: String,
    kubeconfig: Weak<Published>,
    kubeconfig_is_fresh: Range<SystemTime>,
    /// Each complaint is made once a day.
    complaints: Vec<(String, Range<SystemTime>)>,
}

enum Serving {
    Issued { is_fresh: Range<SystemTime> },
    Given { pair: coracle_pki::Credentials, files: Option<[PathBuf; 2]> },
}

/// When what was issued at `now` needs no renewal. Before that, the clock has gone back.
fn freshness(now: SystemTime) -> Range<SystemTime> {
    now - BACKDATING / 2..now + RENEW_AFTER
}

impl Renewal {
    /// The cluster's first certificates were issued at `issued`, or just after.
    pub(crate) fn new(cluster: &Cluster, options: &Options, issued: SystemTime) -> Self {
        let serving = match options.serving_certificate.clone() {
            Some(pair) => Serving::Given { pair, files: options.serving_certificate_files.clone() },
            None => Serving::Issued { is_fresh: freshness(issued) },
        };
        Self {
            credentials: cluster.credentials.clone(),
            serving,
            url: cluster.url.clone(),
            trust: cluster.credentials.server_trust.clone(),
            kubeconfig: cluster.published.as_ref().map(Arc::downgrade).unwrap_or_default(),
            kubeconfig_is_fresh: freshness(issued),
            complaints: Vec::new(),
        }
    }

    pub(crate) fn start(mut self, cluster: &Cluster) -> AbortOnDropHandle<()> {
        const METRIC: &str = "coracle_authority_expiration_timestamp_seconds";
        let end = self.credentials.authority.expiry().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (help, end) = ("When the cluster's certificate authority ends, in Unix time", end.as_secs());
        let lines = format!("# HELP {METRIC} {help}\n# TYPE {METRIC} gauge\n{METRIC} {end}\n");
        cluster.server.extra_metrics("authority", move |text| *text += &lines);
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(CHECK_INTERVAL).await;
                self.check(SystemTime::now()).iter().for_each(|complaint| tracing::warn!("{complaint}"));
            }
        }))
    }

    /// Does whatever is due, and returns the complaints that have not been made today. What fails is tried again.
    fn check(&mut self, now: SystemTime) -> Vec<String> {
        let serving =
            self.renew_serving(now).err().map(|cause| format!("keeping the old serving certificate: {cause}"));
        let kubeconfig = self.renew_kubeconfig(now).err().map(|cause| format!("cannot renew the kubeconfig: {cause}"));
        let authority = ending(self.credentials.authority.expiry(), now, LIFETIME).map(|when| {
            format!("the certificate authority {when}, and every certificate with it; see \"Certificates\" in docs/operations.md")
        });
        let given = match &self.serving {
            Serving::Given { pair, .. } => Certificate::from_pem(pair.certificate.as_bytes()).ok(),
            Serving::Issued { .. } => None,
        };
        let given = given.and_then(|given| ending(given.validity.end, now, GIVEN_NOTICE));
        let given = given.map(|when| format!("the serving certificate that was given {when}; replace it"));
        self.complaints.retain(|(_, quiet)| quiet.contains(&now));
        let mut new: Vec<_> = [serving, kubeconfig, authority, given].into_iter().flatten().collect();
        new.retain(|complaint| self.complaints.iter().all(|(made, _)| made != complaint));
        self.complaints.extend(new.iter().map(|complaint| (complaint.clone(), now..now + DAY)));
        new
    }

    fn renew_serving(&mut self, now: SystemTime) -> Result<(), Error> {
        match &mut self.serving {
            Serving::Issued { is_fresh } if !is_fresh.contains(&now) => {
                let holder = Holder::Server("kube-apiserver", &self.credentials.hosts);
                self.credentials.serve_with(&issue(&self.credentials, holder, now)?)?;
                *is_fresh = freshness(now);
            }
            Serving::Given { pair, files: Some([certificate, key]) } => {
                let read = coracle_pki::Credentials { certificate: read(certificate)?, key: read(key)? };
                if (&read.certificate, &read.key) == (&pair.certificate, &pair.key) {
                    return Ok(());
                }
                self.credentials.serve_with(&read).map_err(|cause| Error::file("use", certificate, cause))?;
                // The kubeconfig trusts this very chain, and so is due too.
                (self.trust, self.kubeconfig_is_fresh) = (read.certificate.clone(), now..now);
                *pair = read;
            }
            _ => return Ok(()),
        }
        tracing::info!("serving with a new certificate");
        Ok(())
    }

    fn renew_kubeconfig(&mut self, now: SystemTime) -> Result<(), Error> {
        let Some(file) = self.kubeconfig.upgrade().filter(|_| !self.kubeconfig_is_fresh.contains(&now)) else {
            return Ok(());
        };
        let proof = issue(&self.credentials, Holder::Client(ADMINISTRATOR, Some("system:masters")), now)?;
        let content = Credentials::kubeconfig_trusting(&self.trust, &self.url, ADMINISTRATOR, &proof);
        file.folder.write(KUBECONFIG, content.as_bytes()).map_err(|cause| Error::file("write", &file.path, cause))?;
        self.kubeconfig_is_fresh = freshness(now);
        Ok(())
    }
}

fn issue(credentials: &Credentials, holder: Holder<'_>, now: SystemTime) -> Result<coracle_pki::Credentials, Error> {
    let key = PrivateKey::generate().map_err(Error::new)?;
    let certificate = credentials.authority.certify(&key.public(), holder, now - BACKDATING..now + LIFETIME);
    Ok(coracle_pki::Credentials { certificate: certificate.map_err(Error::new)?, key: key.to_pem() })
}

fn read(path: &std::path::Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(|cause| Error::file("read", path, cause))?;
    Ok(text::decode(&bytes).map_err(|cause| Error::file("read", path, cause))?.into_owned())
}

/// Words for an `end` that is less than `notice` away.
fn ending(end: SystemTime, now: SystemTime, notice: Duration) -> Option<String> {
    match end.duration_since(now) {
        Ok(left) if left > notice => None,
        Ok(left) => Some(format!("expires in {} days", left.as_secs() / DAY.as_secs())),
        Err(_) => Some("has expired".into()),
    }
}

#[cfg(test)]
mod tests;
