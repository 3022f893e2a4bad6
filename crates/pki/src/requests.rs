//! Certificate signing requests, and the certificates that answer them.

use std::net::IpAddr;

use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    CertificateParams, DistinguishedName, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose,
    PublicKeyData, SanType, SerialNumber, SigningKey,
};
use ring::{
    digest::{SHA256, digest},
    rand::SystemRandom,
};
use time::{Duration, OffsetDateTime};
use x509_parser::{
    certification_request::X509CertificationRequest,
    extensions::{GeneralName, ParsedExtension},
    prelude::FromDer,
};

use crate::{Authority, Credentials, Error, LEAF_LIFETIME, failed, new_key};

const CERTIFICATE: &str = "CERTIFICATE";
const BACKDATING: Duration = Duration::minutes(5);
/// A certificate that lasts less than this does not lose its backdating from its lifetime.
const SHORT_LIFETIME: Duration = Duration::hours(8);
/// The positions of the subject and of its key among the signed fields of a certificate.
const SUBJECT_FIELDS: std::ops::RangeInclusive<usize> = 5..=6;

/// A PKCS#10 request whose signature holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SigningRequest {
    /// The subject's common name, or `""`.
    pub common_name: String,
    /// The subject's organizations.
    pub organizations: Vec<String>,
    /// The alternative names that are DNS names.
    pub dns_names: Vec<String>,
    /// The alternative names that are IP addresses.
    pub ip_addresses: Vec<IpAddr>,
    /// The alternative names that are email addresses.
    pub email_addresses: Vec<String>,
    /// The alternative names that are URIs.
    pub uris: Vec<String>,
    subject: Vec<u8>,
    public_key: Vec<u8>,
}

impl SigningRequest {
    /// What Kubernetes calls the uses of a key.
    pub const USAGES: &[&str] = &[
        "any",
        "cert sign",
        "client auth",
        "code signing",
        "content commitment",
        "crl sign",
        "data encipherment",
        "decipher only",
        "digital signature",
        "email protection",
        "encipher only",
        "ipsec end system",
        "ipsec tunnel",
        "ipsec user",
        "key agreement",
        "key encipherment",
        "microsoft sgc",
        "netscape sgc",
        "ocsp signing",
        "s/mime",
        "server auth",
        "signing",
        "timestamping",
    ];

    /// Reads a request and checks its signature, which may be by RSA of 2,048 bits or more, P-256, P-384 or Ed25519.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let block = pem::parse(pem).ok().filter(|block| block.tag() == "CERTIFICATE REQUEST");
        let block = block.ok_or_else(|| failed("PEM block type must be CERTIFICATE REQUEST"))?;
        let Ok(([], parsed)) = X509CertificationRequest::from_der(block.contents()) else {
            return Err(failed("x509: malformed certificate request"));
        };
        parsed.verify_signature().map_err(|_| {
            failed("x509: the signature is wrong, or not by RSA of 2048 bits or more, P-256, P-384 or Ed25519")
        })?;
        let info = &parsed.certification_request_info;
        let text = |name: &x509_parser::x509::AttributeTypeAndValue<'_>| {
            name.as_str().map(String::from).map_err(|_| failed("x509: a name in the subject is not UTF-8"))
        };
        let mut request = Self {
            common_name: info.subject.iter_common_name().last().map(text).transpose()?.unwrap_or_default(),
            organizations: info.subject.iter_organization().map(text).collect::<Result<_, _>>()?,
            subject: info.subject.as_raw().into(),
            public_key: info.subject_pki.raw.into(),
            ..Self::default()
        };
        for extension in parsed.requested_extensions().into_iter().flatten() {
            if let ParsedExtension::SubjectAlternativeName(names) = extension {
                names.general_names.iter().try_for_each(|name| request.add_name(name))?;
            }
        }
        Ok(request)
    }

    fn add_name(&mut self, name: &GeneralName<'_>) -> Result<(), Error> {
        match *name {
            GeneralName::DNSName(name) => self.dns_names.push(name.into()),
            GeneralName::RFC822Name(address) => self.email_addresses.push(address.into()),
            GeneralName::URI(uri) => self.uris.push(uri.into()),
            GeneralName::IPAddress(bytes) => {
                let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                let address = address.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
                self.ip_addresses.push(address.map_err(|_| failed("x509: cannot parse IP address"))?);
            }
            _ => {}
        }
        Ok(())
    }

    fn alternative_names(&self) -> Result<Vec<SanType>, rcgen::Error> {
        let dns_names = self.dns_names.iter().map(|name| name.parse().map(SanType::DnsName));
        dns_names
            .chain(self.email_addresses.iter().map(|address| address.parse().map(SanType::Rfc822Name)))
            .chain(self.ip_addresses.iter().map(|address| Ok(SanType::IpAddress(*address))))
            .chain(self.uris.iter().map(|uri| uri.parse().map(SanType::URI)))
            .collect()
    }
}

