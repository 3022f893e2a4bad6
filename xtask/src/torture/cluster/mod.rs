//! The processes under test, joined by relays.

mod daemon;
mod disk;
mod network;

use std::{
    cell::OnceCell,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use coracle_transport::{ClientTls, Dialer, Identity, Trust};
use http::Method;
use serde_json::Value;
use tokio::time::timeout;

use self::network::{Entrance, Network};
pub use self::{
    daemon::Daemon,
    disk::{DISK_BYTES, Disk},
    network::{Damage, Link},
};
use super::{
    Store,
    client::{Client, RETRY_PAUSE},
    workload::{ADDRESS_RANGE, PORTS},
};
use crate::{
    command::Run,
    kubeconfig::Kubeconfig,
    programs::Program,
    wait::{self, PATIENCE},
};

const COMPACTION_INTERVAL: Duration = Duration::from_secs(1);
const MEMBERS: usize = 3;
const REPLICAS: usize = 2;

pub struct Cluster {
    pub replicas: Vec<Daemon>,
    pub members: Vec<Daemon>,
    pub network: Network,
    /// Holds the data file, if there is to be a full disk and the machine allows it.
    pub disk: Option<Disk>,
    /// Where clients find each replica.
    entrances: Vec<SocketAddr>,
    /// Where each member serves, without a relay.
    member_addresses: Vec<SocketAddr>,
    /// Holds each replica's `--dir`.
    homes: PathBuf,
    folder: PathBuf,
    /// From the first start of the first replica. They must be good at every replica, and after every restart.
    credentials: OnceCell<ClientTls>,
}

/// Ports on a loopback address of the run's own. On 127.0.0.1, any connection could take one while its program is down.
struct Ports {
    host: Ipv4Addr,
    held: Vec<TcpListener>,
}

impl Ports {
    fn new() -> Self {
        Self {
            host: Ipv4Addr::new(127, fastrand::u8(64..255), fastrand::u8(..), fastrand::u8(1..255)),
            held: Vec::new(),
        }
    }

    fn take(&mut self) -> Result<SocketAddr> {
        Ok(self.held.push_mut(TcpListener::bind((self.host, 0))?).local_addr()?)
    }
}

impl Cluster {
    pub async fn new(coracle: &Path, store: Store, wants_disk: bool, folder: &Path) -> Result<Self> {
        let mut disk = None;
        if wants_disk {
            let mounted = Disk::mount(&folder.join("disk")).await;
            disk = mounted.inspect_err(|cause| println!("skipping fill-disk, which needs a tmpfs: {cause:#}")).ok();
        }
        let mut cluster = Self {
            replicas: Vec::new(),
            members: Vec::new(),
            network: Network::default(),
            entrances: Vec::new(),
            member_addresses: Vec::new(),
            homes: disk.as_ref().map_or(folder, |disk| &disk.path).into(),
            folder: folder.into(),
            credentials: OnceCell::new(),
            disk,
        };
        let mut ports = Ports::new();
        if store == Store::Etcd {
            cluster.add_members(&mut ports).await?;
        }
        for _ in 0..if store == Store::Etcd { REPLICAS } else { 1 } {
            cluster.add_replica(coracle, ports.take()?).await?;
        }
        Ok(cluster)
    }

    async fn add_members(&mut self, ports: &mut Ports) -> Result<()> {
        let program = Program::Etcd.path().await?;
        let (mut entrances, mut callers, mut everyone) = (Vec::new(), Vec::new(), Vec::new());
        for member in 0..MEMBERS {
            let entrance = entrances.push_mut(Entrance::new().await?);
            // A member that calls another gives its own URL in a header.
            callers.push((format!("X-Peerurls: http://{}\r\n", entrance.address), Link::Peers(member)));
            everyone.push(format!("etcd-{member}=http://{}", entrance.address));
        }
        for (member, entrance) in entrances.into_iter().enumerate() {
            let (name, for_clients, for_peers) = (format!("etcd-{member}"), ports.take()?, ports.take()?);
            let mut etcd = Command::new(&program);
            etcd.args(["--name", &name, "--data-dir", &name, "--initial-cluster", &everyone.join(",")]);
            etcd.arg(format!("--listen-client-urls=http://{for_clients}"));
            etcd.arg(format!("--advertise-client-urls=http://{for_clients}"));
            etcd.arg(format!("--listen-peer-urls=http://{for_peers}"));
            etcd.arg(format!("--initial-advertise-peer-urls=http://{}", entrance.address));
            // A busy machine should cause no election, and a restart should have little to replay.
            etcd.args(["--heartbeat-interval=200", "--election-timeout=2000", "--snapshot-count=2000"]);
            etcd.arg("--log-level=warn").env_clear();
            self.network.relay(entrance, for_peers, Link::Peers(member), &callers);
            self.members.push(Daemon::new(name, etcd, &self.folder)?);
            self.member_addresses.push(for_clients);
        }
        Ok(())
    }

    async fn add_replica(&mut self, coracle: &Path, address: SocketAddr) -> Result<()> {
        let replica = self.replicas.len();
        let name = format!("coracle-{replica}");
        let mut up = Command::new(coracle);
        up.arg("up").arg("--dir").arg(self.homes.join(&name)).args(["--listen", &address.to_string(), "--log", "info"]);
        up.args(["--service-cluster-ip-range", ADDRESS_RANGE]);
        up.arg(format!("--service-node-port-range={}-{}", PORTS.start(), PORTS.end()));
        let mut servers = Vec::new();
        for member in &self.member_addresses {
            let entrance = Entrance::new().await?;
            servers.push(format!("http://{}", entrance.address));
            self.network.relay(entrance, *member, Link::Store(replica), &[]);
        }
        if !servers.is_empty() {
            servers.rotate_left(replica);
            up.args(["--store", "etcd", "--etcd-servers", &servers.join(",")]);
            up.arg(format!("--etcd-compaction-interval={COMPACTION_INTERVAL:?}"));
        }
        let entrance = Entrance::new().await?;
        self.entrances.push(entrance.address);
        self.network.relay(entrance, address, Link::Clients(replica), &[]);
        self.replicas.push(Daemon::new(name, up, &self.folder)?);
        Ok(())
    }

    pub fn daemons(&self) -> impl Iterator<Item = &Daemon> {
        self.replicas.iter().chain(&self.members)
    }

    /// All at once, so that the replicas wait for etcd and then race to set it up.
    pub async fn start(&self) -> Result<()> {
        self.daemons().try_for_each(Daemon::start)?;
        let kubeconfig = self.homes.join("coracle-0/kubeconfig");
        wait::until("coracle writes its kubeconfig", PATIENCE, async || Ok(kubeconfig.exists())).await?;
        let Kubeconfig { authority, user, .. } = Kubeconfig::read(&kubeconfig)?;
        let identity = Identity::from_pem(user.certificate.as_bytes(), user.key.as_bytes())?;
        let tls = ClientTls::new(Trust::Authorities(authority.as_bytes()), Some(identity))?;
        self.credentials.get_or_init(|| tls);
        self.recovered().await
    }

    pub fn client(&self) -> Result<Client> {
        self.client_of("https", &self.entrances)
    }

    /// Speaks to etcd's members, past the relays.
    pub fn etcd_client(&self) -> Result<Client> {
        self.client_of("http", &self.member_addresses)
    }

    fn client_of(&self, scheme: &str, addresses: &[SocketAddr]) -> Result<Client> {
        let tls = self.credentials.get().context("the cluster has not started")?;
        let urls = addresses.iter().map(|address| format!("{scheme}://{address}").parse());
        Ok(Client::new(urls.collect::<Result<Vec<_>, _>>()?.into_iter().map(|url| Dialer::new(url, tls.clone()))))
    }

    /// Waits until every member is healthy, and every replica is ready and up to date.
    pub async fn recovered(&self) -> Result<()> {
        let (members, replicas) = (self.etcd_client()?, self.client()?);
        let checks = [(&members, "/health"), (&replicas, "/api/v1/namespaces/default"), (&replicas, "/readyz")];
        for (client, path) in checks {
            for server in 0..client.replicas() {
                let answer = client.insist(server, Method::GET, path, &Value::Null).await?;
                ensure!(answer.code == 200, "{path} on server {server}: {answer}");
            }
        }
        Ok(())
    }

    /// Gives up on `work` as soon as a program ends without having been killed.
    pub async fn while_up<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = Box::pin(work);
        loop {
            let outcome = timeout(RETRY_PAUSE, &mut work).await;
            self.daemons().try_for_each(Daemon::ensure_no_exit)?;
            if let Ok(outcome) = outcome {
                return outcome;
            }
        }
    }

    pub fn check_logs(&self) -> Result<()> {
        self.replicas.iter().try_for_each(Daemon::ensure_no_panic)
    }

    pub async fn stop_and_keep_data(&self) -> Result<()> {
        // One that has exited by itself is the failure that is being reported.
        self.daemons().for_each(|daemon| _ = daemon.kill());
        let Some(disk) = &self.disk else { return Ok(()) };
        tokio::process::Command::new("cp").arg("-R").arg(disk.path.join("coracle-0")).arg(&self.folder).run().await
    }
}
