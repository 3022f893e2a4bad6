//! Keeps the manual's commands on loopback and in a scratch folder. It guards against an author's slips, not malice.

use std::{collections::HashMap, net::TcpListener};

use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};

/// Where the manual says that etcd is.
pub const ETCD: &str = "http://127.0.0.1:2379";
const SERVERS: &str = r"(?m)^ *coracle (up|dns|gc|bootstrap serve|join --follow)\b";

/// `serve` and `printed` are in `xtask/docs/reader.sh`.
const REPLACEMENTS: [(&str, &str); 6] = [
    ("cargo run -- ", "coracle "),
    (ETCD, "$ETCD"),
    (" /etc/", " $HOME/etc/"),
    (" /var/lib/", " $HOME/var/lib/"),
    ("sha256:HEX", "$(printed --ca-pin)"),
    ("ID.SECRET", "$(printed --token)"),
];

/// The free port that stands for each of a page's.
#[derive(Default)]
pub struct Ports(HashMap<String, String>);

/// The commands of one block, as they are run.
pub fn confine(typed: &str, ports: &mut Ports) -> Result<String> {
    let text = REPLACEMENTS.iter().fold(typed.replace("\\\n", ""), |text, (from, to)| text.replace(from, to));
    let text = Regex::new(r"(?m)(^| )# .*$")?.replace_all(&text, "");
    let text = Regex::new(r"\b192\.0\.2\.\d+|\blocalhost\b")?.replace_all(&text, "127.0.0.1");
    text.lines().try_for_each(check)?;

    let (servers, port) = (Regex::new(SERVERS)?, Regex::new(r"(127\.0\.0\.1(?::| -p ))(\d+)")?);
    // An earlier block's server may still hold the port, so a new server gets a new one.
    let mut held = Vec::new();
    for found in port.captures_iter(&text) {
        if servers.is_match(&text) || !ports.0.contains_key(&found[2]) {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            ports.0.insert(found[2].into(), listener.local_addr()?.port().to_string());
            held.push(listener);
        }
    }
    let text = port.replace_all(&text, |found: &Captures| format!("{}{}", &found[1], ports.0[&found[2]]));
    Ok(servers.replace_all(&text, "serve $0").into())
}

fn check(line: &str) -> Result<()> {
    const PLACES: &str = concat!(
        r"://[^\s/,]+|@[\w.-]+|\b\d+(?:\.\d+){3}\b|\[[\da-f:]*:[\da-f:]*\]|\b[a-z][\w.-]*:\d{2,5}\b",
        r"|--(?:server|(?:dns-)?upstream)[ =]\S+"
    );
    for place in Regex::new(PLACES)?.find_iter(line).map(|found| found.as_str()) {
        let host = place.rsplit(['/', '@', ' ', '=']).next().and_then(|host| host.split(':').next());
        ensure!(matches!(host, Some("127.0.0.1" | "none")), "`{line}` reaches beyond loopback, with {place}");
    }
    // The API's paths and etcd's keys look like files.
    if let Some(path) =
        Regex::new(r"(^|[\s=>])/[\w./-]*")?.find(&line.replace("--raw /", "").replace("--etcd-prefix /", ""))
    {
        bail!("`{line}` leaves its folder, with {}", path.as_str().trim());
    }
    let serves_dns = line.contains("coracle dns") || Regex::new("--dns[ =]")?.is_match(line);
    ensure!(!serves_dns || line.contains("upstream"), "`{line}` would use the system's resolver; name an upstream");
    ensure!(!line.contains("dig ") || line.contains('@'), "`{line}` would use the system's resolver; name a server");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_system_folders_are_moved() {
        let mut ports = Ports::default();
        let server = confine("coracle up --listen 192.0.2.1:6443 \\\n--dir /var/lib/a # see /usr", &mut ports).unwrap();
        let port = ports.0["6443"].clone();
        assert_eq!(server, format!("serve coracle up --listen 127.0.0.1:{port} --dir $HOME/var/lib/a"));
        assert_eq!(confine("dig @127.0.0.1 -p 6443 a", &mut ports).unwrap(), format!("dig @127.0.0.1 -p {port} a"));
    }

    #[test]
    fn whatever_else_leaves_the_sandbox_is_refused() {
        for line in [
            "coracle up --listen 0.0.0.0:6443",
            "coracle up --listen [::]:6443",
            "coracle up --dns 127.0.0.1:53",
            "coracle up --store etcd --etcd-servers http://127.0.0.1:1,https://etcd-1",
            "coracle dns --listen 127.0.0.1:53",
            "coracle dns --upstream /etc/resolv.conf",
            "coracle join --server example.com",
            "dig example.com",
            "ln -s coracle /usr/local/bin",
        ] {
            assert!(confine(line, &mut Ports::default()).is_err(), "{line}");
        }
    }
}
