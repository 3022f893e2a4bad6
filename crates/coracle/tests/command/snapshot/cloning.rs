//! Snapshots through the API: what they leave out, and what the sandbox makes of them.

use std::{fs, io::Read, process::Stdio};

use coracle_apiserver::snapshot::{self, Reader, Summary, Writer};
use coracle_client::Patch;
use serde_json::{Value, json};

use super::{Source, finishes, service};
use crate::{
    deletion::{create, widgets},
    support::{Process, Server, eventually, exists, folder, status_of},
};

/// Returns once the collector has dealt with an object that is younger than all others.
async fn let_the_collector_work(server: &Server) {
    let maps = server.api("configmaps", "kube-public").await;
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "absent", "uid": "absent"}});
    create(&maps, "canary", Some(&owner)).await;
    eventually("the canary is collected", async || !exists(&maps, "canary").await).await;
}

async fn grant(server: &Server, user: &str, rules: Value) {
    let role = json!({"metadata": {"name": user}, "rules": rules});
    server.api("clusterroles", "").await.create(&role).await.unwrap();
    let (role, subjects) = (json!({"kind": "ClusterRole", "name": user}), json!([{"kind": "User", "name": user}]));
    let binding = json!({"metadata": {"name": user}, "roleRef": role, "subjects": subjects});
    server.api("clusterrolebindings", "").await.create(&binding).await.unwrap();
}

#[tokio::test]
async fn secrets_and_webhooks_stay_behind_and_what_they_own_is_kept() {
    let source = Source::start(&[]);
    let server = &source.server;
    let (maps, secrets) = (server.api("configmaps", "default").await, server.api("secrets", "default").await);
    let root = create(&maps, "root", None).await;
    let secret = create(&secrets, "middle", Some(&root)).await;
    let content = json!({"metadata": {"annotations": {"copy": "hunter2"}}, "data": {"password": "aHVudGVyMg=="}});
    secrets.patch("middle", Patch::merge(content)).await.unwrap();
    create(&maps, "leaf", Some(&secret)).await;
    create(&secrets, "alone", None).await;
    let hook = json!({"url": "https://127.0.0.1:1/production"});
    let webhook = json!({"name": "a.example.com", "clientConfig": hook, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let configuration = json!({"metadata": {"name": "guard"}, "webhooks": [webhook]});
    server.api("validatingwebhookconfigurations", "").await.create(&configuration).await.unwrap();
    let mut definition = widgets();
    definition["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": hook, "conversionReviewVersions": ["v1"]}});
    server.api("crd", "").await.create(&definition).await.unwrap();

    let (file, said) = source.saved(&["--from", "api"]);
    for part in ["through the API", "--include-secrets: secrets", "apiservices", "widgets.example.com", "secrets (1)"] {
        assert!(said.contains(part), "{part}: {said}");
    }
    let bytes = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
    assert!(!["hunter2", "aHVudGVyMg", "alone", "a.example.com"].iter().any(|word| bytes.contains(word)));

    let sandbox = Source::start(&["--snapshot", &file]);
    let conversion =
        &sandbox.server.api("crd", "").await.get("widgets.example.com").await.unwrap()["spec"]["conversion"];
    assert_eq!(*conversion, json!({"strategy": "None"}));
    let_the_collector_work(&sandbox.server).await;
    let maps = sandbox.server.api("configmaps", "default").await;
    assert!(exists(&maps, "leaf").await);
    maps.delete("root").await.unwrap();
    eventually("the deletion passes through the placeholder", async || !exists(&maps, "leaf").await).await;

    let (file, _) = source.saved(&["--from", "api", "--include-webhooks"]);
    let said = finishes(&mut super::restore(&file, folder().path()), 0);
    assert!(said.contains("will call webhooks, which 2 of"), "{said}");
}

