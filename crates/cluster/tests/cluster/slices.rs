//! The EndpointSlices of Services.

use std::{sync::Arc, time::Duration};

use coracle_client::{Api, Patch, ResourceType};
use coracle_cluster::{
    Options,
    testing::{
        Result, TestCluster,
        controls::{Fault, Requests},
    },
};
use coracle_runtime::Informers;
use serde_json::{Value, json};

const SERVICE_NAME: &str = "kubernetes.io/service-name";
const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
const MANAGER: &str = "endpointslice-controller.k8s.io";

struct Shop {
    cluster: TestCluster,
    services: Api<Value>,
    pods: Api<Value>,
    slices: Api<Value>,
    events: Api<Value>,
}

impl Shop {
    async fn open() -> Result<Self> {
        Self::with(Options::default()).await
    }

    async fn with(options: Options) -> Result<Self> {
        let cluster = TestCluster::with(options).await?;
        cluster.load(&node("one", "east")).await?;
        let api = |version, kind, plural| {
            cluster.client().dynamic(&ResourceType::namespaced(version, kind, plural)).within("default").reading()
        };
        let (services, pods) = (api("v1", "Service", "services"), api("v1", "Pod", "pods"));
        let slices = api("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
        Ok(Self { services, pods, slices, events: api("v1", "Event", "events"), cluster })
    }

    async fn service(&self, name: &str, more: Value) -> Result<Value> {
        let spec = with(json!({"selector": {"app": "web"}, "ports": [{"port": 80}]}), more);
        Ok(self.services.create(&json!({"metadata": {"name": name}, "spec": spec})).await?)
    }

    /// A ready Pod that the Services select.
    async fn pod(&self, name: &str, addresses: &[&str], more: Value) -> Result<Value> {
        let spec = with(json!({"nodeName": "one", "containers": [{"name": "c", "image": "i"}]}), more);
        self.pods.create(&json!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec})).await?;
        let addresses = Vec::from_iter(addresses.iter().map(|address| json!({"ip": address})));
        self.status(name, with(readiness("True"), json!({"podIPs": addresses}))).await
    }

    async fn status(&self, pod: &str, status: Value) -> Result<Value> {
        Ok(self.pods.status().patch(pod, Patch::merge(json!({"status": status}))).await?)
    }

    /// Waits for a Service's slices to be as [`outline`] would describe them.
    async fn expect(&self, service: &str, expected: &[&str]) -> Vec<Arc<Value>> {
        self.until(service, |slices| outline(slices) == expected).await
    }

    async fn until(&self, service: &str, is_so: impl Fn(&[Arc<Value>]) -> bool) -> Vec<Arc<Value>> {
        self.wait(&self.slices, &format!("{SERVICE_NAME}={service},{MANAGED_BY}={MANAGER}"), is_so).await
    }

    async fn wait(&self, api: &Api<Value>, labels: &str, is_so: impl Fn(&[Arc<Value>]) -> bool) -> Vec<Arc<Value>> {
        let informer = Informers::new(self.cluster.client().clone()).watch(api).labels(labels).start();
        let mut changes = informer.subscribe();
        informer.synced().await.unwrap();
        loop {
            let objects = informer.list();
            if is_so(&objects) {
                return objects;
            }
            let change = tokio::time::timeout(Duration::from_secs(30), changes.next()).await;
            assert!(change.is_ok(), "{labels} stayed as {}", json!(objects));
        }
    }

    fn requests(&self, resource: &str, verbs: &[&str]) -> usize {
        let count = |verb: &&str| self.cluster.controls().requests(&by_controllers(resource).verb(*verb)).len();
        verbs.iter().map(count).sum()
    }
}

fn by_controllers(resource: &str) -> Requests {
    Requests::all().user("system:kube-controller-manager").resource(resource)
}

fn node(name: &str, zone: &str) -> String {
    let metadata = json!({"name": name, "labels": {"topology.kubernetes.io/zone": zone}});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}).to_string()
}

