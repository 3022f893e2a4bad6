//! TLS settings for both ends, from PEM.

use std::{fmt, sync::Arc};

use parking_lot::RwLock;
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::{
        ClientHello, ResolvesServerCert, WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::bundle::Bundle;

pub(crate) const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

/// Certificates or keys that cannot be used. The message never quotes them.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

fn unusable(cause: impl ToString) -> TlsError {
    TlsError(cause.to_string())
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    use crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
    // In Go's order. P-384, which would be first, makes a handshake several times as costly.
    Arc::new(CryptoProvider { kx_groups: vec![X25519, SECP256R1, SECP384R1], ..crypto::ring::default_provider() })
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| unusable(format!("the {what} is not a certificate in PEM")))
}

fn roots(pem: &[u8]) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates(pem, "certificate authority")?) {
        (0, _) => Err(unusable("the certificate authority is not a valid certificate")),
        _ => Ok(roots),
    }
}

pub(crate) fn bundle(pem: &[u8]) -> Result<Bundle, TlsError> {
    let chains = WebPkiServerVerifier::builder_with_provider(roots(pem)?.into(), provider()).build();
    Ok(Bundle { members: certificates(pem, "certificate authority")?, chains: chains.map_err(unusable)? })
}

/// A certificate chain with its private key.
#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    /// Reads a chain and a key in PKCS#8, PKCS#1 or SEC1.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| unusable("the key is not a private key in PEM"))?;
        let key = provider().key_provider.load_private_key(key).map_err(unusable)?;
        let identity = CertifiedKey::new(certificates(chain, "certificate")?, key);
        // Other errors mean that rustls cannot parse the certificate, as with version 1; the peer may still accept it.
        if identity.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
            return Err(unusable("the key does not belong to the certificate"));
        }
        Ok(Self(Arc::new(identity)))
    }

    fn resolver(self) -> Arc<SingleCertAndKey> {
        Arc::new(self.0.into())
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

/// Which servers a client believes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Trust<'a> {
    /// Those that the operating system trusts.
    System,
    /// Those signed by one of these authorities, in PEM, or that present one of these certificates itself.
    Authorities(&'a [u8]),
    /// Any at all.
    Anyone,
}

/// A client's side of TLS.
#[derive(Clone)]
pub struct ClientTls(pub(crate) Arc<ClientConfig>);

impl ClientTls {
    /// Offers HTTP/2 and HTTP/1.1, and presents `identity` when asked.
    pub fn new(trust: Trust<'_>, identity: Option<Identity>) -> Result<Self, TlsError> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?;
        let builder = match trust {
            Trust::Authorities(pem) => builder.dangerous().with_custom_certificate_verifier(Arc::new(bundle(pem)?)),
            Trust::Anyone => builder.dangerous().with_custom_certificate_verifier(Arc::new(KeyHolder(provider()))),
            Trust::System => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                builder.with_root_certificates(roots)
            }
        };
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(identity.resolver()),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![HTTP2.into(), HTTP1.into()];
        Ok(Self(Arc::new(config)))
    }

    /// The same settings, offering only HTTP/1.1.
    pub fn without_http2(&self) -> Self {
        let mut config = ClientConfig::clone(&self.0);
        config.alpn_protocols = vec![HTTP1.into()];
        Self(Arc::new(config))
    }
}

/// A server's side of TLS.
///
/// As in Kubernetes, a missing or untrusted client certificate does not fail the handshake, so that the client can be
/// told why it is refused. [`Peer`](crate::Peer) says what was found.
#[derive(Clone)]
pub struct ServerTls {
    pub(crate) config: Arc<ServerConfig>,
    pub(crate) clients: Arc<dyn ClientCertVerifier>,
    identity: Arc<CurrentIdentity>,
}

impl ServerTls {
    /// Serves as `identity`, and trusts clients signed by `client_authorities`, in PEM.
    pub fn new(identity: Identity, client_authorities: &[u8]) -> Result<Self, TlsError> {
        let identity = Arc::new(CurrentIdentity(identity.into()));
        let clients = WebPkiClientVerifier::builder_with_provider(roots(client_authorities)?.into(), provider());
        let mut config = (ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions())
            .map_err(unusable)?
            .with_client_cert_verifier(Arc::new(KeyHolder(provider())))
            .with_cert_resolver(identity.clone());
        config.alpn_protocols = vec![HTTP2.into(), HTTP1.into()];
        Ok(Self { config: Arc::new(config), clients: clients.build().map_err(unusable)?, identity })
    }

    /// Makes this and its clones serve as `identity` from the next handshake on. Open connections are not disturbed.
    pub fn set_identity(&self, identity: Identity) {
        *self.identity.0.write() = identity;
    }
}

#[derive(Debug)]
struct CurrentIdentity(RwLock<Identity>);

impl ResolvesServerCert for CurrentIdentity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().0.clone())
    }
}

/// Checks that the peer holds its certificate's key, and nothing about the certificate.
#[derive(Debug)]
struct KeyHolder(Arc<CryptoProvider>);

macro_rules! check_handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            crypto::verify_tls12_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            crypto::verify_tls13_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.0.signature_verification_algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for KeyHolder {
    check_handshake_signatures!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for KeyHolder {
    check_handshake_signatures!();

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }
}
