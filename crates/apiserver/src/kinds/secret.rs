use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Rules, Selectable, Write, config_map};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::Problems,
};

const ACCOUNT_ANNOTATION: &str = "kubernetes.io/service-account.name";

pub(super) fn defaults(secret: &mut Value) {
    secret.set_default("type", "Opaque");
    for (key, text) in secret.unset("stringData").entries() {
        secret.child("data").set(key, BASE64_STANDARD.encode(text.text()));
    }
}

pub(super) struct Secret;

impl Rules for Secret {
    fn validate(&self, secret: &Value, write: &Write<'_>, problems: &mut Problems) {
        if let Some(old) = write.old {
            problems.immutable("type", secret, old);
        }
        config_map::validate_immutable(secret, write, &["data"], problems);
        config_map::validate_keys(secret, "data", problems);
        if config_map::decoded_bytes(&secret["data"]) > config_map::MAX_DATA_BYTES {
            problems.too_long("data", config_map::MAX_DATA_BYTES);
        }
        validate_content(secret, problems);
    }

    fn warn(&self, secret: &Value, _: &Write<'_>, warnings: &mut Vec<String>) {
        if secret["type"] == "kubernetes.io/tls" {
            let is_pem = |key: &str| {
                let bytes = BASE64_STANDARD.decode(secret["data"][key].text()).unwrap_or_default();
                String::from_utf8_lossy(&bytes).contains("-----BEGIN ")
            };
            let lacking = [("tls.crt", "certificate"), ("tls.key", "key")].into_iter().find(|(key, _)| !is_pem(key));
            warnings.extend(lacking.map(|(_, what)| format!("tls: failed to find any PEM data in {what} input")));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const TYPE: Column = Column::text("Type", |secret, _| secret["type"].clone());
        const DATA: Column = Column::text("Data", |secret, _| secret["data"].entries().count().into());
        &[NAME, TYPE, DATA, AGE]
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("type")] }
    }
}

/// What each well-known type must hold.
fn validate_content(secret: &Value, problems: &mut Problems) {
    let data = &secret["data"];
    let required: &[&str] = match secret["type"].text() {
        "kubernetes.io/tls" => &["tls.crt", "tls.key"],
        "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
        "kubernetes.io/dockercfg" => &[".dockercfg"],
        "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
        "kubernetes.io/basic-auth" if data["username"].is_null() && data["password"].is_null() => {
            &["username", "password"]
        }
        "kubernetes.io/service-account-token" if secret.meta()["annotations"][ACCOUNT_ANNOTATION].text().is_empty() => {
            return problems.required(format_args!("metadata.annotations[{ACCOUNT_ANNOTATION}]"), "");
        }
        _ => &[],
    };
    for key in required {
        let field = format_args!("data[{key}]");
        match data[key].as_str() {
            Some("") if *key == "ssh-privatekey" => problems.required(field, ""),
            Some(encoded) if key.starts_with(".docker") && !is_json_object(encoded) => {
                problems.invalid(field, &"<secret contents redacted>".into(), "must be a JSON object");
            }
            Some(_) => {}
            None => problems.required(field, ""),
        }
    }
}

fn is_json_object(encoded: &str) -> bool {
    let json = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    serde_json::from_slice::<Option<std::collections::HashMap<String, IgnoredAny>>>(&json).is_ok()
}
