//! The two proofs as they are sent, after the scheme of an `Authorization` header. Anyone can send any text.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use crate::NodeName;

pub(super) const ID_LENGTH: usize = 6;
pub(super) const SECRET_LENGTH: usize = 16;

/// The id and the secret of a join token.
pub(super) fn split_token(text: &str) -> Option<(&str, &str)> {
    let is_half = |half: &str, length| {
        half.len() == length && half.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    text.split_once('.').filter(|(id, secret)| is_half(id, ID_LENGTH) && is_half(secret, SECRET_LENGTH))
}

/// Both fields are in base64.
#[derive(Deserialize, Serialize)]
struct Envelope {
    signature: String,
    data: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Claims {
    pub(super) instance: String,
    /// Never believed: the key that counts is the enrolled one.
    #[serde(rename = "keyID")]
    pub(super) key_id: String,
    pub(super) request_hash: String,
    pub(super) timestamp: i64,
    pub(super) audience: String,
    /// Not kOps's. Without it, a retry within the same second would be a replay.
    pub(super) nonce: String,
}

/// A machine's proof that is well formed. Nothing in it is to be believed before its signature has been checked.
pub(super) struct Proof {
    pub(super) node: NodeName,
    pub(super) claims: Claims,
    /// The claims as they were signed.
    pub(super) data: Vec<u8>,
    pub(super) signature: Vec<u8>,
}

impl Proof {
    pub(super) fn encode(data: &[u8], signature: &[u8]) -> serde_json::Result<String> {
        let envelope = Envelope { signature: STANDARD.encode(signature), data: STANDARD.encode(data) };
        Ok(STANDARD.encode(serde_json::to_vec(&envelope)?))
    }

    pub(super) fn decode(text: &str) -> Option<Self> {
        let envelope: Envelope = serde_json::from_slice(&STANDARD.decode(text).ok()?).ok()?;
        let (data, signature) = (STANDARD.decode(envelope.data).ok()?, STANDARD.decode(envelope.signature).ok()?);
        let claims: Claims = serde_json::from_slice(&data).ok()?;
        Some(Self { node: claims.instance.parse().ok()?, claims, data, signature })
    }
}
