//! Namespaces and CustomResourceDefinitions, which wait for what is in them.

use std::sync::Arc;

use coracle_client::ResourceType;
use serde_json::Value;

use super::{
    chain::{Cause, Reason},
    evidence::Seen,
    trace::{Marked, Tracer},
};
use crate::{collector::item::Item, inspect::text::count};

const CONTENT_FINALIZER: &str = "kubernetes";
const IDLE: &str = "the namespace controller seems not to run";

impl Tracer<'_> {
    /// What a namespace's `spec.finalizers` wait for.
    pub(super) fn namespace(&mut self, marked: Marked<'_>) -> Vec<Cause> {
        let finalizers = marked.object["spec"]["finalizers"].as_array().into_iter().flatten();
        let (own, others): (Vec<_>, Vec<_>) =
            finalizers.filter_map(Value::as_str).partition(|name| *name == CONTENT_FINALIZER);
        if !own.is_empty() {
            return self.contents(marked, &others);
        }
        let Some((name, kept)) = others.split_first() else { return Vec::new() };
        let skips = format!("the cleanup that {name} stands for");
        let cause = Cause::new(Reason::Finalizer, format!("finalizer {name} is still in its spec"));
        let release = self.kubectl.finalize(&marked.item.address, marked.object, kept, skips);
        vec![Cause { finalizer: Some(name.to_string()), ..cause }.released_by(release)]
    }

    /// Finalizing strands what is left in storage, so that is offered only once nothing is seen to be left.
    fn contents(&mut self, marked: Marked<'_>, other_finalizers: &[&str]) -> Vec<Cause> {
        let name = &*marked.item.address.name;
        let Some(survey) = self.evidence.survey(name) else { return Vec::new() };
        let mut left =
            Vec::from_iter(survey.items.iter().map(Arc::as_ref).filter(|item| *item.address.namespace == *name));
        // A survey leaves out Events, which expire, but one with a finalizer holds a namespace too.
        let events = ResourceType::namespaced("v1", "Event", "events");
        let events = left.is_empty().then(|| self.evidence.items(&events, name)).flatten().unwrap_or_default();
        left.extend(events.iter().filter(|event| !event.finalizers.is_empty()));
        // Nothing else is deleted until the Pods have gone.
        let is_pod = |item: &&Item| item.address.resource.plural == "pods" && item.address.resource.group().is_empty();
        let has_pods = left.iter().any(is_pod);
        left.retain(|item| !has_pods || is_pod(item));

        let mut causes = self.discovery_failures(marked.object);
        if !left.is_empty() {
            causes.push(self.leftovers(marked, left, if has_pods { "Pod" } else { "object" }));
            return causes;
        }
        let finalize = |skips: &str| {
            let release = || self.kubectl.finalize(&marked.item.address, marked.object, other_finalizers, skips.into());
            survey.unread.is_empty().then(release)
        };
        if let Some(last) = causes.last_mut() {
            last.release = finalize("deleting what a failing API keeps in this namespace, which stays in its storage");
            return causes;
        }
        vec![if let Some(failure) = trouble(marked.object, "NamespaceDeletionContentFailure") {
            Cause::new(Reason::DeletionFailure, format!("the namespace controller reports: {failure}"))
                .released_by(finalize("deleting objects of the kinds that fail, which stay in storage"))
        } else if !survey.unread.is_empty() {
            let report = trouble(marked.object, "NamespaceContentRemaining").unwrap_or("it reports none");
            Cause::new(Reason::Unknown, format!("objects of a kind that was not read may remain: {report}"))
        } else if marked.is_recent() {
            Cause::new(Reason::InProgress, "it is empty, so the namespace controller should let it go soon")
        } else {
            Cause::new(Reason::ControllerIdle, format!("it is empty, so unless it has just emptied, {IDLE}"))
                .released_by(finalize("deleting its Events, which expire"))
        }]
    }

    fn leftovers(&mut self, marked: Marked<'_>, left: Vec<&Item>, noun: &str) -> Cause {
        let (all, undeleted) = (left.len(), left.iter().filter(|item| !item.marked).count());
        let (reason, message) = match trouble(marked.object, "NamespaceDeletionContentFailure") {
            _ if undeleted == 0 => (Reason::ContentRemains, format!("it waits for {} in it", count(all, noun))),
            Some(failure) => (Reason::DeletionFailure, format!("the namespace controller reports: {failure}")),
            None if marked.is_recent() => {
                let message = format!("the namespace controller has yet to delete {}", count(undeleted, noun));
                let links = self.each(left.into_iter().filter(|item| item.marked), Self::explain);
                return Cause::new(Reason::ContentRemains, message).waiting_for(links);
            }
            None => {
                (Reason::ControllerIdle, format!("nothing has deleted {} in it, so {IDLE}", count(undeleted, noun)))
            }
        };
        Cause::new(reason, message).waiting_for(self.remaining(left, "nothing; ask again for the next step"))
    }

    fn discovery_failures(&self, namespace: &Value) -> Vec<Cause> {
        let services = ResourceType::cluster_scoped("apiregistration.k8s.io/v1", "APIService", "apiservices");
        let failing = self.evidence.discovery.failures().iter().map(|api_version| {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let name = format!("{version}.{group}");
            let mut message = format!("{api_version} fails discovery, so the namespace cannot be known to be empty");
            if let Seen::Present(service) = self.evidence.object(&services, "", &name) {
                let state = condition(service, "Available")["message"].as_str().unwrap_or("it does not answer");
                message += &format!("; mend or delete APIService/{name}: {state}");
            }
            message
        });
        let mut messages = Vec::from_iter(failing);
        if messages.is_empty() {
            let reported = trouble(namespace, "NamespaceDeletionDiscoveryFailure");
            messages.extend(reported.map(|failure| format!("the namespace controller reports: {failure}")));
        }
        messages.into_iter().map(|message| Cause::new(Reason::DiscoveryFailure, message)).collect()
    }

    pub(super) fn definition(&mut self, marked: Marked<'_>, place: usize) -> Option<Cause> {
        let mut served = self.evidence.discovery.all().map(|found| &found.resource);
        let resource = served.find(|resource| resource.to_string() == *marked.item.address.name)?;
        let instances = self.evidence.items(resource, "")?;
        if instances.is_empty() {
            return Some(self.unattended(marked, place, "it has no instances", "the API server's cleanup"));
        }
        let shown = instances.iter().filter(|instance| instance.marked || !marked.is_recent());
        let cause = Cause::new(Reason::ContentRemains, format!("it waits for {}", count(instances.len(), "instance")));
        Some(cause.waiting_for(self.remaining(shown, "nothing")))
    }
}

pub(super) fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// The message of a condition that is true.
fn trouble<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    Some(condition(object, name)).filter(|condition| condition["status"] == "True")?["message"].as_str()
}