fn readiness(status: &str) -> Value {
    json!({"conditions": [{"type": "Ready", "status": status}]})
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// A line for each slice: its family, its ports, and each address with the initials of its true conditions.
fn outline(slices: &[Arc<Value>]) -> Vec<String> {
    let endpoint = |endpoint: &Value| {
        let holding = ["ready", "serving", "terminating"].into_iter().filter(|it| endpoint["conditions"][it] == true);
        format!(" {}/{}", endpoint["addresses"][0].as_str().unwrap(), String::from_iter(holding.map(|it| &it[..1])))
    };
    let mut lines = Vec::from_iter(slices.iter().map(|slice| {
        let ports = String::from_iter(items(&slice["ports"]).iter().map(|port| format!(":{}", port["port"])));
        let mut endpoints = Vec::from_iter(items(&slice["endpoints"]).iter().map(endpoint));
        endpoints.sort();
        [slice["addressType"].as_str().unwrap(), &ports, &endpoints.concat()].concat()
    }));
    lines.sort();
    lines
}

#[tokio::test]
async fn a_slice_describes_its_service_and_pod_in_full() -> Result {
    let shop = Shop::open().await?;
    let ports = json!([{"name": "http", "port": 80, "targetPort": 8080, "appProtocol": "kubernetes.io/h2c"}]);
    let spec = json!({"clusterIP": "None", "ports": ports, "trafficDistribution": "PreferSameNode"});
    let service = shop.service("web", spec).await?;
    let placeholder = shop.expect("web", &["IPv4"]).await.remove(0);
    let labels = json!({"metadata": {"labels": {"team": "a", SERVICE_NAME: "other", MANAGED_BY: "me"}}});
    shop.services.patch("web", Patch::merge(labels)).await?;
    let pod = shop.pod("a", &["10.0.0.1"], json!({"hostname": "first", "subdomain": "web"})).await?;
    shop.pod("b", &["010.0.0.2"], json!({"hostname": "second", "subdomain": "other"})).await?;
    shop.until("web", |slices| slices[0]["metadata"]["labels"]["team"] == "a").await;

    let slice = shop.expect("web", &["IPv4:8080 10.0.0.1/rs 10.0.0.2/rs"]).await.remove(0);
    assert!(name(&slice) == name(&placeholder) && name(&slice).starts_with("web-"));
    let labels = json!({"team": "a", SERVICE_NAME: "web", MANAGED_BY: MANAGER, "service.kubernetes.io/headless": ""});
    assert_eq!(slice["metadata"]["labels"], labels);
    let owner = json!({
        "apiVersion": "v1", "kind": "Service", "name": "web", "uid": service["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    });
    assert_eq!(slice["metadata"]["ownerReferences"], json!([owner]));
    let port = json!({"name": "http", "port": 8080, "protocol": "TCP", "appProtocol": "kubernetes.io/h2c"});
    assert_eq!(slice["ports"], json!([port]));
    let endpoint = json!({
        "addresses": ["10.0.0.1"], "hostname": "first", "nodeName": "one", "zone": "east",
        "conditions": {"ready": true, "serving": true, "terminating": false},
        "targetRef": {"kind": "Pod", "namespace": "default", "name": "a", "uid": pod["metadata"]["uid"]},
        "hints": {"forZones": [{"name": "east"}], "forNodes": [{"name": "one"}]},
    });
    assert_eq!((&slice["endpoints"][0], &slice["endpoints"][1]["hostname"]), (&endpoint, &Value::Null));

    shop.services.delete("web").await?;
    shop.expect("web", &[]).await;
    Ok(())
}

#[tokio::test]
async fn conditions_follow_a_pod_through_its_life() -> Result {
    let shop = Shop::open().await?;
    shop.service("web", json!({})).await?;
    shop.service("all", json!({"publishNotReadyAddresses": true})).await?;
    let expect = async |web: &str, all: &str| {
        shop.expect("web", &[&format!("IPv4:80 10.0.0.1/{web}")]).await;
        shop.expect("all", &[&format!("IPv4:80 10.0.0.1/{all}")]).await;
    };
    shop.pod("a", &["10.0.0.1"], json!({})).await?;
    expect("rs", "rs").await;
    shop.status("a", readiness("False")).await?;
    expect("", "r").await;
    shop.pods.delete("a").await?;
    expect("t", "rt").await;
    shop.status("a", readiness("True")).await?;
    expect("st", "rst").await;
    shop.status("a", json!({"phase": "Succeeded"})).await?;
    shop.expect("all", &["IPv4"]).await;
    Ok(())
}

#[tokio::test]
async fn a_pod_needs_every_label_of_the_selector_and_any_node_that_it_names() -> Result {
    let shop = Shop::open().await?;
    shop.pod("a", &["10.0.0.1"], json!({"nodeName": null})).await?;
    shop.pod("b", &["10.0.0.2"], json!({"nodeName": "two"})).await?;
    shop.service("web", json!({})).await?;
    shop.service("all", json!({"publishNotReadyAddresses": true})).await?;
    shop.service("new", json!({"selector": {"app": "web", "track": "new"}})).await?;
    shop.expect("web", &["IPv4:80 10.0.0.1/rs"]).await;
    shop.expect("all", &["IPv4:80 10.0.0.1/rs 10.0.0.2/rs"]).await;
    shop.expect("new", &["IPv4"]).await;
    let message = "Pod b is left out until its Node, two, exists";
    shop.wait(&shop.events, "", |events| events.iter().any(|event| event["message"] == message)).await;

    shop.cluster.load(&node("two", "west")).await?;
    shop.expect("web", &["IPv4:80 10.0.0.1/rs 10.0.0.2/rs"]).await;
    shop.until("all", |slices| slices[0]["endpoints"][1]["zone"] == "west").await;
    for (track, expected) in [("new", "IPv4:80 10.0.0.2/rs"), ("old", "IPv4")] {
        shop.pods.patch("b", Patch::merge(json!({"metadata": {"labels": {"track": track}}}))).await?;
        shop.expect("new", &[expected]).await;
    }
    Ok(())
}

#[tokio::test]
async fn each_family_and_each_set_of_ports_has_its_own_slice() -> Result {
    let mut options = Options::default();
    options.service_ranges = options.service_ranges.with_cluster_ips("10.96.0.0/16,fd00:96::/112").unwrap();
    let shop = Shop::with(options).await?;
    let ports = json!([{"port": 80, "targetPort": "http"}]);
    shop.service("web", json!({"ipFamilyPolicy": "RequireDualStack", "ports": ports})).await?;
    shop.expect("web", &["IPv4", "IPv6"]).await;
    let serving = |port: u16, protocol: &str| json!({"name": "http", "image": "i", "ports": [{"name": "http", "containerPort": port, "protocol": protocol}]});
    let sidecar = with(serving(82, "TCP"), json!({"restartPolicy": "Always"}));
    shop.pod("a", &["10.0.0.1", "fd00::1"], json!({"containers": [serving(81, "TCP")]})).await?;
    shop.pod("b", &["10.0.0.2"], json!({"initContainers": [sidecar]})).await?;
    shop.pod("c", &["10.0.0.3"], json!({"containers": [serving(81, "UDP")]})).await?;
    shop.pod("d", &["10.0.0.4"], json!({"initContainers": [serving(82, "TCP")]})).await?;
    let all = ["IPv4 10.0.0.3/rs 10.0.0.4/rs", "IPv4:81 10.0.0.1/rs", "IPv4:82 10.0.0.2/rs", "IPv6:81 fd00::1/rs"];
    shop.expect("web", &all).await;
    shop.services.patch("web", Patch::merge(json!({"spec": {"ipFamilyPolicy": "SingleStack"}}))).await?;
    shop.expect("web", &all[..3]).await;
    Ok(())
}

#[tokio::test]
async fn slices_hold_a_hundred_and_one_pod_costs_one_write() -> Result {
    let shop = Shop::open().await?;
    for number in 0..120 {
        shop.pod(&format!("pod-{number}"), &[&format!("10.0.0.{}", number + 1)], json!({})).await?;
    }
    shop.service("web", json!({})).await?;
    for (deleted, total) in [(None, 120), (Some("pod-0"), 119)] {
        if let Some(pod) = deleted {
            shop.pods.delete(pod).grace_period(Duration::ZERO).await?;
        }
        let sizes = |slices: &[Arc<Value>]| Vec::from_iter(slices.iter().map(|it| items(&it["endpoints"]).len()));
        let slices = shop.until("web", |slices| sizes(slices).iter().sum::<usize>() == total).await;
        assert!(slices.len() == 2 && sizes(&slices).contains(&20));
    }
    let writes = ["create", "patch", "delete"].map(|verb| shop.requests("endpointslices.discovery.k8s.io", &[verb]));
    // A Pod that is deleted at once may be seen as terminating first.
    assert!(matches!(writes, [2, 1 | 2, 0]), "{writes:?}");
    Ok(())
}

#[tokio::test]
async fn its_own_slices_are_repaired_and_others_are_left_alone() -> Result {
    let shop = Shop::open().await?;
    let creates = by_controllers("endpointslices.discovery.k8s.io").verb("create");
    shop.cluster.controls().inject(Fault::error(500).on(creates).times(1));
    let metadata = json!({"name": "mine", "labels": {SERVICE_NAME: "web"}});
    let mine = shop.slices.create(&json!({"metadata": metadata, "addressType": "IPv4", "endpoints": []})).await?;
    shop.pod("a", &["10.0.0.1"], json!({})).await?;
    shop.service("web", json!({})).await?;
    let whole = ["IPv4:80 10.0.0.1/rs"];
    let slice = shop.expect("web", &whole).await.remove(0);

    let metadata = json!({"labels": {"extra": "label"}, "annotations": {"note": "kept"}});
    let edit = json!({"metadata": metadata, "endpoints": [{"addresses": ["10.9.9.9"]}]});
    shop.slices.patch(name(&slice), Patch::merge(edit)).await?;
    let repaired = shop.expect("web", &whole).await.remove(0);
    assert_eq!(repaired["metadata"]["labels"], slice["metadata"]["labels"]);
    assert_eq!(repaired["metadata"]["annotations"]["note"], "kept");

    shop.slices.delete(name(&slice)).await?;
    let slice = shop.expect("web", &whole).await.remove(0);
    let take_over = Patch::merge(json!({"metadata": {"labels": {MANAGED_BY: "me"}}}));
    let taken = shop.slices.patch(name(&slice), take_over).await?;
    shop.expect("web", &whole).await;
    for foreign in [mine, taken] {
        assert_eq!(shop.slices.get(name(&foreign)).await?, foreign);
    }
    Ok(())
}

#[tokio::test]
async fn only_a_selector_brings_slices_or_a_cache_of_pods() -> Result {
    let shop = Shop::open().await?;
    shop.service("manual", json!({"selector": null})).await?;
    shop.service("alias", json!({"type": "ExternalName", "externalName": "example.com"})).await?;
    shop.pod("a", &["10.0.0.1"], json!({})).await?;
    let watches = by_controllers("pods").verb("watch");
    let watches_by_address = || {
        let seen = shop.cluster.controls().requests(&watches);
        seen.iter().filter(|request| request.path.contains("podIP")).count()
    };
    assert_eq!(watches_by_address(), 0);
    shop.service("web", json!({})).await?;
    shop.expect("web", &["IPv4:80 10.0.0.1/rs"]).await;
    assert_eq!(watches_by_address(), 1);
    assert_eq!(shop.requests("endpointslices.discovery.k8s.io", &["create"]), 1);
    Ok(())
}
