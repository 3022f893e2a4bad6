use std::{fs, path::Path, process::Command};

use coracle_pki::PrivateKey;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Process, client_of, coracle, document, eventually, folder, refusal, up};

struct Cluster {
    kubeconfig: String,
    _process: Process,
    folder: TempDir,
}

impl Cluster {
    fn start() -> Self {
        let folder = folder();
        let (process, [_, export, _]) =
            Process::start(&mut up(&folder.path().join("cluster"), &["--bootstrap", "127.0.0.1:0"]));
        let kubeconfig = export.strip_prefix("export KUBECONFIG=").unwrap().trim_matches('\'').into();
        Self { kubeconfig, _process: process, folder }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    /// The arguments of the command that `coracle bootstrap` prints.
    fn printed(&self, arguments: &[&str]) -> Vec<String> {
        let line = success(coracle(&["bootstrap"]).args(arguments).args(["--kubeconfig", &self.kubeconfig]));
        line.split_whitespace().skip(1).map(|word| word.trim_matches('\'').into()).collect()
    }
}

fn join(printed: &[String], dir: &str) -> Command {
    let mut command = coracle(&[]);
    command.args(printed).args(["--dir", dir]).env_remove("CORACLE_JOIN_TOKEN");
    command
}

fn success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What it ends with, after its progress.
fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]), "{message}");
    message.lines().last().unwrap().into()
}

/// Removes a flag, and gives its value.
fn take(printed: &mut Vec<String>, flag: &str) -> String {
    let at = printed.iter().position(|word| word == flag).unwrap();
    printed.drain(at..at + 2).next_back().unwrap()
}

async fn user_in(dir: &str) -> String {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = hyper::Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews");
    let request = request.header("content-type", "application/json").body(review.to_string().into()).unwrap();
    let review = document(&client_of(&format!("{dir}/kubeconfig")), request).await;
    review["status"]["userInfo"]["username"].as_str().unwrap().into()
}

#[tokio::test]
async fn the_printed_command_joins_once_and_then_says_so() {
    let cluster = Cluster::start();
    let (printed, dir) = (cluster.printed(&["token", "--node", "one"]), cluster.path("node"));
    assert!(success(&mut join(&printed, &dir)).starts_with("Joined as one."));
    assert_eq!(user_in(&dir).await, "system:node:one");
    assert!(success(&mut join(&printed, &dir)).starts_with("Already joined as one;"));

    let other = cluster.path("other");
    let message = failure(&mut join(&printed, &other));
    assert!(message.contains("(403); check that the token"), "{message}");
    assert!(!message.contains(&take(&mut printed.clone(), "--token")) && !Path::new(&other).exists());
}

#[tokio::test]
async fn the_proof_may_be_a_machine_key_or_a_token_in_a_file_or_a_variable() {
    let cluster = Cluster::start();
    let key = cluster.path("machine.key");
    fs::write(&key, PrivateKey::generate().unwrap().to_pem()).unwrap();
    let mut printed = cluster.printed(&["enroll", "--node", "metal", "--key", &key]);
    take(&mut printed, "--machine-key");
    success(join(&printed, &cluster.path("metal")).args(["--machine-key", &key]));

    let mut printed = cluster.printed(&["token", "--node", "variable"]);
    let token = take(&mut printed, "--token");
    assert!(refusal(&mut join(&printed, &cluster.path("variable"))).contains("a join needs --token"));
    success(join(&printed, &cluster.path("variable")).env("CORACLE_JOIN_TOKEN", token));

    let mut printed = cluster.printed(&["token", "--node", "file"]);
    let text = format!("\u{feff}{}\r\n", take(&mut printed, "--token"));
    fs::write(cluster.path("token"), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    success(join(&printed, &cluster.path("file")).args(["--token-file", &cluster.path("token")]));
    fs::remove_file(cluster.path("token")).unwrap();
    printed.extend(["--token-file".into(), cluster.path("token")]);
    assert!(success(&mut join(&printed, &cluster.path("file"))).starts_with("Already joined as file;"));
    assert!(refusal(join(&printed, &cluster.path("file")).arg("--force")).contains("cannot read"));
    assert!(refusal(&mut join(&printed, &cluster.path("new"))).contains("cannot read"));
    assert!(!Path::new(&cluster.path("new")).exists());
    for node in ["metal", "variable", "file"] {
        assert_eq!(user_in(&cluster.path(node)).await, format!("system:node:{node}"));
    }
}

#[tokio::test]
async fn following_needs_only_the_folder_and_ends_cleanly_on_a_signal() {
    let cluster = Cluster::start();
    let (printed, dir, hosts) =
        (cluster.printed(&["token", "--node", "one"]), cluster.path("node"), cluster.path("hosts"));
    let follow = || coracle(&["join", "--follow", "--dir", &dir, "--hosts-file", &hosts]);
    assert!(refusal(&mut follow()).contains("no node has joined"));
    fs::write(&hosts, "# END coracle hosts\n").unwrap();
    assert!(refusal(join(&printed, &dir).args(["--follow", "--hosts-file", &hosts])).contains("line 1 has a stray"));

    fs::write(&hosts, "127.0.0.1 localhost\n").unwrap();
    success(&mut join(&printed, &dir));
    let (mut follower, []) = Process::start(&mut follow());
    let is_written = async || fs::read_to_string(&hosts).unwrap().starts_with("127.0.0.1 localhost\n# BEGIN coracle");
    eventually("the block is written", is_written).await;
    assert!(follower.end_with(Signal::TERM).success());
}

#[test]
fn flags_that_would_do_nothing_are_refused() {
    let (folder, pin) = (folder(), format!("sha256:{:064}", 0));
    let target = format!("--server 127.0.0.1:1 --ca-pin {pin}");
    for flags in [
        "--token abcdef.0123456789abcdef".into(),
        "--follow --token abcdef.0123456789abcdef".into(),
        "--follow --force".into(),
        "--follow --timeout 1s".into(),
        "--server 127.0.0.1:1 --ca-pin sha256:00".into(),
        format!("{target} --hosts-file hosts"),
        format!("{target} --machine-key key"),
        format!("{target} --token a --token-file b"),
        format!("{target} --token a --node one"),
        format!("{target} --timeout 0"),
    ] {
        let output = coracle(&["join", "--dir", "node"]).args(flags.split(' ')).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{flags}");
    }
}
