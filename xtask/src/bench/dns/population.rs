//! The benchmark's Services: as objects, as a zone file, and as queries.

use std::{net::Ipv4Addr, num::NonZeroUsize, ops::Range};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{api::Api, bench::load::concurrently, dns::ZONE};

const NAMESPACES: usize = 20;

/// A ClusterIP Service with one named port, and a slice of two endpoints.
#[derive(Clone, Copy)]
pub struct Service(pub usize);

impl Service {
    fn name(self) -> String {
        format!("service-{}", self.0)
    }

    fn namespace(self) -> String {
        format!("team-{}", self.0 % NAMESPACES)
    }

    pub fn domain(self) -> String {
        format!("{}.{}.svc.{ZONE}", self.name(), self.namespace())
    }

    fn address(self) -> Ipv4Addr {
        nth_after([10, 96, 1, 0], self.0)
    }

    fn endpoints(self) -> [Ipv4Addr; 2] {
        [0, 1].map(|offset| nth_after([10, 128, 0, 1], 2 * self.0 + offset))
    }

    pub fn first_host(self) -> String {
        self.host(self.endpoints()[0])
    }

    fn host(self, address: Ipv4Addr) -> String {
        format!("{}.{}", address.to_string().replace('.', "-"), self.domain())
    }

    pub async fn create(self, api: &Api) -> Result<()> {
        let spec = json!({"clusterIP": self.address(), "ports": [{"name": "http", "port": 80}]});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": self.name()}, "spec": spec});
        api.create::<Value>(&format!("/api/v1/namespaces/{}/services", self.namespace()), &service).await.map(drop)
    }

    pub async fn create_slice(self, api: &Api) -> Result<()> {
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": {"name": self.name(), "labels": {"kubernetes.io/service-name": self.name()}},
            "addressType": "IPv4", "ports": [{"name": "http", "port": 8080}],
            "endpoints": self.endpoints().map(|address| json!({"addresses": [address], "conditions": {"ready": true}})),
        });
        let collection = format!("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices", self.namespace());
        api.create::<Value>(&collection, &slice).await.map(drop)
    }
}

fn nth_after(first: [u8; 4], index: usize) -> Ipv4Addr {
    (u32::from_be_bytes(first) + index as u32).into()
}

pub async fn create_namespaces(api: &Api) -> Result<()> {
    for name in (0..NAMESPACES).map(|index| Service(index).namespace()) {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        api.create::<Value>("/api/v1/namespaces", &namespace).await?;
    }
    Ok(())
}

pub async fn create(api: &Api, services: Range<usize>) -> Result<()> {
    let Some(count) = NonZeroUsize::new(services.len()) else { return Ok(()) };
    concurrently(count, async |offset| {
        let service = Service(services.start + offset);
        service.create(api).await?;
        service.create_slice(api).await
    })
    .await
}

pub fn zone_file(services: usize) -> String {
    let mut zone = format!("$ORIGIN {ZONE}\n$TTL 30\n@ SOA ns.dns hostmaster 1 7200 1800 86400 30\n");
    zone += "@ NS ns.dns\nns.dns A 127.0.0.1\n";
    for service in (0..services).map(Service) {
        let name = service.domain();
        zone += &format!("{name} A {}\n_http._tcp.{name} SRV 0 100 80 {name}\n", service.address());
        zone.extend(service.endpoints().map(|address| format!("{} A {address}\n", service.host(address))));
    }
    zone
}

/// What a Pod in `default` asks to find each `NAME.NAMESPACE`: a miss in its own namespace, and then a hit.
pub fn query_file(services: usize) -> String {
    let lookup = |service: Service| {
        format!("{}.{}.default.svc.{ZONE} A\n{} A\n", service.name(), service.namespace(), service.domain())
    };
    let mut lookups = Vec::from_iter((0..services).map(Service).map(lookup));
    fastrand::Rng::with_seed(1).shuffle(&mut lookups);
    lookups.concat()
}
