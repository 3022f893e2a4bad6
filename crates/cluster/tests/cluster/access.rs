//! Role aggregation, signing and tokens.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_client::{Api, Client, Config, Patch, ResourceType, config::Material};
use coracle_cluster::{Cluster, Options};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

async fn api(client: &Client, api_version: &str, kind: &str) -> Api<Value> {
    let resource = client.resolve(api_version, kind).await.unwrap();
    client.dynamic(&resource).within(if resource.namespaced { "default" } else { "" }).reading()
}

/// Waits for an object to be so. Null stands for one that does not exist.
async fn until(api: &Api<Value>, name: &str, is_so: impl Fn(&Value) -> bool) -> Value {
    let waiting = coracle_runtime::wait_until(api, name, |object| is_so(object.unwrap_or(&Value::Null)));
    let object = tokio::time::timeout(Duration::from_secs(60), waiting).await.expect(name).unwrap();
    object.as_deref().cloned().unwrap_or_default()
}

fn decoded(bytes: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(bytes.as_str().unwrap()).unwrap()
}

/// Whom the cluster takes a caller for over TLS, given the credentials that `sign` sets.
async fn who_is(cluster: &Cluster, sign: impl FnOnce(&mut Config)) -> coracle_client::Result<Value> {
    let maps = api(cluster.client(), "v1", "ConfigMap").await;
    let authority = until(&maps, "kube-root-ca.crt", Value::is_object).await["data"]["ca.crt"].take();
    let mut config = Config::new(cluster.url()).unwrap();
    config.authority = Some(Material::Inline(authority.as_str().unwrap().into()));
    sign(&mut config);
    let reviews = ResourceType::cluster_scoped("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");
    Ok(Client::new(config)?.dynamic(&reviews).reading().create(&json!({})).await?["status"]["userInfo"].take())
}

fn rule(resource: &str) -> Value {
    json!({"apiGroups": ["example.com"], "resources": [resource], "verbs": ["get"]})
}

#[tokio::test]
async fn a_labelled_role_reaches_the_roles_that_gather_it_and_leaves_with_its_deletion() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let roles = api(cluster.client(), RBAC, "ClusterRole").await;
    let before = roles.get("admin").await.unwrap();
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    roles
        .create(&json!({"metadata": {"name": "widgets", "labels": labels}, "rules": [rule("widgets")]}))
        .await
        .unwrap();
    until(&roles, "admin", |admin| admin["rules"].as_array().unwrap().contains(&rule("widgets"))).await;
    roles.delete("widgets").await.unwrap();
    until(&roles, "admin", |admin| admin["rules"] == before["rules"]).await;
}

#[tokio::test]
async fn gathered_rules_are_in_the_order_of_names_without_repeats() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let roles = api(cluster.client(), RBAC, "ClusterRole").await;
    for (name, team, rules) in [("b", "x", ["two", "one"]), ("a", "y", ["one", "one"]), ("c", "z", ["three"; 2])] {
        let role = json!({"metadata": {"name": name, "labels": {"team": team}}, "rules": rules.map(rule)});
        roles.create(&role).await.unwrap();
    }
    let selector = json!({"matchExpressions": [{"key": "team", "operator": "In", "values": ["x", "y"]}]});
    let gatherer = json!({
        "metadata": {"name": "all", "labels": {"team": "x"}},
        "aggregationRule": {"clusterRoleSelectors": [selector]},
        "rules": [rule("its own")],
    });
    roles.create(&gatherer).await.unwrap();
    until(&roles, "all", |all| all["rules"] == json!(["one", "two"].map(rule))).await;
}

#[tokio::test]
async fn an_approved_request_gets_a_certificate_that_signs_in_if_it_suits_its_signer() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let requests = api(cluster.client(), "certificates.k8s.io/v1", "CertificateSigningRequest").await;
    let (key, mut params) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
    params.distinguished_name.push(rcgen::DnType::CommonName, "ada");
    params.distinguished_name.push(rcgen::DnType::OrganizationName, "poets");
    let pem = BASE64_STANDARD.encode(params.serialize_request(&key).unwrap().pem().unwrap());
    for (name, signer, usage, verdict) in [
        ("denied", "kubernetes.io/kube-apiserver-client", "client auth", "Denied"),
        ("foreign", "example.com/signer", "client auth", "Approved"),
        ("no-node", "kubernetes.io/kube-apiserver-client-kubelet", "client auth", "Approved"),
        ("serving", "kubernetes.io/kube-apiserver-client", "server auth", "Approved"),
        ("good", "kubernetes.io/kube-apiserver-client", "client auth", "Approved"),
    ] {
        let spec = json!({"request": pem, "signerName": signer, "usages": ["digital signature", usage]});
        requests.create(&json!({"metadata": {"name": name}, "spec": spec})).await.unwrap();
        let verdict = Patch::merge(json!({"status": {"conditions": [{"type": verdict, "status": "True"}]}}));
        requests.subresource::<Value>("approval").patch(name, verdict).await.unwrap();
    }
    let signed = until(&requests, "good", |request| request["status"]["certificate"].is_string()).await;
    for name in ["no-node", "serving"] {
        until(&requests, name, |request| request["status"]["conditions"][1]["reason"] == "SignerValidationFailure")
            .await;
    }
    for name in ["denied", "foreign", "no-node", "serving"] {
        assert!(requests.get(name).await.unwrap()["status"]["certificate"].is_null(), "{name}");
    }
    let identity = [decoded(&signed["status"]["certificate"]), key.serialize_pem().into()].map(Material::Inline);
    let user = who_is(&cluster, |config| config.certificate = Some(identity.into())).await.unwrap();
    assert_eq!((&user["username"], &user["groups"][0]), (&json!("ada"), &json!("poets")));
}

#[tokio::test]
async fn a_token_secret_is_filled_and_goes_with_its_account() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let accounts = api(cluster.client(), "v1", "ServiceAccount").await;
    let secrets = api(cluster.client(), "v1", "Secret").await;
    let account = accounts.create(&json!({"metadata": {"name": "robot"}})).await.unwrap();
    for name in ["robot", "absent"] {
        let metadata = json!({"name": name, "annotations": {"kubernetes.io/service-account.name": name}});
        secrets.create(&json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"})).await.unwrap();
    }
    until(&secrets, "absent", Value::is_null).await;
    let secret = until(&secrets, "robot", |secret| secret["data"].is_object()).await;
    assert_eq!(secret["metadata"]["annotations"]["kubernetes.io/service-account.uid"], account["metadata"]["uid"]);
    assert_eq!(decoded(&secret["data"]["namespace"]), b"default");
    let holder = async |secret: &Value| {
        let [authority, token] = ["ca.crt", "token"].map(|key| Some(Material::Inline(decoded(&secret["data"][key]))));
        who_is(&cluster, |config| (config.authority, config.token) = (authority, token)).await
    };
    assert_eq!(holder(&secret).await.unwrap()["username"], "system:serviceaccount:default:robot");

    secrets.patch("robot", Patch::merge(json!({"data": {"token": null}}))).await.unwrap();
    let refilled = until(&secrets, "robot", |secret| secret["data"]["token"].is_string()).await;
    assert!(holder(&secret).await.unwrap_err().is_unauthorized());
    holder(&refilled).await.unwrap();
    accounts.delete("robot").await.unwrap();
    until(&secrets, "robot", Value::is_null).await;
}
