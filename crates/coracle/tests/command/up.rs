use std::{collections::BTreeMap, fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path};

use coracle_client::Event;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Server, coracle, eventually, exists, folder, refusal, up};

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect()
}

#[tokio::test]
async fn it_says_where_it_listens_and_keeps_its_secrets_private() {
    let folder = folder();
    let server = Server::start(folder.path(), &[]);
    let [listening, export] = &server.announcement;
    assert!(listening.starts_with("Listening on https://127.0.0.1:") && listening.ends_with(" ms"), "{listening}");
    assert_eq!(*export, format!("export KUBECONFIG={}/kubeconfig", folder.path().display()));
    for name in ["kubeconfig", "ca.key", "data.redb"] {
        assert_eq!(fs::metadata(folder.path().join(name)).unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
    let maps = server.api("configmaps", "default").await;
    eventually("the authority is published", async || exists(&maps, "kube-root-ca.crt").await).await;
    let authority = fs::read_to_string(folder.path().join("ca.crt")).unwrap();
    assert_eq!(maps.get("kube-root-ca.crt").await.unwrap()["data"], json!({"ca.crt": authority}));
}

#[tokio::test]
async fn the_default_folder_is_the_users_state_folder() {
    let home = folder();
    let mut command = coracle(&["up", "--listen", "localhost:0"]);
    let _server = Server::of(command.env("HOME", home.path()).env_remove("XDG_STATE_HOME"));
    assert!(home.path().join(".local/state/coracle/kubeconfig").exists());
    assert!(!home.path().join(".kube").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signal_ends_open_watches_and_withdraws_the_kubeconfig() {
    for signal in [Signal::TERM, Signal::INT] {
        let folder = folder();
        let mut server = Server::start(folder.path(), &[]);
        let mut watch = server.api("secrets", "").await.watch().await.unwrap();
        assert!(server.process.end_with(signal).success());
        assert!(watch.next().await.is_none());
        assert!(!folder.path().join("kubeconfig").exists());
    }
}

#[tokio::test]
async fn acknowledged_writes_and_the_authority_survive_sigkill() {
    let folder = folder();
    let mut server = Server::start(folder.path(), &[]);
    let created = server.api("secrets", "default").await.create(&json!({"metadata": {"name": "kept"}})).await.unwrap();
    let authority = fs::read(folder.path().join("ca.crt")).unwrap();
    server.process.end_with(Signal::KILL);

    let server = Server::start(folder.path(), &[]);
    let secrets = server.api("secrets", "default").await;
    assert_eq!(secrets.get("kept").await.unwrap(), created);
    assert_eq!(fs::read(folder.path().join("ca.crt")).unwrap(), authority);
    let mut watch = secrets.watch().after(&secrets.list().await.unwrap().resource_version).await.unwrap();
    let later = secrets.create(&json!({"metadata": {"name": "later"}})).await.unwrap();
    assert!(matches!(watch.next().await, Some(Ok(Event::Added(object))) if object == later));
    let [before, after] =
        [created, later].map(|object| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap());
    assert!(before < after);
}

#[tokio::test]
async fn the_memory_store_keeps_nothing() {
    let folder = folder();
    let mut server = Server::start(folder.path(), &["--store", "memory"]);
    server.api("secrets", "default").await.create(&json!({"metadata": {"name": "lost"}})).await.unwrap();
    server.process.end_with(Signal::TERM);
    assert_eq!(Vec::from_iter(contents(folder.path()).into_keys()), ["lock"]);
}

#[test]
fn a_busy_port_is_named() {
    let (folder, taken) = (folder(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let message = refusal(coracle(&["up", "--listen", &address, "--dir"]).arg(folder.path()));
    assert!(message.contains(&format!("{address} is in use")) && message.contains("port 0"), "{message}");
}

#[tokio::test]
async fn a_locked_folder_is_left_to_its_owner() {
    let folder = folder();
    let server = Server::start(folder.path(), &[]);
    let kubeconfig = fs::read(folder.path().join("kubeconfig")).unwrap();
    let message = refusal(&mut up(folder.path(), &[]));
    assert!(message.contains("in use by another Coracle"), "{message}");
    assert_eq!(fs::read(folder.path().join("kubeconfig")).unwrap(), kubeconfig);
    assert!(exists(&server.api("namespaces", "").await, "default").await);
}

#[tokio::test]
async fn damaged_files_are_reported_and_left_untouched() {
    for (name, advice) in [("data.redb", "restore it from a backup"), ("ca.key", "remove both")] {
        let folder = folder();
        Server::start(folder.path(), &[]).process.end_with(Signal::TERM);
        let whole = fs::read(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name), &whole[..whole.len() / 3]).unwrap();
        let damaged = fs::read(folder.path().join(name)).unwrap();
        let message = refusal(&mut up(folder.path(), &[]));
        assert!(message.contains(name) && message.contains(advice), "{message}");
        assert!(contents(folder.path())[name] == damaged, "{name} was changed");
    }
}

#[test]
fn flags_that_cannot_be_honoured_are_refused() {
    let folder = folder();
    for (flags, expected) in [
        (&["--controllers", "*,-deployment"][..], "\"deployment\" is not one of Coracle's controllers"),
        (&["--disable-admission-plugins", "Nonesuch"], "\"Nonesuch\" is not an admission plugin"),
        (&["--enable-garbage-collector=false", "--controllers", "garbagecollector"], "both turned off and named"),
        (&["--enable-admission-plugins", "EventRateLimit"], "lacks the admission plugin EventRateLimit"),
        (&["--service-route", "hook=127.0.0.1"], "NAMESPACE/NAME=HOST:PORT"),
        (&["--service-cluster-ip-range", "10.0.0.0"], "--service-cluster-ip-range: expected a CIDR"),
        (&["--event-ttl", "soon"], "must be a duration"),
        (&["--token-auth-file", "/no/such/file"], "cannot read"),
        (&["--store", "tape"], "invalid value 'tape'"),
    ] {
        let output = up(folder.path(), flags).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn flags_reach_the_server() {
    let folder = folder();
    let ranges = ["--service-cluster-ip-range", "192.0.2.0/24", "--service-node-port-range", "40000-40000"];
    let server = Server::start(folder.path(), &[&ranges[..], &["--event-ttl", "1s"]].concat());
    let service = json!({"metadata": {"name": "s"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    let spec = server.api("services", "default").await.create(&service).await.unwrap()["spec"].take();
    assert!(
        spec["clusterIP"].as_str().unwrap().starts_with("192.0.2.") && spec["ports"][0]["nodePort"] == 40000,
        "{spec}"
    );
    let events = server.api("events", "default").await;
    events.create(&json!({"metadata": {"name": "e"}, "involvedObject": {"namespace": "default"}})).await.unwrap();
    eventually("the event expires", async || !exists(&events, "e").await).await;
}

#[tokio::test]
async fn an_admission_plugin_can_be_turned_off() {
    let folder = folder();
    let server = Server::start(folder.path(), &["--disable-admission-plugins", "ServiceAccount,NamespaceLifecycle"]);
    server.api("configmaps", "nowhere").await.create(&json!({"metadata": {"name": "stray"}})).await.unwrap();
}
