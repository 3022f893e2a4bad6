//! Pods, which wait for a kubelet, and the storage that waits for them.

use std::sync::Arc;

use coracle_client::ResourceType;

use super::{
    chain::{Cause, Reason, age, seconds_since},
    contents::condition,
    evidence::{Seen, item_of},
    trace::{Marked, PATIENCE, Tracer},
};
use crate::{collector::item::Item, inspect::text::count, protection::mounts};

impl Tracer<'_> {
    pub(super) fn grace_period(&self, Marked { item, object, .. }: Marked<'_>) -> Cause {
        let overdue = seconds_since(&object["metadata"]["deletionTimestamp"], self.question.now).unwrap_or(0);
        let name = object["spec"]["nodeName"].as_str();
        let nodes = ResourceType::cluster_scoped("v1", "Node", "nodes");
        let absence = name.and_then(|name| match self.evidence.object(&nodes, "", name) {
            Seen::Absent => Some(format!("Node/{name} does not exist")),
            Seen::Present(node) => match condition(node, "Ready")["status"].as_str() {
                // A kubelet that says that it is not ready is still there.
                Some("True" | "False") => None,
                _ => Some(format!("Node/{name} does not report")),
            },
            Seen::Unknown => None,
        });
        let period = match overdue {
            ..0 => format!("its grace period ends in {}", age(-overdue)),
            _ => format!("its grace period ended {} ago", age(overdue)),
        };
        let kubelet = name.map_or("its server".into(), |name| format!("the kubelet of Node/{name}"));
        let (reason, message) = match absence {
            Some(absence) => (Reason::NoKubelet, format!("{period}, and no kubelet will finish it: {absence}")),
            None if overdue < PATIENCE => (Reason::GracePeriod, format!("{period}, and {kubelet} is to finish it")),
            None => (Reason::KubeletOverdue, format!("{period}, but {kubelet} has not finished it")),
        };
        let skips = "the proof that its containers have stopped: they may run on beside a replacement";
        let release = (reason != Reason::GracePeriod).then(|| self.kubectl.delete_at_once(&item.address, skips));
        Cause { node: name.map(String::from), ..Cause::new(reason, message) }.released_by(release)
    }

    pub(super) fn claim(&mut self, marked: Marked<'_>, place: usize) -> Option<Cause> {
        let (claim, resource) = (&marked.item.address, Arc::new(ResourceType::namespaced("v1", "Pod", "pods")));
        let pods = self.evidence.whole_objects(&resource, &claim.namespace)?.iter();
        let users =
            Vec::from_iter(pods.filter(|pod| mounts(pod, &claim.name)).filter_map(|pod| item_of(&resource, pod)));
        if users.is_empty() {
            return Some(self.unattended(marked, place, "no Pod uses it", "the claim protection controller"));
        }
        let message = format!("it is in use by {}", count(users.len(), "Pod"));
        Some(self.in_use(marked, place, message, &users, "nothing, but it stops a Pod that nobody has asked to stop"))
    }

    pub(super) fn volume(&mut self, marked: Marked<'_>, place: usize) -> Option<Cause> {
        if marked.object["status"]["phase"].as_str()? != "Bound" {
            return Some(self.unattended(marked, place, "it is not bound", "the volume protection controller"));
        }
        let (reference, resource) = (
            &marked.object["spec"]["claimRef"],
            Arc::new(ResourceType::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims")),
        );
        let (namespace, name) = (reference["namespace"].as_str()?, reference["name"].as_str()?);
        let claim = match self.evidence.object(&resource, namespace, name) {
            Seen::Present(claim) if claim["metadata"]["uid"] == reference["uid"] => item_of(&resource, claim)?,
            Seen::Present(_) | Seen::Absent => {
                return Some(self.unattended(marked, place, "its claim is gone", "the volume controller"));
            }
            Seen::Unknown => return None,
        };
        let skips = "nothing, but it deletes a claim that nobody has asked to delete, and the data may go with it";
        Some(self.in_use(marked, place, "it is bound to a claim".into(), &[claim], skips))
    }

    fn in_use(&mut self, marked: Marked<'_>, place: usize, message: String, users: &[Item], skips: &str) -> Cause {
        if users.iter().any(|user| self.path.contains(user.uid())) {
            let release = self.kubectl.remove_finalizer(marked.item, place, "the wait until it is out of use");
            return Cause::new(Reason::Cycle, format!("{message} further up this chain, so they wait for each other"))
                .released_by(release);
        }
        Cause::new(Reason::InUse, message).waiting_for(self.remaining(users, skips))
    }
}
