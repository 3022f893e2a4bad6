//! Signs approved CertificateSigningRequests for Kubernetes's own signers.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::{Authority, SigningRequest};
use coracle_runtime::{Manager, Next};
use serde_json::{Value, json};

use super::{condition, request_informer, requests, text, unless_stale};

const CLIENT_AUTH: &str = "client auth";
const SIGNATURE: &str = "digital signature";
const ENCIPHERMENT: &str = "key encipherment";

#[derive(Clone, Copy, PartialEq)]
enum Signer {
    Client,
    KubeletClient,
    KubeletServing,
}

pub(crate) fn register(manager: &mut Manager, name: &str, authority: &Arc<Authority>) {
    let (api, authority) = (manager.informers().client().dynamic(&requests()).reading::<Value>(), authority.clone());
    let requests = request_informer(manager);
    manager.controller_of(name, &requests).reconcile(move |request, _| {
        let write = answered(&request, &authority).map(|answered| api.status().update(&answered));
        async move {
            if let Some(write) = write {
                unless_stale(write.await)?;
            }
            Ok(Next::Done)
        }
    });
}

/// The request with its certificate, or with the reason why it gets none. `None` if no answer is due from here.
fn answered(request: &Value, authority: &Authority) -> Option<Value> {
    let signer = Signer::named(text(request, "/spec/signerName"))?;
    let has = |name| condition(request, name).is_some();
    if !has("Approved") || has("Denied") || has("Failed") || !text(request, "/status/certificate").is_empty() {
        return None;
    }
    let mut answered = request.clone();
    match sign(request, signer, authority) {
        Ok(certificate) => answered["status"]["certificate"] = BASE64_STANDARD.encode(certificate).into(),
        Err(cause) => answered["status"]["conditions"]
            .as_array_mut()?
            .push(json!({"type": "Failed", "status": "True", "reason": "SignerValidationFailure", "message": cause})),
    }
    Some(answered)
}

/// The user that a request is for, if it is a well-formed one for a kubelet's client certificate.
pub(super) fn requested_kubelet(request: &Value) -> Option<String> {
    let signer = Signer::named(text(request, "/spec/signerName")).filter(|signer| *signer == Signer::KubeletClient)?;
    Some(checked(request, signer).ok()?.0.common_name)
}

/// What is asked for and its usages, if they suit the signer.
fn checked(request: &Value, signer: Signer) -> Result<(SigningRequest, Vec<&str>), String> {
    let pem = BASE64_STANDARD.decode(text(request, "/spec/request")).unwrap_or_default();
    let parsed = SigningRequest::from_pem(&pem).map_err(|cause| cause.to_string())?;
    let usages: Vec<_> = request["spec"]["usages"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    signer.check_usages(&usages)?;
    signer.check_names(&parsed)?;
    Ok((parsed, usages))
}

fn sign(request: &Value, signer: Signer, authority: &Authority) -> Result<String, String> {
    let (parsed, usages) = checked(request, signer)?;
    let lifetime = request["spec"]["expirationSeconds"].as_u64().map_or(Duration::MAX, Duration::from_secs);
    authority.sign(&parsed, &usages, lifetime).map_err(|cause| cause.to_string())
}

impl Signer {
    fn named(name: &str) -> Option<Self> {
        match name.strip_prefix("kubernetes.io/")? {
            "kube-apiserver-client" => Some(Self::Client),
            "kube-apiserver-client-kubelet" => Some(Self::KubeletClient),
            "kubelet-serving" => Some(Self::KubeletServing),
            _ => None,
        }
    }

    fn check_usages(self, usages: &[&str]) -> Result<(), String> {
        let purpose = if self == Self::KubeletServing { "server auth" } else { CLIENT_AUTH };
        let mut allowed = [purpose, SIGNATURE, ENCIPHERMENT];
        let stray = usages.iter().find(|usage| !allowed.contains(usage));
        match (self, stray) {
            (Self::Client, Some(stray)) => Err(format!("invalid usage for client certificate: {stray}")),
            (Self::Client, None) if usages.contains(&purpose) => Ok(()),
            (Self::Client, None) => Err(format!("missing required usage for client certificate: {purpose}")),
            (_, None) if usages.contains(&purpose) && usages.contains(&SIGNATURE) => Ok(()),
            _ => {
                allowed.sort_unstable();
                Err(format!("usages did not match [{}]", allowed.join(" ")))
            }
        }
    }

    fn check_names(self, request: &SigningRequest) -> Result<(), &'static str> {
        let has_host = !request.dns_names.is_empty() || !request.ip_addresses.is_empty();
        match self {
            Self::Client => Ok(()),
            _ if request.organizations != ["system:nodes"] => Err("subject organization is not system:nodes"),
            _ if !request.common_name.starts_with("system:node:") => {
                Err("subject common name does not begin with system:node:")
            }
            _ if !request.email_addresses.is_empty() => Err("email subjectAltNames are not allowed"),
            _ if !request.uris.is_empty() => Err("URI subjectAltNames are not allowed"),
            Self::KubeletClient if has_host => Err("DNS and IP subjectAltNames are not allowed"),
            Self::KubeletServing if !has_host => Err("DNS or IP subjectAltName is required"),
            Self::KubeletClient | Self::KubeletServing => Ok(()),
        }
    }
}
