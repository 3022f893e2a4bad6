//! The tokens of service accounts: the key, what a token says, and whether that still holds.

use std::{collections::HashMap, io, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::{TokenKey, TokenVerifier};
use coracle_schema::{text, time};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{User, authentication::Digest};
use crate::{
    Server,
    error::{ApiError, Result},
    object::Json,
};

/// The longest that a token can last, 136 years.
pub(super) const MAX_SECONDS: i64 = 1 << 32;
const KEY_FILE: &str = "sa.key";
/// The seconds by which clocks may differ, and for which a token outlives the deletion time of what it is bound to.
const LEEWAY: i64 = 60;
const MAX_REMEMBERED: usize = 1024;
const MAX_REMEMBERED_TOKEN_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Issuer {
    key: Mutex<Option<Arc<TokenKey>>>,
    /// Checking a signature would cost more than most requests do.
    verified: Mutex<HashMap<Digest, Arc<Token>>>,
}

impl Issuer {
    pub(super) fn fork(&self) -> Self {
        Self { key: self.key.lock().clone().into(), ..Self::default() }
    }
}

/// Takes the key that was given, or else that of an earlier run, if there is one.
pub(super) fn load_key(server: &Server) -> Result<()> {
    if let Some(given) = &server.options.authentication.signing_key {
        *server.auth.issuer.key.lock() = Some(given.clone());
        return Ok(());
    }
    let absent = || match server.store.is_shared() {
        true => Err(ApiError::bad_request(format_args!(
            "replicas must sign tokens with one key; give it as the signing key, or as {KEY_FILE} in the folder"
        ))),
        false => Ok(()),
    };
    let Some(path) = server.folder.lock().as_ref().map(|folder| folder.path().join(KEY_FILE)) else { return absent() };
    let unusable = |cause: &dyn std::fmt::Display| {
        let advice = "restore it, or remove it, which revokes the token of every service account";
        ApiError::bad_request(format_args!("cannot use {path:?}: {cause}; {advice}"))
    };
    let pem = match std::fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return absent(),
        read => read.map_err(|cause| unusable(&cause))?,
    };
    let pem = text::decode(&pem).map_err(|cause| unusable(&cause))?;
    *server.auth.issuer.key.lock() = Some(TokenKey::from_pem(&pem).map_err(|cause| unusable(&cause))?.into());
    Ok(())
}

/// It is made on first use, which spares most starts a sync.
pub(crate) fn key(server: &Server) -> Result<Arc<TokenKey>> {
    let mut kept = server.auth.issuer.key.lock();
    if let Some(key) = &*kept {
        return Ok(key.clone());
    }
    let key = TokenKey::generate().map_err(ApiError::internal)?;
    if let Some(folder) = &*server.folder.lock() {
        let written = folder.write_durably(KEY_FILE, key.to_pem().as_bytes());
        written.map_err(|cause| ApiError::internal(format_args!("cannot write {KEY_FILE}: {cause}")))?;
    }
    Ok(kept.insert(key.into()).clone())
}

/// Every key whose tokens are accepted, as JSON Web Keys.
pub(crate) fn published_keys(server: &Server) -> Result<Vec<serde_json::Value>> {
    let mut keys = vec![key(server)?.jwk()];
    for other in server.options.authentication.verifying_keys.iter().map(TokenVerifier::jwk) {
        if !keys.contains(&other) {
            keys.push(other);
        }
    }
    Ok(keys)
}

/// A token that an accepted key signed.
pub(super) struct Token {
    pub(super) claims: Claims,
    pub(super) user: Arc<User>,
}

pub(super) fn verify(server: &Server, token: &[u8], digest: Digest) -> Option<Arc<Token>> {
    let issuer = &server.auth.issuer;
    if let Some(known) = issuer.verified.lock().get(&digest) {
        return Some(known.clone());
    }
    let (options, own, text) = (&server.options.authentication, issuer.key.lock().clone(), str::from_utf8(token).ok()?);
    let mut keys = own.iter().map(|key| key.verifier()).chain(&options.verifying_keys);
    let claims: Claims = serde_json::from_slice(&keys.find_map(|key| key.verify(text))?).ok()?;
    if claims.issuer != options.issuer && !options.other_issuers.contains(&claims.issuer) {
        return None;
    }
    let verified = Arc::new(Token { user: claims.user().into(), claims });
    if token.len() <= MAX_REMEMBERED_TOKEN_BYTES {
        let mut known = issuer.verified.lock();
        if known.len() == MAX_REMEMBERED {
            known.clear();
        }
        known.insert(digest, verified.clone());
    }
    Some(verified)
}

