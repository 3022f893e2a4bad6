//! Credentials that change while a client runs: a Pod's files, and the answers of plugins.
#![cfg(unix)]

use std::{fs, os::unix::fs::symlink, path::Path, sync::Arc, time::Duration};

use coracle_client::{Client, Error, config::Loader};
use coracle_pki::Subject;
use coracle_transport::Peer;
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    front::Front,
    kubeconfig,
    support::{Call, Lab, Tap, map, refusal},
};

const V1: &str = "client.authentication.k8s.io/v1";

async fn call(client: &Client) -> Result<(), Error> {
    client.all::<Namespace>().get("default").await.map(drop)
}

/// A tap that lets in one token, and the means to change which.
fn demanding(lab: &Lab, token: &'static str) -> (Tap, Arc<Mutex<&'static str>>) {
    let wanted = Arc::new(Mutex::new(token));
    let current = wanted.clone();
    let tap = Tap::with(lab, move |call: Call| {
        let is_valid = call.request.headers()["authorization"] == format!("Bearer {}", current.lock());
        async move { if is_valid { call.forward().await } else { refusal(401, "Unauthorized", "Unauthorized") } }
    });
    (tap, wanted)
}

/// Publishes files as the kubelet does: each is a link through `..data`, which is swapped.
fn project(folder: &Path, token: &str, roots: &str) {
    let version = tempfile::tempdir_in(folder).unwrap().keep();
    for (name, content) in [("token", token), ("ca.crt", roots)] {
        fs::write(version.join(name), content).unwrap();
        let _exists = symlink(Path::new("..data").join(name), folder.join(name));
    }
    symlink(version, folder.join("..next")).unwrap();
    fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
}

fn in_pod(lab: &Lab, front: &Front) -> Client {
    let (host, port) = (front.address.ip().to_string(), front.address.port().to_string());
    let variables = [("KUBERNETES_SERVICE_HOST", host), ("KUBERNETES_SERVICE_PORT", port)];
    let config = Loader::new().variables(variables).service_account(lab.folder()).load().unwrap();
    assert_eq!(config.server.to_string(), format!("https://{}/", front.address));
    Client::new(config).unwrap()
}

#[tokio::test]
async fn a_pod_reaches_a_service_host_in_ipv6() {
    let Ok(listener) = TcpListener::bind("[::1]:0").await else {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    };
    let lab = Lab::new().await;
    let front = Front::on(listener, "::1", &demanding(&lab, "first").0);
    project(lab.folder(), "first", front.roots());
    call(&in_pod(&lab, &front)).await.unwrap();
}

#[tokio::test]
async fn calls_go_on_when_the_token_is_swapped_and_the_authority_rotates() {
    let lab = Lab::new().await;
    let (tap, wanted) = demanding(&lab, "first");
    let front = Front::new(&tap).await;
    project(lab.folder(), "first\n", front.roots());
    let client = in_pod(&lab, &front);
    call(&client).await.unwrap();

    project(lab.folder(), "second", front.roots());
    *wanted.lock() = "second";
    client.namespaced(&lab.namespace).create(&map("written-once", "")).await.unwrap();
    assert_eq!(front.peers.lock().len(), 1);

    let address = front.address;
    front.stop().await;
    let front = Front::on(TcpListener::bind(address).await.unwrap(), "127.0.0.1", &tap);
    project(lab.folder(), "second", front.roots());
    call(&client).await.unwrap();

    *wanted.lock() = "third";
    assert!(call(&client).await.unwrap_err().is_unauthorized());
}

#[tokio::test]
async fn a_token_file_is_read_again_before_the_old_token_fails_and_a_bad_read_keeps_it() {
    let lab = Lab::new().await;
    let tap = Tap::new(&lab);
    let front = Front::new(&tap).await;
    project(lab.folder(), "first", front.roots());
    let client = in_pod(&lab, &front);
    for (in_file, sent) in [("", "Bearer first"), ("\u{feff}second\r\n", "Bearer second")] {
        project(lab.folder(), in_file, front.roots());
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(10)).await;
        tokio::time::resume();
        call(&client).await.unwrap();
        assert_eq!(tap.seen("").pop().unwrap().headers["authorization"], sent);
    }
}

