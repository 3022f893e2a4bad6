//! The little of each kind that the controller reads and writes.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Deserialize, Deserializer, Serialize};

pub(super) type Text = Arc<str>;
pub(super) type Labels = BTreeMap<Text, Text>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub labels: Labels,
    pub deletion_timestamp: Option<Text>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Service {
    pub metadata: Metadata,
    pub spec: ServiceSpec,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ServiceSpec {
    pub r#type: Text,
    pub selector: Labels,
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Text,
    pub ip_families: Vec<Text>,
    pub ports: Vec<ServicePort>,
    pub publish_not_ready_addresses: bool,
    pub traffic_distribution: Text,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ServicePort {
    pub name: Text,
    pub protocol: Text,
    pub app_protocol: Option<Text>,
    pub target_port: IntOrString,
}

impl Service {
    /// The slices of any other Service are for someone else to keep.
    pub(super) fn has_pods(&self) -> bool {
        !self.spec.selector.is_empty() && &*self.spec.r#type != "ExternalName"
    }

    pub(super) fn selects(&self, pod: &Pod) -> bool {
        self.spec
            .selector
            .iter()
            .all(|(key, value)| pod.labels.iter().any(|label| (&label.0, &label.1) == (key, value)))
    }
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(from = "ServedPod")]
pub(super) struct Pod {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub labels: Box<[(Text, Text)]>,
    pub node: Option<Text>,
    pub hostname: Option<Text>,
    pub subdomain: Option<Text>,
    pub named_ports: Box<[ContainerPort]>,
    pub addresses: Box<[IpAddr]>,
    pub is_ready: bool,
    pub is_terminating: bool,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerPort {
    pub name: Text,
    pub protocol: Text,
    pub container_port: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServedPod {
    metadata: Metadata,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<Text>,
    hostname: Option<Text>,
    subdomain: Option<Text>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    ports: Vec<ContainerPort>,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    conditions: Vec<PodCondition>,
    #[serde(rename = "podIPs")]
    addresses: Vec<PodAddress>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodCondition {
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodAddress {
    ip: String,
}

impl From<ServedPod> for Pod {
    fn from(ServedPod { metadata, spec, status }: ServedPod) -> Self {
        let sidecars = spec.init_containers.into_iter().filter(|container| container.restart_policy == "Always");
        let ports = spec.containers.into_iter().chain(sidecars).flat_map(|container| container.ports);
        let readiness = status.conditions.iter().find(|condition| condition.r#type == "Ready");
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            labels: metadata.labels.into_iter().collect(),
            node: spec.node_name,
            hostname: spec.hostname,
            subdomain: spec.subdomain,
            named_ports: ports.filter(|port| !port.name.is_empty()).collect(),
            addresses: status.addresses.iter().filter_map(|address| parse_address(&address.ip)).collect(),
            is_ready: readiness.is_some_and(|condition| condition.status == "True"),
            is_terminating: metadata.deletion_timestamp.is_some(),
        }
    }
}

/// A Pod's status may have leading zeros and IPv4-mapped addresses, which a slice may not.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().map(|address: IpAddr| address.to_canonical()).ok().or_else(|| {
        let octets: Vec<u8> = text.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
        Some(Ipv4Addr::from(<[u8; 4]>::try_from(octets).ok()?).into())
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Slice {
    pub metadata: SliceMetadata,
    pub address_type: Text,
    #[serde(deserialize_with = "list_or_null")]
    pub ports: Vec<Port>,
    #[serde(deserialize_with = "list_or_null")]
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SliceMetadata {
    pub namespace: Text,
    pub name: Text,
    pub resource_version: Text,
    pub labels: Labels,
    pub owner_references: Vec<Owner>,
    pub deletion_timestamp: Option<Text>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Owner {
    pub uid: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Port {
    pub name: Text,
    pub protocol: Text,
    pub port: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_protocol: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Endpoint {
    pub addresses: Vec<Text>,
    pub conditions: Conditions,
    pub target_ref: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Box<Hints>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct Conditions {
    pub ready: Option<bool>,
    pub serving: Option<bool>,
    pub terminating: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Target {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Hints {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub for_zones: Vec<Place>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub for_nodes: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Place {
    pub name: Text,
}

fn list_or_null<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
