//! The two built-in ways to prove a machine's identity. Each keeps one Secret in `kube-system`, found by its name.

mod machine;
mod secrets;
mod token;
mod wire;

use std::net::IpAddr;

pub use machine::MachineKey;
pub(crate) use machine::MachineVerifier;
use ring::{
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};
pub use token::JoinToken;
pub(crate) use token::TokenVerifier;

use crate::{Error, NodeName, Refusal, hosts::is_control_plane_name};

const MAX_HOSTS: usize = 32;

/// Whether a serving certificate may have this name. A wildcard may not.
pub(crate) fn is_host(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok() || host.parse::<NodeName>().is_ok()
}

/// Checks all that a node's serving certificate would name.
pub(crate) fn check_hosts(node: &NodeName, hosts: &[String]) -> Result<(), Error> {
    let mut names = hosts.iter().map(String::as_str).chain([node.as_str()]);
    if let Some(name) = names.find(|name| is_control_plane_name(name)) {
        return Err(Error::Invalid(format!("{name:?} names the API server, so no node may have it; choose another")));
    }
    if hosts.len() > MAX_HOSTS {
        return Err(Error::Invalid(format!("a node may have at most {MAX_HOSTS} other names and addresses")));
    }
    match hosts.iter().find(|host| !is_host(host)) {
        Some(host) => Err(Error::Invalid(format!("{host:?} is neither an IP address nor a lower-case DNS name"))),
        None => Ok(()),
    }
}

fn denied(reason: impl Into<String>) -> Refusal {
    Refusal::Denied(reason.into())
}

pub(crate) fn hex_digest(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Lower-case letters and digits, each as likely as any other.
fn random_text(length: usize) -> Result<String, Error> {
    const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789";
    let mut text = String::new();
    while text.len() < length {
        let bytes = generate::<[u8; 64]>(&SystemRandom::new());
        let bytes = bytes.map_err(|_| Error::invalid("the system gives no random numbers"))?.expose();
        text.extend(bytes.iter().filter_map(|byte| ALPHABET.get(usize::from(byte & 63))).map(|byte| char::from(*byte)));
    }
    text.truncate(length);
    Ok(text)
}
