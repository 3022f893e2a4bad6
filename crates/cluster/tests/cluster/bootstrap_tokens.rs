//! Kubernetes's own way in: bootstrap tokens, `cluster-info`, and the approval and clean-up of signing requests.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_client::{Api, Client, Config, Patch, ResourceType, config::Material};
use coracle_cluster::{
    Options,
    testing::{TestCluster, wait_for},
};
use serde_json::{Value, json};

const MANIFEST: &str = include_str!("../../../../examples/manifests/bootstrap-tokens.yaml");
const SECRET: &str = "0123456789abcdef";
const GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";
const KUBELET_SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";

async fn start(controllers: &str) -> TestCluster {
    let mut options = Options::default();
    (options.authentication.bootstrap_tokens, options.controllers) = (true, controllers.parse().unwrap());
    // It would refuse a node's request for another's name before the approver saw it.
    options.admission.disable("NodeRestriction").unwrap();
    TestCluster::with(options).await.unwrap()
}

fn secrets(cluster: &TestCluster) -> Api<Value> {
    cluster.client().dynamic(&ResourceType::namespaced("v1", "Secret", "secrets")).within("kube-system").reading()
}

fn public_maps(client: &Client) -> Api<Value> {
    client.dynamic(&ResourceType::namespaced("v1", "ConfigMap", "configmaps")).within("kube-public").reading()
}

fn requests(client: &Client) -> Api<Value> {
    let (kind, plural) = ("CertificateSigningRequest", "certificatesigningrequests");
    client.dynamic(&ResourceType::cluster_scoped("certificates.k8s.io/v1", kind, plural)).reading()
}

/// A token for both usages, but for `changes` to its entries, in which null removes one.
fn token(id: &str, changes: &Value) -> Value {
    let mut data = json!({
        "token-id": id, "token-secret": SECRET,
        "usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
    });
    let entries = data.as_object_mut().unwrap();
    entries.extend(changes.as_object().unwrap().clone());
    entries.retain(|_, value| !value.is_null());
    let name = format!("bootstrap-token-{id}");
    json!({"metadata": {"name": name}, "type": "bootstrap.kubernetes.io/token", "stringData": data})
}

async fn review(cluster: &TestCluster, spec: Value) -> Value {
    let reviews = ResourceType::cluster_scoped("authentication.k8s.io/v1", "TokenReview", "tokenreviews");
    cluster.client().dynamic(&reviews).reading().create(&json!({"spec": spec})).await.unwrap()["status"].take()
}

async fn is_accepted(cluster: &TestCluster, id: &str) -> bool {
    review(cluster, json!({"token": format!("{id}.{SECRET}")})).await["authenticated"] == true
}

fn cluster_in(kubeconfig: &str) -> Value {
    coracle_schema::yaml::parse(kubeconfig.as_bytes()).unwrap().value["clusters"][0]["cluster"].take()
}

fn decoded(bytes: &Value) -> Material {
    Material::Inline(BASE64_STANDARD.decode(bytes.as_str().unwrap()).unwrap())
}

/// A client over TLS, with only the credentials that `sign` sets.
fn client(cluster: &TestCluster, sign: impl FnOnce(&mut Config)) -> Client {
    let mut config = Config::new(cluster.url()).unwrap();
    config.authority = Some(decoded(&cluster_in(cluster.kubeconfig())["certificate-authority-data"]));
    sign(&mut config);
    Client::new(config).unwrap()
}

/// Submits a request in a node's name, and returns its private key.
async fn ask(client: &Client, name: &str, node: &str, signer: &str, hosts: &[String]) -> Material {
    let (key, mut params) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new(hosts).unwrap());
    params.distinguished_name.push(rcgen::DnType::CommonName, format!("system:node:{node}"));
    params.distinguished_name.push(rcgen::DnType::OrganizationName, "system:nodes");
    let pem = BASE64_STANDARD.encode(params.serialize_request(&key).unwrap().pem().unwrap());
    let spec = json!({"request": pem, "signerName": signer, "usages": ["digital signature", "client auth"]});
    requests(client).create(&json!({"metadata": {"name": name}, "spec": spec})).await.unwrap();
    Material::Inline(key.serialize_pem().into())
}

async fn issued(cluster: &TestCluster, name: &str) -> Value {
    let waiting = wait_for(&requests(cluster.client()), name);
    waiting.until(|request| request["status"]["certificate"].is_string()).await.unwrap()["status"].take()
}

