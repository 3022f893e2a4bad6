//! Starts the stand-ins as envtest does.

use std::{
    fs,
    io::{Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use coracle_client::{Api, Client, Config, ResourceType, config::Material};
use coracle_pki::{Authority, Credentials};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, coracle, eventually, folder};

/// The folder and the addresses of an etcd and an API server, which may or may not be running.
pub struct Plane {
    folder: TempDir,
    pub etcd_address: SocketAddr,
    pub address: SocketAddr,
    pub server_authority: String,
    pub clients: Authority,
}

impl Plane {
    pub fn new() -> Self {
        let [servers, clients, signer] =
            ["servers", "clients", "signer"].map(|name| Authority::generate(name).unwrap());
        let (etcd_address, address) = (free_address(), free_address());
        let server_authority = servers.credentials().certificate.clone();
        let plane = Self { folder: folder(), etcd_address, address, server_authority, clients };
        let serving = servers.issue_server("localhost", &[address.ip().to_string()]).unwrap();
        for (name, Credentials { certificate, key }) in [("apiserver", &serving), ("sa-signer", signer.credentials())] {
            plane.write(&format!("{name}.crt"), certificate);
            plane.write(&format!("{name}.key"), key);
        }
        plane.write("client-ca.crt", &plane.clients.credentials().certificate);
        assert!(coracle(&["envtest"]).arg(plane.path("bin")).output().unwrap().status.success());
        plane
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("state/coracle/envtest.log")).unwrap_or_default()
    }

    /// `program` is relative to the folder of links.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.path("bin").join(program));
        for name in ["CORACLE_LOG", "CORACLE_LOG_FILE", "CORACLE_CONTROLLERS", "CORACLE_OUTLIVE_PARENT"] {
            command.env_remove(name);
        }
        command
            .env("XDG_STATE_HOME", self.path("state"))
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .process_group(0);
        command
    }

    pub fn etcd_flags(&self) -> Vec<String> {
        let url = format!("http://{}", self.etcd_address);
        let urls =
            ["advertise-client-urls", "listen-client-urls", "listen-peer-urls"].map(|name| format!("--{name}={url}"));
        [&urls[..], &["--data-dir=data".into(), "--unsafe-no-fsync=true".into()]].concat()
    }

    /// envtest's, less those that `changes` replace.
    pub fn flags(&self, changes: &[&str]) -> Vec<String> {
        let (host, port) = (self.address.ip(), self.address.port());
        let defaults = format!(
            "--allow-privileged=true --authorization-mode=RBAC --bind-address={host} --cert-dir=. \
             --client-ca-file=client-ca.crt --disable-admission-plugins=ServiceAccount --etcd-servers=http://{} \
             --secure-port={port} --service-account-issuer=https://{host}:{port}/ \
             --service-account-key-file=sa-signer.crt --service-account-signing-key-file=sa-signer.key \
             --service-cluster-ip-range=10.0.0.0/24",
            self.etcd_address
        );
        let is_kept = |flag: &&str| changes.iter().all(|change| change.split('=').next() != flag.split('=').next());
        defaults.split(' ').filter(is_kept).chain(changes.iter().copied()).map(String::from).collect()
    }

    pub fn api_server(&self, changes: &[&str]) -> Command {
        let mut command = self.command("kube-apiserver");
        command.args(self.flags(changes));
        command
    }

    pub async fn start_etcd(&self) -> Process {
        let process = listening(self.command("etcd").args(self.etcd_flags()), self.etcd_address).await;
        let (mut socket, mut reply) = (TcpStream::connect(self.etcd_address).unwrap(), String::new());
        socket.write_all(b"GET /health HTTP/1.1\r\nHost: etcd\r\nConnection: close\r\n\r\n").unwrap();
        socket.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200 "), "{reply}");
        process
    }

    pub async fn start_api_server(&self, changes: &[&str]) -> Process {
        listening(&mut self.api_server(changes), self.address).await
    }

    pub async fn start(&self, changes: &[&str]) -> [Process; 2] {
        [self.start_etcd().await, self.start_api_server(changes).await]
    }

    pub fn client(&self, sign: impl FnOnce(&mut Config)) -> Client {
        let mut config = Config::new(&format!("https://{}", self.address)).unwrap();
        (config.authority, config.proxy, config.retries) = (Some(inline(&self.server_authority)), None, 0);
        sign(&mut config);
        Client::new(config).unwrap()
    }

    pub fn user(&self, name: &str, group: &str) -> Client {
        let Credentials { certificate, key } = self.clients.issue_client(name, Some(group)).unwrap();
        self.client(|config| config.certificate = Some((inline(&certificate), inline(&key))))
    }

    pub fn admin(&self) -> Client {
        self.user("admin", "system:masters")
    }

    pub fn bearer(&self, token: &str) -> Client {
        self.client(|config| config.token = Some(inline(token)))
    }
}

/// A port that is closed again can be taken by anyone, so each gets a loopback address that nobody else uses.
fn free_address() -> SocketAddr {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let own = Ipv4Addr::from_bits(
        0x7f00_0000 | (std::process::id() % 0xfffe + 1) << 8 | (NEXT.fetch_add(1, Ordering::Relaxed) % 250 + 1),
    );
    let listener = TcpListener::bind((own, 0)).or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    listener.unwrap().local_addr().unwrap()
}

pub async fn listening(command: &mut Command, address: SocketAddr) -> Process {
    let mut process = Process(command.spawn().unwrap());
    eventually("it listens", async || {
        assert_eq!(process.0.try_wait().unwrap(), None, "{command:?}");
        TcpStream::connect(address).is_ok()
    })
    .await;
    process
}

pub fn inline(text: &str) -> Material {
    Material::Inline(text.into())
}

pub async fn api(client: &Client, resource: &str, namespace: &str) -> Api<Value> {
    let discovery = client.rediscover().await.unwrap();
    client.dynamic(&discovery.by_name(resource).unwrap().resource).within(namespace).reading()
}

pub async fn who_is(client: &Client) -> coracle_client::Result<Value> {
    let reviews = ResourceType::cluster_scoped("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");
    Ok(client.dynamic(&reviews).reading().create(&json!({})).await?["status"]["userInfo"].take())
}
