//! What a Service's slices should say, however it is divided among them.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::objects::{Conditions, Endpoint, Hints, Labels, Place, Pod, Port, Service, ServicePort, Target, Text};

pub(super) const SERVICE_NAME: &str = "kubernetes.io/service-name";
pub(super) const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
/// Kubernetes's own name, so that either controller can take over from the other.
pub(super) const MANAGER: &str = "endpointslice-controller.k8s.io";
const HEADLESS: &str = "service.kubernetes.io/headless";

/// What all endpoints of one slice share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    pub family: Text,
    pub ports: Vec<Port>,
}

impl Shape {
    pub(super) fn new(family: &Text, mut ports: Vec<Port>) -> Self {
        ports.sort();
        Self { family: family.clone(), ports }
    }
}

/// Endpoints by the name of their Pod.
pub(super) type Endpoints = BTreeMap<Text, Endpoint>;

pub(super) struct Wanted {
    pub labels: Labels,
    /// A family that has no endpoint has one empty group, with no ports: the placeholder.
    pub groups: BTreeMap<Shape, Endpoints>,
    /// A Pod that is left out because its Node does not exist.
    pub stranded: Option<Arc<Pod>>,
}

/// A Node's zone, if it has one.
pub(super) type Zone = Option<Text>;

/// `pods` are those that the Service selects. `zone_of` gives `None` for a Node that does not exist.
pub(super) fn wanted(service: &Service, pods: &[Arc<Pod>], zone_of: impl Fn(&str) -> Option<Zone>) -> Wanted {
    let (mut groups, mut stranded) = (BTreeMap::<_, Endpoints>::new(), None);
    for pod in pods {
        // Kubernetes leaves out a Pod that is not bound too, but here no scheduler would ever bind it.
        let zone = pod.node.as_deref().map_or(Some(None), &zone_of);
        if zone.is_none() && !service.spec.publish_not_ready_addresses {
            stranded.get_or_insert_with(|| pod.clone());
            continue;
        }
        for family in &service.spec.ip_families {
            let Some(address) = pod.addresses.iter().find(|address| family_of(address) == &**family) else { continue };
            let ports = service.spec.ports.iter().filter_map(|port| resolve(port, pod)).collect();
            let endpoint = endpoint(service, pod, address, zone.clone().flatten());
            groups.entry(Shape::new(family, ports)).or_default().insert(pod.name.clone(), endpoint);
        }
    }
    for family in &service.spec.ip_families {
        if !groups.keys().any(|shape| shape.family == *family) {
            groups.insert(Shape::new(family, Vec::new()), Endpoints::new());
        }
    }
    Wanted { labels: labels(service), groups, stranded }
}

fn family_of(address: &IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

fn labels(service: &Service) -> Labels {
    let mut labels = service.metadata.labels.clone();
    labels.extend([(SERVICE_NAME.into(), service.metadata.name.clone()), (MANAGED_BY.into(), MANAGER.into())]);
    match &*service.spec.cluster_ip {
        "None" | "" => labels.insert(HEADLESS.into(), Text::default()),
        _ => labels.remove(HEADLESS),
    };
    labels
}

/// `None` if the target is a name that the Pod lacks.
fn resolve(port: &ServicePort, pod: &Pod) -> Option<Port> {
    let ServicePort { name, protocol, app_protocol, target_port } = port;
    let number = match target_port {
        IntOrString::Int(number) => *number,
        IntOrString::String(target) => {
            pod.named_ports.iter().find(|port| *port.name == **target && port.protocol == *protocol)?.container_port
        }
    };
    Some(Port {
        name: name.clone(),
        protocol: protocol.clone(),
        port: Some(number),
        app_protocol: app_protocol.clone(),
    })
}

fn endpoint(service: &Service, pod: &Pod, address: &IpAddr, zone: Zone) -> Endpoint {
    let is_ready = service.spec.publish_not_ready_addresses || pod.is_ready && !pod.is_terminating;
    Endpoint {
        addresses: vec![address.to_string().into()],
        conditions: Conditions {
            ready: Some(is_ready),
            serving: Some(pod.is_ready),
            terminating: Some(pod.is_terminating),
        },
        target_ref: Target {
            kind: "Pod".into(),
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
        },
        hostname: pod.hostname.clone().filter(|_| pod.subdomain.as_ref() == Some(&service.metadata.name)),
        node_name: pod.node.clone(),
        hints: hints(&service.spec.traffic_distribution, &zone, &pod.node).filter(|_| is_ready),
        zone,
    }
}

fn hints(distribution: &str, zone: &Zone, node: &Option<Text>) -> Option<Box<Hints>> {
    let places = |name: &Option<Text>| Vec::from_iter(name.clone().map(|name| Place { name }));
    let hints = match distribution {
        "PreferClose" | "PreferSameZone" => Hints { for_zones: places(zone), for_nodes: Vec::new() },
        "PreferSameNode" => Hints { for_zones: places(zone), for_nodes: places(node) },
        _ => return None,
    };
    (hints != Hints::default()).then(|| hints.into())
}
