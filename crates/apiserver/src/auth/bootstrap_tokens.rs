//! Kubernetes's bootstrap tokens: `ID.SECRET`, each backed by a Secret in `kube-system`.

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_schema::time;

use super::{User, authentication::Digest};
use crate::{Server, object::Json};

const SECRET_TYPE: &str = "bootstrap.kubernetes.io/token";
const GROUP: &str = "system:bootstrappers";

/// Whom a token stands for, if it is a bootstrap token that may authenticate now.
pub(super) fn user(server: &Server, token: &[u8]) -> Option<User> {
    let (id, secret) = split(token)?;
    let stored = server.store.get("secrets", &format!("kube-system/bootstrap-token-{id}"))?.value();
    let entry = |key: &str| {
        String::from_utf8_lossy(&BASE64_STANDARD.decode(stored["data"][key].text()).unwrap_or_default()).into_owned()
    };
    if stored["type"] != SECRET_TYPE
        || entry("token-id") != id
        || Digest::of(entry("token-secret")) != Digest::of(secret)
    {
        return None;
    }
    let refusal = |reason| {
        tracing::info!("refused the bootstrap token {id}: {reason}");
        None
    };
    if !stored.at("metadata.deletionTimestamp").is_null() {
        return refusal("its Secret is being deleted");
    }
    let expiration = entry("expiration");
    if !expiration.is_empty() && time::parse(&expiration).is_none_or(|end| end < server.now()) {
        return refusal("its expiration has passed, or is not an RFC 3339 time");
    }
    // A token for one node's join lacks this, which is what keeps it from serving here.
    if entry("usage-bootstrap-authentication") != "true" {
        return refusal("its usage-bootstrap-authentication is not \"true\"");
    }
    match groups(&entry("auth-extra-groups")) {
        Some(groups) => Some(User::new(&format!("system:bootstrap:{id}"), groups)),
        None => refusal("one of its auth-extra-groups is not system:bootstrappers:NAME"),
    }
}

fn split(token: &[u8]) -> Option<(&str, &str)> {
    let (id, secret) = str::from_utf8(token).ok()?.split_once('.')?;
    (id.len() == 6 && secret.len() == 16 && id.chars().chain(secret.chars()).all(is_plain)).then_some((id, secret))
}

fn groups(extra: &str) -> Option<Vec<String>> {
    let mut groups = vec![GROUP.to_owned()];
    for group in extra.split(',').filter(|_| !extra.is_empty()) {
        let name = group.strip_prefix(GROUP)?.strip_prefix(':')?;
        if name.len() > 256 || !name.ends_with(is_plain) || !name.chars().all(|c| is_plain(c) || c == ':' || c == '-') {
            return None;
        }
        groups.push(group.into());
    }
    groups.sort_unstable();
    groups.dedup();
    Some(groups)
}

fn is_plain(character: char) -> bool {
    character.is_ascii_lowercase() || character.is_ascii_digit()
}