impl Authority {
    /// Issues a certificate in PEM with the request's subject, names and key, and none of its other extensions.
    ///
    /// It lasts for `lifetime`, but no longer than a year or than the authority. The `usages` may be
    /// `digital signature`, `key encipherment`, `client auth` and `server auth`.
    pub fn sign(
        &self,
        request: &SigningRequest,
        usages: &[&str],
        lifetime: std::time::Duration,
    ) -> Result<String, Error> {
        let mut params = CertificateParams::default();
        for usage in usages {
            match *usage {
                "digital signature" => params.key_usages.push(KeyUsagePurpose::DigitalSignature),
                "key encipherment" => params.key_usages.push(KeyUsagePurpose::KeyEncipherment),
                "client auth" => params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth),
                "server auth" => params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth),
                other => return Err(failed(format_args!("cannot issue a certificate for {other:?}"))),
            }
        }
        let lifetime = Duration::try_from(lifetime).unwrap_or(Duration::MAX).min(LEAF_LIFETIME);
        let now = OffsetDateTime::now_utc();
        params.not_before = now - BACKDATING;
        let start = if lifetime < SHORT_LIFETIME { now } else { params.not_before };
        params.not_after = self.expiry.min(start + lifetime);
        params.subject_alt_names = request.alternative_names().map_err(failed)?;
        if request.subject == sequence(&[]) {
            // That makes the alternative names critical.
            params.distinguished_name = DistinguishedName::new();
        }
        self.issue_for(params, Some(&request.subject), &request.public_key)
    }

    /// Issues a client certificate, valid for a year, for a user in any number of groups.
    pub fn issue_user(&self, user: &str, groups: &[&str]) -> Result<Credentials, Error> {
        const COMMON_NAME: u64 = 3;
        const ORGANIZATION: u64 = 10;
        let names = groups.iter().map(|group| (ORGANIZATION, *group)).chain([(COMMON_NAME, user)]);
        let subject = yasna::construct_der(|subject| {
            subject.write_sequence(|subject| {
                for (attribute, text) in names {
                    subject.next().write_set_of(|name| {
                        name.next().write_sequence(|pair| {
                            pair.next().write_oid(&yasna::models::ObjectIdentifier::from_slice(&[2, 5, 4, attribute]));
                            pair.next().write_utf8_string(text);
                        });
                    });
                }
            });
        });
        let key = new_key()?;
        let public_key = key.subject_public_key_info();
        let request = SigningRequest { subject, public_key, ..SigningRequest::default() };
        let certificate = self.sign(&request, &["digital signature", "client auth"], std::time::Duration::MAX)?;
        Ok(Credentials { certificate, key: key.serialize_pem() })
    }

    /// Issues a certificate in PEM for a key, and perhaps a subject, that are in DER.
    pub(crate) fn issue_for(
        &self,
        mut params: CertificateParams,
        subject: Option<&[u8]>,
        key: &[u8],
    ) -> Result<String, Error> {
        let serial: [u8; 16] = ring::rand::generate(&SystemRandom::new()).map_err(failed)?.expose();
        params.serial_number = Some(SerialNumber::from_slice(&serial));
        params.key_identifier_method = KeyIdMethod::PreSpecified(digest(&SHA256, key).as_ref()[..20].into());
        (params.is_ca, params.use_authority_key_identifier_extension) = (IsCa::ExplicitNoCa, true);
        let issuer = Issuer::from_ca_cert_der(&self.certificate, Unsigned(self.issuer.key())).map_err(failed)?;
        let draft = params.signed_by(self.issuer.key(), &issuer).map_err(failed)?;
        let block = Pem::new(CERTIFICATE, self.reissue(draft.der(), subject, key)?);
        Ok(pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF)))
    }

    /// Puts a subject and a key in a draft. rcgen's names hold one organization, and it knows few kinds of key.
    fn reissue(&self, draft: &[u8], subject: Option<&[u8]>, key: &[u8]) -> Result<Vec<u8>, Error> {
        let [signed, algorithm, _] = elements(draft)?.try_into().map_err(|_| failed("the draft is malformed"))?;
        let mut fields = elements(&signed)?;
        let subject = subject.or(fields.get(*SUBJECT_FIELDS.start()).map(Vec::as_slice)).unwrap_or_default().into();
        fields.splice(SUBJECT_FIELDS, [subject, key.into()]);
        let signed = sequence(&fields);
        let signature = self.issuer.key().sign(&signed).map_err(failed)?;
        let signature = yasna::construct_der(|writer| writer.write_bitvec_bytes(&signature, signature.len() * 8));
        Ok(sequence(&[signed, algorithm, signature]))
    }
}

