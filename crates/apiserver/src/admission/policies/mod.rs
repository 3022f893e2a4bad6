//! ValidatingAdmissionPolicy, and the match conditions that webhooks share with it.

mod compile;
mod conditions;
mod index;
mod params;
mod scene;
mod verdict;

pub(crate) use compile::check_expressions;
pub(super) use conditions::MatchConditions;
use http::StatusCode;
use index::{Binding, Policy};
use scene::Subject;
use serde_json::{Value, json};
use verdict::Failure;

use super::{Attempt, Review, matching};
use crate::{
    Server,
    catalog::{Catalog, Resource},
    derived::Derived,
    error::{ApiError, Result},
    kinds::namespace,
    object::{Json, Object},
    observe::audit,
};

#[derive(Default)]
pub(crate) struct State(Derived<index::Index>);

/// `object` is `None` for a deletion.
pub(super) async fn validate(
    server: &Server,
    attempt: &Attempt<'_>,
    object: Option<&Value>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let build = |earlier: Option<&_>| index::Index::new(&server.store, earlier);
    let index = server.admission.policies.0.get(&server.store, &index::COLLECTIONS, build);
    if index.is_empty() || is_exempt(attempt.resource) {
        return Ok(());
    }
    let write = Write { server, catalog: &server.catalog(), attempt, object };
    let mut outcome = Outcome { warnings, denial: None };
    for (policy, bindings) in index.bound() {
        write.submit(policy, bindings, &mut outcome).await;
    }
    outcome.denial.map_or(Ok(()), |(message, reason)| Err(denial(attempt, &message, &reason)))
}

/// A policy can neither lock in a policy, nor stand in the way of a question about identity or access.
fn is_exempt(resource: &Resource) -> bool {
    index::COLLECTIONS.contains(&&*resource.collection)
        || matches!(&*resource.group, "authentication.k8s.io" | "authorization.k8s.io")
}

fn denial(attempt: &Attempt<'_>, message: &str, reason: &str) -> ApiError {
    let mut error =
        attempt.forbidden(message).with("reason", reason).with("details.causes", json!([{"message": message}]));
    error.code = match reason {
        "Forbidden" => StatusCode::FORBIDDEN,
        "Unauthorized" => StatusCode::UNAUTHORIZED,
        "RequestEntityTooLarge" => StatusCode::PAYLOAD_TOO_LARGE,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    let code = error.code.as_u16();
    error.with("code", code)
}

struct Write<'a> {
    server: &'a Server,
    catalog: &'a Catalog,
    attempt: &'a Attempt<'a>,
    object: Option<&'a Value>,
}

impl<'a> Write<'a> {
    /// The version in which a policy's `matchConstraints` or a binding's `matchResources` take it.
    fn matched(&self, criteria: &Value) -> Option<&'a Resource> {
        let equivalent = criteria["matchPolicy"] != "Exact";
        let by = |rules: &str| matching::matched_version(self.catalog, self.attempt, &criteria[rules], equivalent);
        let version =
            if criteria["resourceRules"].items().is_empty() { self.attempt.resource } else { by("resourceRules")? };
        let is_taken = by("excludeResourceRules").is_none()
            && matching::is_selected(self.server, criteria, self.attempt, self.object);
        is_taken.then_some(version)
    }

    async fn submit(&self, policy: &Policy, bindings: &[Binding], outcome: &mut Outcome<'_>) {
        let Some(version) = self.matched(&policy.spec["matchConstraints"]) else { return };
        let kind = match params::kind(self.catalog, &policy.spec["paramKind"]) {
            Ok(kind) => kind,
            Err(problem) => return outcome.misconfigured(policy, None, &problem),
        };
        let mut shown = None;
        for binding in bindings.iter().filter(|binding| self.matched(&binding.spec["matchResources"]).is_some()) {
            let prepared = async {
                let all = params::collect(self.server, kind, &binding.spec["paramRef"], self.attempt.namespace).await?;
                if shown.is_none() && !all.is_empty() {
                    let review = Review::new(self.server, self.attempt, version, self.object).await;
                    let review = review.map_err(|error| format!("failed to convert object version: {error}"))?;
                    shown = Some((review, self.namespace(policy)));
                }
                Ok::<_, String>(all)
            };
            match (prepared.await, &shown) {
                (Err(problem), _) => outcome.misconfigured(policy, Some(binding), &problem),
                (Ok(all), Some((review, namespace))) => {
                    for params in &all {
                        let subject = Subject { server: self.server, attempt: self.attempt, review, namespace, params };
                        verdict::reach(policy, subject)
                            .into_iter()
                            .for_each(|failure| outcome.act(policy, binding, failure));
                    }
                }
                (Ok(_), None) => {}
            }
        }
    }

    /// The `namespaceObject`, if the policy may look at it.
    fn namespace(&self, policy: &Policy) -> Value {
        let is_wanted = self.attempt.resource.namespaced && policy.compiled().reads_namespace;
        let stored = is_wanted.then(|| self.server.store.get(namespace::COLLECTION, self.attempt.namespace)).flatten();
        stored.map(|stored| stored.value()).map_or(Value::Null, |mut namespace| {
            ["apiVersion", "kind"].into_iter().for_each(|field| drop(namespace.unset(field)));
            ["managedFields", "ownerReferences"].into_iter().for_each(|field| drop(namespace.meta_mut().unset(field)));
            namespace
        })
    }
}

struct Outcome<'a> {
    warnings: &'a mut Vec<String>,
    /// The message and the reason of the first.
    denial: Option<(String, String)>,
}

impl Outcome<'_> {
    fn deny(&mut self, policy: &Policy, binding: Option<&Binding>, Failure { message, reason, .. }: &Failure) {
        self.denial.get_or_insert_with(|| {
            let binding = binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
            (format!("ValidatingAdmissionPolicy '{}'{binding} denied request: {message}", policy.name), reason.clone())
        });
    }

    fn misconfigured(&mut self, policy: &Policy, binding: Option<&Binding>, problem: &str) {
        let part = if binding.is_some() { "binding" } else { "policy" };
        if let Some(failure) = Failure::of_error(policy, format_args!("failed to configure {part}: {problem}")) {
            self.deny(policy, binding, &failure);
        }
    }

    fn act(&mut self, policy: &Policy, binding: &Binding, failure: Failure) {
        let takes = |action: &str| binding.spec["validationActions"].items().iter().any(|taken| taken == action);
        let (policy_name, binding_name, message) = (&policy.name, &binding.name, &failure.message);
        if takes("Deny") || failure.always_denies {
            self.deny(policy, Some(binding), &failure);
        } else if takes("Warn") {
            let warning = format!(
                "Validation failed for ValidatingAdmissionPolicy '{policy_name}' \
                 with binding '{binding_name}': {message}"
            );
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        if takes("Audit") {
            tracing::info!(policy = ?policy_name, binding = ?binding_name, failure = ?message, "audit: failure");
            audit::note_validation_failure(json!({
                "message": message, "policy": policy_name, "binding": binding_name,
                "expressionIndex": failure.index, "validationActions": binding.spec["validationActions"],
            }));
        }
    }
}
