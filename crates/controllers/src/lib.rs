//! The garbage collector, namespace deletion, and what every namespace starts with.
//!
//! They use the public client and nothing else, so they run against any Kubernetes.

mod collector;
mod namespace;
mod selection;

use coracle_runtime::Manager;
pub use selection::{Controller, Selection, UnknownController};

/// Adds the selected controllers to `manager`. `authority` is the PEM that `kube-root-ca.crt` is to hold.
pub fn register(manager: &mut Manager, selection: &Selection, authority: &str) {
    for controller in Controller::ALL.into_iter().filter(|controller| selection.runs(*controller)) {
        let name = controller.name();
        match controller {
            Controller::GarbageCollector => {
                let informers = manager.informers().clone();
                manager.spawn(name, collector::run(informers));
            }
            Controller::Namespace => namespace::deletion::register(manager, name),
            Controller::ServiceAccount => namespace::furnishing::register_service_account(manager, name),
            Controller::RootCaPublisher => namespace::furnishing::register_authority(manager, name, authority),
        }
    }
}
