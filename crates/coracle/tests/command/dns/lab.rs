//! A cluster with the example manifest, a DNS process on it, and a client.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    process::Command,
    time::Duration,
};

use coracle_cluster::testing::TestCluster;
use hickory_proto::{
    op::{Message, MessageType, OpCode, Query, ResponseCode},
    rr::{Name, RecordType},
};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;
use tokio::{net::UdpSocket, task::block_in_place, time::timeout};

use crate::support::{Process, coracle, eventually};

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);
/// The manifest's account, so that each test also shows that its RBAC is enough.
pub const ACCOUNT: &str = "system:serviceaccount:kube-system:coracle-dns";
/// The manifest's Service, and its address.
pub const OWN_NAME: &str = "kube-dns.kube-system.svc.cluster.local.";
pub const OWN_ADDRESS: &str = "10.96.0.10";

pub async fn cluster() -> TestCluster {
    let cluster = TestCluster::start().await.unwrap();
    cluster.load(include_str!("../../../../../examples/manifests/dns.yaml")).await.unwrap();
    cluster
}

/// It forwards nothing.
pub fn dns(cluster: &TestCluster, flags: &[&str]) -> Command {
    let mut command = coracle(&["dns", "--upstream=none", "--as", ACCOUNT]);
    command.args(flags).env("KUBECONFIG", cluster.kubeconfig_file().unwrap()).env_remove("KUBERNETES_SERVICE_HOST");
    command
}

pub struct Running {
    pub process: Process,
    pub address: SocketAddr,
    health: String,
    log: NamedTempFile,
}

impl Running {
    /// On free ports.
    pub fn start(cluster: &TestCluster, flags: &[&str]) -> Self {
        Self::of(dns(cluster, &["--listen=127.0.0.1:0", "--health-listen=127.0.0.1:0"]).args(flags))
    }

    pub fn of(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let (process, [dns, health]) = block_in_place(|| Process::start(command.stderr(log.reopen().unwrap())));
        Self { process, address: announced(&dns), health: health.split_once("http://").unwrap().1.into(), log }
    }

    pub async fn ready(self) -> Self {
        eventually("it is ready", async || self.status("/readyz") == 200).await;
        self
    }

    pub fn get(&self, path: &str) -> String {
        let (mut socket, mut reply) = (TcpStream::connect(&self.health).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut reply).unwrap();
        reply
    }

    pub fn status(&self, path: &str) -> u16 {
        self.get(path).split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Returns once it has noticed.
    pub async fn terminate(&self) {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
        eventually("it is not ready", async || self.status("/readyz") == 503).await;
    }
}

pub fn announced(line: &str) -> SocketAddr {
    line.strip_prefix("DNS is at ").expect(line).parse().unwrap()
}

/// Asks for a name's IPv4 addresses.
pub async fn ask(server: SocketAddr, name: &str) -> Message {
    let mut query = Message::new(7, MessageType::Query, OpCode::Query);
    query.add_query(Query::query(Name::from_ascii(name).unwrap(), RecordType::A));
    let (socket, mut reply) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), [0; 512]);
    socket.connect(server).await.unwrap();
    socket.send(&query.to_vec().unwrap()).await.unwrap();
    let length = timeout(PATIENCE, socket.recv(&mut reply)).await.unwrap().unwrap();
    Message::from_vec(&reply[..length]).unwrap()
}

pub async fn addresses(server: SocketAddr, name: &str) -> Vec<String> {
    ask(server, name).await.answers.iter().map(|record| record.data.to_string()).collect()
}

/// A server that answers only when a test says so.
pub struct Upstream(UdpSocket);

impl Upstream {
    pub async fn start() -> Self {
        Self(UdpSocket::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    /// Asks `server` for a name, which must arrive here. It is denied after `meanwhile`, and the denial must get back.
    pub async fn is_asked(&self, server: SocketAddr, name: &str, meanwhile: impl Future<Output = ()>) {
        let deny = async {
            let mut packet = [0; 512];
            let (length, sender) = timeout(PATIENCE, self.0.recv_from(&mut packet)).await.unwrap().unwrap();
            let query = Message::from_vec(&packet[..length]).unwrap();
            let mut denial = Message::error_msg(query.id, OpCode::Query, ResponseCode::NXDomain);
            denial.add_queries(query.queries);
            meanwhile.await;
            self.0.send_to(&denial.to_vec().unwrap(), sender).await.unwrap();
        };
        assert_eq!(tokio::join!(ask(server, name), deny).0.response_code, ResponseCode::NXDomain);
    }
}
