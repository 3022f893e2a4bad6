use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, ExitStatus, Output, Stdio},
    time::Duration,
};

use coracle_client::{Api, Client, config::Loader};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn coracle(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_coracle"));
    command.args(arguments).env_remove("CORACLE_LOG").stdin(Stdio::null());
    command
}

pub fn up(folder: &Path, flags: &[&str]) -> Command {
    let mut command = coracle(&["up", "--listen", "127.0.0.1:0"]);
    command.arg("--dir").arg(folder).args(flags);
    command
}

pub fn folder() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// The one line that a command fails with.
pub fn refusal(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert_eq!((status.code(), &*stdout, message.lines().count()), (Some(1), &b""[..], 1), "{message}");
    message
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap_or_else(|_| panic!("it never happened that {what}"));
}

/// A process that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// Also returns the first lines of its standard output.
    pub fn start<const LINES: usize>(command: &mut Command) -> (Self, [String; LINES]) {
        let mut process = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        let lines = std::array::from_fn(|_| lines.next().expect("the process ended early").unwrap());
        (process, lines)
    }

    pub fn end_with(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        self.0.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A `coracle up` that is ready.
pub struct Server {
    pub process: Process,
    pub announcement: [String; 2],
    pub client: Client,
}

impl Server {
    pub fn start(folder: &Path, flags: &[&str]) -> Self {
        Self::of(&mut up(folder, flags))
    }

    pub fn of(command: &mut Command) -> Self {
        let (process, announcement) = Process::start::<2>(command);
        let kubeconfig = announcement[1].strip_prefix("export KUBECONFIG=").unwrap().trim_matches('\'');
        Self { client: client_of(kubeconfig), process, announcement }
    }

    pub async fn api(&self, resource: &str, namespace: &str) -> Api<Value> {
        let discovery = self.client.rediscover().await.unwrap();
        self.client.dynamic(&discovery.by_name(resource).unwrap().resource).within(namespace).reading()
    }
}

pub async fn exists(api: &Api<Value>, name: &str) -> bool {
    api.get(name).optional().await.unwrap().is_some()
}

pub fn client_of(kubeconfig: &str) -> Client {
    let mut config = Loader::new().kubeconfig(kubeconfig).load().unwrap();
    config.proxy = None;
    Client::new(config).unwrap()
}

/// The status code of a GET.
pub async fn status_of(client: &Client, path: &str) -> u16 {
    match client.send(hyper::Request::get(path).body(Vec::new()).unwrap()).await {
        Ok(response) => response.status().as_u16(),
        Err(error) => error.status().unwrap_or_else(|| panic!("{error}")).code,
    }
}

pub async fn document(client: &Client, request: hyper::Request<Vec<u8>>) -> Value {
    let body = client.send(request).await.unwrap().into_body().read(usize::MAX).await;
    serde_json::from_slice(&body.unwrap().unwrap()).unwrap()
}
