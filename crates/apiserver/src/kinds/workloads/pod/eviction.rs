//! A deletion that a disruption budget can refuse.

use coracle_schema::{selector::FieldSelector, time};
use http::StatusCode;
use serde_json::{Value, json};

use super::{
    has_finished,
    rewrite::{check_subject, rewrite, set_condition, success},
};
use crate::{
    actions::ActionCall,
    admission::matching::selects,
    error::{ApiError, Result},
    kinds::Part,
    object::{Json, Object},
    validation::Problems,
    verbs::{Collection, DeleteOptions, Edit, ListOptions, Request, Selection, Start},
};

/// The evictions that a budget may list while they wait for its controller to confirm them.
const MAX_DISRUPTED_PODS: usize = 2000;

pub(crate) async fn evict(call: ActionCall<'_>, eviction: Value) -> Result<Value> {
    let ActionCall { collection: pods, name, request } = call;
    check_subject(&eviction, "Eviction", pods.namespace, name)?;
    let (mut options, dry_run) = read_options(&eviction)?;
    let request = Request { dry_run: dry_run || request.dry_run, ..request.admitted() };
    let asked_version = options.resource_version.clone();
    let catalog = pods.server.catalog();
    let resource = catalog.resource("policy", "v1", "poddisruptionbudgets").ok_or_else(ApiError::no_such_path)?;
    let budgets = Collection { resource, ..pods };
    loop {
        let pod = pods.get(name, 0)?.value();
        let is_gone = has_finished(&pod) || pod.is_marked();
        let is_exempt = is_gone || pod.at("status.phase") == "Pending";
        let budget = if is_exempt { None } else { find_budget(budgets, &pod).await? };
        let is_spared = is_exempt && !is_gone || budget.as_ref().is_some_and(|budget| spares(budget, &pod));
        if let Some(budget) = budget.filter(|_| !is_spared) {
            match spend(budgets, budget, name, request.dry_run).await {
                Err(error) if error.code == StatusCode::CONFLICT => continue,
                outcome => outcome?,
            }
        }
        // A Pod that costs its budget nothing must be deleted in the state that made it so.
        let seen_version = is_spared.then(|| pod.meta()["resourceVersion"].text().to_owned());
        options.resource_version = asked_version.clone().or(seen_version);
        match remove(pods, name, &mut options, &request).await {
            Err(error)
                if error.code == StatusCode::CONFLICT
                    && asked_version.is_none()
                    && has_moved(pods, &pod)
                    && is_spared => {}
            outcome => return outcome.map(|()| success()),
        }
    }
}

fn read_options(eviction: &Value) -> Result<(DeleteOptions, bool)> {
    const UNSAFE: &str = "deleteOptions.ignoreStoreReadErrorWithClusterBreakingPotential";
    if eviction.at(UNSAFE) == true {
        let mut problems = Problems::default();
        problems.invalid(UNSAFE, &true.into(), "can not be set for pod eviction, try after removing the option");
        return Err(ApiError::invalid("policy", "Eviction", eviction.name(), &problems));
    }
    DeleteOptions::read(&eviction["deleteOptions"])
}

/// Whether the same Pod is there in a later version.
fn has_moved(pods: Collection<'_>, seen: &Value) -> bool {
    pods.get(seen.name(), 0).is_ok_and(|now| now.metadata()["resourceVersion"] != seen.meta()["resourceVersion"])
}

async fn find_budget(budgets: Collection<'_>, pod: &Value) -> Result<Option<Value>> {
    let all = Selection::new(budgets.resource, budgets.namespace, "", Default::default(), &FieldSelector::default())?;
    let page = budgets.list(&all, &ListOptions { start: Start::NotOlderThan(0), limit: None }).await?;
    let mut covering = page.items.iter().map(|budget| budget.value()).filter(|budget| {
        let selector = budget.at("spec.selector");
        !selector.is_null() && selects(selector, |key| pod.meta()["labels"][key].as_str())
    });
    match (covering.next(), covering.next()) {
        (only, None) => Ok(only),
        _ => Err(ApiError::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "",
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
        )),
    }
}

/// A Pod that is not ready was never counted as healthy, so losing it may cost nothing.
fn spares(budget: &Value, pod: &Value) -> bool {
    let (healthy, desired) = (budget.at("status.currentHealthy").int(), budget.at("status.desiredHealthy").int());
    pod.condition("Ready")["status"] != "True"
        && (budget.at("spec.unhealthyPodEvictionPolicy") == "AlwaysAllow" || healthy >= desired && desired > 0)
}

/// Takes one disruption from the budget. It conflicts if the budget has changed since it was read.
async fn spend(budgets: Collection<'_>, mut budget: Value, pod: &str, dry_run: bool) -> Result<()> {
    let (name, status) = (budget.name().to_owned(), &budget["status"]);
    let (allowed, observed) = (status["disruptionsAllowed"].int(), status["observedGeneration"].int());
    if observed < budget.meta()["generation"].int() {
        return Err(refusal(&name, "is still being processed by the server.").with("details.retryAfterSeconds", 10));
    }
    if status["disruptedPods"].entries().count() > MAX_DISRUPTED_PODS {
        let cause = "DisruptedPods map too big - too many evictions not confirmed by PDB controller";
        return Err(ApiError::forbidden("policy", "poddisruptionbudget", &name, cause));
    }
    if allowed <= 0 {
        let (desired, healthy) = (status["desiredHealthy"].int(), status["currentHealthy"].int());
        return Err(refusal(&name, &format!("needs {desired} healthy pods and has {healthy} currently")));
    }
    let now = budgets.server.now();
    budget.set_at("status.disruptionsAllowed", allowed - 1);
    budget.child("status").child("disruptedPods").set(pod, time::format(now));
    if allowed == 1 {
        let exhausted = json!({
            "type": "DisruptionAllowed", "status": "False", "reason": "InsufficientPods", "message": "",
            "observedGeneration": observed,
        });
        set_condition(&mut budget, exhausted, now);
    }
    let request = Request { dry_run, ..Request::internal() };
    budgets.update(&name, Part::Status, &Edit::Replace(budget), &request, &mut Vec::new()).await.map(drop)
}

fn refusal(budget: &str, why: &str) -> ApiError {
    let cause = json!({"reason": "DisruptionBudget", "message": format!("The disruption budget {budget} {why}")});
    let message = "Cannot evict pod as it would violate the pod's disruption budget.";
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message).with("details.causes", vec![cause])
}

/// Says in the Pod's status why it goes, and deletes it.
async fn remove(pods: Collection<'_>, name: &str, options: &mut DeleteOptions, request: &Request<'_>) -> Result<()> {
    let version = rewrite(pods, name, request.dry_run, |pod| {
        pods.check_preconditions(pod, options)?;
        let disrupted = json!({
            "type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI",
            "message": "Eviction API: evicting", "lastProbeTime": null,
        });
        set_condition(pod, disrupted, pods.server.now());
        Ok(())
    })
    .await?;
    options.resource_version = options.resource_version.is_some().then_some(version);
    pods.delete(name, options, request, &mut Vec::new()).await.map(drop)
}
