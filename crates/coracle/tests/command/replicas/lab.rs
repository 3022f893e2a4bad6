//! A real etcd, and replicas on it.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, Server, eventually, folder, up};

pub struct Etcd {
    pub url: String,
    process: Process,
    folder: TempDir,
}

impl Etcd {
    /// `None` if there is no etcd to test with.
    pub async fn start(flags: &[&str]) -> Option<Self> {
        const ANY: &str = "http://127.0.0.1:0";
        let (given, folder) = (std::env::var_os("CORACLE_TEST_ETCD"), folder());
        let log = folder.path().join("log");
        let mut command = Command::new(given.as_deref().unwrap_or("etcd".as_ref()));
        for flag in ["listen-client-urls", "advertise-client-urls", "listen-peer-urls", "initial-advertise-peer-urls"] {
            command.arg(format!("--{flag}={ANY}"));
        }
        command.arg(format!("--initial-cluster=default={ANY}"));
        command.args(["--data-dir=etcd", "--enable-grpc-gateway=false", "--unsafe-no-fsync"]).args(flags);
        command.current_dir(&folder).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let mut process = match command.spawn() {
            Err(cause) if cause.kind() == ErrorKind::NotFound && given.is_none() => {
                eprintln!("skipped: there is no etcd on PATH, and CORACLE_TEST_ETCD is not set");
                return None;
            }
            spawned => Process(spawned.expect("cannot run etcd")),
        };
        let mut url = None;
        eventually("etcd serves", async || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "{log}");
            let mut serving = log.lines().filter(|line| line.contains("serving client traffic"));
            let entry = serving.find_map(|line| serde_json::from_str::<Value>(line).ok());
            url = entry.and_then(|entry| Some(format!("http://{}", entry["address"].as_str()?)));
            url.is_some()
        })
        .await;
        Some(Self { url: url?, process, folder })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }

    pub fn up(&self, folder: &Path, flags: &[&str]) -> Command {
        let mut command = up(folder, &["--store", "etcd", "--etcd-servers", &self.url]);
        command.args(flags);
        command
    }

    /// `name` is its folder's.
    pub fn replica(&self, name: &str, flags: &[&str]) -> Server {
        Server::of(&mut self.up(&self.folder.path().join(name), flags))
    }

    /// Two that start at the same moment.
    pub fn pair(&self, flags: &[&str]) -> [Server; 2] {
        let runtime = tokio::runtime::Handle::current();
        let start = |name| {
            let _entered = runtime.enter();
            self.replica(name, flags)
        };
        std::thread::scope(|scope| {
            ["a", "b"].map(|name| scope.spawn(move || start(name))).map(|start| start.join().unwrap())
        })
    }

    pub fn file_of(&self, replica: &str, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(replica).join(name)).unwrap()
    }
}

impl Server {
    /// Such as `127.0.0.1:6443`.
    pub fn address(&self) -> &str {
        self.announcement[0].split(['/', ',']).nth(2).unwrap()
    }

    /// The status code and the body.
    pub async fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.call_with(hyper::Request::builder(), method, path, body).await
    }

    pub async fn call_with(
        &self,
        request: hyper::http::request::Builder,
        method: &str,
        path: &str,
        body: &Value,
    ) -> (u16, Value) {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        let request = request.method(method).uri(path).header("content-type", media).body(body).unwrap();
        match self.client.send(request).await {
            Ok(response) => {
                let code = response.status().as_u16();
                let body = response.into_body().read(usize::MAX).await.unwrap().unwrap();
                (code, serde_json::from_slice(&body).unwrap_or_default())
            }
            Err(error) => {
                let status = error.status().unwrap_or_else(|| panic!("{error}"));
                (status.code, json!({"message": status.message}))
            }
        }
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        self.call("GET", path, &Value::Null).await
    }

    pub async fn create(&self, path: &str, object: Value) -> Value {
        let (code, created) = self.call("POST", path, &object).await;
        assert_eq!(code, 201, "{created}");
        created
    }
}