#[tokio::test]
async fn a_token_stands_for_a_bootstrapper_until_the_servers_clock_passes_its_end() {
    let cluster = start("").await;
    let end = cluster.controls().now() + Duration::from_secs(3600);
    let groups = "system:bootstrappers:b,system:bootstrappers:a,system:bootstrappers:b";
    let changes = json!({"expiration": end.to_string(), "auth-extra-groups": groups});
    secrets(&cluster).create(&token("abc123", &changes)).await.unwrap();
    let bearer = format!("abc123.{SECRET}");
    let groups = ["system:bootstrappers", "system:bootstrappers:a", "system:bootstrappers:b", "system:authenticated"];
    let user = json!({"username": "system:bootstrap:abc123", "groups": groups});
    assert_eq!(review(&cluster, json!({"token": bearer})).await["user"], user);
    assert_ne!(review(&cluster, json!({"token": bearer, "audiences": ["vault"]})).await["authenticated"], true);
    assert_ne!(review(&cluster, json!({"token": "abc123.0123456789abcdee"})).await["authenticated"], true);

    let theirs = requests(&client(&cluster, |config| config.token = Some(Material::Inline(bearer.into()))));
    assert!(theirs.list().await.unwrap_err().is_forbidden(), "a token is granted nothing by default");
    cluster.controls().advance(Duration::from_secs(3601));
    assert!(theirs.list().await.unwrap_err().is_unauthorized());
}

#[tokio::test]
async fn a_token_with_anything_amiss_stands_for_nobody() {
    let cluster = start("").await;
    let amiss = [
        json!({"usage-bootstrap-authentication": null}),
        json!({"usage-bootstrap-authentication": "True"}),
        json!({"token-id": "other1"}),
        json!({"token-secret": null}),
        json!({"expiration": "tomorrow"}),
        json!({"auth-extra-groups": "system:masters"}),
        json!({"auth-extra-groups": "system:bootstrappers:a,"}),
        json!({"auth-extra-groups": "system:bootstrappers:a-"}),
    ];
    for (number, changes) in amiss.iter().enumerate() {
        let id = format!("amiss{number}");
        secrets(&cluster).create(&token(&id, changes)).await.unwrap();
        assert!(!is_accepted(&cluster, &id).await, "{changes}");
    }
    let [mut opaque, mut held] = ["opaque", "held00"].map(|id| token(id, &json!({})));
    (opaque["type"], held["metadata"]["finalizers"]) = (json!("Opaque"), json!(["example.com/hold"]));
    for secret in [&opaque, &held] {
        secrets(&cluster).create(secret).await.unwrap();
    }
    assert!(!is_accepted(&cluster, "opaque").await && is_accepted(&cluster, "held00").await);
    secrets(&cluster).delete("bootstrap-token-held00").await.unwrap();
    assert!(!is_accepted(&cluster, "held00").await);
}

#[tokio::test]
async fn cluster_info_has_the_signatures_of_live_signing_tokens_and_no_others() {
    let cluster = start("bootstrapsigner").await;
    let maps = public_maps(cluster.client());
    for (id, changes) in [
        ("nosign", json!({"usage-bootstrap-signing": null})),
        ("ended0", json!({"expiration": "2001-01-01T00:00:00Z"})),
        ("wrong0", json!({"token-id": "other1"})),
        ("brief0", json!({"expiration": (cluster.controls().now() + Duration::from_millis(500)).to_string()})),
        ("abc123", json!({})),
    ] {
        secrets(&cluster).create(&token(id, &changes)).await.unwrap();
    }
    let data = json!({"kubeconfig": "the user's own", "note": "kept", "jws-kubeconfig-gone00": "stale"});
    maps.create(&json!({"metadata": {"name": "cluster-info"}, "data": data})).await.unwrap();
    // As k8s.io/cluster-bootstrap computes it.
    let signature = "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiYzEyMyJ9..xskCmmUAXLoJKuraMfHgKv49md7-zFCcBILVZyHsJEg";
    let mut wanted = json!({"kubeconfig": "the user's own", "note": "kept", "jws-kubeconfig-abc123": signature});
    wait_for(&maps, "cluster-info").until(|info| info["data"] == wanted).await.unwrap();
    secrets(&cluster).delete("bootstrap-token-abc123").await.unwrap();
    wanted.as_object_mut().unwrap().remove("jws-kubeconfig-abc123");
    wait_for(&maps, "cluster-info").until(|info| info["data"] == wanted).await.unwrap();
}

