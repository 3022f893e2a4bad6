use std::{
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    str::FromStr,
    time::Duration,
};

use coracle_transport::{ClientTls, Dialer, Pool};
use http::Uri;

use super::InvalidValue;
use crate::NodeName;

const DEFAULT_PORT: u16 = 3988;
/// Short, since another address may answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a bootstrap server is: `HOST`, `HOST:PORT` or `https://HOST:PORT`. The usual port is 3988.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Uri);

impl Address {
    pub(super) fn pool(&self, tls: ClientTls) -> Pool {
        let mut dialer = Dialer::new(self.0.clone(), tls);
        dialer.connect_timeout = CONNECT_TIMEOUT;
        Pool::new(dialer)
    }
}

impl FromStr for Address {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.strip_prefix("https://").map_or(text, |rest| rest.strip_suffix('/').unwrap_or(rest));
        let url = host_and_port(text).and_then(|authority| format!("https://{authority}").parse().ok());
        url.map(Self).ok_or(InvalidValue("an address is HOST:PORT, such as 192.0.2.1:3988 or [2001:db8::1]:3988"))
    }
}

fn host_and_port(text: &str) -> Option<String> {
    let bracketed = || text.strip_prefix('[')?.strip_suffix(']')?.parse::<Ipv6Addr>().ok().map(IpAddr::from);
    if let Some(ip) = text.parse().ok().or_else(bracketed) {
        return Some(SocketAddr::new(ip, DEFAULT_PORT).to_string());
    }
    if let Ok(socket) = text.parse::<SocketAddr>() {
        return (socket.port() != 0).then(|| socket.to_string());
    }
    let (host, port) = match text.split_once(':') {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port != 0)?),
        None => (text, DEFAULT_PORT),
    };
    Some(format!("{}:{port}", host.to_ascii_lowercase().parse::<NodeName>().ok()?))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.authority().map_or("", |authority| authority.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_an_address_is_read() {
        for (text, read) in [
            ("127.0.0.1", "127.0.0.1:3988"),
            ("::1", "[::1]:3988"),
            ("[::1]", "[::1]:3988"),
            ("https://[::1]:7/", "[::1]:7"),
            ("Join.Example", "join.example:3988"),
            ("join.example:443", "join.example:443"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), read);
        }
        for text in ["", ":1", "http://a:1", "a:0", "a:65536", "a:1/path", "user@a:1", "a b", "127.0.0.1:0"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
