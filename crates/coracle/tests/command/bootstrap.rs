//! `coracle bootstrap` and `up --bootstrap`, with the `coracle join` that they print.

use std::{
    fs::{self, File},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Process, Server, client_of, coracle, document, eventually, folder, refusal, up};

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/manifests/bootstrap.yaml");
const ACCOUNT: &str = "system:serviceaccount:kube-system:coracle-bootstrap";
const BESIDE: [&str; 2] = ["--bootstrap", "127.0.0.1:0"];

/// A cluster, and a folder that holds its files and those of its nodes.
struct Site {
    server: Server,
    home: TempDir,
}

impl Site {
    fn start(flags: &[&str]) -> Self {
        Self::of(folder(), |home| up(home, flags))
    }

    fn of(home: TempDir, command: impl FnOnce(&Path) -> Command) -> Self {
        let log = File::create(home.path().join("up.log")).unwrap();
        Self { server: Server::of(command(home.path()).stderr(log)), home }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn bootstrap(&self, words: &str) -> Command {
        let mut command = coracle(&["bootstrap"]);
        command.args(words.split(' ')).current_dir(&self.home).env("KUBECONFIG", self.path("kubeconfig"));
        command
    }

    fn print(&self, words: &str) -> String {
        let Output { status, stdout, stderr } = self.bootstrap(words).output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// A printed line, in a shell.
    fn join(&self, line: &str, dir: &str) -> Command {
        assert_eq!(line.lines().count(), 1, "{line}");
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("coracle() {{ exec \"$0\" \"$@\"; }}; {} --dir {dir}", line.trim_end()));
        shell.arg(env!("CARGO_BIN_EXE_coracle")).current_dir(&self.home).env_clear().stdin(Stdio::null());
        shell
    }

    /// Whom the API server takes the new kubeconfig for.
    async fn joined_user(&self, line: &str, dir: &str) -> String {
        let Output { status, stderr, .. } = self.join(line, dir).output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        let client = client_of(self.path(dir).join("kubeconfig").to_str().unwrap());
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let request = hyper::Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews")
            .header("content-type", "application/json");
        let review = document(&client, request.body(review.to_string().into()).unwrap()).await;
        review["status"]["userInfo"]["username"].as_str().unwrap().into()
    }

    fn is_refused(&self, line: &str, dir: &str) -> bool {
        self.join(line, dir).output().unwrap().status.code() == Some(1) && !self.path(dir).join("kubeconfig").exists()
    }
}

#[tokio::test]
async fn the_printed_line_joins_one_machine_once() {
    let mut site = Site::start(&BESIDE);
    let line = site.print("token --node worker-1");
    assert!(line.starts_with("coracle join --server 127.0.0.1:") && line.contains(" --ca-pin sha256:"), "{line}");
    assert_eq!(site.joined_user(&line, "first").await, "system:node:worker-1");
    assert!(!site.path("first/kube-proxy.crt").exists());
    assert!(site.is_refused(&line, "second"));

    assert!(site.server.process.end_with(Signal::TERM).success());
    let (log, secret) = (site.read("up.log"), line.trim_end().rsplit('.').next().unwrap());
    assert!(log.lines().any(|line| line.contains("INFO") && line.contains("worker-1")), "{log}");
    assert!(log.contains("spent") && !log.contains(secret) && !log.contains("loopback"), "{log}");
}

#[tokio::test]
async fn an_enrolled_key_joins_until_it_is_replaced_or_removed() {
    let site = Site::start(&BESIDE);
    fs::write(site.path("machine.pub"), site.print("keygen machine.key").replace('\n', "\r\n")).unwrap();
    assert_eq!(fs::metadata(site.path("machine.key")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(refusal(&mut site.bootstrap("keygen machine.key")).contains("exists"));
    let old = site.print("enroll --node metal --key machine.pub");
    assert_eq!(site.joined_user(&old, "first").await, "system:node:metal");

    site.print("keygen it's;new");
    assert!(refusal(&mut site.bootstrap("enroll --node metal --key it's;new")).contains("--replace"));
    let new = site.print("enroll --node metal --key it's;new --replace");
    assert!(site.is_refused(&old, "second"));
    assert_eq!(site.joined_user(&new, "second").await, "system:node:metal");

    assert_eq!(site.print("enroll --node metal --remove"), "");
    assert!(site.is_refused(&new, "third"));
    assert!(refusal(&mut site.bootstrap("enroll --node metal --remove")).contains("metal is not enrolled"));
}

#[tokio::test]
async fn serve_needs_only_the_manifests_rbac_and_takes_an_rsa_authority() {
    let home = folder();
    fs::write(home.path().join("ca.crt"), include_str!("envtest/keys/rsa-ca.crt")).unwrap();
    fs::write(home.path().join("ca.key"), include_str!("envtest/keys/rsa.key")).unwrap();
    let site = Site::of(home, |home| up(home, &["-f", MANIFEST]));
    let serve = || {
        let flags = "--ca-cert ca.crt --ca-key ca.key --listen 127.0.0.1:0 --kube-proxy --lifetime 1h";
        let mut command = site.bootstrap(&format!("serve {flags} --as {ACCOUNT}"));
        let log = File::options().create(true).append(true).open(site.path("serve.log")).unwrap();
        let (process, [line]) = Process::start(command.stderr(log));
        assert!(line.starts_with("Bootstrap is at https://127.0.0.1:"), "{line}");
        process
    };
    // The second start finds what the first has published.
    assert!(serve().end_with(Signal::INT).success());
    let mut server = serve();

    site.print("keygen machine.key");
    let by_key = site.print("enroll --node metal --key machine.key");
    assert_eq!(site.joined_user(&by_key, "metal").await, "system:node:metal");
    for dir in ["earlier", "worker"] {
        assert_eq!(site.joined_user(&site.print("token --node worker"), dir).await, "system:node:worker");
    }
    let proxy = coracle_pki::Certificate::from_pem(site.read("worker/kube-proxy.crt").as_bytes()).unwrap();
    assert_eq!(proxy.validity.end.duration_since(std::time::SystemTime::now()).unwrap().as_secs().div_ceil(7200), 1);

    fs::write(site.path("hosts"), "").unwrap();
    let mut follow = coracle(&["join", "--follow", "--dir", "worker", "--hosts-file", "hosts"]);
    let _follower = Process(follow.current_dir(&site.home).spawn().unwrap());
    let node = json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"},
        "status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]},
    });
    let nodes = site.server.api("nodes", "").await;
    nodes.create(&node).await.unwrap();
    eventually("the node is in the hosts file", async || site.read("hosts").contains("192.0.2.7")).await;

    assert!(server.end_with(Signal::TERM).success());
    let log = site.read("serve.log");
    assert!(log.contains("metal") && !log.to_lowercase().contains("forbidden"), "{log}");
}

#[tokio::test]
async fn on_every_address_the_api_is_certified_for_the_one_that_nodes_are_given() {
    let site = Site::of(folder(), |home| {
        let mut command = coracle(&["up", "--listen", "0.0.0.0:0", "--bootstrap", "127.0.0.2:0", "--dir"]);
        command
            .arg(home)
            .args(["-f", concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/manifests/bootstrap-tokens.yaml")]);
        command
    });
    let public = site.server.api("configmaps", "kube-public").await;
    let is_published =
        async || public.get("cluster-info").await.unwrap()["data"].to_string().contains("https://127.0.0.2:");
    crate::support::eventually("cluster-info names the same address", is_published).await;
    assert_eq!(site.joined_user(&site.print("token --node far"), "far").await, "system:node:far");
    assert!(site.read("far/kubeconfig").contains("https://127.0.0.2:"));
}

#[test]
fn up_says_where_the_service_is_after_its_first_two_lines() {
    let home = folder();
    let (_process, [first, second, third]) = Process::start(&mut up(home.path(), &BESIDE));
    assert!(first.starts_with("Listening on ") && second.starts_with("export KUBECONFIG="));
    assert!(third.starts_with("Bootstrap is at https://127.0.0.1:"), "{third}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_low_soft_limit_on_files_is_raised() {
    let site = Site::of(folder(), |home| {
        let (mut shell, up) = (Command::new("/bin/sh"), up(home, &BESIDE));
        shell.args(["-c", r#"ulimit -S -n 64 && exec "$0" "$@""#]).arg(up.get_program()).args(up.get_args());
        shell
    });
    let limits = fs::read_to_string(format!("/proc/{}/limits", site.server.process.0.id())).unwrap();
    let line = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let mut numbers = line.split_whitespace();
    assert_eq!(numbers.next(), numbers.next(), "{line}");
}

#[test]
fn advertised_addresses_are_printed_and_a_loopback_api_earns_a_warning() {
    let site = Site::start(&[BESIDE[0], BESIDE[1], "--bootstrap-advertise", "join.example:443,[2001:db8::1]:3988"]);
    let line = site.print("token --node far");
    assert!(line.starts_with("coracle join --server 'join.example:443,[2001:db8::1]:3988' --ca-pin "), "{line}");
    assert!(site.read("up.log").contains("an API server on loopback; give --listen"));
}

#[test]
fn giving_a_node_the_control_planes_address_earns_a_warning() {
    let site = Site::start(&[BESIDE[0], BESIDE[1], "--bootstrap-advertise", "join.example,[2001:db8::1]"]);
    site.print("keygen machine.key");
    for (words, warnings) in [
        ("token --node a --san 192.0.2.7,a.example", 0),
        ("token --node join.example", 1),
        ("token --node a --san 127.0.0.1,2001:db8:0::1", 2),
        ("enroll --node a --key machine.key --san join.example", 1),
    ] {
        let Output { status, stderr, .. } = site.bootstrap(words).output().unwrap();
        assert!(status.success(), "{words}");
        assert_eq!(String::from_utf8_lossy(&stderr).matches("pose as the control plane").count(), warnings, "{words}");
    }
}

#[tokio::test]
async fn mistakes_are_explained_in_one_line() {
    let site = Site::start(&[]);
    site.print("keygen other.key");
    fs::write(site.path("rsa.key"), include_str!("envtest/keys/rsa.key")).unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let serve = "serve --ca-cert ca.crt --ca-key ca.key --listen";
    for (words, expected) in [
        ("token --node a", "no bootstrap server has run in this cluster"),
        ("token --node a --ttl 721h", "up to 720h"),
        ("token --node a -n default", "leave out --namespace"),
        ("enroll --node a --key absent", "cannot read \"absent\""),
        ("enroll --node a --key kubeconfig", "coracle bootstrap keygen"),
        ("enroll --node a --key rsa.key", "P-256"),
        ("enroll --node a --key other.key --san a/b", "a/b"),
        ("serve --ca-cert ca.crt --ca-key other.key", "the key does not belong to the certificate"),
        (&format!("{serve} 0.0.0.0:0"), "give --advertise"),
        (&format!("{serve} 127.0.0.1:0 --api-server-ca other.key"), "--api-server-ca"),
        (&format!("{serve} 127.0.0.1:0 --as nobody --log error"), "forbidden"),
        (&format!("{serve} {}", taken.local_addr().unwrap()), "in use"),
    ] {
        let message = refusal(&mut site.bootstrap(words));
        assert!(message.contains(expected), "{words}: {message}");
    }
    for words in ["token --node Upper", "token --node a --ttl 0", "enroll --node a", "enroll --node a --remove --key k"]
    {
        assert_eq!(site.bootstrap(words).output().unwrap().status.code(), Some(2), "{words}");
    }
    assert!(site.server.api("secrets", "kube-system").await.list().await.unwrap().items.is_empty());

    let other = folder();
    let message = refusal(&mut up(other.path(), &["--bootstrap", &taken.local_addr().unwrap().to_string()]));
    assert!(message.contains("in use") && !other.path().join("kubeconfig").exists(), "{message}");
}
