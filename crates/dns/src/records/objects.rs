//! The few fields that DNS reads. Each is optional, so that no odd object can fail a list.

use serde::Deserialize;

pub(super) type Text = Box<str>;
pub(super) type List<T> = Option<Box<[T]>>;

pub(super) const SERVICE_LABEL: &str = "kubernetes.io/service-name";

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub(super) struct Service {
    pub(super) spec: ServiceSpec,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
pub(super) struct ServiceSpec {
    #[serde(rename = "type")]
    pub(super) kind: Option<Text>,
    #[serde(rename = "externalName")]
    pub(super) external_name: Option<Text>,
    #[serde(rename = "clusterIP")]
    pub(super) cluster_ip: Option<Text>,
    #[serde(rename = "clusterIPs")]
    pub(super) cluster_ips: List<Text>,
    pub(super) ports: List<Port>,
}

#[derive(Clone, Deserialize, PartialEq)]
pub(super) struct Port {
    pub(super) name: Option<Text>,
    pub(super) protocol: Option<Text>,
    pub(super) port: Option<i64>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Slice {
    metadata: SliceMetadata,
    pub(super) address_type: Option<Text>,
    pub(super) endpoints: List<Endpoint>,
    pub(super) ports: List<Port>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
struct SliceMetadata {
    namespace: Option<Text>,
    labels: Option<SliceLabels>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct SliceLabels {
    #[serde(rename = "kubernetes.io/service-name")]
    service: Option<Text>,
}

#[derive(Clone, Deserialize, PartialEq)]
pub(super) struct Endpoint {
    pub(super) addresses: List<Text>,
    pub(super) hostname: Option<Text>,
    conditions: Option<Conditions>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Conditions {
    ready: Option<bool>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Namespace {}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub(super) struct Pod {
    status: PodStatus,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
struct PodStatus {
    phase: Option<Text>,
    #[serde(rename = "podIPs")]
    addresses: List<PodAddress>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct PodAddress {
    ip: Option<Text>,
}

impl Slice {
    pub(super) fn service(&self) -> Option<coracle_runtime::Key> {
        let SliceMetadata { namespace, labels } = &self.metadata;
        Some(coracle_runtime::Key::new(namespace.as_ref()?, labels.as_ref()?.service.as_ref()?))
    }
}

impl Endpoint {
    /// The controller that wrote the slice has already applied `publishNotReadyAddresses`.
    pub(super) fn is_ready(&self) -> bool {
        self.conditions.as_ref().and_then(|conditions| conditions.ready).unwrap_or(true)
    }
}

impl Pod {
    /// A Pod that has ended keeps its addresses in its status, although others may have them by now.
    pub(super) fn addresses(&self) -> impl Iterator<Item = std::net::IpAddr> {
        let PodStatus { phase, addresses } = &self.status;
        let held = addresses.iter().filter(|_| !matches!(phase.as_deref(), Some("Succeeded" | "Failed")));
        held.flatten().filter_map(|address| address.ip.as_ref()?.parse().ok())
    }
}