/// A client whose plugin notes each run in `runs`, and prints the file `answer`.
fn with_plugin(lab: &Lab, front: &Front, changes: Value) -> Client {
    let script = r#"cd "$FOLDER" && echo "$KUBERNETES_EXEC_INFO" >> runs && cat answer"#;
    let mut exec = json!({
        "apiVersion": V1, "command": "sh", "args": ["-c", script], "interactiveMode": "Never",
        "env": [{"name": "FOLDER", "value": lab.folder()}],
    });
    exec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(lab.folder().join("ca.crt"), front.roots()).unwrap();
    let cluster = json!({
        "server": format!("https://{}", front.address), "certificate-authority": "ca.crt",
        "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}],
    });
    let path = kubeconfig::write(lab.folder(), "plugin", &kubeconfig::single(cluster, json!({"exec": exec})));
    Client::new(Loader::new().kubeconfig(path).load().unwrap()).unwrap()
}

fn answer(lab: &Lab, status: Value) {
    let credential = json!({"apiVersion": V1, "kind": "ExecCredential", "status": status});
    fs::write(lab.folder().join("answer"), credential.to_string()).unwrap();
}

fn runs(lab: &Lab) -> Vec<Value> {
    fs::read_to_string(lab.folder().join("runs")).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_plugin_runs_once_for_all_and_again_when_its_token_expires_or_is_refused() {
    let lab = Lab::new().await;
    let (tap, wanted) = demanding(&lab, "first");
    let front = Front::new(&tap).await;
    let client = with_plugin(&lab, &front, json!({"provideClusterInfo": true}));
    answer(&lab, json!({"token": "first", "expirationTimestamp": "2000-01-01T00:00:00Z"}));
    call(&client).await.unwrap();
    let told = &runs(&lab)[0]["spec"];
    assert_eq!((&told["interactive"], &told["cluster"]["config"]), (&json!(false), &json!({"audience": "shop"})));
    assert_eq!(told["cluster"]["server"], format!("https://{}", front.address));

    for (token, expected_runs) in [("first", 2), ("second", 3)] {
        answer(&lab, json!({"token": token}));
        *wanted.lock() = token;
        try_join_all((0..8).map(|_| call(&client))).await.unwrap();
        assert_eq!(runs(&lab).len(), expected_runs);
    }
}

#[tokio::test]
async fn a_plugin_can_give_a_certificate() {
    let lab = Lab::new().await;
    let front = Front::new(&Tap::new(&lab)).await;
    let ada = front.authority.issue_client("ada", None).unwrap();
    answer(&lab, json!({"clientCertificateData": ada.certificate, "clientKeyData": ada.key}));
    call(&with_plugin(&lab, &front, json!({}))).await.unwrap();
    let [Peer::Trusted(certificate)] = &front.peers.lock()[..] else { panic!("no certificate was presented") };
    assert_eq!(Subject::of(certificate).unwrap().user, "ada");
}

#[tokio::test]
async fn a_broken_plugin_is_explained_without_quoting_it() {
    let lab = Lab::new().await;
    let front = Front::new(&Tap::new(&lab)).await;
    let printing = |text: &str| json!({"args": ["-c", format!("echo '{text}'")]});
    for (changes, status, expected) in [
        (json!({"command": "./absent", "installHint": "Ask Ada."}), json!({}), "is not installed. Ask Ada."),
        (json!({"args": ["-c", "echo hunter2; exit 3"]}), json!({}), "failed (exit status: 3)"),
        (printing("token: [hunter2"), json!({}), "did not print an ExecCredential"),
        (json!({"apiVersion": format!("{V1}beta1")}), json!({"token": "hunter2"}), "did not print an ExecCredential"),
        (json!({}), json!({}), "neither a token nor a certificate"),
        (json!({}), json!({"clientKeyData": "hunter2"}), "only one of"),
        (json!({}), json!({"clientCertificateData": "hunter2", "clientKeyData": "hunter2"}), "not a private key"),
        (json!({}), json!({"token": "hunter2\nx: y"}), "a header cannot hold"),
        (json!({}), json!({"token": "a", "expirationTimestamp": "hunter2"}), "not a time"),
    ] {
        answer(&lab, status);
        let error = call(&with_plugin(&lab, &front, changes)).await.unwrap_err();
        assert!(error.to_string().contains(expected) && !format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}
