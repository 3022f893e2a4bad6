//! ServiceAccount: a Pod runs as an account that exists, and gets its token and its pull secrets.

use serde_json::{Value, json};

use super::{Admitting, Verdict, containers, push};
use crate::{
    metadata,
    object::{Json, Object},
};

const DEFAULT: &str = "default";
const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn is_mirror(pod: &Value) -> bool {
    !pod.meta()["annotations"]["kubernetes.io/config.mirror"].is_null()
}

/// The default account is taken to be there already, so that a Pod need not wait for a controller to make it.
fn account(admitting: &Admitting<'_>, name: &str) -> Result<Value, String> {
    let key = format!("{}/{name}", admitting.attempt.namespace);
    let found = admitting.find("serviceaccounts", &key).or((name == DEFAULT).then_some(Value::Null));
    found.ok_or_else(|| format!("error looking up service account {key}: serviceaccount {name:?} not found"))
}

pub(super) fn furnish(admitting: &Admitting<'_>, pod: &mut Value) -> Verdict {
    if !admitting.is_create() || is_mirror(pod) {
        return Ok(());
    }
    let spec = pod.child("spec");
    for field in ["serviceAccountName", "serviceAccount"] {
        spec.set_default(field, DEFAULT);
    }
    let account = account(admitting, spec["serviceAccountName"].text())?;
    if [&*spec, &account]
        .into_iter()
        .find_map(|holder| holder["automountServiceAccountToken"].as_bool())
        .unwrap_or(true)
    {
        mount_token(spec);
    }
    spec.set_default("imagePullSecrets", account["imagePullSecrets"].clone());
    Ok(())
}

fn mount_token(spec: &mut Value) {
    let existing =
        spec["volumes"].items().iter().map(|volume| volume["name"].text()).find(|name| name.starts_with(VOLUME_PREFIX));
    let (is_new, name) =
        (existing.is_none(), existing.map_or_else(|| metadata::generate_name(VOLUME_PREFIX), String::from));
    let mut is_mounted = false;
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            if container["volumeMounts"].items().iter().all(|mount| mount["mountPath"] != MOUNT_PATH) {
                push(container, "volumeMounts", json!({"name": name, "readOnly": true, "mountPath": MOUNT_PATH}));
                is_mounted = true;
            }
        }
    }
    if is_new && is_mounted {
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
        ]);
        push(spec, "volumes", json!({"name": name, "projected": {"defaultMode": 420, "sources": sources}}));
    }
}

pub(super) fn check(admitting: &Admitting<'_>, pod: &Value) -> Verdict {
    let (spec, name) = (&pod["spec"], pod.at("spec.serviceAccountName").text());
    let sources = || spec["volumes"].items().iter().flat_map(|volume| volume.at("projected.sources").items());
    match () {
        () if admitting.attempt.subresource == "ephemeralcontainers" && !name.is_empty() => {
            check_secrets(&json!({"ephemeralContainers": spec["ephemeralContainers"]}), &account(admitting, name)?)
        }
        () if !admitting.is_create() => Ok(()),
        () if !is_mirror(pod) && name.is_empty() => {
            Err(format!("no service account specified for pod {}/{}", admitting.attempt.namespace, pod.name()))
        }
        () if !is_mirror(pod) => check_secrets(spec, &account(admitting, name)?),
        () if !name.is_empty() => Err("a mirror pod may not reference service accounts".into()),
        () if secrets(spec).chain(pull_secrets(spec)).next().is_some() => {
            Err("a mirror pod may not reference secrets".into())
        }
        () if sources().any(|source| source["serviceAccountToken"].is_object()) => {
            Err("a mirror pod may not use ServiceAccountToken volume projections".into())
        }
        () => Ok(()),
    }
}

/// An account can confine its Pods to the Secrets that it lists.
fn check_secrets(spec: &Value, account: &Value) -> Verdict {
    let setting = account.meta()["annotations"]["kubernetes.io/enforce-mountable-secrets"].text();
    if !["1", "t", "T", "true", "True", "TRUE"].contains(&setting) {
        return Ok(());
    }
    let is_unlisted = |list: &str, name: &str| account[list].items().iter().all(|secret| secret["name"] != name);
    let stranger = secrets(spec)
        .find(|name| is_unlisted("secrets", name))
        .or_else(|| pull_secrets(spec).find(|name| is_unlisted("imagePullSecrets", name)));
    stranger.map_or(Ok(()), |name| {
        Err(format!(
            "the secret {name:?} is not allowed because service account {} does not reference it",
            account.name()
        ))
    })
}

fn secrets(spec: &Value) -> impl Iterator<Item = &str> {
    let each = |list| containers(spec).flat_map(move |container| container[list].items());
    let volumes = spec["volumes"].items().iter().map(|volume| volume.at("secret.secretName"));
    let variables = each("env").map(|variable| variable.at("valueFrom.secretKeyRef.name"));
    volumes.chain(variables).chain(each("envFrom").map(|source| source.at("secretRef.name"))).filter_map(Value::as_str)
}

fn pull_secrets(spec: &Value) -> impl Iterator<Item = &str> {
    spec["imagePullSecrets"].items().iter().map(|secret| secret["name"].text())
}
