//! The stream of host records. Their addresses are from the ranges for documentation, and are never dialled.

use coracle_bootstrap::hosts::{HostStream, StreamError, Table, Update};
use coracle_client::{Patch, ResourceType};
use coracle_pki::Authority;
use coracle_transport::Pool;
use http::Request;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    membership::{Kubelet, PATIENCE, end_of, record_with},
    support::Site,
};

const CONTROL_PLANE: &str = "control-plane.internal 127.0.0.1";
const NAMED_API_SERVER: &str = "https://api.example:6443";

struct Listener {
    stream: HostStream,
    table: Table,
}

impl Listener {
    async fn open(pool: &Pool, table: Table) -> Self {
        Self { stream: HostStream::open(pool, table.cursor()).await.unwrap(), table }
    }

    async fn join(site: &Site) -> Self {
        Self::open(&Kubelet::join(site, "listener").await.pool(&site.server), Table::default()).await
    }

    fn lines(&self) -> Vec<String> {
        let lines = self.table.records().map(|record| {
            record.addresses.iter().fold(record.name.to_string(), |line, address| format!("{line} {address}"))
        });
        lines.collect()
    }

    async fn next(&mut self) -> Update {
        let update = timeout(PATIENCE, self.stream.next()).await;
        let update = update.unwrap_or_else(|_| panic!("nothing came after {:?}", self.lines())).unwrap();
        self.table.apply(update.clone());
        update
    }

    /// Reads until it has `line`, and returns the updates.
    async fn until(&mut self, line: &str) -> Vec<Update> {
        let mut updates = Vec::new();
        while !self.lines().iter().any(|held| held == line) {
            updates.push(self.next().await);
        }
        updates
    }
}

async fn claim(site: &Site, node: &str, addresses: &[(&str, &str)]) {
    site.register(node, true).await;
    let addresses = Vec::from_iter(addresses.iter().map(|(kind, address)| json!({"type": kind, "address": address})));
    site.nodes().status().patch(node, Patch::merge(json!({"status": {"addresses": addresses}}))).await.unwrap();
}

async fn place(site: &Site, node: &str, address: &str) {
    claim(site, node, &[("InternalIP", address)]).await;
}

async fn move_api_server(site: &Site, endpoints: Value) {
    let slices = ResourceType::namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    let slices = site.client().dynamic(&slices).within("default");
    slices.patch("kubernetes", Patch::merge(json!({"endpoints": endpoints}))).await.unwrap();
}

#[tokio::test]
async fn a_snapshot_comes_first_and_then_only_what_changes() {
    let site = Site::start().await;
    place(&site, "a", "192.0.2.1").await;
    let server = site.replica().await;
    let mut listener = Listener::open(&Kubelet::join(&site, "listener").await.pool(&server), Table::default()).await;
    assert!(listener.next().await.is_snapshot);
    assert_eq!(listener.lines(), [CONTROL_PLANE, "a 192.0.2.1"]);

    claim(&site, "b", &[("ExternalIP", "198.51.100.2"), ("InternalIP", "2001:db8::2")]).await;
    let added = listener.next().await;
    assert_eq!((added.is_snapshot, added.records.len()), (false, 1));
    site.nodes().delete("a").await.unwrap();
    assert_eq!(listener.next().await.removed, ["a".parse().unwrap()]);
    assert_eq!(listener.lines(), [CONTROL_PLANE, "b 2001:db8::2 198.51.100.2"]);
}

