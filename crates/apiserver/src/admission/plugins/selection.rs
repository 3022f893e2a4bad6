//! Which plugins run.

/// NodeRestriction, and those that kube-apiserver 1.34 runs unless told otherwise. The last three wait behind feature
/// gates, and do nothing.
const DEFAULT: [&str; 23] = [
    "CertificateApproval",
    "CertificateSigning",
    "CertificateSubjectRestriction",
    "DefaultIngressClass",
    "DefaultStorageClass",
    "DefaultTolerationSeconds",
    "LimitRanger",
    "MutatingAdmissionWebhook",
    "NamespaceLifecycle",
    "NodeRestriction",
    "PersistentVolumeClaimResize",
    "PodSecurity",
    "Priority",
    "ResourceQuota",
    "RuntimeClass",
    "ServiceAccount",
    "StorageObjectInUseProtection",
    "TaintNodesByCondition",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionWebhook",
    "ClusterTrustBundleAttest",
    "MutatingAdmissionPolicy",
    "PodTopologyLabels",
];
const OPTIONAL: [&str; 3] = ["AlwaysAdmit", "AlwaysPullImages", "DenyServiceExternalIPs"];
/// The rest of kube-apiserver's, which can only be off.
const MISSING: [&str; 10] = [
    "AlwaysDeny",
    "EventRateLimit",
    "ExtendedResourceToleration",
    "ImagePolicyWebhook",
    "LimitPodHardAntiAffinityTopology",
    "NamespaceAutoProvision",
    "NamespaceExists",
    "OwnerReferencesPermissionEnforcement",
    "PodNodeSelector",
    "PodTolerationRestriction",
];

/// Which admission plugins run. The default is kube-apiserver's and `NodeRestriction`, as kubeadm has it.
#[derive(Clone, Debug, Default)]
pub struct AdmissionPlugins {
    chosen: Vec<(&'static str, bool)>,
}

/// A plugin that cannot be turned on or off as asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnknownPlugin(String);

impl AdmissionPlugins {
    /// Turns on the plugin that kube-apiserver calls `name`, if Coracle has it.
    pub fn enable(&mut self, name: &str) -> Result<(), UnknownPlugin> {
        if MISSING.contains(&name) {
            let optional = OPTIONAL.join(", ");
            return Err(UnknownPlugin(format!(
                "Coracle lacks the admission plugin {name}; besides the default ones it has {optional}"
            )));
        }
        self.choose(name, true)
    }

    /// Turns off the plugin that kube-apiserver calls `name`.
    pub fn disable(&mut self, name: &str) -> Result<(), UnknownPlugin> {
        self.choose(name, false)
    }

    fn choose(&mut self, name: &str, runs: bool) -> Result<(), UnknownPlugin> {
        let all = [&DEFAULT[..], &OPTIONAL, &MISSING].concat();
        let Some(&name) = all.iter().find(|known| **known == name) else {
            return Err(UnknownPlugin(format!(
                "{name:?} is not an admission plugin; the names are: {}",
                all.join(" ")
            )));
        };
        if self.chosen.contains(&(name, !runs)) {
            return Err(UnknownPlugin(format!("the admission plugin {name} is both enabled and disabled")));
        }
        self.chosen.push((name, runs));
        Ok(())
    }

    pub(crate) fn runs(&self, name: &str) -> bool {
        self.chosen.iter().find(|(other, _)| *other == name).map_or_else(|| DEFAULT.contains(&name), |(_, runs)| *runs)
    }
}
