//! `coracle up --store etcd`.

pub mod lab;

use std::{collections::BTreeSet, fs};

use coracle_cluster::{Cluster, EtcdOptions, Options, Store};
use coracle_transport::{Body, ClientTls, Dialer, Pool, Trust};
use futures_util::future::join_all;
use lab::Etcd;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Server, client_of, eventually, folder, refusal, up};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/coracle-controllers";

fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

fn definition(plural: &str, kind: &str) -> Value {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"plural": plural, "kind": kind});
    json!({
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]},
    })
}

async fn holder(replica: &Server) -> String {
    replica.get(LEASE).await.1["spec"]["holderIdentity"].as_str().unwrap_or_default().into()
}

async fn collects_garbage(replica: &Server) {
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "absent"});
    replica.create(MAPS, json!({"metadata": {"name": "garbage", "ownerReferences": [owner]}})).await;
    eventually("garbage is collected", async || replica.get(&format!("{MAPS}/garbage")).await.0 == 404).await;
}

async fn endpoints(replica: &Server) -> BTreeSet<String> {
    let (_, endpoints) = replica.get("/api/v1/namespaces/default/endpoints/kubernetes").await;
    let subsets = endpoints["subsets"].as_array().unwrap().iter();
    subsets.map(|set| format!("{}:{}", set["addresses"][0]["ip"].as_str().unwrap(), set["ports"][0]["port"])).collect()
}

#[test]
fn the_flags_go_with_the_store() {
    for (flags, complaint) in [
        (&["--store=etcd"][..], "--store etcd needs --etcd-servers"),
        (&["--advertise-address=0.0.0.0"], "0.0.0.0 cannot be advertised"),
        (&["--tls-san=api.example.com:6443"], "a certificate cannot name"),
        (&["--store=etcd", "--etcd-prefix=/a"], "--store etcd needs --etcd-servers"),
        (&["--etcd-servers=http://127.0.0.1:1"], "--etcd-servers needs --store etcd"),
        (&["--store=memory", "--etcd-compaction-interval=0"], "--etcd-compaction-interval needs --store etcd"),
        (&["--store=etcd", "--etcd-servers=http://127.0.0.1:1", "--test-controls"], "test controls act on one process"),
    ] {
        let message = refusal(&mut up(folder().path(), flags));
        assert!(message.contains(complaint), "{message}");
    }
}

#[tokio::test]
async fn the_advertised_address_is_published_and_certified_with_further_names() {
    let home = folder();
    let server =
        Server::start(home.path(), &["--advertise-address=127.0.0.7", "--tls-san=a.example.com", "--tls-san=::7"]);
    let published = server.address().replace("127.0.0.1", "127.0.0.7");
    assert_eq!(server.get("/api").await.1["serverAddressByClientCIDRs"][0]["serverAddress"], published);
    assert_eq!(endpoints(&server).await, BTreeSet::from([published]));

    let mut config = coracle_schema::yaml::parse(&fs::read(home.path().join("kubeconfig")).unwrap()).unwrap().value;
    let file = home.path().join("named");
    for (name, is_named) in [("a.example.com", true), ("::7", true), ("127.0.0.7", true), ("b.example.com", false)] {
        config["clusters"][0]["cluster"]["tls-server-name"] = name.into();
        fs::write(&file, config.to_string()).unwrap();
        let request = hyper::Request::get("/version").body(Vec::new()).unwrap();
        assert_eq!(client_of(file.to_str().unwrap()).send(request).await.is_ok(), is_named, "{name}");
    }
}

#[tokio::test]
async fn what_one_replica_acknowledges_the_other_serves_at_once() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let manifest = tempfile::NamedTempFile::new().unwrap();
    fs::write(&manifest, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").unwrap();
    let [a, b] = etcd.pair(&["-f", manifest.path().to_str().unwrap()]);
    for round in 0..20 {
        let (writer, reader) = if round % 2 == 0 { (&a, &b) } else { (&b, &a) };
        let created = writer.create(MAPS, named(&format!("map-{round}"))).await;
        let version = created["metadata"]["resourceVersion"].as_str().unwrap();
        let query = if round % 4 < 2 { String::new() } else { format!("?resourceVersion={version}") };
        assert_eq!(reader.get(&format!("{MAPS}/map-{round}{query}")).await, (200, created));
    }

    a.create(DEFINITIONS, definition("boats", "Boat")).await;
    assert_eq!(b.get("/apis/example.com/v1/boats?resourceVersion=0").await.0, 200);
    b.create(
        "/apis/example.com/v1/boats",
        json!({"apiVersion": "example.com/v1", "kind": "Boat", "metadata": {"name": "ark"}}),
    )
    .await;
    assert_eq!(a.call("DELETE", &format!("{DEFINITIONS}/boats.example.com"), &Value::Null).await.0, 200);
    eventually("the definition goes", async || b.get("/apis/example.com/v1/boats").await.0 == 404).await;

    let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    let as_ann = async || {
        b.call_with(hyper::Request::builder().header("impersonate-user", "ann"), "GET", MAPS, &Value::Null).await.0
    };
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
    a.create(
        bindings,
        json!({"metadata": {"name": "ann"}, "roleRef": role, "subjects": [{"kind": "User", "name": "ann"}]}),
    )
    .await;
    assert_eq!(as_ann().await, 200);
    a.call("DELETE", &format!("{bindings}/ann"), &Value::Null).await;
    assert_eq!(as_ann().await, 403);

    a.create("/api/v1/namespaces/shop/serviceaccounts", named("till")).await;
    let issued = a.create("/api/v1/namespaces/shop/serviceaccounts/till/token", json!({"spec": {}})).await;
    let review = json!({"spec": {"token": issued["status"]["token"]}});
    assert_eq!(b.create("/apis/authentication.k8s.io/v1/tokenreviews", review).await["status"]["authenticated"], true);
}