#[tokio::test]
async fn a_stream_resumes_at_its_own_replica_and_starts_afresh_at_another() {
    let site = Site::start().await;
    let kubelet = Kubelet::join(&site, "listener").await;
    let mut listener = Listener::open(&kubelet.pool(&site.server), Table::default()).await;
    place(&site, "a", "192.0.2.1").await;
    listener.until("a 192.0.2.1").await;
    let earlier = listener.table.clone();
    site.nodes().delete("a").await.unwrap();
    place(&site, "b", "192.0.2.2").await;
    let missed = listener.until("b 192.0.2.2").await;

    let mut resumed = Listener::open(&kubelet.pool(&site.server), earlier.clone()).await;
    assert_eq!(resumed.until("b 192.0.2.2").await, missed);
    assert!(missed.iter().all(|update| !update.is_snapshot));

    let other = site.replica().await;
    let mut moved = Listener::open(&kubelet.pool(&other), earlier).await;
    assert!(moved.next().await.is_snapshot);
    assert_eq!(moved.lines(), [CONTROL_PLANE, "b 192.0.2.2"]);
    other.stop().await;
    let error = end_of(moved.stream).await;
    assert!(matches!(error, StreamError::Broken(_)) && error.to_string().contains("stopping"), "{error}");
}

#[tokio::test]
async fn only_a_joined_node_may_listen() {
    let site = Site::start().await;
    Kubelet::join(&site, "one").await;
    let foreign = Authority::generate("test").unwrap();
    let holders = [
        (&foreign, "system:node:one", "system:nodes"),
        (&site.authority, "system:node:one", "system:nodes"),
        (&site.authority, "system:node:never-joined", "system:nodes"),
        (&site.authority, "admin", "system:masters"),
    ];
    let pools = holders.map(|(authority, user, group)| {
        Kubelet::holding(&authority.issue_client(user, Some(group)).unwrap()).pool(&site.server)
    });
    for pool in pools.into_iter().chain([site.server.pool(None)]) {
        let outcome = HostStream::open(&pool, "").await;
        assert!(matches!(outcome, Err(StreamError::Refused(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_bad_call_gets_a_grpc_status() {
    let site = Site::start().await;
    let pool = Kubelet::join(&site, "one").await.pool(&site.server);
    let watch = "/coracle.bootstrap.v1.Hosts/Watch";
    for (path, body, status) in [
        ("/coracle.bootstrap.v1.Hosts/Other", &[][..], "12"),
        (watch, &[], "3"),
        (watch, &[1, 0, 0, 0, 0], "3"),
        (watch, &[0, 255, 255, 255, 255], "3"),
        (watch, &[0, 0, 0, 0, 2, 10, 9], "3"),
        (watch, &[0; 10], "3"),
    ] {
        let request = Request::post(path).header("content-type", "application/grpc").body(body.to_vec().into());
        assert_eq!(pool.send(request.unwrap()).await.unwrap().headers()["grpc-status"], status, "{body:?}");
    }
}

#[tokio::test]
async fn a_node_gets_no_name_but_its_own() {
    let site = Site::with(|options| {
        options.api_server = NAMED_API_SERVER.into();
        options.control_plane_addresses = vec![[192, 0, 2, 100].into()];
        options.addresses = vec!["127.0.0.1".into(), "join.example".into()];
    })
    .await;
    let mut listener = Listener::join(&site).await;
    for taken in ["api.example", "join.example", "localhost", "ip6-loopback", "kubernetes.default.svc", "192.0.2.9"] {
        place(&site, taken, "192.0.2.66").await;
    }
    place(&site, "other", "192.0.2.2").await;
    let claims = [
        ("Hostname", "localhost"),
        ("InternalDNS", "api.example"),
        ("ExternalDNS", "other"),
        ("InternalIP", "192.0.2.66 api.example"),
        ("InternalIP", "192.0.2.66\n192.0.2.66 other"),
        ("InternalIP", "0.0.0.0"),
        ("InternalIP", "192.0.2.1"),
    ];
    claim(&site, "one", &claims).await;
    listener.until("one 192.0.2.1").await;
    assert_eq!(
        listener.lines(),
        ["api.example 192.0.2.100", "control-plane.internal 192.0.2.100", "one 192.0.2.1", "other 192.0.2.2"]
    );
}

#[tokio::test]
async fn the_control_plane_follows_its_ready_endpoints_and_keeps_loopback_from_other_machines() {
    let site = Site::with(|options| {
        options.api_server = NAMED_API_SERVER.into();
        options.addresses = vec!["127.0.0.1".into(), "join.example".into()];
    })
    .await;
    let mut listener = Listener::join(&site).await;
    assert_eq!(listener.next().await.records, []);
    let unready = json!({"addresses": ["192.0.2.11"], "conditions": {"ready": false}});
    move_api_server(&site, json!([{"addresses": ["192.0.2.10"]}, unready])).await;
    assert!(listener.next().await.records[0].is_control_plane);
    assert_eq!(listener.lines(), ["api.example 192.0.2.10", "control-plane.internal 192.0.2.10"]);
}

#[tokio::test]
async fn a_heartbeat_causes_no_update_and_no_write() {
    let site = Site::start().await;
    let mut listener = Listener::join(&site).await;
    place(&site, "listener", "192.0.2.1").await;
    listener.until("listener 192.0.2.1").await;
    let record = record_with(&site, "nodeUID").await;

    for beat in 0..10 {
        site.register("listener", beat % 2 == 0).await;
    }
    place(&site, "marker", "192.0.2.2").await;
    let updates = listener.until("marker 192.0.2.2").await;
    assert_eq!(Vec::from_iter(updates.iter().map(|update| update.records.len())), [1]);
    assert_eq!(record_with(&site, "nodeUID").await, record);
}

#[tokio::test]
async fn a_stalled_reader_holds_up_no_other_and_catches_up_with_a_snapshot() {
    // Each change is then 200 kB, so that 30 overflow both HTTP/2's window and the journal.
    let padding = ["a", "b", "c"].map(|letter| letter.repeat(60)).join(".");
    let names = (0..1000).map(|number| format!("n{number}.{padding}"));
    let site = Site::with(|options| {
        options.api_server = NAMED_API_SERVER.into();
        options.control_plane_names = names.collect();
    })
    .await;
    let kubelet = Kubelet::join(&site, "listener").await;
    let mut stalled = Listener::open(&kubelet.pool(&site.server), Table::default()).await;
    let mut reading = Listener::open(&kubelet.pool(&site.server), Table::default()).await;
    stalled.next().await;
    reading.next().await;

    for step in 1..=30 {
        move_api_server(&site, json!([{"addresses": [format!("192.0.2.{step}")]}])).await;
        assert!(!reading.next().await.is_snapshot);
    }
    let backlog = stalled.until("control-plane.internal 192.0.2.30").await;
    assert!(backlog.len() < 30 && backlog.iter().any(|update| update.is_snapshot));
    assert_eq!(stalled.lines(), reading.lines());
}

#[tokio::test]
async fn a_node_may_have_only_so_many_streams() {
    let site = Site::start().await;
    let pool = Kubelet::join(&site, "greedy").await.pool(&site.server);
    let mut streams = Vec::new();
    for _ in 0..16 {
        streams.push(HostStream::open(&pool, "").await.unwrap());
    }
    let refusal = HostStream::open(&pool, "").await.unwrap_err();
    assert!(matches!(&refusal, StreamError::Broken(cause) if cause.to_string().contains("too many streams")));
    Listener::join(&site).await;
    streams.pop();
    let reopened = async {
        while HostStream::open(&pool, "").await.is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, reopened).await.unwrap();
}

#[tokio::test]
async fn refused_streams_count_as_failed_attempts() {
    let site = Site::start().await;
    let pool = Kubelet::join(&site, "gone").await.pool(&site.server);
    site.register("gone", true).await;
    site.nodes().delete("gone").await.unwrap();
    let barred = async {
        while !HostStream::open(&pool, "").await.is_err_and(|error| error.to_string().contains("attempts")) {}
    };
    timeout(PATIENCE, barred).await.unwrap();
}
