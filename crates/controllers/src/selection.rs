use std::str::FromStr;

/// One of the controllers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Controller {
    /// Deletes objects whose owners are gone, and carries out foreground deletion and orphaning.
    GarbageCollector,
    /// Empties a namespace that is being deleted, and then lets it go.
    Namespace,
    /// Keeps a ServiceAccount called `default` in every namespace.
    ServiceAccount,
    /// Keeps the ConfigMap `kube-root-ca.crt` in every namespace.
    RootCaPublisher,
    /// Keeps the status of each ResourceQuota. The server runs this one itself.
    ResourceQuota,
    /// Lets a PersistentVolumeClaim go once no Pod uses it.
    ClaimProtection,
    /// Lets a PersistentVolume go once it is not bound.
    VolumeProtection,
    /// Lets a VolumeAttributesClass go once nothing uses it.
    AttributesClassProtection,
    /// Fills each aggregated ClusterRole with the rules of the roles that it selects.
    RoleAggregation,
    /// Signs approved CertificateSigningRequests for Kubernetes's own signers.
    CertificateSigning,
    /// Fills the Secrets of the type `kubernetes.io/service-account-token`.
    ServiceAccountToken,
    /// Keeps the EndpointSlices of each Service that has a selector.
    EndpointSlice,
    /// Approves kubelets' requests for client certificates, where the requester has been granted that.
    CertificateApproval,
    /// Deletes old CertificateSigningRequests.
    CertificateCleaner,
    /// Signs the ConfigMap `kube-public/cluster-info` with each bootstrap token that is meant for it.
    BootstrapSigner,
    /// Deletes the Secrets of bootstrap tokens that have expired.
    TokenCleaner,
}

impl Controller {
    pub(crate) const ALL: [Self; 16] = [
        Self::GarbageCollector,
        Self::Namespace,
        Self::ServiceAccount,
        Self::RootCaPublisher,
        Self::ResourceQuota,
        Self::ClaimProtection,
        Self::VolumeProtection,
        Self::AttributesClassProtection,
        Self::RoleAggregation,
        Self::CertificateSigning,
        Self::ServiceAccountToken,
        Self::EndpointSlice,
        Self::CertificateApproval,
        Self::CertificateCleaner,
        Self::BootstrapSigner,
        Self::TokenCleaner,
    ];

    /// What the name `deletion` stands for.
    const DELETION: [Self; 5] = [
        Self::GarbageCollector,
        Self::Namespace,
        Self::ClaimProtection,
        Self::VolumeProtection,
        Self::AttributesClassProtection,
    ];

    /// What kube-controller-manager calls it.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    fn names(self) -> [&'static str; 2] {
        match self {
            Self::GarbageCollector => ["garbage-collector-controller", "garbagecollector"],
            Self::Namespace => ["namespace-controller", "namespace"],
            Self::ServiceAccount => ["serviceaccount-controller", "serviceaccount"],
            Self::RootCaPublisher => ["root-ca-certificate-publisher-controller", "root-ca-cert-publisher"],
            Self::ResourceQuota => ["resourcequota-controller", "resourcequota"],
            Self::ClaimProtection => ["persistentvolumeclaim-protection-controller", "pvc-protection"],
            Self::VolumeProtection => ["persistentvolume-protection-controller", "pv-protection"],
            Self::AttributesClassProtection => ["volumeattributesclass-protection-controller"; 2],
            Self::RoleAggregation => ["clusterrole-aggregation-controller", "clusterrole-aggregation"],
            Self::CertificateSigning => ["certificatesigningrequest-signing-controller", "csrsigning"],
            Self::ServiceAccountToken => ["serviceaccount-token-controller", "serviceaccount-token"],
            Self::EndpointSlice => ["endpointslice-controller", "endpointslice"],
            Self::CertificateApproval => ["certificatesigningrequest-approving-controller", "csrapproving"],
            Self::CertificateCleaner => ["certificatesigningrequest-cleaner-controller", "csrcleaner"],
            Self::BootstrapSigner => ["bootstrap-signer-controller", "bootstrapsigner"],
            Self::TokenCleaner => ["token-cleaner-controller", "tokencleaner"],
        }
    }
}

/// Which controllers run. The default is all.
///
/// It parses as kube-controller-manager's `--controllers`: `*` is all, `name` adds one, `-name` leaves one out, and the
/// first mention of a name decides. The empty string is none. The name `deletion` stands for the garbage collector,
/// namespace deletion and the three that clear protection finalizers.
#[derive(Clone, Debug)]
pub struct Selection {
    mentions: Vec<(Controller, bool)>,
    others: bool,
}

/// A name that is none of the controllers'.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not one of Coracle's controllers: {names}, or deletion for all that finish deletions", names = Controller::ALL.map(|known| known.names()[1]).join(", "))]
pub struct UnknownController(String);

impl Selection {
    /// Whether the controller runs.
    pub fn runs(&self, controller: Controller) -> bool {
        self.mention(controller).unwrap_or(self.others)
    }

    /// Whether [`register`](crate::register) would add nothing.
    pub fn is_empty(&self) -> bool {
        !Controller::ALL.into_iter().any(|controller| controller != Controller::ResourceQuota && self.runs(controller))
    }

    /// Whether the controller was asked for by name.
    pub fn names(&self, controller: Controller) -> bool {
        self.mention(controller) == Some(true)
    }

    /// The same selection, less one controller.
    pub fn without(mut self, controller: Controller) -> Self {
        self.mentions.insert(0, (controller, false));
        self
    }

    fn mention(&self, controller: Controller) -> Option<bool> {
        self.mentions.iter().find(|(other, _)| *other == controller).map(|(_, runs)| *runs)
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self { mentions: Vec::new(), others: true }
    }
}

impl FromStr for Selection {
    type Err = UnknownController;

    fn from_str(list: &str) -> Result<Self, UnknownController> {
        let terms = list.split(',').map(str::trim).filter(|term| !term.is_empty());
        let mut mentions = Vec::new();
        for term in terms.clone().filter(|term| *term != "*") {
            let name = term.strip_prefix('-').unwrap_or(term);
            let named = match Controller::ALL.iter().find(|controller| controller.names().contains(&name)) {
                Some(controller) => std::slice::from_ref(controller),
                None if name == "deletion" => &Controller::DELETION,
                None => return Err(UnknownController(name.into())),
            };
            mentions.extend(named.iter().map(|controller| (*controller, name == term)));
        }
        Ok(Self { mentions, others: terms.clone().any(|term| term == "*") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_selects_as_in_kube_controller_manager() {
        for (list, expected) in [
            ("*", [true; 4]),
            ("", [false; 4]),
            ("*,-garbagecollector", [false, true, true, true]),
            ("namespace-controller, serviceaccount", [false, true, true, false]),
            ("deletion", [true, true, false, false]),
            ("-namespace,deletion", [true, false, false, false]),
            ("*,-deletion", [false, false, true, true]),
            ("-namespace,namespace,*", [true, false, true, true]),
        ] {
            let selection: Selection = list.parse().unwrap();
            assert_eq!(Controller::ALL.map(|controller| selection.runs(controller))[..4], expected, "{list}");
        }
        assert!("*,-deployment".parse::<Selection>().unwrap_err().to_string().starts_with("\"deployment\" is not"));
    }
}
