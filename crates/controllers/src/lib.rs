//! The garbage collector, namespace deletion, what every namespace starts with, and the endpoints of Services.
//!
//! They use the public client and nothing else, so they run against any Kubernetes.
//!
//! This crate is for programs that run these controllers themselves, or [`inspect`] deletions. `coracle-cluster` runs
//! them for you, and `coracle-runtime` is for writing your own.

#![warn(unreachable_pub)]

mod access;
mod collector;
pub mod inspect;
mod namespace;
mod protection;
mod selection;
mod slices;

use std::{sync::Arc, time::Duration};

pub use collector::Collector;
use coracle_pki::Authority;
use coracle_runtime::Manager;
pub use selection::{Controller, Selection, UnknownController};

/// Adds the selected controllers to `manager`. `authority` is the cluster's, which they publish and sign with.
pub fn register(manager: &mut Manager, selection: &Selection, authority: &Arc<Authority>) {
    let certificate = &authority.credentials().certificate;
    let tokens = access::BootstrapTokens::default();
    for controller in Controller::ALL.into_iter().filter(|controller| selection.runs(*controller)) {
        let name = controller.name();
        match controller {
            Controller::GarbageCollector => Collector::default().register(manager),
            Controller::Namespace => namespace::deletion::register(manager, name),
            Controller::ServiceAccount => namespace::furnishing::register_service_account(manager, name),
            Controller::RootCaPublisher => namespace::furnishing::register_authority(manager, name, certificate),
            // It counts as admission does, and so is part of the server.
            Controller::ResourceQuota => {}
            Controller::ClaimProtection => protection::register_claims(manager, name),
            Controller::VolumeProtection => protection::register_volumes(manager, name),
            Controller::AttributesClassProtection => protection::register_attributes_classes(manager, name),
            Controller::RoleAggregation => access::register_aggregation(manager, name),
            Controller::CertificateSigning => access::register_signing(manager, name, authority),
            Controller::ServiceAccountToken => access::register_tokens(manager, name, certificate),
            Controller::EndpointSlice => slices::register(manager, name),
            Controller::CertificateApproval => access::register_approval(manager, name),
            Controller::CertificateCleaner => access::register_request_cleanup(manager, name),
            Controller::BootstrapSigner => access::register_bootstrap_signing(manager, name, &tokens),
            Controller::TokenCleaner => access::register_token_cleanup(manager, name, &tokens),
        }
    }
}

/// How long to wait before looking again at something that is held up: promptly while someone is likely to be waiting
/// for it, and rarely once it is stuck.
fn patience(marked_at: jiff::Timestamp, longest: Duration) -> Duration {
    match Duration::try_from(jiff::Timestamp::now().duration_since(marked_at)) {
        Ok(waited) => (waited / 16).clamp(Duration::from_millis(20), longest),
        // The server's clock is ahead, as when a test has advanced it.
        Err(_) => Duration::from_millis(200),
    }
}