#[tokio::test]
async fn replicas_never_give_out_an_address_twice() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    // It has 14 addresses, and the `kubernetes` Service takes one.
    let replicas = etcd.pair(&["--service-cluster-ip-range=10.96.0.0/28"]);
    let service = json!({"metadata": {"generateName": "s-"}, "spec": {"ports": [{"port": 80}]}});
    let creations =
        (0..20).map(|index| replicas[index % 2].call("POST", "/api/v1/namespaces/default/services", &service));
    let replies = join_all(creations).await;
    let addresses = Vec::from_iter(replies.iter().filter_map(|(_, service)| service["spec"]["clusterIP"].as_str()));
    assert_eq!((addresses.len(), BTreeSet::from_iter(&addresses).len()), (13, 13), "{replies:?}");
}

#[tokio::test]
async fn a_replica_that_starts_later_goes_on_with_a_list_or_a_watch_and_keeps_the_names_of_definitions() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let (first, maps) = (etcd.replica("first", &[]), format!("{MAPS}?labelSelector=paged&limit=2"));
    for name in ["a", "b", "c"] {
        first.create(MAPS, json!({"metadata": {"name": name, "labels": {"paged": ""}}})).await;
    }
    let (_, page) = first.get(&maps).await;
    first.call("DELETE", &format!("{MAPS}/c"), &Value::Null).await;
    first.create(DEFINITIONS, definition("yachts", "Boat")).await;
    first.create(DEFINITIONS, definition("arks", "Boat")).await;

    let later = etcd.replica("later", &[]);
    let (code, rest) = later.get(&format!("{maps}&continue={}", page["metadata"]["continue"].as_str().unwrap())).await;
    assert_eq!((code, &rest["items"][0]["metadata"]["name"]), (200, &json!("c")), "{rest}");
    assert_eq!(rest["metadata"]["resourceVersion"], page["metadata"]["resourceVersion"]);
    let since = page["metadata"]["resourceVersion"].as_str().unwrap();
    let (_, event) =
        later.get(&format!("{MAPS}?labelSelector=paged&watch=1&timeoutSeconds=1&resourceVersion={since}")).await;
    assert_eq!((&event["type"], &event["object"]["metadata"]["name"]), (&json!("DELETED"), &json!("c")), "{event}");
    assert_eq!(
        (later.get("/apis/example.com/v1/yachts").await.0, later.get("/apis/example.com/v1/arks").await.0),
        (200, 404)
    );
}

#[tokio::test]
async fn without_etcd_only_what_may_be_stale_is_served() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let replica = etcd.replica("only", &[]);
    let created = replica.create(MAPS, named("kept")).await;
    let version = created["metadata"]["resourceVersion"].as_str().unwrap();
    etcd.signal(Signal::STOP);
    let refused = named("refused");
    let (read, write) = tokio::join!(replica.get(MAPS), replica.call("POST", MAPS, &refused));
    assert_eq!((read.0, write.0), (503, 503), "{read:?} {write:?}");
    for path in
        [&format!("{MAPS}?resourceVersion=0"), &format!("{MAPS}/kept?resourceVersion={version}"), "/livez", "/version"]
    {
        assert_eq!(replica.get(path).await.0, 200, "{path}");
    }
    etcd.signal(Signal::CONT);
    eventually("it serves again", async || replica.get(MAPS).await.0 == 200).await;
    replica.create(MAPS, refused).await;
    collects_garbage(&replica).await;
}

#[tokio::test]
async fn those_who_wait_for_etcd_are_limited() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let (home, mut options) = (folder(), Options::default());
    (options.store, options.etcd) = (Store::Etcd, Some(EtcdOptions::new([&etcd.url])));
    // Strangers have a quarter.
    (options.folder, options.limits.queued) = (Some(home.path().into()), 8);
    let cluster = Cluster::start(options).await.unwrap();
    let stranger = Pool::new(Dialer::new(cluster.url().parse().unwrap(), ClientTls::new(Trust::Anyone, None).unwrap()));
    let get = async |path| {
        let request = hyper::Request::get(path).body(Body::default()).unwrap();
        stranger.send(request).await.unwrap().status().as_u16()
    };
    etcd.signal(Signal::STOP);
    eventually("it is not ready", async || get("/readyz").await == 500).await;
    let mut codes = join_all([MAPS; 5].map(&get)).await;
    codes.sort_unstable();
    assert_eq!(codes, [429, 429, 429, 503, 503]);
}

