//! Reaching a server through an HTTP, HTTPS or SOCKS5 proxy.

use std::{fmt, net::IpAddr};

use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::proxy::{SocksV5, Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tower::ServiceExt;

use crate::{
    BoxError, ClientTls,
    dial::{Stream, address, open},
};

/// A proxy, with its credentials. `Debug` shows only its address.
#[derive(Clone)]
pub struct Proxy(Intercept);

impl Proxy {
    /// Reads an `http`, `https` or `socks5` URL, which may have a user and a password.
    pub fn parse(url: &str) -> Option<Self> {
        let intercept =
            Matcher::builder().all(url.to_owned()).build().intercept(&Uri::from_static("https://server"))?;
        matches!(intercept.uri().scheme_str()?, "http" | "https" | "socks5" | "socks5h").then_some(Self(intercept))
    }

    /// The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for `server`. Loopback never has one.
    pub fn from_variables(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let host = address(server).0;
        if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
            return None;
        }
        let read = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase())).unwrap_or_default();
        let rules = Matcher::builder().https(read("HTTPS_PROXY")).http(read("HTTP_PROXY")).no(read("NO_PROXY"));
        rules.build().intercept(server).map(Self)
    }

    pub(crate) async fn tunnel(&self, server: &Uri, tls: &ClientTls) -> Result<Box<dyn Stream>, BoxError> {
        let (proxy, tls) = (self.0.uri().clone(), tls.without_http2());
        let connector = tower::service_fn(move |proxy| Box::pin(connect(proxy, tls.clone())));
        let target = format!("https://{}:{}", server.host().unwrap_or_default(), address(server).1).parse()?;
        let refused = |cause: &dyn std::error::Error| match cause.source() {
            Some(source) => format!("the proxy {} failed: {cause}: {source}", self.0.uri()),
            None => format!("the proxy {} failed: {cause}", self.0.uri()),
        };
        let stream = if proxy.scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
            let mut socks = SocksV5::new(proxy, connector);
            if let Some((user, password)) = self.0.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.oneshot(target).await.map_err(|cause| refused(&cause))?
        } else {
            let mut tunnel = Tunnel::new(proxy, connector);
            if let Some(credentials) = self.0.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.oneshot(target).await.map_err(|cause| refused(&cause))?
        };
        Ok(stream.into_inner())
    }
}

async fn connect(proxy: Uri, tls: ClientTls) -> std::io::Result<TokioIo<Box<dyn Stream>>> {
    let socket = open(&proxy).await?;
    if proxy.scheme_str() != Some("https") {
        return Ok(TokioIo::new(Box::new(socket)));
    }
    let name = ServerName::try_from(address(&proxy).0.to_owned()).map_err(std::io::Error::other)?;
    Ok(TokioIo::new(Box::new(TlsConnector::from(tls.0).connect(name, socket).await?)))
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(self.0.uri()).finish()
    }
}
