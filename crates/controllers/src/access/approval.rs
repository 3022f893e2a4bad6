//! Approves a kubelet's request for a client certificate, if whoever made it has been granted that.

use std::time::Duration;

use coracle_client::{Client, Patch, ResourceType, Result};
use coracle_runtime::{Manager, Next};
use serde_json::{Value, json};

use super::{condition, request_informer, requests, signing::requested_kubelet, text, unless_stale};
use crate::patience;

const SHORTEST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) fn register(manager: &mut Manager, name: &str) {
    let requests = request_informer(manager);
    manager.controller_of(name, &requests).reconcile(async |request, context| {
        let is_decided = ["Approved", "Denied", "Failed"].iter().any(|name| condition(&request, name).is_some());
        let Some(kubelet) = (!is_decided).then(|| requested_kubelet(&request)).flatten() else { return Ok(Next::Done) };
        let client = context.client();
        let whose = if kubelet == text(&request, "/spec/username") && may(client, &request, "selfnodeclient").await? {
            "self kubelet"
        } else if may(client, &request, "nodeclient").await? {
            "kubelet"
        } else {
            // The permission may yet be granted, and nothing that is watched here would tell of it.
            let created = text(&request, "/metadata/creationTimestamp").parse().unwrap_or_default();
            return Ok(Next::After(patience(created, LONGEST_WAIT).max(SHORTEST_WAIT)));
        };
        unless_stale(approve(client, &request, whose).await)?;
        Ok(Next::Done)
    });
}

/// Whether the requester may create this subresource, which exists only to be granted.
async fn may(client: &Client, request: &Value, subresource: &str) -> Result<bool> {
    let reviews =
        ResourceType::cluster_scoped("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
    let asker = &request["spec"];
    let review = json!({"spec": {
        "user": asker["username"], "uid": asker["uid"], "groups": asker["groups"], "extra": asker["extra"],
        "resourceAttributes": {
            "verb": "create", "group": "certificates.k8s.io", "version": "*",
            "resource": "certificatesigningrequests", "subresource": subresource,
        },
    }});
    Ok(client.dynamic(&reviews).reading::<Value>().create(&review).await?["status"]["allowed"] == true)
}

async fn approve(client: &Client, request: &Value, whose: &str) -> Result<Value> {
    let message = format!("Auto approving {whose} client certificate after SubjectAccessReview.");
    let mut conditions = request["status"]["conditions"].as_array().cloned().unwrap_or_default();
    conditions.push(json!({"type": "Approved", "status": "True", "reason": "AutoApproved", "message": message}));
    // The version keeps the approval from landing on another request of the same name.
    let metadata = json!({"resourceVersion": text(request, "/metadata/resourceVersion")});
    let patch = Patch::merge(json!({"metadata": metadata, "status": {"conditions": conditions}}));
    client.dynamic(&requests()).subresource::<Value>("approval").patch(text(request, "/metadata/name"), patch).await
}
