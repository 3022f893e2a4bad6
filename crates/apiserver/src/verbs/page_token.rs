//! The `continue` of a list. It holds all that is needed to go on, so that any replica can.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Token {
    /// `None` is the present.
    pub(super) revision: Option<u64>,
    /// The key of the first object.
    pub(super) start: String,
    /// Carried along, so that walking a list counts it once and not once a page.
    pub(super) remaining: Option<usize>,
}

impl Token {
    pub(super) fn decode(text: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()
    }

    pub(super) fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default())
    }
}
