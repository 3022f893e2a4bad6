//! The answer: objects, what holds each, and the objects that those causes wait for.

use jiff::Timestamp;
use serde::Serialize;

use super::release::Release;
use crate::collector::item::Address;

/// Fewer like objects than this are each shown.
const FOLDED_FROM: usize = 4;

/// An object on the chain.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Link {
    pub(super) api_version: String,
    pub(super) kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) namespace: String,
    pub(super) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) uid: String,
    /// Since its deletion was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) waited_seconds: Option<i64>,
    pub(super) causes: Vec<Cause>,
    /// The names of siblings that are held in the same way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) alike: Vec<String>,
    /// The names of siblings of the same kind, state and finalizers, whose causes were not looked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) unexamined: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cause {
    pub(super) reason: Reason,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) finalizer: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) managers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) node: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) waits_for: Vec<Link>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) release: Option<Release>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Reason {
    Finalizer,
    BlockingDependents,
    ContentRemains,
    InUse,
    NotDeleted,
    StillOwned,
    GracePeriod,
    NoKubelet,
    KubeletOverdue,
    DiscoveryFailure,
    DeletionFailure,
    CollectorIdle,
    ControllerIdle,
    Cycle,
    NamespacedOwner,
    UnknownOwnerKind,
    Interrupted,
    InProgress,
    LivingOwner,
    Repeated,
    Unknown,
}

impl Link {
    pub(super) fn new(address: &Address, causes: Vec<Cause>) -> Self {
        Self {
            api_version: address.resource.api_version.clone(),
            kind: address.resource.kind.clone(),
            namespace: address.namespace.to_string(),
            name: address.name.to_string(),
            uid: address.uid.to_string(),
            waited_seconds: None,
            causes,
            alike: Vec::new(),
            unexamined: Vec::new(),
        }
    }

    /// Whether something here will not pass by itself.
    pub(super) fn is_held(&self) -> bool {
        self.causes.iter().any(|cause| match cause.reason {
            Reason::BlockingDependents | Reason::ContentRemains | Reason::InUse => {
                cause.waits_for.iter().any(Self::is_held)
            }
            Reason::GracePeriod | Reason::InProgress | Reason::LivingOwner | Reason::Repeated => false,
            _ => true,
        })
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_same = |(one, other): (&Cause, &Cause)| {
            (one.reason, &one.finalizer, &one.managers, &one.node, one.waits_for.len())
                == (other.reason, &other.finalizer, &other.managers, &other.node, other.waits_for.len())
                && one.waits_for.iter().zip(&other.waits_for).all(|(one, other)| one.is_like(other))
        };
        (&self.api_version, &self.kind, self.causes.len()) == (&other.api_version, &other.kind, other.causes.len())
            && self.causes.iter().zip(&other.causes).all(is_same)
    }

    /// Lets the first of many like siblings stand for the rest.
    pub(super) fn fold(siblings: Vec<Self>) -> Vec<Self> {
        let mut groups = Vec::<Vec<Self>>::new();
        for link in siblings {
            match groups.iter_mut().find(|group| group[0].is_like(&link)) {
                Some(group) => group.push(link),
                None => groups.push(vec![link]),
            }
        }
        for group in groups.iter_mut().filter(|group| group.len() >= FOLDED_FROM) {
            let rest = group.split_off(1);
            group[0].alike = rest.iter().map(|link| group[0].sibling(&link.namespace, &link.name)).collect();
        }
        groups.into_iter().flatten().collect()
    }

    /// A sibling's name, with its namespace if that is another.
    pub(super) fn sibling(&self, namespace: &str, name: &str) -> String {
        if namespace == self.namespace { name.into() } else { format!("{namespace}/{name}") }
    }
}

impl Cause {
    pub(super) fn new(reason: Reason, message: impl Into<String>) -> Self {
        let (finalizer, managers, node, waits_for, release) = Default::default();
        Self { reason, message: message.into(), finalizer, managers, node, waits_for, release }
    }

    pub(super) fn waiting_for(self, waits_for: Vec<Link>) -> Self {
        Self { waits_for, ..self }
    }

    pub(super) fn released_by(self, release: impl Into<Option<Release>>) -> Self {
        Self { release: release.into(), ..self }
    }
}

/// Such as `45s`, `12m`, `3h` or `9d`.
pub(super) fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(super) fn seconds_since(time: &serde_json::Value, now: Timestamp) -> Option<i64> {
    Some(now.as_second() - time.as_str()?.parse::<Timestamp>().ok()?.as_second())
}
