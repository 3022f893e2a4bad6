//! The `kubernetes` Service, through which Pods find this server, and the objects that go with it.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use coracle_schema::time;
use coracle_store::{Revision, Transaction};
use serde_json::{Value, json};

use super::{pool, service, service_cidr};
use crate::{Server, error::Result, kinds::seed, object::Json};

const SERVICES: &str = "services";
const KEY: &str = "default/kubernetes";

pub(crate) async fn start(server: &Arc<Server>) -> Result<()> {
    let since = server.store.revision();
    tokio::try_join!(ensure_ranges(server), ensure_service(server), ensure_endpoints(server))?;
    let server = server.clone();
    tokio::spawn(async move { server.stopping.run_until_cancelled(restore_when_deleted(&server, since)).await });
    Ok(())
}

async fn restore_when_deleted(server: &Server, since: Revision) {
    let mut watch = server.store.watch(&SERVICES.into(), since);
    loop {
        if watch.next().await.is_err() {
            watch = server.store.watch(&SERVICES.into(), server.store.revision());
        }
        if server.store.get(SERVICES, KEY).is_none()
            && let Err(error) = tokio::try_join!(ensure_service(server), ensure_endpoints(server))
        {
            tracing::warn!("cannot restore the kubernetes Service: {error}");
        }
    }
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

async fn ensure_service(server: &Server) -> Result<()> {
    let port = server.options.address.map_or(443, |address| address.port());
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

async fn ensure_endpoints(server: &Server) -> Result<()> {
    let Some(listener) = server.options.address else { return Ok(()) };
    let address = match listener {
        SocketAddr::V4(any) if any.ip().is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(any) if any.ip().is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        _ => listener.ip(),
    };
    let ports = json!([{"name": "https", "protocol": "TCP", "port": listener.port()}]);
    let endpoints = json!({
        "apiVersion": "v1", "kind": "Endpoints",
        "metadata": metadata(json!({"endpointslice.kubernetes.io/skip-mirror": "true"})),
        "subsets": [{"addresses": [{"ip": address}], "ports": ports}],
    });
    let mut slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
        "metadata": metadata(json!({"kubernetes.io/service-name": "kubernetes"})),
        "addressType": pool::family(address),
        "endpoints": [{"addresses": [address], "conditions": {"ready": true}}], "ports": ports,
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
