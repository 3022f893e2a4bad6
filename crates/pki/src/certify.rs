//! Certificates for keys that their holders have made, and those keys.

use std::{fmt, ops::Range, time::SystemTime};

use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, PublicKeyData, SigningKey};
use ring::{
    digest::{SHA256, digest},
    signature::{ECDSA_P256_SHA256_ASN1, ECDSA_P384_SHA256_ASN1, UnparsedPublicKey},
};
use x509_parser::{prelude::FromDer, public_key::PublicKey as Parsed, x509::SubjectPublicKeyInfo};

use crate::{Authority, Error, Subject, failed, keys, new_key};

const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;
const ED25519: &str = "1.3.101.112";
/// P-256 and P-384.
const NIST_CURVES: [&str; 2] = ["1.2.840.10045.3.1.7", "1.3.132.0.34"];
const UNCOMPRESSED: u8 = 4;

/// An RSA key of 2,048 to 8,192 bits, an elliptic one of 256 bits or more, or an Ed25519 one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(Vec<u8>);

impl PublicKey {
    /// Reads the first public key, certificate or private key. Under the label `RSA PUBLIC KEY` too, the content must
    /// be a SubjectPublicKeyInfo, as kOps sends it.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let read = |block: &Pem| match block.tag() {
            "RSA PUBLIC KEY" => Some(Some(block.contents().into())),
            _ => keys::public(block),
        };
        let der = pem::parse_many(pem).unwrap_or_default().iter().find_map(read).flatten();
        let der: Vec<u8> = der.ok_or_else(|| failed("it is not a key in PEM"))?;
        let Ok(([], info)) = SubjectPublicKeyInfo::from_der(&der) else { return Err(failed("the key is malformed")) };
        let is_strong = match info.parsed() {
            Ok(Parsed::RSA(key)) => RSA_BITS.contains(&key.key_size()),
            Ok(Parsed::EC(point)) => point.key_size() >= 256,
            _ => info.algorithm.algorithm.to_id_string() == ED25519 && info.subject_public_key.data.len() == 32,
        };
        let weak = || failed("the key is not RSA of 2048 to 8192 bits, elliptic of 256 or more, or Ed25519");
        is_strong.then(|| Self(der.clone())).ok_or_else(weak)
    }

    /// Under the label `PUBLIC KEY`.
    pub fn to_pem(&self) -> String {
        pem::encode_config(&Pem::new("PUBLIC KEY", &*self.0), EncodeConfig::new().set_line_ending(LineEnding::LF))
    }

    /// `sha256:` and the digest of its SubjectPublicKeyInfo in hexadecimal, as kubeadm pins an authority.
    pub fn pin(&self) -> String {
        digest(&SHA256, &self.0).as_ref().iter().fold("sha256:".into(), |pin, byte| format!("{pin}{byte:02x}"))
    }

    /// Whether it is an uncompressed P-256 or P-384 key, which are those that [`Self::verifies`] works with.
    pub fn can_verify(&self) -> bool {
        SubjectPublicKeyInfo::from_der(&self.0).is_ok_and(|(_, info)| {
            let curve = info.algorithm.parameters.as_ref().and_then(|curve| curve.as_oid().ok());
            let is_known = curve.is_some_and(|curve| NIST_CURVES.contains(&curve.to_id_string().as_str()));
            is_known && info.subject_public_key.data.first() == Some(&UNCOMPRESSED)
        })
    }

    /// Whether this is its ECDSA signature, in ASN.1, of the message's SHA-256. Only P-256 and P-384 keys have one.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        SubjectPublicKeyInfo::from_der(&self.0).is_ok_and(|(_, info)| {
            let point = &*info.subject_public_key.data;
            let keys =
                [&ECDSA_P256_SHA256_ASN1, &ECDSA_P384_SHA256_ASN1].map(|curve| UnparsedPublicKey::new(curve, point));
            keys.iter().any(|key| key.verify(message, signature).is_ok())
        })
    }
}

/// A P-256 key.
pub struct PrivateKey(KeyPair);

impl PrivateKey {
    /// Makes one.
    pub fn generate() -> Result<Self, Error> {
        new_key().map(Self)
    }

    /// Reads the first private key, in PKCS#8 or SEC1.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let key = pem::parse_many(pem).unwrap_or_default().iter().find_map(keys::private).flatten();
        let key = key.filter(|key| key.algorithm() == &rcgen::PKCS_ECDSA_P256_SHA256);
        key.map(Self).ok_or_else(|| failed("it is not a P-256 private key in PEM"))
    }

    /// In PKCS#8.
    pub fn to_pem(&self) -> String {
        self.0.serialize_pem()
    }

    /// Its public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.subject_public_key_info())
    }

    /// A signature that [`PublicKey::verifies`].
    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.0.sign(message).map_err(failed)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrivateKey").field(&self.public().pin()).finish()
    }
}

/// What a certificate says, without its signature having been checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Certificate {
    /// Whom it names.
    pub subject: Subject,
    /// Their key.
    pub key: PublicKey,
    /// When it is good.
    pub validity: Range<SystemTime>,
}

impl Certificate {
    /// Reads one in DER.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).map_err(failed)?;
        let [start, end] =
            [parsed.validity().not_before, parsed.validity().not_after].map(|at| at.to_datetime().into());
        Ok(Self { subject: Subject::of(der)?, key: PublicKey(parsed.public_key().raw.into()), validity: start..end })
    }

    /// Reads the first in a PEM text.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let block = pem::parse_many(pem).unwrap_or_default().into_iter().find(|block| block.tag() == "CERTIFICATE");
        Self::from_der(block.ok_or_else(|| failed("it is not a certificate in PEM"))?.contents())
    }
}

/// Whom a certificate is to name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Holder<'a> {
    /// A client: its user, and its group if it has one.
    Client(&'a str, Option<&'a str>),
    /// A server: its name, and its DNS names and IP addresses.
    Server(&'a str, &'a [String]),
}

impl Authority {
    /// Issues a certificate in PEM for a key that is held elsewhere. It never outlasts the authority.
    pub fn certify(&self, key: &PublicKey, holder: Holder<'_>, validity: Range<SystemTime>) -> Result<String, Error> {
        let (name, group, hosts, purpose) = match holder {
            Holder::Client(user, group) => (user, group, &[][..], ExtendedKeyUsagePurpose::ClientAuth),
            Holder::Server(name, hosts) => (name, None, hosts, ExtendedKeyUsagePurpose::ServerAuth),
        };
        let mut params = crate::params(name, time::Duration::ZERO);
        group.into_iter().for_each(|group| params.distinguished_name.push(DnType::OrganizationName, group));
        params.subject_alt_names = CertificateParams::new(hosts).map_err(failed)?.subject_alt_names;
        params.extended_key_usages.push(purpose);
        let [start, end] =
            [validity.start, validity.end].map(|at| at.clamp(SystemTime::UNIX_EPOCH, self.expiry.into()));
        (params.not_before, params.not_after) = (start.into(), end.into());
        self.issue_for(params, None, &key.0)
    }
}
