//! Names, as on the wire and uncompressed: each label after its length, and then a zero.

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

pub(super) const MAX_NAME_BYTES: usize = 255;
pub(super) const MAX_LABEL_BYTES: usize = 63;

/// A valid name, in lower case.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name(Arc<[u8]>);

impl Name {
    pub(crate) fn root() -> Self {
        Self([0].into())
    }

    /// Reads `example.com` or `example.com.`. `None` if a label is empty, or anything is too long.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::root().below(text.strip_suffix('.').unwrap_or(text).split('.'))
    }

    /// As [`Self::parse`], but only of letters, digits, and dashes within a label.
    pub(crate) fn parse_host(text: &str) -> Option<Self> {
        let is_plain = |label: &str| {
            label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') && label.trim_matches('-') == label
        };
        Self::parse(text).filter(|_| text.split('.').all(is_plain))
    }

    /// `name` must be valid, as that of a query is.
    pub(crate) fn from_wire(name: &[u8]) -> Self {
        Self(name.to_ascii_lowercase().into())
    }

    /// This name with more labels before it. `None` if one is empty, or anything is too long.
    pub(crate) fn below<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut name = Vec::with_capacity(64);
        for label in labels {
            name.push(
                u8::try_from(label.len()).ok().filter(|length| (1..=MAX_LABEL_BYTES).contains(&(*length).into()))?,
            );
            name.extend(label.bytes().map(|byte| byte.to_ascii_lowercase()));
        }
        name.extend_from_slice(self);
        (name.len() <= MAX_NAME_BYTES).then(|| Self(name.into()))
    }

    /// The labels that `name` has before this one, if it is this one or is below it.
    pub(crate) fn prefix_of<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        let prefix = name.strip_suffix(&*self.0)?;
        suffixes(name).any(|suffix| suffix.len() == self.len()).then_some(prefix)
    }
}

impl Deref for Name {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", show(self))
    }
}

/// The first label and the rest, unless there is none.
pub(crate) fn split_label(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = name.split_first().filter(|(length, _)| **length > 0)?;
    rest.split_at_checked((*length).into())
}

pub(crate) fn labels(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    suffixes(name).filter_map(|suffix| Some(split_label(suffix)?.0))
}

/// The name, its parent, and so on to the root.
pub(crate) fn suffixes(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(name), |name| Some(split_label(name)?.1))
}

/// As in a zone file, so that no byte of it can steer a terminal or forge a line of a log.
pub(crate) fn show(name: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        for label in labels(name) {
            for &byte in label {
                match byte {
                    b'-' | b'_' | b'*' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => write!(f, "{}", char::from(byte))?,
                    _ => write!(f, "\\{byte:03}")?,
                }
            }
            f.write_str(".")?;
        }
        f.write_str(if split_label(name).is_none() { "." } else { "" })
    })
}
