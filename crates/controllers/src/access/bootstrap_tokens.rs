//! Signs `cluster-info` with each bootstrap token that is meant for it, and deletes the tokens that have expired.

use std::{cell::OnceCell, collections::BTreeMap};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use coracle_client::{Patch, ResourceType};
use coracle_runtime::{Informer, Key, Manager, Next};
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Map, Value, json};

use super::{come_back_at, secrets, text, unless_stale};

const SYSTEM: &str = "kube-system";
const PUBLIC: &str = "kube-public";
const CLUSTER_INFO: &str = "cluster-info";
const SIGNATURE_PREFIX: &str = "jws-kubeconfig-";

/// What is kept of a token's Secret. There is one for each node that is about to join, so it is little.
#[derive(Clone)]
struct Token {
    name: Box<str>,
    version: Box<str>,
    expires: Option<Timestamp>,
    /// The token's secret half, if it is for signing.
    signing_key: Option<Box<[u8]>>,
}

impl Token {
    fn of(secret: &Value) -> Self {
        let entry =
            |key: &str| BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap_or_default();
        let (name, expiration) = (text(secret, "/metadata/name"), entry("expiration"));
        let signs = entry("usage-bootstrap-signing") == b"true"
            && id_in(name).is_some_and(|id| id.as_bytes() == entry("token-id"));
        Self {
            name: name.into(),
            version: text(secret, "/metadata/resourceVersion").into(),
            // As in Kubernetes, a token whose end cannot be read has ended.
            expires: (!expiration.is_empty()).then(|| rfc_3339(&expiration).unwrap_or(Timestamp::UNIX_EPOCH)),
            signing_key: Some(entry("token-secret")).filter(|key| signs && !key.is_empty()).map(Into::into),
        }
    }
}

fn id_in(name: &str) -> Option<&str> {
    let id = name.strip_prefix("bootstrap-token-")?;
    (id.len() == 6 && id.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())).then_some(id)
}

/// Without the other forms of ISO 8601 that jiff reads, which an API server takes as expired.
fn rfc_3339(text: &[u8]) -> Option<Timestamp> {
    let zoned = matches!(text, [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _]);
    (zoned && text.get(10) == Some(&b'T') && text.get(16) == Some(&b':'))
        .then(|| str::from_utf8(text).ok()?.parse().ok())?
}

/// The one cache of tokens, which starts when a controller first needs it.
#[derive(Default)]
pub(crate) struct Tokens(OnceCell<Informer<Token>>);

impl Tokens {
    fn informer(&self, manager: &Manager) -> Informer<Token> {
        let start = || {
            let api = manager.informers().client().dynamic(&secrets()).within(SYSTEM).reading::<Value>();
            let secrets = manager.informers().watch(&api).fields("type=bootstrap.kubernetes.io/token");
            secrets.transform(|secret| Token::of(&secret)).start()
        };
        self.0.get_or_init(start).clone()
    }
}

pub(crate) fn register_cleaner(manager: &mut Manager, name: &str, tokens: &Tokens) {
    let (tokens, api) = (tokens.informer(manager), manager.informers().client().dynamic(&secrets()).within(SYSTEM));
    manager.controller_of(name, &tokens).reconcile(move |token, _| {
        let api = api.clone();
        async move {
            match token.expires {
                Some(end) if end > Timestamp::now() => return Ok(come_back_at(end)),
                Some(_) => unless_stale(api.delete(&token.name).if_resource_version(&token.version).await)?,
                None => {}
            }
            Ok(Next::Done)
        }
    });
}

pub(crate) fn register_signer(manager: &mut Manager, name: &str, tokens: &Tokens) {
    let resource = ResourceType::namespaced("v1", "ConfigMap", "configmaps");
    let api = manager.informers().client().dynamic(&resource).within(PUBLIC).reading::<Value>();
    let info = manager.informers().watch(&api).fields(&format!("metadata.name={CLUSTER_INFO}")).start();
    let tokens = tokens.informer(manager);
    let if_it_signs = |token: &Token| token.signing_key.as_ref().map(|_| Key::new(PUBLIC, CLUSTER_INFO));
    manager.controller_of(name, &info).watches(&tokens, if_it_signs).reconcile(move |info, _| {
        let (mut signers, now) = (tokens.list(), Timestamp::now());
        signers.retain(|token| token.signing_key.is_some() && token.expires.is_none_or(|end| end > now));
        let next = signers.iter().filter_map(|token| token.expires).min().map_or(Next::Done, come_back_at);
        let write = changes(&info, signers.iter().map(AsRef::as_ref)).map(|data| {
            let metadata = json!({"resourceVersion": text(&info, "/metadata/resourceVersion")});
            api.patch(CLUSTER_INFO, Patch::merge(json!({"metadata": metadata, "data": data})))
        });
        async move {
            if let Some(write) = write {
                unless_stale(write.await)?;
            }
            Ok(next)
        }
    });
}

/// The merge patch of `data` that leaves it with these tokens' signatures and no others, if it needs one.
fn changes<'a>(info: &Value, signers: impl Iterator<Item = &'a Token>) -> Option<Map<String, Value>> {
    let data = info["data"].as_object()?;
    let kubeconfig = BASE64_URL_SAFE_NO_PAD.encode(data.get("kubeconfig")?.as_str()?);
    let present = data.keys().filter(|key| key.starts_with(SIGNATURE_PREFIX));
    let mut wanted: BTreeMap<_, _> = present.map(|key| (key.clone(), Value::Null)).collect();
    for (id, key) in signers.filter_map(|token| id_in(&token.name).zip(token.signing_key.as_deref())) {
        wanted.insert(format!("{SIGNATURE_PREFIX}{id}"), detached_signature(&kubeconfig, id, key).into());
    }
    let changes: Map<_, _> = wanted.into_iter().filter(|(key, value)| data.get(key) != Some(value)).collect();
    (!changes.is_empty()).then_some(changes)
}

/// Verifiers make their own and compare the two strings, so the header must be these very bytes.
fn detached_signature(encoded_content: &str, id: &str, key: &[u8]) -> String {
    let header = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"alg":"HS256","kid":"{id}"}}"#));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), format!("{header}.{encoded_content}").as_bytes());
    format!("{header}..{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
}
