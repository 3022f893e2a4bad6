//! The signer of a CertificateSigningRequest: its name, and who may act for it.

use coracle_schema::names;
use serde_json::Value;

use super::signing_request::parse;
use crate::{
    Server,
    admission::Attempt,
    auth::{Access, allows, user::MASTERS},
    error::Result,
    object::Json,
    validation::Field,
};

pub(in crate::auth) const REQUESTS: &str = "certificatesigningrequests.certificates.k8s.io";
const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
const MAX_DOMAIN_BYTES: usize = 253;
const MAX_NAME_BYTES: usize = 571;

/// The work of kube-apiserver's three admission plugins for certificates.
pub(in crate::auth) fn check(server: &Server, attempt: &Attempt<'_>, request: &Value) -> Result<()> {
    let runs = |plugin| server.options.admission.runs(plugin);
    let signer = attempt.old.unwrap_or(request).at("spec.signerName").text();
    let verb = match (attempt.old, attempt.subresource) {
        (None, _) if signer == CLIENT_SIGNER && runs("CertificateSubjectRestriction") => {
            if parse(request).is_ok_and(|parsed| parsed.organizations.iter().any(|group| group == MASTERS)) {
                return Err(
                    attempt.forbidden(format_args!("use of {signer} signer with {MASTERS} group is not allowed"))
                );
            }
            return Ok(());
        }
        (Some(_), "approval") if runs("CertificateApproval") => "approve",
        (Some(old), "status") if old["status"] != request["status"] && runs("CertificateSigning") => "sign",
        _ => return Ok(()),
    };
    let whole_domain = format!("{}/*", signer.split('/').next().unwrap_or_default());
    let access = Access { verb, group: &attempt.resource.group, resource: "signers", ..Access::default() };
    if [signer, &whole_domain].into_iter().any(|name| allows(server, attempt.request.user, &Access { name, ..access }))
    {
        return Ok(());
    }
    Err(attempt.forbidden(format_args!("user not permitted to {verb} requests with signerName {signer:?}")))
}

pub(super) fn validate_name(signer: &Field<'_>) {
    if signer.text() == "kubernetes.io/legacy-unknown" {
        return signer.invalid("the legacy signerName is not allowed via this API version");
    }
    let Some((domain, path)) = signer.text().split_once('/').filter(|(_, path)| !path.contains('/')) else {
        return signer.invalid("must be a fully qualified domain and path of the form 'example.com/signer-name'");
    };
    let validate_labels = |part: &str, check: fn(&str) -> Vec<String>| {
        let faults = |label| check(label).into_iter().map(move |fault| format!("validating label {label:?}: {fault}"));
        let first = part.split('.').map(|label| Vec::from_iter(faults(label))).find(|faults| !faults.is_empty());
        signer.format_of(part, |_| first.unwrap_or_default());
    };
    if domain.len() > MAX_DOMAIN_BYTES {
        signer.too_long(MAX_DOMAIN_BYTES);
    }
    validate_labels(domain, names::dns_label);
    if !domain.contains('.') {
        signer.format_of(domain, |_| vec!["should be a domain with at least two segments separated by dots".into()]);
    }
    validate_labels(path, names::dns_subdomain);
    signer.max_bytes(MAX_NAME_BYTES);
}