#[tokio::test]
async fn the_limits_of_etcd_are_named_and_a_full_one_can_be_read_and_emptied() {
    let Some(etcd) = Etcd::start(&["--max-request-bytes=300000", "--quota-backend-bytes=3000000"]).await else {
        return;
    };
    let replica = etcd.replica("only", &[]);
    let of_size = |bytes| json!({"metadata": {"generateName": "m-"}, "data": {"a": "x".repeat(bytes)}});
    let (code, status) = replica.call("POST", MAPS, &of_size(400_000)).await;
    assert!(code == 413 && status.to_string().contains("etcd"), "{code} {status}");
    let mut last = (201, Value::Null);
    eventually("etcd is full", async || {
        last = replica.call("POST", MAPS, &of_size(200_000)).await;
        last.0 != 201
    })
    .await;
    assert!(last.0 == 507 && last.1.to_string().contains("quota"), "{last:?}");
    let (code, page) = etcd.replica("later", &[]).get(&format!("{MAPS}?limit=1")).await;
    assert_eq!(code, 200, "{page}");
    let first = format!("{MAPS}/{}", page["items"][0]["metadata"]["name"].as_str().unwrap());
    assert_eq!(replica.call("DELETE", &first, &Value::Null).await.0, 200);
}

#[tokio::test]
async fn events_expire() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let (writer, events) = (etcd.replica("writer", &["--event-ttl=2s"]), "/api/v1/namespaces/default/events");
    writer.create(events, json!({"metadata": {"name": "brief"}, "involvedObject": {"namespace": "default"}})).await;
    drop(writer);
    // This one removes none itself.
    let reader = etcd.replica("reader", &["--event-ttl=0"]);
    eventually("the Event goes", async || reader.get(&format!("{events}/brief")).await.0 == 404).await;
}

#[tokio::test]
async fn the_first_keys_are_everyones() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let [seed, stranger] = [folder(), folder()];
    let authority_in = |folder: &tempfile::TempDir| fs::read(folder.path().join("ca.crt")).unwrap();
    drop([&seed, &stranger].map(|folder| Server::start(folder.path(), &[])));
    let [seeded, foreign] = [&seed, &stranger].map(authority_in);
    let _running = [Server::of(&mut etcd.up(seed.path(), &[])), etcd.replica("joiner", &[])];
    assert_eq!(etcd.file_of("joiner", "ca.crt"), seeded);
    for name in ["ca.key", "sa.key"] {
        assert_eq!(etcd.file_of("joiner", name), fs::read(seed.path().join(name)).unwrap());
    }

    let message = refusal(&mut etcd.up(stranger.path(), &[]));
    assert!(message.contains("ca.crt\" differs from the one that the cluster under \"/coracle\""), "{message}");
    assert!(authority_in(&stranger) == foreign && !stranger.path().join("sa.key").exists());
    Server::of(&mut etcd.up(stranger.path(), &["--etcd-prefix=/another"]));
}

#[tokio::test]
async fn a_leader_that_stops_hands_over_and_leaves_the_endpoints() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let mut leader = etcd.replica("leader", &[]);
    collects_garbage(&leader).await;
    let (idle, next) = (etcd.replica("idle", &["--controllers="]), etcd.replica("next", &[]));
    let term = holder(&next).await;
    assert!(term.starts_with(&format!("{}_", leader.address())), "{term}");
    let all = BTreeSet::from([&leader, &idle, &next].map(|replica| replica.address().to_owned()));
    eventually("all are endpoints", async || endpoints(&next).await == all).await;

    assert!(leader.process.end_with(Signal::TERM).success());
    assert_ne!(holder(&next).await, term);
    let rest = BTreeSet::from([&idle, &next].map(|replica| replica.address().to_owned()));
    eventually("two are endpoints", async || endpoints(&next).await == rest).await;
    collects_garbage(&idle).await;
    assert!(holder(&idle).await.starts_with(&format!("{}_", next.address())));
}

#[tokio::test]
async fn a_leader_that_loses_the_lease_stands_again() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let replica = etcd.replica("only", &[]);
    collects_garbage(&replica).await;
    let first_term = holder(&replica).await;
    let taken = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 1}});
    assert_eq!(replica.call("PATCH", LEASE, &taken).await.0, 200);
    collects_garbage(&replica).await;
    let term = holder(&replica).await;
    assert!(term != first_term && term.starts_with(replica.address()), "{term}");
}
