//! `coracle join`

use std::{
    env, fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgGroup, Args};
use coracle_bootstrap::{
    Clock, JoinToken, MachineKey, NodeName,
    join::{self, Address, Error, Follow, Joined, Pin, Progress},
};
use coracle_pki::PrivateKey;
use coracle_schema::text::{decode, printable};
use coracle_transport::Authenticator;
use rustix::process::Signal;

use crate::{flags, signals::Signals};

const TOKEN_VARIABLE: &str = "CORACLE_JOIN_TOKEN";
const EXAMPLES: &str = "\
Examples:
  coracle join --server 192.0.2.1:3988 --ca-pin sha256:HEX --token ID.SECRET --dir /var/lib/coracle/node
  coracle join --follow --dir /var/lib/coracle/node --hosts-file /etc/hosts";
const TOKEN_CHECKS: &str = "check that the token was copied whole, has not expired, has not been used already, and is \
    for this cluster; `coracle bootstrap token` makes another";
const KEY_CHECKS: &str = "check that this key is enrolled under this --node (`coracle bootstrap enroll`), and that this \
    machine's clock is within 5 minutes of the server's";

/// Makes this machine a node: gets its certificates and a kubeconfig from a bootstrap server
///
/// `coracle bootstrap token` and `coracle bootstrap enroll` print this command, complete but for --dir. On a machine
/// that has joined, it says so and succeeds.
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("proof").requires_all(["servers", "pins"]))]
pub struct Join {
    /// Where the keys, the certificates and the kubeconfig are kept
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// The bootstrap servers, which are tried in turn
    #[arg(long = "server", value_delimiter = ',', value_name = "HOST:PORT", required_unless_present = "follow")]
    servers: Vec<Address>,
    /// The pin of the cluster's certificate authority. No secret goes to a server without it. May be repeated
    #[arg(long = "ca-pin", value_delimiter = ',', value_name = "sha256:HEX")]
    #[arg(required_unless_present = "follow", requires = "servers")]
    pins: Vec<Pin>,
    /// A join token. Other users can see a command's arguments, but not --token-file or $CORACLE_JOIN_TOKEN
    #[arg(long, group = "proof", value_name = "ID.SECRET")]
    token: Option<String>,
    /// A file with a join token, or - for standard input
    #[arg(long, group = "proof", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// This machine's enrolled private key, in PEM
    #[arg(long, group = "proof", value_name = "FILE", requires = "node")]
    machine_key: Option<PathBuf>,
    /// The name that the machine key is enrolled under
    #[arg(long, value_name = "NAME", requires = "machine_key", conflicts_with_all = ["token", "token_file"])]
    node: Option<NodeName>,
    /// Also gets a certificate and a kubeconfig for kube-proxy, if the server issues them
    #[arg(long, requires = "pins")]
    kube_proxy: bool,
    /// Joins even if the folder holds an identity, and replaces it once that has worked
    #[arg(long, requires = "pins")]
    force: bool,
    /// How long to keep trying to join [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = flags::positive, requires = "pins")]
    timeout: Option<Duration>,
    /// Stays running, to renew the certificates and listen for host records. Once joined, it needs only --dir
    #[arg(long)]
    follow: bool,
    /// Keeps the host records in a marked block of this file, and leaves the rest of it alone
    #[arg(long, value_name = "FILE", requires = "follow")]
    hosts_file: Option<PathBuf>,
}

impl Join {
    pub fn execute(self) -> Result<ExitCode> {
        // Before signals are caught, since this may wait for standard input.
        let proof = (!self.pins.is_empty()).then(|| self.proof());
        crate::block_on(async {
            let mut signals = Signals::catch(&[Signal::INT, Signal::TERM])?;
            let mut follow = Follow::new(&self.dir);
            (follow.servers, follow.hosts_file) = (self.servers.clone(), self.hosts_file.clone());
            // Before a token is spent.
            follow.check_hosts_file()?;
            if let Some(proof) = proof {
                tokio::select! {
                    outcome = self.join(proof) => outcome?,
                    _ = signals.next() => bail!("stopped before it had joined; the same command tries again"),
                }
            }
            if self.follow {
                tokio::select! {
                    Err(error) = follow.run(show) => return Err(self.advised(error)),
                    _ = signals.next() => {}
                }
            }
            Ok(ExitCode::SUCCESS)
        })
    }

