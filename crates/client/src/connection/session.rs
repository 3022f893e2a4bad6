//! Credentials and the connections made with them, renewed when a file rotates or a plugin's answer expires.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use coracle_transport::{Body, ClientTls, DialError, Dialer, Identity, Pool, Trust};
use http::{HeaderValue, Request, Response, StatusCode, header::AUTHORIZATION};
use jiff::Timestamp;
use tokio::{sync::Mutex, time::Instant};

use super::exec;
use crate::{
    Config, Error, Result,
    config::{Exec, Material},
};

const FILE_LIFETIME: Duration = Duration::from_secs(10);

/// The lock is held while a plugin runs, so that it runs once for all who wait.
pub(super) struct Sessions(Mutex<Arc<Session>>);

struct Session {
    tls: TlsMaterial,
    authorization: Option<HeaderValue>,
    pool: Pool,
    read_at: Instant,
    issued: Option<exec::Issued>,
}

#[derive(PartialEq)]
struct TlsMaterial {
    authority: Option<Vec<u8>>,
    certificate: Option<(Vec<u8>, Vec<u8>)>,
}

impl Sessions {
    pub(super) fn new(config: &Config) -> Result<Self> {
        if config.insecure && config.authority.is_some() {
            return Err(Error::Config("a certificate authority cannot be combined with skipping verification".into()));
        }
        if config.token.is_some() && config.basic_auth.is_some() {
            return Err(Error::Config("a token cannot be combined with a user name and password".into()));
        }
        Ok(Self(Mutex::new(Arc::new(Session::new(config, None, None)?))))
    }

    pub(super) async fn send(&self, config: &Config, request: &Request<Bytes>) -> Result<Response<Body>> {
        let session = self.current(config, None).await?;
        let outcome = session.send(config, request).await;
        let rejected = match &outcome {
            Ok(response) => response.status() == StatusCode::UNAUTHORIZED,
            Err(error) => matches!(error, Error::Transport(cause) if cause.is::<DialError>()),
        };
        if !rejected {
            return outcome;
        }
        // The server did nothing, so any request can go again, if there is something new to try it with.
        let renewed = self.current(config, Some((&session, outcome.is_ok()))).await?;
        let unchanged = renewed.tls == session.tls && renewed.authorization == session.authorization;
        if unchanged { outcome } else { renewed.send(config, request).await }
    }

    /// `failed` is a session that did not work, and whether it was its credentials that the server refused.
    async fn current(&self, config: &Config, failed: Option<(&Arc<Session>, bool)>) -> Result<Arc<Session>> {
        let mut current = self.0.lock().await;
        let refused = failed.filter(|(session, _)| Arc::ptr_eq(session, &current)).map(|(_, refused)| refused);
        let expired =
            current.issued.as_ref().is_none_or(|issued| issued.expires.is_some_and(|at| at <= Timestamp::now()));
        if let Some(plugin) = plugin(config).filter(|_| expired || refused == Some(true)) {
            *current = Arc::new(Session::new(config, Some(&current), Some(exec::run(plugin).await?))?);
        } else if refused.is_some() || current.read_at.elapsed() >= FILE_LIFETIME {
            // In the middle of a rotation a file may be missing, or not match its partner. The old ones may still work.
            match Session::new(config, Some(&current), current.issued.clone()) {
                Ok(renewed) => *current = Arc::new(renewed),
                Err(cause) => tracing::debug!("keeping the old credentials: {cause}"),
            }
        }
        Ok(current.clone())
    }
}

fn plugin(config: &Config) -> Option<&Exec> {
    config
        .exec
        .as_ref()
        .filter(|_| config.token.is_none() && config.basic_auth.is_none() && config.certificate.is_none())
}

impl Session {
    fn new(config: &Config, previous: Option<&Self>, issued: Option<exec::Issued>) -> Result<Self> {
        let certificate =
            config.certificate.as_ref().or(issued.as_ref().and_then(|issued| issued.certificate.as_ref()));
        let tls = TlsMaterial {
            authority: config.authority.as_ref().map(Material::read).transpose()?,
            certificate: certificate.map(|(chain, key)| Ok::<_, Error>((chain.read()?, key.read()?))).transpose()?,
        };
        let pool = match previous {
            Some(previous) if previous.tls == tls => previous.pool.clone(),
            _ => tls.pool(config)?,
        };
        let token = config.token.as_ref().or(issued.as_ref().and_then(|issued| issued.token.as_ref()));
        Ok(Self { authorization: authorization(token, config)?, tls, pool, read_at: Instant::now(), issued })
    }

    async fn send(&self, config: &Config, request: &Request<Bytes>) -> Result<Response<Body>> {
        let mut request = request.clone().map(Body::from);
        if let Some(authorization) = &self.authorization {
            request.headers_mut().entry(AUTHORIZATION).or_insert_with(|| authorization.clone());
        }
        let prefix = config.server.path().trim_end_matches('/');
        if !prefix.is_empty() {
            *request.uri_mut() = format!("{prefix}{}", request.uri()).parse().map_err(Error::transport)?;
        }
        self.pool.send(request).await.map_err(Error::transport)
    }
}

fn authorization(token: Option<&Material>, config: &Config) -> Result<Option<HeaderValue>> {
    let header = match (token, &config.basic_auth) {
        (Some(token), _) => match token.read()?.trim_ascii() {
            [] => return Err(Error::Config("the token is empty".into())),
            token => [b"Bearer ", token].concat(),
        },
        (None, Some((user, password))) => {
            format!("Basic {}", BASE64_STANDARD.encode([user.as_bytes(), b":", &password.read()?].concat())).into()
        }
        (None, None) => return Ok(None),
    };
    let unusable = |_| Error::Config("the token has characters that a header cannot hold".into());
    let mut header = HeaderValue::from_bytes(&header).map_err(unusable)?;
    header.set_sensitive(true);
    Ok(Some(header))
}

impl TlsMaterial {
    fn pool(&self, config: &Config) -> Result<Pool> {
        let trust = match &self.authority {
            Some(authority) => Trust::Authorities(authority),
            None if config.insecure || config.server.scheme_str() != Some("https") => Trust::Anyone,
            None => Trust::System,
        };
        let identity = self.certificate.as_ref().map(|(chain, key)| Identity::from_pem(chain, key)).transpose();
        let tls = identity.and_then(|identity| ClientTls::new(trust, identity));
        let tls = tls.map_err(|cause| Error::Config(format!("cannot use {}: {cause}", config.source)))?;
        let mut dialer = Dialer::new(config.server.clone(), tls);
        dialer.server_name = config.tls_server_name.clone();
        dialer.proxy = config.proxy.clone();
        dialer.ping_interval = config.ping_interval;
        dialer.ping_timeout = config.ping_timeout;
        Ok(Pool::new(dialer))
    }
}
