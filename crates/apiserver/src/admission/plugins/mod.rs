//! The plugins that are built in, in kube-apiserver's order.

pub(super) mod lifecycle;

use coracle_store::Transaction;
use serde_json::Value;

use super::Attempt;
use crate::{Server, error::Result};

/// Every plugin that kube-apiserver 1.34 knows.
const NAMES: &str = "AlwaysAdmit AlwaysDeny AlwaysPullImages CertificateApproval CertificateSigning \
    CertificateSubjectRestriction ClusterTrustBundleAttest DefaultIngressClass DefaultStorageClass \
    DefaultTolerationSeconds DenyServiceExternalIPs EventRateLimit ExtendedResourceToleration ImagePolicyWebhook \
    LimitPodHardAntiAffinityTopology LimitRanger MutatingAdmissionPolicy MutatingAdmissionWebhook \
    NamespaceAutoProvision NamespaceExists NamespaceLifecycle NodeRestriction OwnerReferencesPermissionEnforcement \
    PersistentVolumeClaimResize PodNodeSelector PodSecurity PodTolerationRestriction PodTopologyLabels Priority \
    ResourceQuota RuntimeClass ServiceAccount StorageObjectInUseProtection TaintNodesByCondition \
    ValidatingAdmissionPolicy ValidatingAdmissionWebhook";

/// Which admission plugins run. Of kube-apiserver's, Coracle has `NamespaceLifecycle`, which is on by default.
#[derive(Clone, Debug, Default)]
pub struct AdmissionPlugins {
    disabled: Vec<&'static str>,
}

/// A name that is not one of kube-apiserver's admission plugins.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an admission plugin; the names are: {NAMES}")]
pub struct UnknownPlugin(String);

impl AdmissionPlugins {
    /// Turns off the plugin that kube-apiserver calls `name`.
    pub fn disable(&mut self, name: &str) -> Result<(), UnknownPlugin> {
        self.disabled.push(NAMES.split(' ').find(|known| *known == name).ok_or_else(|| UnknownPlugin(name.into()))?);
        Ok(())
    }

    pub(crate) fn runs(&self, name: &str) -> bool {
        !self.disabled.contains(&name)
    }
}

#[derive(Default)]
pub(crate) struct State {}

/// Runs before the mutating webhooks, and again if one of them changed the object.
pub(super) fn mutate(_server: &Server, _attempt: &Attempt<'_>, _object: &mut Value) -> Result<()> {
    Ok(())
}

/// Runs before policies and validating webhooks. `object` is `None` for a deletion.
pub(super) fn validate(
    _server: &Server,
    _attempt: &Attempt<'_>,
    _object: Option<&Value>,
    _warnings: &mut Vec<String>,
) -> Result<()> {
    Ok(())
}

/// Runs last, and adds the write's use of quota to its transaction.
pub(super) fn charge(
    _server: &Server,
    _attempt: &Attempt<'_>,
    _object: Option<&Value>,
    transaction: Transaction,
) -> Result<Transaction> {
    Ok(transaction)
}
