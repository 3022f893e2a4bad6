//! Real etcd members. They listen on sockets in a folder of their own, so that no port has to be guessed or kept
//! over a restart, and are reached through relays that can fail on demand.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use coracle_store::{EtcdOptions, HistoryLimits, Store};
use coracle_transport::{ClientTls, Dialer, Pool, Trust, grpc};
use tempfile::TempDir;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, UnixStream},
    sync::watch,
};

use crate::Text;

const PATIENCE: Duration = Duration::from_secs(90);

/// `None`, after saying so, if the test has to be skipped.
fn program() -> Option<OsString> {
    let on_path = || env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join("etcd")).find(|file| file.is_file());
    let found = env::var_os("CORACLE_TEST_ETCD").or_else(|| on_path().map(Into::into));
    if found.is_none() {
        eprintln!("skipped: put etcd on PATH, or name it in CORACLE_TEST_ETCD");
    }
    found
}

pub struct Etcd {
    program: OsString,
    flags: Vec<String>,
    members: Vec<Option<Child>>,
    pub relays: Vec<Relay>,
    pub folder: TempDir,
}

impl Etcd {
    pub async fn start(members: usize, flags: &[&str]) -> Option<Self> {
        let mut etcd = Self::stopped(members, flags).await?;
        (0..members).for_each(|member| etcd.run(member));
        Some(etcd)
    }

    pub async fn stopped(members: usize, flags: &[&str]) -> Option<Self> {
        let (flags, folder) = (flags.iter().map(ToString::to_string).collect(), tempfile::tempdir().unwrap());
        let mut etcd = Self { program: program()?, flags, members: Vec::new(), relays: Vec::new(), folder };
        for member in 0..members {
            etcd.members.push(None);
            etcd.relays.push(etcd.relay(member).await);
        }
        Some(etcd)
    }

    pub fn run(&mut self, member: usize) {
        let peers: Vec<_> = (0..self.members.len()).map(|peer| format!("m{peer}=unix://peer:{peer}")).collect();
        let scheme = if self.flags.iter().any(|flag| flag.starts_with("--cert-file")) { "unixs" } else { "unix" };
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).stdout(Stdio::null()).stderr(Stdio::null());
        command.args([format!("--name=m{member}"), format!("--initial-cluster={}", peers.join(","))]);
        for flag in ["listen-peer-urls", "initial-advertise-peer-urls"] {
            command.arg(format!("--{flag}=unix://peer:{member}"));
        }
        for flag in ["listen-client-urls", "advertise-client-urls"] {
            command.arg(format!("--{flag}={scheme}://client:{member}"));
        }
        if peers.len() == 1 {
            command.args(["--heartbeat-interval=10", "--election-timeout=100"]);
        }
        self.members[member] = Some(command.args(&self.flags).spawn().expect("cannot start etcd"));
    }

    pub fn kill(&mut self, member: usize) {
        if let Some(mut child) = self.members[member].take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Stops the only member, replaces one folder with a copy of another, and starts it again.
    pub fn copy_data(&mut self, from: &str, to: &str) {
        self.kill(0);
        let _ = std::fs::remove_dir_all(self.folder.path().join(to));
        assert!(Command::new("cp").args(["-R", from, to]).current_dir(&self.folder).status().unwrap().success());
        self.run(0);
    }

    pub async fn relay(&self, member: usize) -> Relay {
        Relay::start(self.folder.path().join(format!("client:{member}"))).await
    }

    pub fn options(&self, prefix: &str) -> EtcdOptions {
        let mut options = EtcdOptions::new(self.relays.iter().map(|relay| &relay.url));
        (options.prefix, options.patience) = (prefix.into(), Some(PATIENCE));
        options
    }

    pub async fn store(&self) -> Store<Text> {
        open(&self.options("/coracle")).await
    }

    /// A replica with a relay of its own.
    pub async fn distant_store(&self) -> (Store<Text>, Relay) {
        let (relay, mut options) = (self.relay(0).await, self.options("/coracle"));
        options.servers = vec![relay.url.clone()];
        (open(&options).await, relay)
    }

    /// Writes a key as another program would.
    pub async fn put_raw(&self, key: &str, value: &[u8]) {
        #[derive(prost::Message)]
        struct Put {
            #[prost(string, tag = "1")]
            key: String,
            #[prost(bytes, tag = "2")]
            value: Vec<u8>,
        }
        self.call("Put", grpc::frame(&Put { key: key.into(), value: value.into() })).await;
    }

    pub async fn compact(&self, revision: u64) {
        // A bare number is encoded as a message's first field.
        self.call("Compact", grpc::frame(&revision)).await;
    }

    async fn call(&self, method: &str, frame: bytes::Bytes) {
        let mut dialer = Dialer::new(self.relays[0].url.parse().unwrap(), ClientTls::new(Trust::Anyone, None).unwrap());
        dialer.plain_http2 = true;
        let request =
            http::Request::post(format!("/etcdserverpb.KV/{method}")).header("content-type", grpc::MEDIA_TYPE);
        let response = Pool::new(dialer).send(request.body(frame.into()).unwrap()).await.unwrap();
        assert_eq!(grpc::status_in(response.headers()), None);
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        (0..self.members.len()).for_each(|member| self.kill(member));
    }
}

pub async fn open(options: &EtcdOptions) -> Store<Text> {
    Store::etcd(options, HistoryLimits::default()).await.unwrap()
}

pub async fn refusal(options: &EtcdOptions) -> String {
    let mut options = options.clone();
    options.patience = None;
    let opened = tokio::time::timeout(PATIENCE, Store::<Text>::etcd(&options, HistoryLimits::default())).await;
    opened.expect("it waits in vain").err().expect("it opened").to_string()
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect("it never happened");
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passage {
    Open,
    /// Connections are closed.
    Cut,
    /// Requests pass, and replies are held back.
    OneWay,
    /// On new connections, replies take 50 ms, and come at no more than 320 KiB a second.
    Slow,
}

pub struct Relay {
    pub url: String,
    passage: watch::Sender<Passage>,
}

impl Relay {
    async fn start(socket: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, passage) = (format!("http://{}", listener.local_addr().unwrap()), watch::Sender::new(Passage::Open));
        let state = passage.subscribe();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (socket, state) = (socket.clone(), state.clone());
                tokio::spawn(async move { carry(client, &socket, state).await });
            }
        });
        Self { url, passage }
    }

    pub fn set(&self, passage: Passage) {
        self.passage.send_replace(passage);
    }
}

async fn carry(mut client: tokio::net::TcpStream, socket: &Path, state: watch::Receiver<Passage>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut server = UnixStream::connect(socket).await?;
    let ((mut requests, mut to_client), (mut replies, mut to_server)) = (client.split(), server.split());
    let until = async |wanted: Passage| drop(state.clone().wait_for(|passage| *passage == wanted).await);
    let is_slow = *state.borrow() == Passage::Slow;
    let copying = async {
        let mut buffer = vec![0; 16 << 10];
        while let length @ 1.. = replies.read(&mut buffer).await? {
            if is_slow {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            to_client.write_all(&buffer[..length]).await?;
        }
        io::Result::Ok(())
    };
    let replying = async {
        tokio::select! {
            biased;
            () = until(Passage::OneWay) => until(Passage::Open).await,
            _ = copying => {}
        }
    };
    tokio::select! {
        biased;
        () = until(Passage::Cut) => {}
        () = replying => {}
        _ = io::copy(&mut requests, &mut to_server) => {}
    }
    Ok(())
}
