//! The garbage collector, namespace deletion, and what every namespace starts with.
//!
//! They use the public client and nothing else, so they run against any Kubernetes.

mod access;
mod collector;
mod namespace;
mod protection;
mod quota;
mod selection;

use std::sync::Arc;

use coracle_pki::Authority;
use coracle_runtime::Manager;
pub use selection::{Controller, Selection, UnknownController};

/// Adds the selected controllers to `manager`. `authority` is the cluster's, which they publish and sign with.
pub fn register(manager: &mut Manager, selection: &Selection, authority: &Arc<Authority>) {
    let certificate = &authority.credentials().certificate;
    for controller in Controller::ALL.into_iter().filter(|controller| selection.runs(*controller)) {
        let name = controller.name();
        match controller {
            Controller::GarbageCollector => {
                let informers = manager.informers().clone();
                manager.spawn(name, collector::run(informers));
            }
            Controller::Namespace => namespace::deletion::register(manager, name),
            Controller::ServiceAccount => namespace::furnishing::register_service_account(manager, name),
            Controller::RootCaPublisher => namespace::furnishing::register_authority(manager, name, certificate),
            Controller::ResourceQuota => quota::register(manager, name),
            Controller::ClaimProtection => protection::register_claims(manager, name),
            Controller::VolumeProtection => protection::register_volumes(manager, name),
            Controller::AttributesClassProtection => protection::register_attributes_classes(manager, name),
            Controller::RoleAggregation => access::register_aggregation(manager, name),
            Controller::CertificateSigning => access::register_signing(manager, name, authority),
            Controller::ServiceAccountToken => access::register_tokens(manager, name, certificate),
        }
    }
}
