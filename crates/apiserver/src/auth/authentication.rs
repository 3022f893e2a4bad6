//! From a certificate or a token to a user.

use std::{fmt, sync::Arc, time::SystemTime};

use coracle_pki::{Certificate, TokenKey, TokenVerifier};
use coracle_transport::Peer;
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use ring::digest::{SHA256, digest};

use super::{InvalidTokenFile, User, bootstrap_tokens, service_accounts, token_file::StaticTokens, user::MASTERS};
use crate::{
    Server,
    error::{ApiError, Result},
};

/// How callers prove who they are. Client certificates and the tokens of service accounts always serve.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Authentication {
    /// Whether a request with no credentials is made as `system:anonymous`, as by default, or refused.
    pub anonymous: bool,
    /// Whether the bootstrap tokens that `kube-system` holds as Secrets are accepted. By default they are not.
    pub bootstrap_tokens: bool,
    /// The issuer in the tokens of service accounts. If it is an HTTPS URL, as by default, its keys are published.
    pub issuer: String,
    /// Further issuers whose tokens are accepted.
    pub other_issuers: Vec<String>,
    /// The audiences that the server answers to, and that a token gets if it asks for none. Without any, the issuer.
    pub audiences: Vec<String>,
    /// The authorities that sign client certificates, in PEM. They are published for other servers to trust, in the
    /// ConfigMap `extension-apiserver-authentication`. It is the listener that verifies certificates.
    pub client_authorities: Option<String>,
    tokens: StaticTokens,
    pub(super) signing_key: Option<Arc<TokenKey>>,
    pub(super) verifying_keys: Vec<TokenVerifier>,
}

impl Default for Authentication {
    fn default() -> Self {
        let (other_issuers, audiences, client_authorities, tokens, signing_key, verifying_keys) = Default::default();
        Self {
            anonymous: true,
            bootstrap_tokens: false,
            issuer: "https://kubernetes.default.svc".into(),
            other_issuers,
            audiences,
            client_authorities,
            tokens,
            signing_key,
            verifying_keys,
        }
    }
}

impl Authentication {
    /// Accepts the tokens of a file whose lines are `token,user,uid` or `token,user,uid,"group,group"`, in place of
    /// those of any earlier file.
    pub fn set_token_file(&mut self, content: &[u8]) -> Result<(), InvalidTokenFile> {
        self.tokens = StaticTokens::parse(content)?;
        Ok(())
    }

    /// Signs the tokens of service accounts with this RSA or ECDSA private key, in PEM, instead of the server's own.
    pub fn set_signing_key(&mut self, pem: &str) -> Result<(), coracle_pki::Error> {
        self.signing_key = Some(TokenKey::from_pem(pem)?.into());
        Ok(())
    }

    /// Also accepts tokens signed by these keys, given in PEM as certificates, public keys or private keys.
    pub fn add_verifying_keys(&mut self, pem: &str) -> Result<(), coracle_pki::Error> {
        self.verifying_keys.extend(TokenVerifier::all_from_pem(pem)?);
        Ok(())
    }

    pub(super) fn own_audiences(&self) -> &[String] {
        if self.audiences.is_empty() { std::slice::from_ref(&self.issuer) } else { &self.audiences }
    }
}

/// Who is at the other end of a connection.
#[derive(Clone, Debug)]
pub struct Caller(Proof);

#[derive(Clone, Debug)]
enum Proof {
    None,
    Bad,
    /// A connection may outlive its certificate, which ends at this time.
    Certificate(Arc<User>, SystemTime),
    InProcess(Arc<User>),
}

impl Caller {
    /// A member of `system:masters`, for code in the same process.
    pub fn administrator(name: &str) -> Self {
        Self(Proof::InProcess(User::new(name, vec![MASTERS.into()]).into()))
    }

    pub(crate) fn is_in_process(&self) -> bool {
        matches!(self.0, Proof::InProcess(_))
    }

