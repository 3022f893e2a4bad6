//! Admission: the checks on a write that depend on other objects.

use coracle_store::{Key, Record, Transaction};
use serde_json::json;

use crate::{
    Server,
    catalog::Resource,
    definitions,
    error::{ApiError, Result},
    kinds::namespace,
};

const NAMESPACE_LIFECYCLE: &str = "NamespaceLifecycle";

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

    fn runs(&self, name: &str) -> bool {
        !self.disabled.contains(&name)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
}

pub(crate) struct Attempt<'a> {
    pub(crate) operation: Operation,
    pub(crate) resource: &'a Resource,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
}

impl Attempt<'_> {
    pub(crate) fn forbidden(&self, cause: impl std::fmt::Display) -> ApiError {
        ApiError::forbidden(&self.resource.group, &self.resource.plural, self.name, cause)
    }
}

/// Returns the start of the write's transaction: the conditions under which the verdict still holds.
///
/// A create so commits only while its namespace and its definition are as they were seen. Nothing can slip into either
/// once its deletion has begun, which is why cleaning them up needs no delay.
pub(crate) fn admit(server: &Server, attempt: &Attempt<'_>) -> Result<Transaction> {
    let mut transaction = Transaction::default();
    if server.options.admission.runs(NAMESPACE_LIFECYCLE) {
        transaction = namespace_lifecycle(server, attempt, transaction)?;
    }
    definitions::admit(server, attempt, transaction)
}

fn namespace_lifecycle(server: &Server, attempt: &Attempt<'_>, transaction: Transaction) -> Result<Transaction> {
    if attempt.operation == Operation::Delete {
        let immortal = *attempt.resource.collection == *namespace::COLLECTION && namespace::is_immortal(attempt.name);
        return if immortal { Err(attempt.forbidden("this namespace may not be deleted")) } else { Ok(transaction) };
    }
    if !attempt.resource.namespaced {
        return Ok(transaction);
    }
    let name = attempt.namespace;
    let found = server.store.get(namespace::COLLECTION, name);
    let found = found.ok_or_else(|| ApiError::not_found(server.catalog().namespaces(), name))?;
    if attempt.operation == Operation::Update {
        return Ok(transaction);
    }
    if found.is_marked() {
        let message = format!("namespace {name} is being terminated");
        let cause = json!({"reason": "NamespaceTerminating", "message": message, "field": "metadata.namespace"});
        let refusal = format_args!("unable to create new content in namespace {name} because it is being terminated");
        return Err(attempt.forbidden(refusal).with("details.causes", vec![cause]));
    }
    Ok(transaction.when(Key { collection: namespace::COLLECTION.into(), name: name.into() }, Some(found.revision())))
}