#[derive(Deserialize, Serialize)]
pub(super) struct Claims {
    #[serde(rename = "aud")]
    pub(super) audiences: Vec<String>,
    #[serde(rename = "exp")]
    pub(super) expires: i64,
    #[serde(rename = "iat")]
    pub(super) issued: i64,
    #[serde(rename = "iss")]
    pub(super) issuer: String,
    #[serde(rename = "jti")]
    pub(super) id: String,
    #[serde(rename = "kubernetes.io")]
    pub(super) objects: Objects,
    #[serde(rename = "nbf")]
    pub(super) starts: i64,
    #[serde(rename = "sub")]
    pub(super) subject: String,
}

/// The account, and what else the token lasts no longer than.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Objects {
    pub(super) namespace: String,
    /// Beside a Pod, it only tells where that runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) node: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pod: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) secret: Option<Reference>,
    #[serde(rename = "serviceaccount")]
    pub(super) account: Reference,
    /// When a token that was given more time than it asked for should have been replaced.
    #[serde(rename = "warnafter", skip_serializing_if = "Option::is_none")]
    pub(super) stale: Option<i64>,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Reference {
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) uid: String,
}

impl Claims {
    pub(super) fn sign(&self, server: &Server) -> Result<String> {
        key(server)?.sign(&serde_json::to_vec(self).map_err(ApiError::internal)?).map_err(ApiError::internal)
    }

    fn user(&self) -> User {
        let Objects { namespace, account, pod, node, .. } = &self.objects;
        let mut user = User { uid: account.uid.clone(), ..User::service_account(namespace, &account.name) };
        user.note("credential-id", &format!("JTI={}", self.id));
        for (kind, object) in [("pod", pod), ("node", node)] {
            if let Some(Reference { name, uid }) = object {
                user.note(&format!("{kind}-name"), name);
                user.note(&format!("{kind}-uid"), uid);
            }
        }
        user
    }

    /// Says why the token is not good now, if it is not.
    pub(super) fn check(&self, server: &Server, token: Digest) -> Result<(), &'static str> {
        let now = server.now().as_second();
        self.check_time(now)?;
        let Objects { namespace, account, pod, secret, node, .. } = &self.objects;
        let is_there = |collection: &str, key: &str, object: &Reference| {
            #[derive(Deserialize)]
            struct Metadata<'a> {
                uid: &'a str,
                #[serde(rename = "deletionTimestamp")]
                deleted: Option<&'a str>,
            }
            server.store.get(collection, key).is_some_and(|stored| {
                serde_json::from_slice(stored.metadata_json()).is_ok_and(|Metadata { uid, deleted }| {
                    uid == object.uid && deleted.and_then(time::parse).is_none_or(|at| at.as_second() >= now - LEEWAY)
                })
            })
        };
        let is_in_namespace =
            |collection, object: &Reference| is_there(collection, &format!("{namespace}/{}", object.name), object);
        let holds = is_in_namespace("serviceaccounts", account)
            && secret
                .as_ref()
                .is_none_or(|secret| is_in_namespace("secrets", secret) && !self.is_replaced(server, secret, token))
            && match (pod, node) {
                (Some(pod), _) => is_in_namespace("pods", pod),
                (None, Some(node)) => is_there("nodes", &node.name, node),
                (None, None) => true,
            };
        if holds { Ok(()) } else { Err("service account token has been invalidated") }
    }

    /// A token Secret is filled with a token that all but never expires, so taking it out of there must revoke it.
    fn is_replaced(&self, server: &Server, secret: &Reference, token: Digest) -> bool {
        let find = || server.store.get("secrets", &format!("{}/{}", self.objects.namespace, secret.name));
        self.expires - self.issued == MAX_SECONDS
            && find().map(|stored| stored.value()).is_some_and(|secret| {
                let kept = BASE64_STANDARD.decode(secret.at("data.token").text()).unwrap_or_default();
                secret["type"] == "kubernetes.io/service-account-token" && Digest::of(kept) != token
            })
    }

    fn check_time(&self, now: i64) -> Result<(), &'static str> {
        if now - LEEWAY > self.expires {
            Err("service account token has expired")
        } else if now + LEEWAY < self.starts {
            Err("service account token is not valid yet")
        } else {
            Ok(())
        }
    }
}
