//! Asking a definition's webhook to convert objects, and checking what it answers.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_transport::{ClientTls, Trust};
use serde_json::{Value, json};

use crate::{
    Server,
    fields::folded,
    metadata,
    object::{Json, Object},
    validation::Problems,
    webhook,
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The first of a webhook's `conversionReviewVersions` that the server speaks.
pub(super) fn review_version(versions: &Value) -> Option<&str> {
    versions.items().iter().map(Value::text).find(|version| matches!(*version, "v1" | "v1beta1"))
}

/// Having no `caBundle` is fine.
pub(super) fn has_usable_bundle(spec: &Value) -> bool {
    let bundle = BASE64_STANDARD.decode(spec.at("conversion.webhook.clientConfig.caBundle").text());
    bundle.is_ok_and(|pem| pem.is_empty() || ClientTls::new(Trust::Authorities(&pem), None).is_ok())
}

/// `settings` is the definition's `spec.conversion.webhook`.
pub(super) async fn call(
    server: &Server,
    settings: &Value,
    mut objects: Vec<Value>,
    api_version: &str,
) -> Result<Vec<Value>, String> {
    objects.iter_mut().for_each(folded::unfold);
    let Some(first) = objects.first() else { return Ok(objects) };
    let subject = format!("conversion webhook for {}, Kind={}", first["apiVersion"].text(), first["kind"].text());
    let version =
        review_version(&settings["conversionReviewVersions"]).ok_or("no supported conversion review versions")?;
    let mut review = json!({
        "apiVersion": format!("apiextensions.k8s.io/{version}"), "kind": "ConversionReview",
        "request": {"uid": uuid::Uuid::new_v4().to_string(), "desiredAPIVersion": api_version},
    });
    review.set_at("request.objects", objects);
    let reply = webhook::call(server, &settings["clientConfig"], &review, TIMEOUT).await;
    let converted = reply.and_then(|reply| unwrap_reply(reply, &review, version == "v1"));
    let mut converted = converted.map_err(|cause| format!("{subject} failed: {cause}"))?;
    let originals = review.at("request.objects").items();
    if converted.len() != originals.len() {
        return Err(format!("{subject} returned {} objects, expected {}", converted.len(), originals.len()));
    }
    for (object, original) in converted.iter_mut().zip(originals) {
        check_identity(object, original, api_version)
            .map_err(|cause| format!("{subject} returned invalid object: {cause}"))?;
        restore_metadata(object, original).map_err(|cause| format!("{subject} returned invalid metadata: {cause}"))?;
    }
    Ok(converted)
}

/// Only a review in `v1` must repeat its type and its UID.
fn unwrap_reply(mut reply: Value, review: &Value, is_strict: bool) -> Result<Vec<Value>, String> {
    let type_of = |review: &Value| format!("{:.256}, Kind={:.256}", review["apiVersion"].text(), review["kind"].text());
    if is_strict && type_of(&reply) != type_of(review) {
        return Err(format!("expected webhook response of {}, got {}", type_of(review), type_of(&reply)));
    }
    let (mut response, uid) = (reply.unset("response"), review.at("request.uid"));
    if !response.is_object() {
        return Err("no response provided".into());
    } else if is_strict && response["uid"] != *uid {
        return Err(format!("expected response.uid={uid}, got \"{:.256}\"", response["uid"].text()));
    }
    match (response.at("result.status").text(), response.at("result.message").text()) {
        ("Success", _) => serde_json::from_value(response.unset("convertedObjects"))
            .map(Option::unwrap_or_default)
            .map_err(|_| "response.convertedObjects is not a list".into()),
        (status, "") => Err(format!("response.result.status was '{status:.256}', not 'Success'")),
        (_, message) => Err(message.into()),
    }
}

fn check_identity(object: &Value, original: &Value, api_version: &str) -> Result<(), String> {
    for (path, name, expected) in
        [("apiVersion", "groupVersion", api_version), ("kind", "kind", original["kind"].text())]
    {
        if object[path] != expected {
            return Err(format!("invalid {name} (expected {expected}, received {:.256})", object[path].text()));
        }
    }
    for (field, name) in [("name", "name"), ("namespace", "namespace"), ("uid", "UID")] {
        let (before, after) = (original.meta()[field].text(), object.meta()[field].text());
        if before != after {
            return Err(format!("must have the same {name}: {before} != {after:.256}"));
        }
    }
    Ok(())
}

/// Of the metadata, a webhook may change only labels and annotations.
fn restore_metadata(object: &mut Value, original: &Value) -> Result<(), String> {
    let (mut given, mut problems) = (object.unset("metadata"), Problems::default());
    if !given.is_object() {
        return Err("missing metadata in converted object".into());
    }
    object.copy_from(original, "metadata");
    for field in ["labels", "annotations"] {
        let entries = given.unset(field);
        if entries == original.meta()[field] {
            continue;
        } else if !(entries.is_object() || entries.is_null()) || entries.entries().any(|(_, value)| !value.is_string())
        {
            return Err(format!("metadata.{field} must be a map of strings in converted object"));
        }
        match field {
            "labels" => metadata::validate_labels("metadata.labels", &entries, &mut problems),
            _ => metadata::validate_annotations("metadata.annotations", &entries, &mut problems),
        }
        object.meta_mut().set(field, Some(entries).filter(|entries| entries.entries().next().is_some()));
    }
    if problems.is_empty() { Ok(()) } else { Err(problems.to_string()) }
}