#[tokio::test]
async fn the_example_publishes_each_clusters_own_address_to_anyone() {
    let parent = start("*").await;
    assert!(public_maps(parent.client()).get("cluster-info").await.unwrap_err().is_not_found());
    parent.load(MANIFEST).await.unwrap();
    for cluster in [&parent, &parent.fork().await.unwrap()] {
        let own = cluster_in(cluster.kubeconfig());
        let is_own = |info: &Value| info["data"]["kubeconfig"].as_str().is_some_and(|text| cluster_in(text) == own);
        wait_for(&public_maps(cluster.client()), "cluster-info").until(is_own).await.unwrap();
        let anyones = public_maps(&client(cluster, |_| {}));
        assert!(!anyones.get("cluster-info").await.unwrap().to_string().contains("client-key"));
        assert!(anyones.list().await.unwrap_err().is_forbidden());
    }
}

#[tokio::test]
async fn expired_tokens_are_deleted_whatever_their_usage() {
    let cluster = start("tokencleaner").await;
    let (secrets, soon) = (secrets(&cluster), cluster.controls().now() + Duration::from_millis(500));
    let mut opaque = token("opaque", &json!({"expiration": "2001-01-01T00:00:00Z"}));
    opaque["type"] = "Opaque".into();
    let for_join = json!({"expiration": soon.to_string(), "usage-bootstrap-authentication": null, "usage-bootstrap-signing": null});
    for secret in [
        opaque,
        token("always", &json!({})),
        token("later0", &json!({"expiration": "2999-01-01T00:00:00+02:00"})),
        token("broken", &json!({"expiration": "2999-01-01 00:00Z"})),
        token("join00", &for_join),
    ] {
        secrets.create(&secret).await.unwrap();
    }
    for id in ["broken", "join00"] {
        wait_for(&secrets, &format!("bootstrap-token-{id}")).gone().await.unwrap();
    }
    assert_eq!(secrets.list().await.unwrap().items.len(), 3);
}

#[tokio::test]
async fn a_bootstrapper_gets_a_kubelets_certificate_which_renews_only_itself() {
    let cluster = start("*").await;
    cluster.load(MANIFEST).await.unwrap();
    secrets(&cluster).create(&token("abc123", &json!({"auth-extra-groups": GROUP}))).await.unwrap();
    let newcomer = client(&cluster, |config| config.token = Some(Material::Inline(format!("abc123.{SECRET}").into())));
    ask(&newcomer, "with-host", "one", KUBELET_SIGNER, &["one.example".into()]).await;
    ask(&newcomer, "other-signer", "one", "kubernetes.io/kube-apiserver-client", &[]).await;
    let key = ask(&newcomer, "first", "one", KUBELET_SIGNER, &[]).await;
    let status = issued(&cluster, "first").await;
    assert_eq!(status["conditions"][0]["reason"], "AutoApproved");

    let node = client(&cluster, |config| config.certificate = Some((decoded(&status["certificate"]), key)));
    ask(&node, "other-node", "two", KUBELET_SIGNER, &[]).await;
    ask(&node, "renewal", "one", KUBELET_SIGNER, &[]).await;
    let message = "Auto approving self kubelet client certificate after SubjectAccessReview.";
    assert_eq!(issued(&cluster, "renewal").await["conditions"][0]["message"], message);
    for name in ["with-host", "other-signer", "other-node"] {
        assert_eq!(requests(cluster.client()).get(name).await.unwrap()["status"], json!({}), "{name}");
    }
}

#[tokio::test]
async fn a_pending_request_is_approved_once_its_maker_is_granted_that() {
    let cluster = start("csrapproving,csrsigning").await;
    let ada = cluster.user("ada", &[]).unwrap();
    cluster.grant(&ada, "system:node-bootstrapper").await.unwrap();
    ask(ada.client(), "early", "one", KUBELET_SIGNER, &[]).await;
    // Requests are taken in order, so hers has been passed over once this has its certificate.
    ask(cluster.client(), "later", "two", KUBELET_SIGNER, &[]).await;
    issued(&cluster, "later").await;
    assert_eq!(requests(cluster.client()).get("early").await.unwrap()["status"], json!({}));
    cluster.grant(&ada, "system:certificates.k8s.io:certificatesigningrequests:nodeclient").await.unwrap();
    issued(&cluster, "early").await;
}

#[tokio::test]
async fn a_request_that_was_answered_long_ago_is_deleted() {
    let cluster = start("csrcleaner").await;
    let requests = requests(cluster.client());
    for (name, ago) in [("recent", 3000), ("old", 3700)] {
        ask(cluster.client(), name, "one", KUBELET_SIGNER, &[]).await;
        let time = (cluster.controls().now() - Duration::from_secs(ago)).to_string();
        let status = json!({"conditions": [{"type": "Denied", "status": "True", "lastUpdateTime": time}]});
        requests.subresource::<Value>("approval").patch(name, Patch::merge(json!({"status": status}))).await.unwrap();
    }
    wait_for(&requests, "old").gone().await.unwrap();
    requests.get("recent").await.unwrap();
}