    async fn join(&self, proof: Result<Arc<dyn Authenticator>>) -> Result<()> {
        let joined = match proof {
            Ok(proof) => {
                let mut join = join::Join::new(&self.dir, self.servers.clone(), self.pins.clone(), proof);
                (join.node, join.kube_proxy, join.force) = (self.node.clone(), self.kube_proxy, self.force);
                join.timeout = self.timeout.unwrap_or(join.timeout);
                join.run(show).await.map_err(|error| self.advised(error))?
            }
            // A token's file is often deleted once it has served.
            Err(unusable) => {
                Joined::find(&self.dir, &self.pins).await.filter(|it| self.is_met_by(it)).ok_or(unusable)?
            }
        };
        let kubeconfig = printable(&self.dir.join("kubeconfig").to_string_lossy());
        let _ = match joined.is_new {
            true => writeln!(io::stdout(), "Joined as {}. Its kubeconfig is {kubeconfig}", joined.node),
            false => writeln!(
                io::stdout(),
                "Already joined as {}; --force would join again. Its kubeconfig is {kubeconfig}",
                joined.node
            ),
        };
        Ok(())
    }

    fn is_met_by(&self, joined: &Joined) -> bool {
        let is_wanting = self.kube_proxy && !self.dir.join("kube-proxy.crt").exists();
        let is_this_node = self.node.as_ref().is_none_or(|node| *node == joined.node);
        !self.force && !is_wanting && is_this_node && SystemTime::now() < joined.expiry
    }

    fn proof(&self) -> Result<Arc<dyn Authenticator>> {
        if let Some((path, node)) = self.machine_key.as_ref().zip(self.node.clone()) {
            let key = PrivateKey::from_pem(read(path)?.as_bytes()).with_context(|| format!("cannot use {path:?}"))?;
            return Ok(Arc::new(MachineKey::new(node, key, Clock::default())));
        }
        let (token, source) = match (&self.token, &self.token_file) {
            (Some(token), _) => (token.clone(), "--token".into()),
            (_, Some(path)) => (read(path)?, format!("{path:?}")),
            _ => match env::var(TOKEN_VARIABLE) {
                Ok(token) if !token.is_empty() => (token, format!("${TOKEN_VARIABLE}")),
                _ => bail!("a join needs --token, --token-file, ${TOKEN_VARIABLE} or --machine-key"),
            },
        };
        Ok(Arc::new(token.trim().parse::<JoinToken>().with_context(|| format!("cannot use {source}"))?))
    }

    /// Adds what to do about it.
    fn advised(&self, error: Error) -> anyhow::Error {
        let advice = match &error {
            Error::Refused(_) => {
                let checks = if self.machine_key.is_some() { KEY_CHECKS } else { TOKEN_CHECKS };
                return anyhow!("{error}; {checks}. The server's log has the reason");
            }
            Error::WrongAuthority(_) => "check that --server and --ca-pin are of the same cluster",
            Error::NodeIsReady(_) => "if this machine takes its place, delete that Node first",
            Error::TimedOut(_) => "check --server and the network, and run the same command again",
            Error::NotJoined(_) => "check --dir, or first run the command that `coracle bootstrap token` prints",
            Error::Occupied(..) => "use another --dir, or add --force to replace it",
            Error::Damaged(..) | Error::Expired(..) | Error::Revoked(_) => {
                "to join again, run `coracle join --force` with a new token or the machine key, and the same --dir"
            }
            _ => return error.into(),
        };
        anyhow!("{error}; {advice}")
    }
}

fn read(path: &Path) -> Result<String> {
    let mut content = Vec::new();
    let outcome = match path.to_str() {
        Some("-") => io::stdin().read_to_end(&mut content),
        _ => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut content)),
    };
    outcome.with_context(|| format!("cannot read {path:?}"))?;
    Ok(decode(&content).with_context(|| format!("cannot read {path:?}"))?.into_owned())
}

fn show(progress: Progress) {
    let _ = writeln!(io::stderr(), "{}", printable(&progress.to_string()));
}
