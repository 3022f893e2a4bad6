//! The `kubernetes` Service, through which Pods find this server, and the objects that go with it.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use coracle_schema::time;
use coracle_store::{Revision, Transaction};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    pool,
    replicas::{self, Presence},
    service, service_cidr,
};
use crate::{Server, error::Result, kinds::seed, object::Json, storage};

const SERVICES: &str = "services";
const KEY: &str = "default/kubernetes";

pub(crate) async fn start(server: &Arc<Server>) -> Result<()> {
    if let Some(address) = own_address(server).filter(|_| server.store.is_shared()) {
        let presence = Presence::new(address);
        unless_full(server.persist(|| presence.announce(server)).await)?;
        *server.network.presence.lock().await = Some(presence);
        tokio::spawn(server.stopping.clone().run_until_cancelled_owned(follow_replicas(server.clone())));
    }
    let since = server.store.revision();
    let (ranges, service) = tokio::join!(server.persist(|| ensure_ranges(server)), server.persist(|| ensure(server)));
    ranges.and(unless_full(service))?;
    let server = server.clone();
    tokio::spawn(async move { server.stopping.run_until_cancelled(restore_when_deleted(&server, since)).await });
    Ok(())
}

/// A server must start on a full store, even with outdated endpoints, or nobody could delete anything from it.
fn unless_full(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.code == StatusCode::INSUFFICIENT_STORAGE => {
            tracing::warn!("cannot update the endpoints of the kubernetes Service: {error}");
            Ok(())
        }
        outcome => outcome,
    }
}

/// Takes this replica out of the endpoints for good, unless it is the last.
pub(crate) async fn withdraw(server: &Server) -> Result<()> {
    let Some(presence) = server.network.presence.lock().await.take() else { return Ok(()) };
    presence.withdraw(server).await?;
    ensure(server).await
}

async fn restore_when_deleted(server: &Server, since: Revision) {
    let mut watch = server.store.watch(&SERVICES.into(), since);
    loop {
        if watch.next().await.is_err() {
            watch = server.store.watch(&SERVICES.into(), server.store.revision());
        }
        if server.store.get(SERVICES, KEY).is_none() {
            while let Err(error) = ensure(server).await {
                tracing::warn!("cannot restore the kubernetes Service: {error}");
                sleep(storage::RETRY).await;
            }
        }
    }
}

/// Every replica derives the same endpoints from the same entries, so none undoes another's work for long.
async fn follow_replicas(server: Arc<Server>) {
    let (mut seen, mut next_beat) = (server.store.revision(), Instant::now() + replicas::HEARTBEAT);
    loop {
        let mut changes = server.store.watch(&replicas::COLLECTION.into(), seen);
        let _ = timeout_at(next_beat, changes.next()).await;
        seen = server.store.revision();
        let mut presence = server.network.presence.lock().await;
        let Some(presence) = presence.as_mut() else { return };
        let outcome = if Instant::now() < next_beat {
            ensure(&server).await
        } else {
            next_beat = Instant::now() + replicas::HEARTBEAT;
            presence.beat(&server).await
        };
        if let Err(error) = outcome {
            tracing::debug!("cannot keep the endpoints of the kubernetes Service: {error}");
        }
    }
}

fn own_address(server: &Server) -> Option<SocketAddr> {
    let mut address = server.options.address?;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    Some(address)
}

async fn ensure(server: &Server) -> Result<()> {
    let addresses = match server.store.is_shared() {
        true => Vec::from_iter(replicas::addresses(server)),
        false => Vec::from_iter(own_address(server)),
    };
    if addresses.is_empty() && server.store.is_shared() && server.store.get(SERVICES, KEY).is_some() {
        return Ok(());
    }
    let port = addresses.first().map_or(443, SocketAddr::port);
    tokio::try_join!(ensure_service(server, port), ensure_endpoints(server, &addresses)).map(drop)
}

