//! Where a webhook is.

use std::fmt::Display;

use coracle_schema::names;
use serde_json::Value;

use crate::{
    object::Json,
    validation::{Field, Problems},
};

const FORM: &str = "desired format: https://host[/path]";

pub(crate) fn validate_client_config(path: impl Display, config: &Value, problems: &mut Problems) {
    problems.of_part(path, config, |config| match (config.get("url").if_set(), config.get("service").if_set()) {
        (Some(url), None) => validate_url(url),
        (None, Some(service)) => validate_service(service),
        _ => config.missing("exactly one of url or service is required"),
    });
}

fn validate_url(url: Field<'_>) {
    let (rest, fragment) = url.text().split_once('#').unwrap_or((url.text(), ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", rest));
    let authority = rest.strip_prefix("//").and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let (user, host) = authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
    if let Some(fault) = syntax_fault(url.text(), scheme, host, rest) {
        return url.missing(&format!("url must be a valid URL: {fault}; {FORM}"));
    }
    let refuse = |part: &str, detail: &str| url.holding(&part.into()).invalid(detail);
    if !scheme.eq_ignore_ascii_case("https") {
        refuse(scheme, &format!("'https' is the only allowed URL scheme; {FORM}"));
    }
    if host.is_empty() {
        refuse(host, &format!("host must be specified; {FORM}"));
    }
    if let Some(user) = user {
        refuse(user, "user information is not permitted in the URL");
    }
    if !fragment.is_empty() {
        refuse(fragment, "fragments are not permitted in the URL");
    }
    if !query.is_empty() {
        refuse(query, "query parameters are not permitted in the URL");
    }
}

/// What Go cannot read as a URL at all, which is less than what other parsers refuse.
fn syntax_fault(url: &str, scheme: &str, host: &str, rest: &str) -> Option<&'static str> {
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let port = host.rsplit(']').next().and_then(|tail| tail.rsplit_once(':')).map_or("", |(_, port)| port);
    let is_escape = |text: &str| text.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let faults = [
        (url.contains(|c: char| c.is_ascii_control()), "invalid control character in URL"),
        (url.starts_with(':'), "missing protocol scheme"),
        (!scheme.is_empty() && !is_scheme, "first path segment in URL cannot contain colon"),
        (host.starts_with('[') && !host.contains(']'), "missing ']' in host"),
        (!port.bytes().all(|byte| byte.is_ascii_digit()), "invalid port after host"),
        (host.contains([' ', '\\', '^', '`', '{', '|', '}']), "invalid character in host name"),
        (!rest.split('%').skip(1).all(is_escape), "invalid URL escape"),
    ];
    faults.into_iter().find(|(applies, _)| *applies).map(|(_, fault)| fault)
}

fn validate_service(service: Field<'_>) {
    // Kubernetes blames each of the two for the other.
    service.get("name").holding(&service["namespace"]).required();
    service.get("namespace").holding(&service["name"]).required();
    service.get("port").within(1..=65535, "port is not valid: must be between 1 and 65535, inclusive");
    let path = service.get("path");
    let mut characters = path.text().chars();
    match characters.next() {
        None => return,
        Some('/') if characters.as_str().is_empty() => return,
        Some('/') => {}
        Some(_) => path.invalid("must start with a '/'"),
    }
    let segments = characters.as_str().strip_suffix('/').unwrap_or(characters.as_str()).split('/');
    // Each complaint quotes the whole path, so a few are enough.
    let faults = segments.enumerate().map(|(index, segment)| match segment {
        "" => vec![format!("segment[{index}] may not be empty")],
        _ => names::dns_subdomain(segment).iter().map(|fault| format!("segment[{index}]: {fault}")).collect(),
    });
    faults.flatten().take(8).for_each(|fault| path.invalid(fault));
}
