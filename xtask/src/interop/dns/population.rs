//! Seeded random Services and EndpointSlices, and the names worth asking about them.

use std::{collections::BTreeMap, net::IpAddr};

use anyhow::{Context, Result};
use fastrand::Rng;
use hickory_proto::rr::Name;
use serde_json::{Value, json};

use super::upstream::{MANY, MISSING, ONE};
use crate::{api::Api, dns::ZONE};

const NAMESPACES: [&str; 3] = ["shop", "bank", "mail"];
const PORTS: [(&str, &str, u16); 4] =
    [("http", "TCP", 80), ("dns", "UDP", 53), ("dns-tcp", "TCP", 53), ("s1", "SCTP", 9)];

/// What a name is, as far as a known difference depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Apex,
    Version,
    /// `ns.dns`, the zone's name server.
    NameServer,
    /// `svc`, `pod`, and a namespace below either.
    Parent,
    /// `dns`, or `_protocol` below a Service.
    InnerParent,
    Service,
    Host,
    Port,
    /// A port's name without its underscores.
    BarePort,
    Pod,
    /// An ExternalName for a Service, perhaps through another.
    InnerAlias,
    /// An ExternalName for a name that the upstream has.
    OuterAlias,
    /// An ExternalName for a name that does not exist.
    BrokenAlias,
    LoopingAlias,
    /// Below an ExternalName.
    BelowAlias,
    Reverse,
    ReverseApex,
    /// A part of a reverse zone that holds an address of the cluster.
    ReverseParent,
    Wildcard,
    /// In the cluster's zone, with nothing at or below it.
    Absent,
    Foreign,
}

pub struct Population<'a> {
    api: &'a Api,
    random: Rng,
    pub names: BTreeMap<String, Role>,
}

impl<'a> Population<'a> {
    pub async fn create(api: &'a Api, seed: u64, services: usize) -> Result<Self> {
        let mut this = Self { api, random: Rng::with_seed(seed), names: BTreeMap::new() };
        for namespace in NAMESPACES.into_iter().chain(["empty"]) {
            let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
            api.create::<Value>("/api/v1/namespaces", &object).await?;
            this.note(Role::Parent, ["svc", "pod"].map(|kind| format!("{namespace}.{kind}.{ZONE}")));
        }
        this.note_fixed_names();
        for index in 0..services {
            let namespace = NAMESPACES[this.random.usize(..NAMESPACES.len())];
            this.add_service(namespace, &format!("s{index}"), index).await?;
        }
        this.add_aliases().await?;
        Ok(this)
    }

    /// A name that one endpoint lacks may be another's, so `Absent` gives way.
    fn note(&mut self, role: Role, names: impl IntoIterator<Item = String>) {
        for name in names {
            let known = self.names.entry(name).or_insert(role);
            *known = role.min(*known);
        }
    }

    fn note_fixed_names(&mut self) {
        let inside: [(Role, &[&str]); 8] = [
            (Role::Version, &["dns-version"]),
            (Role::NameServer, &["ns.dns"]),
            (Role::Parent, &["svc", "pod"]),
            (Role::InnerParent, &["dns"]),
            (Role::Service, &["kubernetes.default.svc"]),
            (Role::Pod, &["10-1-2-3.shop.pod", "fd00--5.empty.pod"]),
            (Role::Wildcard, &["*.default.svc", "kubernetes.any.svc"]),
            (
                Role::Absent,
                &[
                    "other",
                    "a.b",
                    "none.svc",
                    "a.none.svc",
                    "a.shop.svc",
                    "none.pod",
                    "10-1-2-3.none.pod",
                    "a.shop.pod",
                ],
            ),
        ];
        for (role, names) in inside {
            self.note(role, names.iter().map(|name| format!("{name}.{ZONE}")));
        }
        self.note(Role::Apex, [ZONE.into()]);
        self.note(Role::ReverseApex, ["in-addr.arpa.", "ip6.arpa."].map(String::from));
        self.note(Role::ReverseParent, ["96.10.in-addr.arpa.", "d.f.ip6.arpa."].map(String::from));
        self.note(Role::Foreign, [ONE, MANY, MISSING, "9.2.0.192.in-addr.arpa.", "x.ip6.arpa."].map(String::from));
    }

