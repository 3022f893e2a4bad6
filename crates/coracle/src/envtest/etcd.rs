//! The `etcd` stand-in. It holds no data: it answers health checks, and tells the API server where the data folder is.

use std::{
    convert::Infallible,
    fs::DirBuilder,
    io::{self, Read, Write},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use hyper::{Request, Response, StatusCode, body::Incoming, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use super::{Arguments, Ending, Program};

const STORAGE_PATH: &str = "/coracle/v1/storage";
/// How long an API server waits for an etcd that was started beside it.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 1 << 16;

pub const PROGRAM: Program = Program {
    name: "etcd",
    version: "etcd stand-in",
    about: "Coracle, standing in for etcd beside its own kube-apiserver. It does not speak etcd's protocol.",
    example: "--data-dir=data --listen-client-urls=http://127.0.0.1:2379",
    telltale: "listen-client-urls",
    flags: &[
        ("data-dir", "DIR", "Where the API server keeps its objects [default: NAME.etcd]"),
        ("listen-client-urls", "URLS", "Where to answer /health [default: http://localhost:2379]"),
        ("name", "NAME", "Names the default data folder [default: default]"),
        ("unsafe-no-fsync", "", "Do not wait for the disk. Writes survive a killed process, but not a power cut"),
    ],
    fixed: &[("initial-cluster-state", "new"), ("client-cert-auth", "false"), ("auto-tls", "false")],
    idle: "auto-compaction-mode auto-compaction-retention backend-batch-interval backend-batch-limit \
           backend-bbolt-freelist-type election-timeout experimental-watch-progress-notify-interval \
           grpc-keepalive-interval grpc-keepalive-min-time grpc-keepalive-timeout heartbeat-interval \
           log-format log-level log-outputs logger \
           max-concurrent-streams max-snapshots max-txn-ops max-wals metrics quota-backend-bytes snapshot-count \
           watch-progress-notify-interval",
    idle_switches: "debug enable-grpc-gateway enable-pprof force-new-cluster pre-vote socket-reuse-address",
    // It has no peers, and no write-ahead log.
    routine: "advertise-client-urls initial-advertise-peer-urls initial-cluster initial-cluster-token \
              listen-peer-urls wal-dir",
    serve,
};

/// What the API server needs to know of etcd's flags.
#[derive(Deserialize, Serialize)]
pub struct Storage {
    pub folder: PathBuf,
    pub syncs: bool,
}

fn serve(arguments: &Arguments, ending: Ending) -> Result<ExitCode> {
    let default = format!("{}.etcd", arguments.last("name").unwrap_or("default"));
    let folder = std::path::absolute(arguments.last("data-dir").unwrap_or(&default))?;
    ensure!(
        !folder.join("member").exists(),
        "--data-dir: {folder:?} holds a real etcd's data, which Coracle cannot read; name another folder"
    );
    let urls = arguments.last("listen-client-urls").unwrap_or("http://localhost:2379").split(',');
    let addresses = urls.map(address).collect::<Result<Vec<_>>>().context("--listen-client-urls")?;
    let storage = Storage { folder, syncs: arguments.last("unsafe-no-fsync") != Some("true") };
    let description = serde_json::to_string(&storage).context("--data-dir")?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let ended = ending.wait()?;
        for address in addresses {
            let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
            tokio::spawn(accept(listener, description.clone()));
        }
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&storage.folder);
        created.with_context(|| format!("--data-dir: cannot create {:?}", storage.folder))?;
        ended.await;
        Ok(ExitCode::SUCCESS)
    })
}

async fn accept(listener: TcpListener, storage: String) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely, which an immediate retry would not cure.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let storage = storage.clone();
        let service = service_fn(move |request| std::future::ready(Ok::<_, Infallible>(answer(&request, &storage))));
        tokio::spawn(async {
            let served = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
            if served.is_err_and(|error| error.is_parse()) {
                tracing::warn!("a client tried etcd's own protocol, which only a real etcd speaks");
            }
        });
    }
}

fn answer(request: &Request<Incoming>, storage: &str) -> Response<String> {
    let (status, body) = match request.uri().path() {
        "/health" | "/livez" | "/readyz" => (StatusCode::OK, r#"{"health":"true","reason":""}"#),
        STORAGE_PATH => (StatusCode::OK, storage),
        _ => (StatusCode::NOT_FOUND, r#"{"message":"this is Coracle, which does not speak etcd's protocol"}"#),
    };
    let mut response = Response::new(body.to_owned());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    response
}

/// No name is resolved.
fn address(url: &str) -> Result<SocketAddr> {
    let address = url.strip_prefix("http://").and_then(|rest| crate::up::address(rest.trim_end_matches('/')).ok());
    address.with_context(|| format!("{url:?} must be like http://127.0.0.1:2379, with an IP address or localhost"))
}

/// Asks the stand-in at `url`. It is `None` if something else answers, such as a real etcd.
pub fn storage(url: &str) -> Result<Option<Storage>> {
    let mut address = address(url)?;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    ensure!(address.ip().is_loopback(), "{url:?} is not a loopback address; the two programs share a folder");
    let deadline = Instant::now() + PATIENCE;
    let reply = loop {
        match fetch(address) {
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            reply => break reply.map_err(|cause| anyhow!("cannot reach {url:?}: {cause}; start etcd first"))?,
        }
    };
    Ok(String::from_utf8_lossy(&reply).split_once("\r\n\r\n").and_then(|(_, body)| serde_json::from_str(body).ok()))
}

/// HTTP/1.0, so that the body is whatever precedes the close.
fn fetch(address: SocketAddr) -> io::Result<Vec<u8>> {
    let (mut socket, mut reply) = (TcpStream::connect(address)?, Vec::new());
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(format!("GET {STORAGE_PATH} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    socket.take(MAX_REPLY_BYTES).read_to_end(&mut reply)?;
    Ok(reply)
}