#[tokio::test]
async fn a_user_who_may_read_little_gets_that_and_is_told_the_rest() {
    let source = Source::start(&[]);
    let server = &source.server;
    let urls = json!({"nonResourceURLs": ["*"], "verbs": ["*"]});
    grant(server, "reader", json!([urls, {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}])).await;
    for name in ["shop", "other"] {
        create(&server.api("namespaces", "").await, name, None).await;
        let owner = create(&server.api("serviceaccounts", name).await, "owner", None).await;
        create(&server.api("configmaps", name).await, "dependent", Some(&owner)).await;
    }
    assert_eq!(status_of(&server.client, snapshot::PATH).await, 200);

    let file = source.path("snapshot");
    let said = finishes(&mut source.save(&file, &["--as", "reader"]), 3);
    for part in ["only an administrator", "incomplete: could not read", "serviceaccounts, ", "(forbidden)"] {
        assert!(said.contains(part), "{part}: {said}");
    }
    finishes(&mut source.save(&file, &["--as", "reader", "-n", "shop", "--force"]), 3);
    let sandbox = Source::start(&["--snapshot", &file]);
    let_the_collector_work(&sandbox.server).await;
    let (namespaces, maps) = (sandbox.server.api("namespaces", "").await, sandbox.server.api("cm", "shop").await);
    assert!(exists(&maps, "dependent").await && !exists(&namespaces, "other").await);
    namespaces.delete("shop").await.unwrap();
    eventually("the namespace goes", async || !exists(&namespaces, "shop").await).await;
    assert!(!exists(&maps, "dependent").await);
}

#[tokio::test]
async fn history_that_expires_between_pages_loses_nothing_and_repeats_nothing() {
    let source = Source::start(&["--test-controls"]);
    let maps = source.server.api("configmaps", "default").await;
    for number in 0..520 {
        let map = json!({"metadata": {"name": format!("many-{number}")}, "data": {"filler": "x".repeat(4000)}});
        maps.create(&map).await.unwrap();
    }
    let mut save = source.save("-", &["--from", "api"]);
    let mut process = Process(save.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut reader = Reader::new(process.0.stdout.take().unwrap()).unwrap();
    let mut next = || reader.next_entry().unwrap().map(|entry| entry.name);
    // The first page is larger than a pipe, so the second has not been asked for.
    while !next().unwrap().contains("many-") {}
    create(&maps, "meanwhile", None).await;
    let expire = hyper::Request::post("/coracle/v1/history/expire").body(Vec::new()).unwrap();
    source.server.client.send(expire).await.unwrap();

    assert_eq!(std::iter::from_fn(next).filter(|name| name.contains("many-")).count(), 519);
    let mut said = String::new();
    process.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert!(process.0.wait().unwrap().success(), "{said}");
    assert!(said.contains("could not show one moment") && said.contains("configmaps"), "{said}");
}

#[tokio::test]
async fn objects_of_a_newer_release_with_other_ranges_work() {
    let files = folder();
    let file = files.path().join("snapshot");
    let mut writer = Writer::new(fs::File::create(&file).unwrap(), snapshot::Source::Api).unwrap();
    let mut far = service("far", "172.20.0.9", 20009);
    (far["apiVersion"], far["kind"]) = ("v1".into(), "Service".into());
    far["metadata"] = json!({"name": "far", "namespace": "default", "uid": "kept", "resourceVersion": "7"});
    let spec = far["spec"].as_object_mut().unwrap();
    spec.extend([("clusterIPs", json!(["172.20.0.9"])), ("novelty", json!(1))].map(|(key, value)| (key.into(), value)));
    spec.extend(
        [("ipFamilies", json!(["IPv4"])), ("ipFamilyPolicy", json!("SingleStack"))]
            .map(|(key, value)| (key.into(), value)),
    );
    far["metadata"]["managedFields"] = json!([{
        "manager": "new", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:novelty": {}}},
    }]);
    writer.add("services", "default/far", far.to_string().as_bytes()).unwrap();
    writer.finish(Summary::default()).unwrap();

    let said = finishes(&mut super::restore(file.to_str().unwrap(), &files.path().join("data")), 0);
    assert!(said.contains("spec.novelty"), "{said}");
    let server = Server::start(&files.path().join("data"), &[]);
    let (services, addresses) = (server.api("services", "default").await, server.api("ipaddresses", "").await);
    let changed = services.patch("far", Patch::merge(json!({"spec": {"selector": {"a": "b"}}}))).await.unwrap();
    assert_eq!((&changed["metadata"]["uid"], &changed["spec"]["clusterIP"]), (&json!("kept"), &json!("172.20.0.9")));
    assert_eq!((&changed["spec"]["novelty"], &changed["spec"]["ports"][0]["nodePort"]), (&Value::Null, &json!(20009)));
    assert_eq!(addresses.get("172.20.0.9").await.unwrap()["spec"]["parentRef"]["name"], "far");
    services.delete("far").await.unwrap();
    assert!(!exists(&addresses, "172.20.0.9").await);
}
