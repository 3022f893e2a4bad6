//! `coracle bootstrap serve`

use std::{
    io::Write,
    path::{Path, PathBuf},
    pin::pin,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use coracle_bootstrap::{Options, Server};
use coracle_client::{
    Client,
    config::{Config, Source},
};
use coracle_pki::{Authority, Credentials};
use rustix::process::Signal;
use tokio_util::sync::CancellationToken;

use super::{
    read,
    settings::{Settings, is_local, warn_if_remote},
};
use crate::{reach::Reach, signals::Signals};

/// Give certificates and host records to nodes, until SIGINT or SIGTERM
///
/// Every decision is logged to standard error, unless --log is error or off.
#[derive(Args)]
#[command(after_help = "Example:\n  coracle bootstrap serve --ca-cert ca.crt --ca-key ca.key --listen 192.0.2.1:3988")]
pub struct Serve {
    /// The certificate of an authority whose clients the API server trusts, such as /etc/kubernetes/pki/ca.crt
    #[arg(long, value_name = "PATH")]
    ca_cert: PathBuf,
    /// Its key: RSA, P-256, P-384 or Ed25519, in PKCS#8, PKCS#1 or SEC1
    #[arg(long, value_name = "PATH")]
    ca_key: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// The authorities that nodes trust for the API server's certificate [default: the kubeconfig's, or else --ca-cert]
    #[arg(long, value_name = "PATH")]
    api_server_ca: Option<PathBuf>,
    #[command(flatten)]
    reach: Reach,
}

impl Serve {
    pub(super) async fn run(self) -> Result<()> {
        let mut signals = Signals::catch(&[Signal::INT, Signal::TERM])?;
        crate::raise_file_limit();
        let credentials = Credentials { certificate: read(&self.ca_cert)?, key: read(&self.ca_key)? };
        let authority = Authority::load(credentials)
            .with_context(|| format!("cannot use {:?} with {:?}", self.ca_cert, self.ca_key))?;
        let (mut options, config) = (self.settings.options("--advertise")?, super::cluster(&self.reach)?);
        locate_api(&mut options, &config, self.api_server_ca.as_deref())?;

        let server = tokio::select! {
            server = Server::bind(Client::new(config)?, authority.into(), options) => server?,
            _ = signals.next() => return Ok(()),
        };
        // A closed standard output is no reason to stop serving.
        let _ = writeln!(std::io::stdout(), "Bootstrap is at https://{}", server.address());

        let stopping = CancellationToken::new();
        let mut serving = pin!(server.run(stopping.clone()));
        tokio::select! {
            () = &mut serving => bail!("the bootstrap service stopped by itself"),
            _ = signals.next() => stopping.cancel(),
        }
        tokio::select! {
            () = serving => Ok(()),
            _ = signals.next() => Ok(()),
        }
    }
}

/// Where flags do not say otherwise, nodes reach the API server as this process does.
fn locate_api(options: &mut Options, config: &Config, authority_file: Option<&Path>) -> Result<()> {
    if options.api_server.is_empty() {
        ensure!(
            !matches!(config.source, Source::InCluster),
            "a new node cannot reach the API server's cluster IP; give --api-server a URL that it can"
        );
        options.api_server = config.server.to_string().trim_end_matches('/').into();
    }
    if is_local(&options.api_server) {
        warn_if_remote(options, "give --api-server a URL that they can reach");
    }
    let own = config.authority.as_ref();
    options.api_authority = match authority_file {
        Some(path) => Some(read(path)?),
        None => own.map(|pem| anyhow::Ok(String::from_utf8(pem.read()?)?)).transpose()?,
    };
    let checked = options.api_authority.as_ref().map(|pem| coracle_pki::check_certificates(pem.as_bytes()));
    checked.transpose().map(drop).context("cannot use the API server's authority; give --api-server-ca its certificate")
}
