use std::{fmt, str::FromStr};

const MAX_BYTES: usize = 253;

/// A name that a Node may have. It is safe in a path, a certificate, a log and a hosts file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeName(String);

/// Text that cannot name a Node.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} cannot name a node: use up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end"
)]
pub struct InvalidNodeName(String);

impl NodeName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for NodeName {
    type Err = InvalidNodeName;

    fn from_str(name: &str) -> Result<Self, InvalidNodeName> {
        let is_label = |label: &str| {
            let is_plain = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            is_plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
        };
        match name.len() <= MAX_BYTES && name.split('.').all(is_label) {
            true => Ok(Self(name.into())),
            false => Err(InvalidNodeName(name.chars().take(MAX_BYTES).collect())),
        }
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
