use std::str::FromStr;

use coracle_pki::PublicKey;
use pem::{EncodeConfig, LineEnding};

use super::InvalidValue;

/// The digest of an authority's public key, as kubeadm writes it: `sha256:` and 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin(String);

impl FromStr for Pin {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.to_ascii_lowercase();
        let is_digest = |digits: &str| digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        match text.strip_prefix("sha256:").is_some_and(is_digest) {
            true => Ok(Self(text)),
            false => Err(InvalidValue("a pin is sha256: and 64 hexadecimal digits")),
        }
    }
}

/// Only those certificates of `bundle` that are pinned: anyone can send the right one beside their own.
pub(super) fn pinned(bundle: &[u8], pins: &[Pin]) -> Option<String> {
    let blocks = pem::parse_many(bundle).ok()?.into_iter().filter(|block| block.tag() == "CERTIFICATE");
    // Written afresh, so that TLS reads exactly what was checked.
    let afresh = |block: pem::Pem| {
        let bare = pem::Pem::new("CERTIFICATE", block.into_contents());
        pem::encode_config(&bare, EncodeConfig::new().set_line_ending(LineEnding::LF))
    };
    let is_pinned =
        |text: &String| PublicKey::from_pem(text.as_bytes()).is_ok_and(|key| pins.contains(&Pin(key.pin())));
    Some(blocks.map(afresh).filter(is_pinned).collect::<String>()).filter(|kept| !kept.is_empty())
}