    /// An [`administrator`](Self::administrator) whose creates, updates and deletes commit only while a Lease names
    /// `holder`, and are otherwise forbidden. A leader that was paused so cannot act after its successor has begun.
    pub fn leader(name: &str, namespace: &str, lease: &str, holder: &str) -> Self {
        let fence = Some(super::fence::Fence::new(namespace, lease, holder));
        Self(Proof::InProcess(User { fence, ..User::new(name, vec![MASTERS.into()]) }.into()))
    }
}

impl From<Peer> for Caller {
    fn from(peer: Peer) -> Self {
        Self(match peer {
            Peer::Anonymous => Proof::None,
            Peer::Untrusted => Proof::Bad,
            Peer::Trusted(certificate) => Certificate::from_der(&certificate).map_or(Proof::Bad, |parsed| {
                let mut user = User::new(&parsed.subject.user, parsed.subject.groups);
                user.note("credential-id", &format!("X509SHA256={:x}", Digest::of(&certificate)));
                Proof::Certificate(user.into(), parsed.validity.end)
            }),
        })
    }
}

/// Tokens are kept and compared only as these, so neither timing nor a dump of the tables tells of one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digest([u8; 32]);

impl Digest {
    pub(super) fn of(content: impl AsRef<[u8]>) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, content.as_ref()).as_ref());
        Self(bytes)
    }
}

impl fmt::LowerHex for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

pub(crate) fn authenticate(server: &Server, caller: &Caller, headers: &HeaderMap) -> Result<Arc<User>> {
    let options = &server.options.authentication;
    let user = match (&caller.0, bearer_token(headers)) {
        (Proof::InProcess(user), _) => Some(user.clone()),
        // The handshake went by the system's time too, so a test that advances the clock stays signed in.
        (Proof::Certificate(user, end), _) if SystemTime::now() <= *end => Some(user.clone()),
        (_, Some(token)) => holder(server, token, options.own_audiences()).ok().map(|holder| holder.user),
        (Proof::None, None) if options.anonymous => Some(User::anonymous().into()),
        (Proof::None | Proof::Bad | Proof::Certificate(..), None) => None,
    };
    user.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "Unauthorized", "Unauthorized"))
}

/// Any other scheme is as good as no credentials.
fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let mut words = headers.get(AUTHORIZATION)?.as_bytes().trim_ascii().split(|byte| *byte == b' ');
    words.next().filter(|scheme| scheme.eq_ignore_ascii_case(b"bearer"))?;
    words.next().filter(|token| !token.is_empty())
}

pub(super) struct Holder<'a> {
    pub(super) user: Arc<User>,
    /// Those of the wanted audiences that the token is for.
    pub(super) audiences: Vec<&'a String>,
}

/// Whose a token is, or why it is no good for any of the `wanted` audiences.
pub(super) fn holder<'a>(server: &Server, token: &[u8], wanted: &'a [String]) -> Result<Holder<'a>, String> {
    const INVALID: &str = "invalid bearer token";
    let (options, digest) = (&server.options.authentication, Digest::of(token));
    let fit = |user: &Arc<User>, given: &[String]| {
        let audiences: Vec<_> = wanted.iter().filter(|audience| given.contains(audience)).collect();
        (!audiences.is_empty()).then(|| Holder { user: user.clone(), audiences })
    };
    if let Some(user) = options.tokens.get(&digest) {
        return fit(user, options.own_audiences()).ok_or_else(|| INVALID.into());
    }
    if let Some(user) = options.bootstrap_tokens.then(|| bootstrap_tokens::user(server, token)).flatten() {
        return fit(&user.into(), options.own_audiences()).ok_or_else(|| INVALID.into());
    }
    let token = service_accounts::verify(server, token, digest).ok_or(INVALID)?;
    let given = &token.claims.audiences;
    let holder = fit(&token.user, given).ok_or_else(|| {
        let [given, wanted] = [given, wanted].map(super::rbac::quoted);
        format!("[{INVALID}, token audiences {given} is invalid for the target audiences {wanted}]")
    })?;
    token.claims.check(server, digest).map_err(|cause| format!("[{INVALID}, {cause}]"))?;
    Ok(holder)
}