/// Makes a draft without its signature, which would double the cost of a certificate from an RSA authority.
struct Unsigned<'a>(&'a KeyPair);

impl PublicKeyData for Unsigned<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        self.0.algorithm()
    }
}

impl SigningKey for Unsigned<'_> {
    fn sign(&self, _: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(Vec::new())
    }
}

fn elements(sequence: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    yasna::parse_der(sequence, |reader| reader.collect_sequence_of(|element| element.read_der())).map_err(failed)
}

fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|writer| elements.iter().for_each(|element| writer.next().write_der(element)));
    })
}

/// Checks that PEM holds at least one certificate, and nothing else. This does not verify them.
pub fn check_certificates(pem: &[u8]) -> Result<(), Error> {
    let blocks = pem::parse_many(pem).unwrap_or_default();
    if blocks.is_empty() {
        return Err(failed("must contain at least one CERTIFICATE PEM block"));
    }
    blocks.iter().try_for_each(|block| match block.tag() {
        CERTIFICATE if block.headers().iter().next().is_some() => Err(failed("no PEM block headers are permitted")),
        CERTIFICATE => x509_parser::parse_x509_certificate(block.contents())
            .map(drop)
            .map_err(|_| failed("x509: malformed certificate")),
        other => Err(failed(format_args!("only CERTIFICATE PEM blocks are allowed, found {other:?}"))),
    })
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, DnType, KeyPair, PublicKeyData};

    use super::*;
    use crate::Subject;

    #[test]
    fn a_certificate_has_the_whole_subject_of_its_request_and_is_never_an_authority() {
        let mut params = CertificateParams::new(["a.example".into(), "127.0.0.1".into()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, "ada");
        params.distinguished_name.push(DnType::OrganizationName, "poets");
        params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 10]), "engineers");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let pem = params.serialize_request(&key).unwrap().pem().unwrap();
        let (request, authority) =
            (SigningRequest::from_pem(pem.as_bytes()).unwrap(), Authority::generate("ca").unwrap());

        let issued = authority.sign(&request, &["client auth"], std::time::Duration::from_secs(600)).unwrap();
        check_certificates(issued.as_bytes()).unwrap();
        let [issued, root] = [&issued, &authority.credentials().certificate].map(|pem| pem::parse(pem).unwrap());
        assert_eq!(Subject::of(issued.contents()).unwrap().groups, ["poets", "engineers"]);
        let [issued, root] = [&issued, &root].map(|it| x509_parser::parse_x509_certificate(it.contents()).unwrap().1);
        issued.verify_signature(Some(root.public_key())).unwrap();
        assert_eq!(issued.public_key().raw, key.subject_public_key_info());
        assert_eq!(issued.subject_alternative_name().unwrap().unwrap().value.general_names.len(), 2);
        assert_eq!(issued.validity().not_after - issued.validity().not_before, Some(Duration::minutes(15)));
        assert!(!issued.is_ca());
    }

    #[test]
    fn a_request_with_a_wrong_signature_is_refused() {
        let request = CertificateParams::default().serialize_request(&new_key().unwrap()).unwrap();
        let mut der = request.der().to_vec();
        *der.last_mut().unwrap() ^= 1;
        let error = SigningRequest::from_pem(pem::encode(&Pem::new("CERTIFICATE REQUEST", der)).as_bytes());
        assert!(error.unwrap_err().to_string().contains("signature"));
    }
}
