//! Deletion across the server and the controllers.

use coracle_client::{Api, Patch, Propagation};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Server, eventually, exists, folder};

const MEMORY: [&str; 2] = ["--store", "memory"];

pub async fn create(api: &Api<Value>, name: &str, owner: Option<&Value>) -> Value {
    let owners = Vec::from_iter(owner.map(reference));
    api.create(&json!({"metadata": {"name": name, "ownerReferences": owners}})).await.unwrap()
}

fn reference(owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner} is no object") };
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "blockOwnerDeletion": true})
}

async fn all_go(api: &Api<Value>) {
    eventually("every object is collected", async || api.list().limit(1).await.unwrap().items.is_empty()).await;
}

pub fn widgets() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    })
}

#[tokio::test]
async fn with_the_collector_off_no_policy_adds_a_finalizer_and_nothing_is_collected() {
    let folder = folder();
    let server = Server::start(folder.path(), &["--enable-garbage-collector=false"]);
    let secrets = server.api("secrets", "default").await;
    for (name, policy) in [("a", Propagation::Background), ("b", Propagation::Foreground), ("c", Propagation::Orphan)] {
        let owner = create(&secrets, name, None).await;
        create(&secrets, &format!("of-{name}"), Some(&owner)).await;
        secrets.delete(name).propagation(policy).await.unwrap();
        assert!(!exists(&secrets, name).await, "{policy:?}");
    }
    // A collector would have had as long as another controller takes to do more.
    let namespaces = server.api("namespaces", "").await;
    create(&namespaces, "brief", None).await;
    namespaces.delete("brief").await.unwrap();
    eventually("the namespace goes", async || !exists(&namespaces, "brief").await).await;
    assert_eq!(secrets.list().await.unwrap().items.len(), 3);
}

#[tokio::test]
async fn a_collection_that_sigkill_cut_short_finishes_after_a_restart() {
    const DEPENDENTS: usize = 100;
    for policy in [Propagation::Background, Propagation::Foreground] {
        let folder = folder();
        let mut server = Server::start(folder.path(), &[]);
        let secrets = server.api("secrets", "default").await;
        // A chain is collected one link at a time, which leaves time to interrupt.
        let mut owner = create(&secrets, "link-0", None).await;
        for link in 1..=DEPENDENTS {
            owner = create(&secrets, &format!("link-{link}"), Some(&owner)).await;
        }
        secrets.delete("link-0").propagation(policy).await.unwrap();
        server.process.end_with(Signal::KILL);
        let server = Server::start(folder.path(), &[]);
        all_go(&server.api("secrets", "default").await).await;
    }
}

#[tokio::test]
async fn deletions_that_began_without_controllers_finish_once_they_run() {
    let folder = folder();
    let mut server = Server::start(folder.path(), &["--controllers", ""]);
    let (secrets, namespaces) = (server.api("secrets", "default").await, server.api("namespaces", "").await);
    for (name, policy) in [("a", Propagation::Background), ("b", Propagation::Foreground), ("c", Propagation::Orphan)] {
        let owner = create(&secrets, name, None).await;
        create(&secrets, &format!("of-{name}"), Some(&owner)).await;
        secrets.delete(name).propagation(policy).await.unwrap();
    }
    create(&namespaces, "doomed", None).await;
    namespaces.delete("doomed").await.unwrap();
    assert_eq!(secrets.list().await.unwrap().items.len(), 5);
    assert!(!exists(&server.api("serviceaccounts", "default").await, "default").await);
    server.process.end_with(Signal::KILL);

    let server = Server::start(folder.path(), &[]);
    let (secrets, namespaces) = (server.api("secrets", "default").await, server.api("namespaces", "").await);
    eventually("only the orphan is left", async || secrets.list().await.unwrap().items.len() == 1).await;
    assert_eq!(secrets.get("of-c").await.unwrap()["metadata"].get("ownerReferences"), None);
    eventually("the namespace goes", async || !exists(&namespaces, "doomed").await).await;
}

#[tokio::test]
async fn a_dependent_of_a_brand_new_kind_is_orphaned_and_never_lost() {
    let folder = folder();
    let server = Server::start(folder.path(), &MEMORY);
    let secrets = server.api("secrets", "default").await;
    let owner = create(&secrets, "owner", None).await;
    server.api("crd", "").await.create(&widgets()).await.unwrap();
    let widgets = server.api("widgets", "default").await;
    create(&widgets, "dependent", Some(&owner)).await;
    secrets.delete("owner").propagation(Propagation::Orphan).await.unwrap();
    all_go(&secrets).await;
    assert_eq!(widgets.get("dependent").await.unwrap()["metadata"].get("ownerReferences"), None);
}

#[tokio::test]
async fn deleting_a_definition_collects_what_its_objects_owned() {
    let folder = folder();
    let server = Server::start(folder.path(), &MEMORY);
    let (definitions, secrets) = (server.api("crd", "").await, server.api("secrets", "default").await);
    definitions.create(&widgets()).await.unwrap();
    let widgets = server.api("widgets", "default").await;
    create(&secrets, "dependent", Some(&create(&widgets, "owner", None).await)).await;
    // This goes only once the collector watches widgets.
    create(&widgets, "probe", None).await;
    widgets.delete("probe").propagation(Propagation::Foreground).await.unwrap();
    eventually("the probe goes", async || !exists(&widgets, "probe").await).await;
    definitions.delete("widgets.example.com").await.unwrap();
    all_go(&secrets).await;
}

#[tokio::test]
async fn a_cycle_goes_even_if_every_member_is_deleted_in_the_foreground() {
    let folder = folder();
    let mut server = Server::start(folder.path(), &["--controllers", ""]);
    let secrets = server.api("secrets", "default").await;
    let second = create(&secrets, "b", Some(&create(&secrets, "a", None).await)).await;
    secrets.patch("a", Patch::merge(json!({"metadata": {"ownerReferences": [reference(&second)]}}))).await.unwrap();
    secrets.delete_all().propagation(Propagation::Foreground).await.unwrap();
    server.process.end_with(Signal::TERM);
    all_go(&Server::start(folder.path(), &[]).api("secrets", "default").await).await;
}

#[tokio::test]
async fn what_a_namespace_starts_with_comes_back() {
    let folder = folder();
    let server = Server::start(folder.path(), &MEMORY);
    let (accounts, maps) = (server.api("serviceaccounts", "default").await, server.api("configmaps", "default").await);
    let is_furnished = async || exists(&accounts, "default").await && exists(&maps, "kube-root-ca.crt").await;
    eventually("the namespace is furnished", is_furnished).await;
    let data = maps.get("kube-root-ca.crt").await.unwrap()["data"].take();
    accounts.delete("default").await.unwrap();
    maps.patch("kube-root-ca.crt", Patch::merge(json!({"data": {"ca.crt": "forged", "more": "x"}}))).await.unwrap();
    eventually("the account is back", is_furnished).await;
    eventually("the authority is back", async || maps.get("kube-root-ca.crt").await.unwrap()["data"] == data).await;
}
