//! References to container images, as far as the default pull policy depends on them.

use super::is_word;

/// An image that can change under its name is pulled every time. One that cannot be parsed has no tag at all.
pub(super) fn pull_policy(image: &str) -> &'static str {
    let (tagged, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let (name, tag) = match tagged.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (tagged, None),
    };
    let is_latest = tag == Some("latest") || tag.is_none() && digest.is_none();
    if is_latest && is_name(name) && digest.is_none_or(is_digest) && !is_hex(image, 64) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_digest(text: &str) -> bool {
    let lengths = [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)];
    lengths.iter().any(|(algorithm, length)| text.strip_prefix(algorithm).is_some_and(|sum| is_hex(sum, *length)))
}

fn is_name(name: &str) -> bool {
    let path = name.split_once('/').filter(|(first, _)| is_registry(first)).map_or(name, |(_, path)| path);
    name.len() <= 255 && path.split('/').all(is_component)
}

fn is_registry(text: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let host = text.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(text, |(host, _)| host);
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => !address.is_empty() && address.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':'),
        None => host.to_ascii_lowercase().split('.').all(|label| is_word(label, b"-")),
    }
}

fn is_component(text: &str) -> bool {
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    is_word(text, b"._-") && text.split(|c: char| c.is_ascii_alphanumeric()).all(is_separator)
}
