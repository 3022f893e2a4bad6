//! Keys, certificates and signed tokens for a Kubernetes cluster. New keys are ECDSA P-256. This crate never touches
//! the network.
//!
//! This crate is plumbing for Coracle's other crates. Their users need it only to supply an [`Authority`] or
//! [`Credentials`].

#![warn(unreachable_pub)]

mod certify;
mod keys;
mod requests;
mod tokens;

use std::fmt;

pub use certify::{Certificate, Holder, PrivateKey, PublicKey};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
pub use requests::{SigningRequest, check_certificates};
use rustls_pki_types::{CertificateDer, pem::PemObject};
use time::{Duration, OffsetDateTime};
pub use tokens::{TokenKey, TokenVerifier};

const AUTHORITY_LIFETIME: Duration = Duration::days(10 * 365);
const LEAF_LIFETIME: Duration = Duration::days(365);
/// Allows for a peer whose clock is behind.
const BACKDATING: Duration = Duration::hours(1);

/// A key or certificate that could not be read or made.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn failed(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

/// A certificate and its private key, in PEM.
#[derive(Clone)]
pub struct Credentials {
    /// The certificate, which may be followed by its issuers'.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

/// A certificate authority that can sign.
pub struct Authority {
    credentials: Credentials,
    certificate: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
    expiry: OffsetDateTime,
}

impl Authority {
    /// Makes a new authority, valid for ten years.
    pub fn generate(name: &str) -> Result<Self, Error> {
        let mut params = params(name, AUTHORITY_LIFETIME);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let key = new_key()?;
        let certificate = params.self_signed(&key).map_err(failed)?;
        Ok(Self {
            credentials: Credentials { certificate: certificate.pem(), key: key.serialize_pem() },
            certificate: certificate.into(),
            expiry: params.not_after,
            issuer: Issuer::new(params, key),
        })
    }

    /// Loads an authority whose key is in PKCS#8, PKCS#1 or SEC1.
    pub fn load(credentials: Credentials) -> Result<Self, Error> {
        let key = pem::parse_many(&credentials.key).unwrap_or_default().iter().find_map(keys::private).flatten();
        let key = key.ok_or_else(|| failed("the key is not an RSA, P-256, P-384 or Ed25519 private key in PEM"))?;
        let der = CertificateDer::from_pem_slice(credentials.certificate.as_bytes())
            .map_err(|_| failed("the certificate is not in PEM"))?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).map_err(failed)?;
        if certificate.public_key().subject_public_key.as_ref() != key.der_bytes() {
            return Err(failed("the key does not belong to the certificate"));
        }
        if !certificate.validity().is_valid() {
            return Err(failed("the certificate has expired, or is not valid yet"));
        }
        let expiry = certificate.validity().not_after.to_datetime();
        Ok(Self { issuer: Issuer::from_ca_cert_der(&der, key).map_err(failed)?, certificate: der, credentials, expiry })
    }

    /// Its own certificate and key.
    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// When its certificate ends, and with it every one that it has signed.
    pub fn expiry(&self) -> std::time::SystemTime {
        self.expiry.into()
    }

    /// Issues a server certificate, valid for a year, for these DNS names and IP addresses.
    pub fn issue_server(&self, name: &str, hosts: &[String]) -> Result<Credentials, Error> {
        let mut params = params(name, LEAF_LIFETIME);
        params.subject_alt_names = CertificateParams::new(hosts).map_err(failed)?.subject_alt_names;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// Issues a client certificate, valid for a year, for a user and at most one group.
    pub fn issue_client(&self, user: &str, group: Option<&str>) -> Result<Credentials, Error> {
        let mut params = params(user, LEAF_LIFETIME);
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Credentials, Error> {
        params.extended_key_usages.push(purpose);
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(failed)?.pem();
        Ok(Credentials { certificate, key: key.serialize_pem() })
    }
}

fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(failed)
}

fn params(name: &str, lifetime: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    let now = OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now - BACKDATING, now + lifetime);
    params
}

/// Whom a certificate names, as Kubernetes reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// The common name.
    pub user: String,
    /// Every organization, including those that Go packs into one multi-valued name.
    pub groups: Vec<String>,
}

impl Subject {
    /// Reads a DER certificate. This does not verify it.
    pub fn of(certificate: &[u8]) -> Result<Self, Error> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).map_err(failed)?;
        let subject = certificate.subject();
        let user =
            subject.iter_common_name().filter_map(|name| name.as_str().ok()).last().filter(|name| !name.is_empty());
        Ok(Self {
            user: user.ok_or_else(|| failed("the certificate has no common name"))?.into(),
            groups: subject.iter_organization().filter_map(|name| name.as_str().ok().map(Into::into)).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reloaded_authority_issues_certificates_that_name_their_user() {
        let authority = Authority::load(Authority::generate("ca").unwrap().credentials().clone()).unwrap();
        let issued = authority.issue_client("ada", Some("admins")).unwrap();
        let subject = Subject::of(&CertificateDer::from_pem_slice(issued.certificate.as_bytes()).unwrap()).unwrap();
        assert_eq!(subject, Subject { user: "ada".into(), groups: vec!["admins".into()] });
        assert!(!format!("{issued:?}").contains("KEY"));
    }

    #[test]
    fn new_keys_are_p256() {
        let authority = Authority::generate("ca").unwrap();
        for issued in [authority.credentials(), &authority.issue_client("ada", None).unwrap()] {
            assert_eq!(KeyPair::from_pem(&issued.key).unwrap().algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
        }
    }

    #[test]
    fn a_key_from_another_authority_is_refused() {
        let [first, second] = ["a", "b"].map(|name| Authority::generate(name).unwrap().credentials().clone());
        assert!(Authority::load(Credentials { certificate: first.certificate, key: second.key }).is_err());
    }
}
