//! The plain facts in which kinds differ. Kubernetes publishes none of them; each was found by asking it.

use coracle_schema::names;

#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub(crate) name: fn(&str) -> Vec<String>,
    pub(crate) plain_finalizers: PlainFinalizers,
    pub(crate) dependents: Dependents,
    pub(crate) generation: Generation,
    pub(crate) created_by_update: bool,
    pub(crate) created_with_status: bool,
    pub(crate) update_needs_version: bool,
    pub(crate) delete_returns_object: bool,
    /// Other objects go with it. Kubernetes deletes such a kind by code of its own, which words a conflict differently.
    pub(crate) has_contents: bool,
    /// The fields of `metadata` that a write to the status cannot change.
    pub(crate) metadata_kept_by_status: &'static [&'static str],
}

/// What becomes of a finalizer that has no domain.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PlainFinalizers {
    Refused,
    Allowed,
}

/// What a deletion without a policy does to dependents.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dependents {
    Deleted,
    Orphaned,
    /// The kind cannot own, so no policy has any effect.
    Never,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Generation {
    /// Whatever the client gave at creation stays.
    Untracked,
    Constant,
    /// It counts the changes outside `metadata` and the status subresource.
    Content,
    /// It also counts changes to this field of `metadata`.
    ContentAnd(&'static str),
}

const ALL_METADATA: &[&str] = &["labels", "annotations", "finalizers", "ownerReferences"];

impl Traits {
    pub(crate) const CUSTOM: Self = Self {
        name: names::dns_subdomain,
        plain_finalizers: PlainFinalizers::Allowed,
        dependents: Dependents::Deleted,
        generation: Generation::Content,
        created_by_update: false,
        created_with_status: false,
        update_needs_version: true,
        delete_returns_object: false,
        has_contents: false,
        metadata_kept_by_status: ALL_METADATA,
    };

    pub(crate) fn of(group: &str, plural: &str) -> Self {
        // A resource is named by its plural, and a whole group by its first word and a slash.
        let family = group.split('.').next().unwrap_or_default();
        let among = |list: &str| list.split(' ').any(|word| word == plural || word.strip_suffix('/') == Some(family));
        Self {
            name: match plural {
                "namespaces" | "statefulsets" => names::dns_label,
                "services" => names::dns_1035_label,
                "events" if group.is_empty() => names::path_segment,
                _ if among("apiservices certificatesigningrequests ipaddresses policy/ rbac/") => names::path_segment,
                _ => names::dns_subdomain,
            },
            plain_finalizers: match (group, plural) {
                ("", "events") => PlainFinalizers::Allowed,
                _ if among("admissionregistration/ apiextensions/ apiservices leases policy/ runtimeclasses") => {
                    PlainFinalizers::Allowed
                }
                _ => PlainFinalizers::Refused,
            },
            dependents: match plural {
                "events" => Dependents::Never,
                "jobs" | "replicationcontrollers" => Dependents::Orphaned,
                _ => Dependents::Deleted,
            },
            generation: match plural {
                "deployments" => Generation::ContentAnd("annotations"),
                "endpointslices" => Generation::ContentAnd("labels"),
                "priorityclasses" => Generation::Constant,
                _ if among(
                    "admissionregistration/ apiextensions/ batch/ daemonsets deviceclasses flowcontrol/ ingressclasses \
                     ingresses networkpolicies pods podtemplates policy/ replicasets replicationcontrollers \
                     resourceslices statefulsets",
                ) =>
                {
                    Generation::Content
                }
                _ => Generation::Untracked,
            },
            created_by_update: among("endpoints events leases limitranges rbac/ runtimeclasses services"),
            created_with_status: among("nodes pods servicecidrs"),
            update_needs_version: among(
                "admissionregistration/ apiextensions/ apiservices csidrivers csinodes csistoragecapacities leases \
                 policy/ runtimeclasses volumeattachments",
            ),
            delete_returns_object: plural != "csistoragecapacities"
                && among(
                    "namespaces persistentvolumeclaims persistentvolumes pods podtemplates resource/ resourcequotas \
                     serviceaccounts services storage/",
                ),
            has_contents: among("customresourcedefinitions namespaces"),
            metadata_kept_by_status: match plural {
                "pods" => &["ownerReferences"],
                "deployments" => &["labels"],
                _ if among(
                    "apiservices flowcontrol/ resourceclaims servicecidrs validatingadmissionpolicies volumeattachments",
                ) =>
                {
                    ALL_METADATA
                }
                _ => &[],
            },
        }
    }
}
