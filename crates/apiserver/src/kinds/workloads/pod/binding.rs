//! How a scheduler gives a Pod its node.

use http::StatusCode;
use serde_json::{Value, json};

use super::rewrite::{check_subject, rewrite, set_condition, success};
use crate::{
    actions::ActionCall,
    error::{ApiError, Result},
    object::{Json, Object},
    validation::Problems,
    verbs::Collection,
};

pub(crate) async fn bind(call: ActionCall<'_>, binding: Value) -> Result<Value> {
    let Collection { server, namespace, .. } = call.collection;
    // A Binding that is posted to `bindings` names its Pod only in the body.
    let name = if call.name.is_empty() { binding.name() } else { call.name };
    check_subject(&binding, "Binding", namespace, name)?;
    check_target(&binding)?;
    let catalog = server.catalog();
    let resource = catalog.resource("", "v1", "pods").ok_or_else(ApiError::no_such_path)?;
    let pods = Collection { server, resource, namespace };
    rewrite(pods, name, call.request.dry_run, |pod| {
        for (field, title) in [("uid", "UID"), ("resourceVersion", "ResourceVersion")] {
            let actual = pod.meta()[field].text();
            if let Some(given) = binding.meta()[field].as_str().filter(|given| *given != actual) {
                return Err(ApiError::precondition(resource, name, title, given, actual));
            }
        }
        if let Some(obstacle) = obstacle(pod) {
            return Err(ApiError::conflict("", "pods/binding", name, format_args!("pod {name} {obstacle}")));
        }
        pod.set_at("spec.nodeName", binding.at("target.name").clone());
        for (key, value) in binding.meta()["annotations"].entries() {
            pod.meta_mut().child("annotations").set(key, value.clone());
        }
        set_condition(pod, json!({"type": "PodScheduled", "status": "True", "lastProbeTime": null}), server.now());
        Ok(())
    })
    .await?;
    Ok(success())
}

fn check_target(binding: &Value) -> Result<()> {
    let mut problems = Problems::default();
    problems.of(binding, |binding| {
        if let Some(kind) = binding.get("target.kind").if_set().filter(|kind| **kind != "Node") {
            kind.unsupported(&["Node", "<empty>"]);
        }
        binding.requires(&["target.name"]);
    });
    // Kubernetes does not turn these into a 422.
    if problems.is_empty() { Ok(()) } else { Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", problems)) }
}

fn obstacle(pod: &Value) -> Option<String> {
    match pod.at("spec.nodeName") {
        _ if pod.is_marked() => Some("is being deleted, cannot be assigned to a host".into()),
        Value::Null => {
            (!pod.at("spec.schedulingGates").is_null()).then(|| "has non-empty .spec.schedulingGates".into())
        }
        node => Some(format!("is already assigned to node {node}")),
    }
}
