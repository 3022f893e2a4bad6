//! Absolute URLs and absolute paths, read as Go reads them: nothing is normalised but the scheme.

use std::{collections::BTreeMap, fmt::Write, rc::Rc};

use super::{
    Cost::{Flat, Scan},
    Function, function, method,
};
use crate::cel::{
    Error,
    value::{Entries, Val},
};

const PART: &str = "url -> string";
/// With letters and digits, what may stand for itself in every part.
const PLAIN: &[u8] = b"-_.~!$&'()*+,;=:";

pub(super) const FUNCTIONS: &[Function] = &[
    function("isURL", "string -> bool", Flat, |call| {
        let text = call.text(0)?;
        call.budget.spend(text.len() / 2).map(|()| Url::parse(text).is_ok().into())
    }),
    function("url", "string -> url", Scan, |call| match Url::parse(call.text(0)?) {
        Ok(url) => Ok(Val::Url(Rc::new(url))),
        Err(problem) => Err(Error::new(format_args!("URL parse error during conversion from string: {problem}"))),
    }),
    method("getScheme", PART, Scan, |call| Ok(Val::text(&call.url(0)?.scheme))),
    method("getHost", PART, Scan, |call| Ok(Val::text(&call.url(0)?.host))),
    method("getPort", PART, Scan, |call| Ok(Val::text(split_port(&call.url(0)?.host).1))),
    method("getHostname", PART, Scan, |call| {
        let name = split_port(&call.url(0)?.host).0;
        Ok(Val::text(name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)))
    }),
    method("getEscapedPath", PART, Scan, |call| Ok(Val::text(escaped(&call.url(0)?.path)))),
    method("getQuery", "url -> map<string:list<string>>", Flat, |call| {
        let (query, mut values) = (&call.url(0)?.query, BTreeMap::<_, Vec<_>>::new());
        call.budget.spend(query.len() * 2)?;
        let decode = |part: &str| Some(String::from_utf8_lossy(&unescaped(&part.replace('+', " "))?).into_owned());
        for pair in query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let Some((key, value)) = decode(key).zip(decode(value)) {
                values.entry(key).or_default().push(value);
            }
        }
        let mut entries = Entries::default();
        for (key, values) in values {
            entries.insert(Val::text(key), call.strings(values)?, call.budget)?;
        }
        entries.finish()
    }),
];

#[derive(PartialEq)]
pub(in crate::cel) struct Url {
    scheme: String,
    user: String,
    host: String,
    path: String,
    query: String,
    fragment: String,
}

impl Url {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|problem| format!("parse \"{text:.256}\": {problem}"))
    }

    fn read(text: &str) -> Result<Self, &'static str> {
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(scheme, |byte| b"+-.".contains(&byte))
        };
        let (scheme, rest) = match text.split_once(':') {
            _ if text.is_empty() => return Err("empty url"),
            _ if text.bytes().any(|byte| byte.is_ascii_control()) => {
                return Err("net/url: invalid control character in URL");
            }
            Some(("", _)) => return Err("missing protocol scheme"),
            Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
            _ if text.starts_with('/') || text == "*" => ("", text),
            _ => return Err("invalid URI for request"),
        };
        // A request has no fragment, so a `#` right after the host is taken as part of it.
        if rest.strip_prefix("//").and_then(|rest| rest.matches(['/', '?', '#']).next()) == Some("#")
            && !scheme.is_empty()
        {
            return Err("invalid character in host name");
        }
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
                rest.split_at(rest.find('/').unwrap_or(rest.len()))
            }
            _ => ("", if rest.starts_with('/') || scheme.is_empty() { rest } else { "" }),
        };
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let name = split_port(host).0;
        if name.starts_with('[') && !name.ends_with(']') || !name.starts_with('[') && name == host && host.contains(':')
        {
            return Err("invalid port after host");
        } else if !consists_of(host, |byte| PLAIN.contains(&byte) || b"[]<>\"%".contains(&byte) || !byte.is_ascii()) {
            return Err("invalid character in host name");
        } else if !consists_of(user, |byte| PLAIN.contains(&byte) || b"%@".contains(&byte)) {
            return Err("net/url: invalid userinfo");
        } else if [user, host, path, fragment].into_iter().any(|part| unescaped(part).is_none()) {
            return Err("invalid URL escape");
        }
        let [user, host, path, query, fragment] = [user, host, path, query, fragment].map(String::from);
        Ok(Self { scheme: scheme.to_ascii_lowercase(), user, host, path, query, fragment })
    }

    pub(in crate::cel) fn len(&self) -> usize {
        [&self.scheme, &self.user, &self.host, &self.path, &self.query, &self.fragment].map(String::len).iter().sum()
    }
}

fn consists_of(text: &str, also: impl Fn(u8) -> bool) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || also(byte))
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or((host, ""))
}

fn unescaped(text: &str) -> Option<Vec<u8>> {
    let (mut plain, mut bytes) = (Vec::new(), text.bytes());
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        plain.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    Some(plain)
}

fn escaped(path: &str) -> String {
    if consists_of(path, |byte| PLAIN.contains(&byte) || b"/@[]%".contains(&byte)) {
        return path.into();
    }
    unescaped(path).into_iter().flatten().fold(String::new(), |mut out, byte| {
        let is_plain = byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte);
        let _ = if is_plain { out.write_char(byte.into()) } else { write!(out, "%{byte:02X}") };
        out
    })
}
