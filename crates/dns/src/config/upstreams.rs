//! Upstreams, as a user names them.

use std::{
    fs::File,
    io::Read,
    net::{IpAddr, SocketAddr},
};

pub(super) const PORT: u16 = 53;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Text that names no upstreams.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidUpstream(String);

/// Reads `none`, addresses separated by commas and each with or without a port, or the path of a `resolv.conf`.
pub fn upstreams(text: &str) -> Result<Vec<SocketAddr>, InvalidUpstream> {
    if text == "none" {
        return Ok(Vec::new());
    }
    if let Some(addresses) = text.split(',').map(|one| address(one.trim())).collect() {
        return Ok(addresses);
    }
    let content = read_text(text.as_ref()).map_err(|cause| {
        InvalidUpstream(format!("{text:?} is not `none`, IP addresses, or a file that can be read: {cause}"))
    })?;
    let mut servers = Vec::new();
    for line in content.lines() {
        let mut words = line.split(['#', ';']).next().unwrap_or_default().split_whitespace();
        if let (Some("nameserver"), Some(server)) = (words.next(), words.next()) {
            let unusable =
                || tracing::warn!("skipping the nameserver {server:?} in {text:?}, which is not a plain IP address");
            address(server).map_or_else(unusable, |server| servers.push(server));
        }
    }
    if servers.is_empty() {
        return Err(InvalidUpstream(format!("{text:?} names no nameserver; give addresses, or `none`")));
    }
    Ok(servers)
}

pub(super) fn address(text: &str) -> Option<SocketAddr> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let address = bare.parse::<IpAddr>().map(|address| (address, PORT).into()).or_else(|_| text.parse::<SocketAddr>());
    address.ok().filter(|address| address.port() != 0)
}

/// UTF-8, or UTF-16 with a byte order mark.
pub(super) fn read_text(path: &std::path::Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other("it is larger than 1 MiB"));
    }
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)))
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into(),
    };
    Ok(text.trim_start_matches('\u{feff}').into())
}
