//! Verifying a server against a bundle of certificates, as Go does.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

/// Believes a certificate that a member of the bundle signed, or that is itself a member. Either way it must be in
/// date and name the server. envtest's bundles hold only the webhook's own certificate, and `openssl req -x509` makes
/// one that is its own authority.
#[derive(Debug)]
pub(crate) struct Bundle {
    pub(crate) members: Vec<CertificateDer<'static>>,
    pub(crate) chains: Arc<WebPkiServerVerifier>,
}

/// webpki reports these only once it has checked the dates.
fn only_lacks_a_chain(fault: &CertificateError) -> bool {
    match fault {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(other) => matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)),
        _ => false,
    }
}

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_member = || self.members.iter().any(|member| member == certificate);
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(fault)) if only_lacks_a_chain(&fault) && is_member() => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use coracle_pki::Authority;
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
    use rustls::pki_types::pem::PemObject;

    use super::*;

    const HOST: &str = "hook.example";

    fn believes(bundle: &str, presented: &str, host: &str, now: UnixTime) -> bool {
        let presented = CertificateDer::from_pem_slice(presented.as_bytes()).unwrap();
        let bundle = crate::tls::bundle(bundle.as_bytes()).unwrap();
        bundle.verify_server_cert(&presented, &[], &host.try_into().unwrap(), &[], now).is_ok()
    }

    fn issued_by(authority: &Authority) -> String {
        authority.issue_server("hook", &[HOST.into()]).unwrap().certificate
    }

    fn its_own_authority() -> String {
        let mut params = CertificateParams::new([HOST.into()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem()
    }

    #[test]
    fn a_member_is_believed_only_under_its_name_and_within_its_dates() {
        let [too_early, too_late] = [0, 100_000_000_000].map(Duration::from_secs).map(UnixTime::since_unix_epoch);
        for member in [issued_by(&Authority::generate("ca").unwrap()), its_own_authority()] {
            assert!(believes(&member, &member, HOST, UnixTime::now()));
            assert!(!believes(&member, &member, "other.example", UnixTime::now()));
            assert!(!believes(&member, &member, HOST, too_early));
            assert!(!believes(&member, &member, HOST, too_late));
        }
    }

    #[test]
    fn any_other_certificate_needs_its_issuer_in_the_bundle() {
        let authority = Authority::generate("ca").unwrap();
        let [member, sibling] = [issued_by(&authority), issued_by(&authority)];
        assert!(believes(&authority.credentials().certificate, &sibling, HOST, UnixTime::now()));
        assert!(!believes(&member, &sibling, HOST, UnixTime::now()));
        assert!(!believes(&its_own_authority(), &its_own_authority(), HOST, UnixTime::now()));
    }
}
