//! Runs the controllers: at once, or among replicas for as long as this one is elected.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use coracle_apiserver::{ApiService, Caller};
use coracle_client::Client;
use coracle_pki::Authority;
use coracle_runtime::{Election, Manager, RunError};
use tokio_util::sync::CancellationToken;

use crate::{Controllers, cluster_info, controller_metrics::ControllerMetrics};

const USER: &str = "system:kube-controller-manager";
const LEASE_NAMESPACE: &str = "kube-system";
pub(crate) const LEASE: &str = "coracle-controllers";
/// Controllers start from the stored state, so little is gained by letting them finish.
const GRACE: Duration = Duration::from_millis(100);

pub(crate) struct Controlling<S> {
    pub(crate) services: S,
    pub(crate) selection: Controllers,
    pub(crate) authority: Arc<Authority>,
    /// What `kube-public/cluster-info` should hold, if that is to be kept.
    pub(crate) cluster_info: Option<String>,
    pub(crate) metrics: ControllerMetrics,
    pub(crate) stopping: CancellationToken,
}

impl<S: Fn(Caller) -> ApiService> Controlling<S> {
    pub(crate) async fn run_alone(self) -> Result<(), RunError> {
        self.run_as(Caller::administrator(USER)).await
    }

    /// A replica that waits runs no informer. One that loses the Lease drops all that it knew, and stands again.
    pub(crate) async fn run_when_elected(self, url: String) -> Result<(), RunError> {
        // It would keep the Lease from a replica that has work to do.
        if self.selection.is_empty() {
            self.stopping.cancelled().await;
        }
        let candidate = Client::from_service((self.services)(Caller::administrator(USER)));
        while !self.stopping.is_cancelled() {
            // Each term has its own name, so that what is left of an earlier one stays shut out.
            let holder = format!("{}_{:016x}", url.trim_start_matches("https://"), fastrand::u64(..));
            let leads = AtomicBool::new(false);
            let term = Election::new(&candidate, LEASE_NAMESPACE, LEASE).identity(&holder).lead(async {
                leads.store(true, Relaxed);
                self.run_as(Caller::leader(USER, LEASE_NAMESPACE, LEASE, &holder)).await
            });
            // A leader stops by itself, and then gives up the Lease.
            let stopped_waiting = async {
                self.stopping.cancelled().await;
                if leads.load(Relaxed) {
                    pending().await
                }
            };
            tokio::select! {
                outcome = term => match outcome {
                    Err(lost @ RunError::LostLeadership(_)) => tracing::warn!("the controllers {lost}; standing again"),
                    outcome => return outcome?,
                },
                () = stopped_waiting => {}
            }
        }
        Ok(())
    }

    async fn run_as(&self, caller: Caller) -> Result<(), RunError> {
        // They visit every kind, deprecated or not.
        let mut manager = Manager::new(Client::from_service((self.services)(caller).brief()).on_warning(|_| {}));
        manager.shutdown_grace(GRACE);
        coracle_controllers::register(&mut manager, &self.selection, &self.authority);
        if let Some(kubeconfig) = &self.cluster_info {
            cluster_info::register(&mut manager, kubeconfig.clone());
        }
        let _shown = self.metrics.show(&manager);
        manager.run_until(self.stopping.cancelled()).await
    }
}