    async fn add_service(&mut self, namespace: &str, name: &str, index: usize) -> Result<()> {
        let full = format!("{name}.{namespace}.svc.{ZONE}");
        let families: &[_] = [&["IPv4"][..], &["IPv6"], &["IPv4", "IPv6"], &["IPv6", "IPv4"]][self.random.usize(..4)];
        let is_headless = self.random.bool();
        let own = Vec::from_iter(families.iter().map(|family| address(family, 96, 256 + index)));
        let named = Vec::from_iter(PORTS.into_iter().filter(|_| self.random.bool()));
        let is_portless = is_headless && named.is_empty() && self.random.bool();
        let ports = |shift: u16| match &*named {
            [] if is_portless => Vec::new(),
            [] => vec![json!({"name": "", "port": 80 + shift})],
            _ => Vec::from_iter(
                named
                    .iter()
                    .map(|(name, protocol, port)| json!({"name": name, "protocol": protocol, "port": port + shift})),
            ),
        };
        let policy = if families.len() == 2 { "RequireDualStack" } else { "SingleStack" };
        let addresses = if is_headless { json!(["None"]) } else { json!(own) };
        let spec = json!({
            "clusterIP": addresses[0], "clusterIPs": addresses,
            "ipFamilies": families, "ipFamilyPolicy": policy, "ports": ports(0),
        });
        self.create_service(namespace, name, spec).await?;

        let mut has_ready = false;
        for family in families {
            for _ in 0..self.random.usize(..3) {
                let count = if self.random.u8(..16) == 0 { 40 } else { self.random.usize(..4) };
                let endpoints = Vec::from_iter((0..count).map(|_| self.endpoint(family, &full)));
                has_ready |= endpoints.iter().any(|endpoint| endpoint["conditions"]["ready"] != false);
                let slice = json!({
                    "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
                    "metadata": {"generateName": format!("{name}-"), "labels": {"kubernetes.io/service-name": name}},
                    "addressType": family, "ports": ports(8000), "endpoints": endpoints,
                });
                let collection = format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices");
                self.api.create::<Value>(&collection, &slice).await?;
            }
        }

        let or_absent = |role| if has_ready || !is_headless { role } else { Role::Absent };
        self.note(or_absent(Role::Service), [full.clone()]);
        for (port, protocol, _) in named {
            let protocol = protocol.to_lowercase();
            self.note(or_absent(Role::Port), [format!("_{port}._{protocol}.{full}")]);
            self.note(or_absent(Role::BarePort), [format!("{port}.{protocol}.{full}")]);
            self.note(or_absent(Role::InnerParent), [format!("_{protocol}.{full}")]);
        }
        let absent = ["none", "_http._udp", "_none._tcp", "_sctp", "a._http._tcp"];
        self.note(Role::Absent, absent.map(|prefix| format!("{prefix}.{full}")));
        self.note(if is_headless { Role::Foreign } else { Role::Reverse }, own.into_iter().map(reversed));
        Ok(())
    }

    /// Addresses and hostnames are few, so that some come twice, within a Service and among them.
    fn endpoint(&mut self, family: &str, service: &str) -> Value {
        let address = address(family, 244, self.random.usize(1..1000));
        let hostname = self.random.bool().then(|| format!("host-{}", self.random.u8(..6)));
        let ready = [Some(true), Some(true), None, Some(false)][self.random.usize(..4)];
        let is_ready = ready != Some(false);
        let dashed = address.to_string().replace(['.', ':'], "-");
        self.note(Role::Absent, [format!("{dashed}.{service}")]);
        let name = format!("{}.{service}", hostname.as_ref().unwrap_or(&dashed));
        self.note(if is_ready { Role::Host } else { Role::Absent }, [name]);
        self.note(if is_ready { Role::Reverse } else { Role::Foreign }, [reversed(address)]);
        json!({"addresses": [address], "hostname": hostname, "conditions": {"ready": ready}})
    }

    async fn add_aliases(&mut self) -> Result<()> {
        let own = |name: &str| format!("{name}.shop.svc.{ZONE}");
        let mut aliases = vec![
            ("one".to_owned(), ONE.to_owned(), Role::OuterAlias),
            ("many".into(), MANY.into(), Role::OuterAlias),
            ("chain".into(), own("alias-0"), Role::InnerAlias),
            ("outer-gap".into(), MISSING.into(), Role::BrokenAlias),
            ("inner-gap".into(), own("a"), Role::BrokenAlias),
            ("ping".into(), own("pong"), Role::LoopingAlias),
            ("pong".into(), own("ping"), Role::LoopingAlias),
        ];
        let services = Vec::from_iter(self.names.iter().filter(|(_, role)| **role == Role::Service));
        for index in 0..8 {
            let (target, _) = self.random.choice(&services).context("there is no Service")?;
            aliases.push((format!("alias-{index}"), target.to_string(), Role::InnerAlias));
        }
        for (name, target, role) in aliases {
            let target = if self.random.bool() { &target } else { target.trim_end_matches('.') };
            self.create_service("shop", &name, json!({"type": "ExternalName", "externalName": target})).await?;
            self.note(role, [own(&name)]);
        }
        self.note(Role::BelowAlias, [own("a.one"), own("_http._tcp.one")]);
        Ok(())
    }

    async fn create_service(&self, namespace: &str, name: &str, spec: Value) -> Result<()> {
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
        self.api.create::<Value>(&format!("/api/v1/namespaces/{namespace}/services"), &service).await.map(drop)
    }
}

fn address(family: &str, network: u8, host: usize) -> IpAddr {
    let [high, low] = (host as u16).to_be_bytes();
    match family {
        "IPv4" => [10, network, high, low].into(),
        _ => [0xfd00, network.into(), 0, 0, 0, 0, 0, host as u16].into(),
    }
}

fn reversed(address: IpAddr) -> String {
    Name::from(address).to_ascii()
}
