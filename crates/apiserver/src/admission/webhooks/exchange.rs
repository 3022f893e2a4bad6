//! One webhook's part in one write.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_schema::{MAX_DEPTH, json};
use http::StatusCode;
use serde_json::{Value, json};

use super::Webhook;
use crate::{
    Server,
    admission::{Attempt, Review, matching},
    catalog::Resource,
    error::{ApiError, Result},
    kinds::Part,
    object::Json,
    observe::{
        audit,
        metrics::{WebhookCall, WebhookOutcome},
    },
    verbs::{Collection, Expected},
    webhook,
};

const KIND: &str = "AdmissionReview";

impl Webhook {
    fn name(&self) -> &str {
        self.settings["name"].text()
    }

    fn may_fail(&self) -> bool {
        self.settings["failurePolicy"] == "Ignore"
    }

    /// `None` if the write is not its business. Otherwise, the object as it patched it, if it did.
    pub(super) async fn admit(
        &self,
        server: &Server,
        attempt: &Attempt<'_>,
        object: Option<&Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Option<Value>>> {
        let (catalog, settings) = (server.catalog(), &self.settings);
        let version =
            matching::matched_version(&catalog, attempt, &settings["rules"], settings["matchPolicy"] != "Exact");
        let Some(version) = version.filter(|_| matching::is_selected(server, settings, attempt, object)) else {
            return Ok(None);
        };
        // Boxed, so that a write that no webhook hears does not carry this future's size.
        Box::pin(self.consult(server, attempt, version, object, warnings)).await
    }

    async fn consult(
        &self,
        server: &Server,
        attempt: &Attempt<'_>,
        version: &Resource,
        object: Option<&Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Option<Value>>> {
        let review = Review::new(server, attempt, version, object).await?;
        match self.conditions.hold(server, attempt, &review) {
            Ok(true) => {}
            Err(cause) if !self.may_fail() => return Err(attempt.forbidden(cause)),
            _ => return Ok(None),
        }
        let started = Instant::now();
        let answer = self.call(server, &review).await;
        self.report(server, attempt, answer.as_ref().ok().map(|(response, _)| response), started.elapsed());
        let (response, patch) = match answer {
            Ok(answer) => answer,
            Err(cause) if self.may_fail() => {
                tracing::warn!("skipping the webhook {:?}: {}", self.name(), coracle_schema::text::printable(&cause));
                return Ok(Some(None));
            }
            Err(cause) => {
                return Err(ApiError::internal(format_args!("failed calling webhook {:?}: {cause}", self.name())));
            }
        };
        warnings.extend(response["warnings"].items().iter().map(|warning| warning.text().to_owned()));
        if response["allowed"] != true {
            return Err(self.denial(&response["status"]));
        }
        if patch.items().is_empty() {
            return Ok(Some(None));
        }
        let patched = self.patched(review.object, &patch, version, attempt.subresource).map_err(ApiError::internal)?;
        let home = object.map_or("", |object| object["apiVersion"].text());
        let collection = Collection { server, resource: version, namespace: attempt.namespace };
        collection.convert(patched, home).await.map(|converted| Some(Some(converted)))
    }

    /// Tells the metrics and the audit log of a call. `response` is `None` if it failed.
    fn report(&self, server: &Server, attempt: &Attempt<'_>, response: Option<&Value>, took: Duration) {
        let outcome = match response {
            Some(response) if response["allowed"] == true => WebhookOutcome::Allowed,
            Some(response) => WebhookOutcome::Denied(self.denial(&response["status"]).code.as_u16()),
            None if self.may_fail() => WebhookOutcome::Skipped,
            None => WebhookOutcome::Failed,
        };
        let (name, operation) = (self.name().into(), attempt.operation.name());
        WebhookCall { name, is_mutating: self.is_mutating, operation }.record(server, outcome, took);
        for (key, value) in response.into_iter().flat_map(|response| response["auditAnnotations"].entries()) {
            audit::annotate(|| (format!("{}/{key}", self.name()), value.text().into()));
        }
    }

    /// The response, and its patch.
    async fn call(&self, server: &Server, review: &Review) -> Result<(Value, Value), String> {
        let mut versions = self.settings["admissionReviewVersions"].items().iter().map(Value::text);
        let version = versions
            .find(|version| ["v1", "v1beta1"].contains(version))
            .ok_or("it accepts no known AdmissionReview version")?;
        let (api_version, uid) = (format!("admission.k8s.io/{version}"), uuid::Uuid::new_v4().to_string());
        let mut body = json!({"apiVersion": api_version, "kind": KIND, "request": review.request});
        let request = &mut body["request"];
        (request["uid"], request["object"], request["oldObject"]) =
            (uid.as_str().into(), review.object.clone(), review.old.clone());
        let limit = Duration::from_secs(self.settings["timeoutSeconds"].as_u64().unwrap_or(10));
        let reply = webhook::call(server, &self.settings["clientConfig"], &body, limit).await;
        let mut reply = reply.map_err(|cause| format!("failed to call webhook: {cause}"))?;
        let response = reply.unset("response");
        let complaint = match (response["patch"].text().is_empty(), response["patchType"].text()) {
            _ if !response.is_object() => Some("webhook response was absent".into()),
            // The older version promised none of the rest.
            _ if version == "v1beta1" => None,
            _ if reply["apiVersion"] != api_version || reply["kind"] != KIND => Some(format!(
                "expected webhook response of {api_version}, Kind={KIND}, got {}, Kind={}",
                reply["apiVersion"].text(),
                reply["kind"].text()
            )),
            _ if response["uid"] != uid => {
                Some(format!("expected response.uid={uid:?}, got {:?}", response["uid"].text()))
            }
            (true, "") => None,
            _ if !self.is_mutating => {
                Some("validating webhook may not return response.patch or response.patchType".into())
            }
            (false, "JSONPatch") => None,
            (true, _) => Some("webhook returned response.patchType but not response.patch".into()),
            (false, other) => Some(format!("webhook returned response.patch with the patchType {other:?}")),
        };
        let patch = match complaint {
            Some(complaint) => Err(complaint),
            None if self.is_mutating => operations(response["patch"].text()),
            None => Ok(Value::Null),
        };
        Ok((response, patch.map_err(|cause| format!("received invalid webhook response: {cause}"))?))
    }

    fn patched(&self, object: Value, patch: &Value, version: &Resource, subresource: &str) -> Result<Value, String> {
        if object.is_null() {
            return Err(format!(
                "admission webhook {:?} attempted to modify the object, which is not supported for this operation",
                self.name()
            ));
        }
        let unusable = |cause: &dyn std::fmt::Display| {
            format!("the patch of the webhook {:?} cannot be used: {cause}", self.name())
        };
        let patched = coracle_patch::json(object, patch).map_err(|cause| unusable(&cause))?;
        if json::depth(&patched) > MAX_DEPTH {
            return Err(unusable(&format_args!("its result exceeds the max depth of {MAX_DEPTH}")));
        }
        let expected = match Part::named(subresource).or(subresource.is_empty().then_some(Part::Main)) {
            Some(part) => Expected::of(version, part),
            None => Expected::of_action(version, subresource),
        };
        expected.restore(patched).map_err(|cause| unusable(&cause))
    }

    fn denial(&self, status: &Value) -> ApiError {
        let code = u16::try_from(status["code"].int()).ok().filter(|code| (400..600).contains(code));
        let code = code.and_then(|code| StatusCode::from_u16(code).ok()).unwrap_or(StatusCode::BAD_REQUEST);
        let explanation =
            [&status["message"], &status["reason"]].into_iter().map(Value::text).find(|text| !text.is_empty());
        let explanation = explanation.map_or_else(|| " without explanation".into(), |text| format!(": {text}"));
        let message = format_args!("admission webhook {:?} denied the request{explanation}", self.name());
        // A client must be able to decode what it is sent, whatever the webhook wrote.
        let details =
            Expected::builtin("v1", "Status").restore(json!({"details": status["details"]})).unwrap_or_default();
        ApiError::new(code, status["reason"].text(), message).with("details", details["details"].clone())
    }
}

fn operations(encoded: &str) -> Result<Value, String> {
    match BASE64_STANDARD.decode(encoded).map_err(|cause| format!("the patch is not base64: {cause}"))? {
        bytes if bytes.is_empty() => Ok(Value::Null),
        bytes => {
            let patch = json::parse(&bytes).map_err(|cause| format!("the patch is not JSON: {cause}"))?.value;
            if patch.is_array() || patch.is_null() {
                Ok(patch)
            } else {
                Err("the patch is not a list of operations".into())
            }
        }
    }
}