async fn ensure_ranges(server: &Server) -> Result<()> {
    let cidrs: Vec<_> = server.options.service_ranges.cluster_ips.iter().map(ToString::to_string).collect();
    let ready = json!({
        "type": "Ready", "status": "True", "lastTransitionTime": time::format(server.now()),
        "reason": "", "message": "Kubernetes default Service CIDR is ready",
    });
    let ranges = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "ServiceCIDR", "metadata": {"name": "kubernetes"},
        "spec": {"cidrs": cidrs}, "status": {"conditions": [ready]},
    });
    seed::ensure(server, seed::key(service_cidr::COLLECTION, "kubernetes"), &ranges, &["spec.cidrs"]).await
}

async fn ensure_service(server: &Server, port: u16) -> Result<()> {
    let mut wanted = json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": metadata(json!({"component": "apiserver", "provider": "kubernetes"})),
        "spec": {"ports": [{"name": "https", "protocol": "TCP", "port": 443, "targetPort": port}]},
        "status": {"loadBalancer": {}},
    });
    service::defaults(&mut wanted);
    let range = server.options.service_ranges.cluster_ips[0];
    let first = range.hosts().find(|host| *host != range.network());
    while server.store.get(SERVICES, KEY).is_none() {
        let claim = |address: Option<String>| -> Result<Transaction> {
            let mut service = wanted.clone();
            service.set_at("spec.clusterIP", address);
            let transaction = service::claim(server, Some(&mut service), None, false, Transaction::default())?;
            Ok(seed::creation(server, transaction, seed::key(SERVICES, KEY), service))
        };
        // Another Service may have taken the first address while this one was deleted.
        let transaction = claim(first.map(|address| address.to_string())).or_else(|_| claim(None))?;
        if seed::commit(server, transaction).await? {
            return Ok(());
        }
    }
    // The port may differ from that of the last run.
    let stored = server.store.get(SERVICES, KEY).map(|stored| stored.value());
    match stored.filter(|service| service.at("spec.type") == "ClusterIP") {
        Some(_) => seed::update(server, seed::key(SERVICES, KEY), &wanted, &["spec.ports"]).await.map(drop),
        None => Ok(()),
    }
}

/// A slice has one port and one family, so it holds the addresses that are like the first. Endpoints hold them all.
async fn ensure_endpoints(server: &Server, addresses: &[SocketAddr]) -> Result<()> {
    let Some(first) = addresses.first() else { return Ok(()) };
    let ports = |port: u16| json!([{"name": "https", "protocol": "TCP", "port": port}]);
    let on = |port: u16| addresses.iter().filter(move |address| address.port() == port).map(SocketAddr::ip);
    let subsets = BTreeSet::from_iter(addresses.iter().map(SocketAddr::port))
        .into_iter()
        .map(|port| json!({"addresses": Value::from_iter(on(port).map(|ip| json!({"ip": ip}))), "ports": ports(port)}));
    let alike = on(first.port()).filter(|ip| ip.is_ipv4() == first.is_ipv4());
    let ready = Value::from_iter(alike.map(|ip| json!({"addresses": [ip], "conditions": {"ready": true}})));
    let endpoints = json!({
        "apiVersion": "v1", "kind": "Endpoints",
        "metadata": metadata(json!({"endpointslice.kubernetes.io/skip-mirror": "true"})),
        "subsets": Value::from_iter(subsets),
    });
    let mut slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
        "metadata": metadata(json!({"kubernetes.io/service-name": "kubernetes"})),
        "addressType": pool::family(first.ip()), "endpoints": ready, "ports": ports(first.port()),
    });
    slice.set_at("metadata.generation", 1);
    let slice_key = seed::key("endpointslices.discovery.k8s.io", KEY);
    tokio::try_join!(
        seed::ensure(server, seed::key("endpoints", KEY), &endpoints, &["subsets"]),
        seed::ensure(server, slice_key, &slice, &["addressType", "endpoints", "ports"]),
    )
    .map(drop)
}

fn metadata(labels: Value) -> Value {
    json!({"name": "kubernetes", "namespace": "default", "labels": labels})
}
