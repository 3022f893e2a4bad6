use std::collections::HashSet;

use coracle_apiserver::{Options, ServiceRanges};
use coracle_store::Folder;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";
const ADDRESSES: &str = "/apis/networking.k8s.io/v1/ipaddresses";

fn service(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}}).with(json!({"spec": spec}))
}

fn path(name: &str) -> String {
    format!("{SERVICES}/{name}")
}

fn on_node_port(port: u16) -> Value {
    json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]})
}

fn ranges(cluster_ips: &str, node_ports: &str) -> impl FnOnce(&mut Options) {
    let ranges = ServiceRanges::default().with_cluster_ips(cluster_ips).unwrap().with_node_ports(node_ports).unwrap();
    |options| options.service_ranges = ranges
}

#[tokio::test]
async fn an_address_and_a_port_belong_to_one_service_until_it_goes() {
    let api = Api::start().await;
    let spec = on_node_port(30080).with(json!({"clusterIP": "10.96.0.10"}));
    api.post(SERVICES, service("a", spec.clone())).dry_run().await.expect(201);
    api.post(SERVICES, service("a", spec.with(json!({"sessionAffinity": "?"}))))
        .await
        .invalid(&["spec.sessionAffinity"]);
    api.create(SERVICES, service("a", spec.clone()).held()).await;
    let parent = json!({"resource": "services", "namespace": "default", "name": "a"});
    assert_has(&api.get(format!("{ADDRESSES}/10.96.0.10")).await.ok(), json!({"spec": {"parentRef": parent}}));

    api.delete(path("a")).await.ok();
    api.post(SERVICES, service("b", spec.clone())).await.invalid(&["spec.clusterIPs"]);
    api.post(SERVICES, service("b", on_node_port(30080))).await.invalid(&["spec.ports[0].nodePort"]);
    api.release(path("a")).await;
    assert_eq!(api.get(ADDRESSES).await.names(), ["10.96.0.1"]);
    api.create(SERVICES, service("b", spec)).await;

    api.delete(format!("{ADDRESSES}/10.96.0.10")).await.ok();
    api.post(SERVICES, service("c", json!({"clusterIP": "10.96.0.10"}))).await.invalid(&["spec.clusterIPs"]);
}

#[tokio::test]
async fn what_is_outside_the_ranges_is_refused() {
    let api = Api::start().await;
    for address in ["10.96.0.0", "10.96.255.255", "192.0.2.1"] {
        api.post(SERVICES, service("a", json!({"clusterIP": address}))).await.invalid(&["spec.clusterIPs"]);
    }
    api.post(SERVICES, service("a", on_node_port(80))).await.invalid(&["spec.ports[0].nodePort"]);
    let added = named("more").with(json!({"spec": {"cidrs": ["192.0.2.0/24"]}}));
    api.create("/apis/networking.k8s.io/v1/servicecidrs", added).await;
    api.create(SERVICES, service("a", json!({"clusterIP": "192.0.2.1"}))).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_creates_fill_the_ranges_exactly_and_a_restart_forgets_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let folder = Folder::lock(directory.path()).unwrap();
    let start = || {
        Api::start_with(|options| {
            ranges("10.0.0.0/27", "30000-30028")(options);
            options.folder = Some(folder.clone());
        })
    };
    let api = start().await;
    let creates =
        (0..40).map(|n| api.post(SERVICES, service(&format!("s{n}"), json!({"type": "NodePort"}))).into_future());
    let (created, refused): (Vec<_>, Vec<_>) = join_all(creates).await.into_iter().partition(|reply| reply.code == 201);
    let created: Vec<_> = created.iter().map(|reply| reply.expect(201)).collect();
    let distinct = |pointer| created.iter().map(|service| service.pointer(pointer)).collect::<HashSet<_>>().len();
    // Of 32 addresses, two are no host's, and one is the server's.
    assert_eq!([created.len(), distinct("/spec/clusterIP"), distinct("/spec/ports/0/nodePort")], [29; 3]);
    refused.iter().for_each(|reply| drop(reply.refused(500, "InternalError")));
    drop(api);

    let api = start().await;
    api.post(SERVICES, service("late", json!({}))).await.refused(500, "InternalError");
    api.delete(path(name(&created[0]))).await.ok();
    assert_eq!(api.create(SERVICES, service("late", json!({"type": "NodePort"}))).await["spec"], created[0]["spec"]);
}

