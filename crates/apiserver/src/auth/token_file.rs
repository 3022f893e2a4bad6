//! kube-apiserver's file of static tokens.

use std::{collections::HashMap, fmt, sync::Arc};

use coracle_schema::text;

use super::{User, authentication::Digest};

/// What is wrong with a token file. It names the line, and shows nothing of it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTokenFile(String);

#[derive(Clone, Default)]
pub(super) struct StaticTokens(HashMap<Digest, Arc<User>>);

impl StaticTokens {
    pub(super) fn parse(content: &[u8]) -> Result<Self, InvalidTokenFile> {
        let content = text::decode(content).map_err(|cause| InvalidTokenFile(cause.to_string()))?;
        let mut tokens = HashMap::new();
        for (number, line) in (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let fault = |fault| InvalidTokenFile(format!("line {number} {fault}"));
            let fields = fields(line).ok_or_else(|| fault("has a stray or unclosed quote"))?;
            let [token, name, uid, rest @ ..] = &fields[..] else {
                return Err(fault("has fewer than three columns; write token,user,uid"));
            };
            if rest.len() > 1 {
                tracing::warn!(
                    "line {number} of the token file has ignored columns; put its groups in one pair of quotes"
                );
            }
            if fields.iter().any(|field| field.trim() != field) {
                tracing::warn!("line {number} of the token file has spaces around a column, which count as part of it");
            }
            if token.is_empty() {
                tracing::warn!("line {number} of the token file has no token, and is ignored");
                continue;
            }
            let groups = rest.iter().take(1).flat_map(|groups| groups.split(',')).filter(|group| !group.is_empty());
            let user = User { uid: uid.clone(), ..User::new(name, groups.map(String::from).collect()) };
            if tokens.insert(Digest::of(token), user.into()).is_some() {
                tracing::warn!("line {number} of the token file repeats a token, and replaces the earlier line");
            }
        }
        Ok(Self(tokens))
    }

    pub(super) fn get(&self, token: &Digest) -> Option<&Arc<User>> {
        self.0.get(token)
    }
}

/// A quote ends with its line, so that a forgotten one cannot turn the tokens after it into the name of a group.
fn fields(line: &str) -> Option<Vec<String>> {
    let mut is_quoted = false;
    let raw = line.split(|character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    });
    raw.map(|field| match field.strip_prefix('"') {
        Some(quoted) => {
            let parts: Vec<_> = quoted.strip_suffix('"')?.split("\"\"").collect();
            parts.iter().all(|part| !part.contains('"')).then(|| parts.join("\""))
        }
        None => (!field.contains('"')).then(|| field.into()),
    })
    .collect()
}

impl fmt::Debug for StaticTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens", self.0.len())
    }
}
