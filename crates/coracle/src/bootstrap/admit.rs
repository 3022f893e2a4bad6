//! `coracle bootstrap token`, `enroll` and `keygen`, which let one machine in.

use std::{
    io::{self, ErrorKind, Write},
    net::IpAddr,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use coracle_bootstrap::{Error, JoinToken, MachineKey, NodeName, Published};
use coracle_client::Client;
use coracle_pki::{PrivateKey, PublicKey};
use hyper::Uri;

use crate::{complain, flags::positive, reach::Reach, up::quoted};

const NO_SERVER: &str =
    "no bootstrap server has run in this cluster; start `coracle bootstrap serve`, or `coracle up --bootstrap ADDR`";
/// A spent token must not outlast the record that its node has been revoked.
const LONGEST_TTL: Duration = Duration::from_secs(30 * 24 * 3600);
/// Stands in a command for a private key that is on another machine.
const KEY_ELSEWHERE: &str = "machine.key";

/// Make a token that lets one node join once, and print the command that uses it
///
/// Run that command on the machine, with --dir added.
#[derive(Args)]
#[command(after_help = "Example:\n  coracle bootstrap token --node worker-1 --san 192.0.2.7")]
pub struct Token {
    /// The node's name
    #[arg(long, value_name = "NAME")]
    node: NodeName,
    /// How long the token lasts, up to 720h
    #[arg(long, default_value = "1h", value_name = "DURATION", value_parser = positive)]
    ttl: Duration,
    /// Further DNS names and IP addresses for the kubelet's serving certificate
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    san: Vec<String>,
    #[command(flatten)]
    reach: Reach,
}

/// Let the machine that holds a key join as a node, and print the command that it does so with
///
/// Run that command on the machine, with --dir added.
#[derive(Args)]
#[command(after_help = "Example:\n  coracle bootstrap enroll --node worker-1 --key machine.pub")]
pub struct Enroll {
    /// The node's name
    #[arg(long, value_name = "NAME")]
    node: NodeName,
    /// The machine's P-256 key in PEM, public or private. Only the public half is sent
    #[arg(long, value_name = "PATH", required_unless_present = "remove")]
    key: Option<PathBuf>,
    /// Further DNS names and IP addresses for the kubelet's serving certificate
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    san: Vec<String>,
    /// Replaces another key that is enrolled for this node
    #[arg(long)]
    replace: bool,
    /// Removes the node's enrolment. Certificates that it already has stay good
    #[arg(long, conflicts_with_all = ["key", "san", "replace"])]
    remove: bool,
    #[command(flatten)]
    reach: Reach,
}

/// Make a machine's key, and print its public half for `enroll`
#[derive(Args)]
#[command(after_help = "Example:\n  coracle bootstrap keygen machine.key > machine.pub")]
pub struct Keygen {
    /// Where the private key goes. It must not exist
    file: PathBuf,
}

impl Token {
    pub(super) async fn create(self) -> Result<()> {
        ensure!(self.ttl <= LONGEST_TTL, "--ttl can be up to 720h; for longer, use `coracle bootstrap enroll`");
        let expires = SystemTime::now() + self.ttl;
        let config = super::cluster(&self.reach)?;
        let (api, client) = (config.server.clone(), Client::new(config)?);
        let server = Published::read(&client).await?.context(NO_SERVER)?;
        let token = JoinToken::create(&client, &self.node, &self.san, expires).await?;
        warn_of_shared_names(api, &server, &self.node, &self.san);
        print_join(&server, &format!("--token {}", token.reveal()))
    }
}

impl Enroll {
    pub(super) async fn apply(self) -> Result<()> {
        let config = super::cluster(&self.reach)?;
        let (api, client, node) = (config.server.clone(), Client::new(config)?, &self.node);
        let Some(path) = &self.key else {
            ensure!(MachineKey::remove(&client, node).await?, "{node} is not enrolled");
            complain(format_args!("{node} is no longer enrolled; to end its renewals too, delete its Node"));
            return Ok(());
        };
        let pem = super::read(path)?;
        let key = PublicKey::from_pem(pem.as_bytes())
            .map_err(|cause| anyhow!("cannot use {path:?}: {cause}; make one with `coracle bootstrap keygen`"))?;
        let server = Published::read(&client).await?;
        MachineKey::enroll(&client, node, &key, &self.san, self.replace).await.map_err(|error| match error {
            Error::AlreadyEnrolled(_) => anyhow!("{node} is enrolled with another key; to change it, add --replace"),
            other => other.into(),
        })?;
        let Some(server) = server else {
            complain(format_args!("{node} is enrolled, but {NO_SERVER}"));
            return Ok(());
        };
        warn_of_shared_names(api, &server, node, &self.san);
        let private = if PrivateKey::from_pem(pem.as_bytes()).is_ok() {
            path
        } else {
            complain(format_args!("in place of {KEY_ELSEWHERE}, give the path of the private key on {node}"));
            Path::new(KEY_ELSEWHERE)
        };
        print_join(&server, &format!("--node {node} --machine-key {}", quoted(private)))
    }
}

impl Keygen {
    pub(super) fn generate(self) -> Result<()> {
        let (key, path) = (PrivateKey::generate()?, &self.file);
        write_secret(path, &key.to_pem()).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => anyhow!("{path:?} exists; enroll that key, or name another file"),
            _ => anyhow!("cannot write {path:?}: {cause}"),
        })?;
        write!(io::stdout(), "{}", key.public().to_pem()).map_err(|cause| {
            // It would be in the way of the next try.
            let _ = std::fs::remove_file(path);
            anyhow!("cannot print the public key: {cause}; no key was kept, so try again")
        })
    }
}

/// It is no error, since a machine of the control plane may be a node too.
fn warn_of_shared_names(api: Uri, server: &Published, node: &NodeName, hosts: &[String]) {
    let bootstrap = server.addresses.iter().filter_map(|address| address.parse::<Uri>().ok());
    let servers = Vec::from_iter(bootstrap.chain([api]));
    let is_a_servers = |name: &&str| {
        let mut taken = servers.iter().filter_map(Uri::host).map(|host| host.trim_matches(['[', ']']));
        let address = name.parse::<IpAddr>().ok();
        taken.any(|host| host.eq_ignore_ascii_case(name) || address.is_some_and(|ip| host.parse() == Ok(ip)))
    };
    for name in hosts.iter().map(String::as_str).chain([node.as_str()]).filter(is_a_servers) {
        tracing::warn!("{node} will be able to pose as the control plane at {name}; go on only if it is that machine");
    }
}

/// The file appears whole, with mode 0600, and replaces nothing.
fn write_secret(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist_noclobber(path).map(drop)?)
}

/// The line is pasted into a root shell, and what the cluster holds is not trusted to be only words.
fn print_join(server: &Published, proof: &str) -> Result<()> {
    let [addresses, pin] = [&server.addresses.join(","), &server.pin].map(|word| quoted(Path::new(word)));
    let proxy = if server.kube_proxy { " --kube-proxy" } else { "" };
    writeln!(io::stdout(), "coracle join --server {addresses} --ca-pin {pin}{proxy} {proof}")
        .context("cannot print the command")
}