#[tokio::test]
async fn an_update_keeps_what_it_leaves_out_and_frees_what_its_type_does_not_need() {
    let api = Api::start_with(ranges("10.96.0.0/16", "30000+1")).await;
    let ports = json!([{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]);
    let balanced = json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": ports});
    let created = api.create(SERVICES, service("a", balanced.clone())).await;
    assert_eq!(created["spec"]["ports"][0]["nodePort"], created["spec"]["ports"][1]["nodePort"]);
    assert!(created["spec"]["healthCheckNodePort"].is_number());
    assert_eq!(api.put(path("a"), service("a", balanced.clone())).await.ok()["spec"], created["spec"]);

    let inner = api.patch(path("a"), json!({"spec": {"type": "ClusterIP"}})).await.ok();
    let freed = json!({"healthCheckNodePort": null, "ports": [{"nodePort": null}, {"nodePort": null}]});
    assert_has(&inner["spec"], freed.with(json!({"clusterIP": created["spec"]["clusterIP"]})));
    api.create(SERVICES, service("b", balanced)).await;

    let alias = json!({"spec": {"type": "ExternalName", "externalName": "example.com"}});
    assert_has(&api.patch(path("a"), alias).await.ok()["spec"], json!({"clusterIP": null, "ipFamilies": null}));
    api.create(SERVICES, service("c", json!({"clusterIP": created["spec"]["clusterIP"]}))).await;
    assert!(api.patch(path("a"), json!({"spec": {"type": "ClusterIP"}})).await.ok()["spec"]["clusterIP"].is_string());
}

#[tokio::test]
async fn a_service_gains_and_loses_its_second_family() {
    let api = Api::start_with(ranges("fd00::/112,10.96.0.0/16", "30000-32767")).await;
    let single = api.create(SERVICES, service("a", json!({}))).await;
    assert_has(&single["spec"], json!({"ipFamilies": ["IPv6"], "ipFamilyPolicy": "SingleStack"}));
    let policy = |policy: &str| json!({"spec": {"ipFamilyPolicy": policy}});

    let dual = api.patch(path("a"), policy("RequireDualStack")).await.ok();
    assert_eq!(dual["spec"]["ipFamilies"], json!(["IPv6", "IPv4"]));
    assert_eq!(dual["spec"]["clusterIPs"][0], single["spec"]["clusterIP"]);
    let second = format!("{ADDRESSES}/{}", dual["spec"]["clusterIPs"][1].as_str().unwrap());
    assert!(second.contains("/10.96.") && api.exists(&second).await);

    assert_eq!(api.patch(path("a"), policy("SingleStack")).await.ok()["spec"], single["spec"]);
    assert!(!api.exists(&second).await);
}

#[tokio::test]
async fn services_are_selected_by_type_and_address() {
    let api = Api::start().await;
    api.create(SERVICES, service("headless", json!({"clusterIP": "None"}))).await;
    api.create(SERVICES, service("outer", json!({"type": "NodePort"}))).await;
    assert_eq!(api.get(SERVICES).query("fieldSelector", "spec.clusterIP=None").await.names(), ["headless"]);
    assert_eq!(api.get(SERVICES).query("fieldSelector", "spec.type=NodePort").await.names(), ["outer"]);
}

#[test]
fn unusable_ranges_are_refused() {
    for cidrs in ["", "10.0.0.1", "10.0.0.0/30", "fd00::/48", "10.0.0.0/16,10.1.0.0/16", "10.0.0.0/16,fd00::/112,"] {
        assert!(ServiceRanges::default().with_cluster_ips(cidrs).is_err(), "{cidrs}");
    }
    for ports in ["", "0-10", "2-1", "1-65536", "65535+1", "a-b"] {
        assert!(ServiceRanges::default().with_node_ports(ports).is_err(), "{ports}");
    }
}
