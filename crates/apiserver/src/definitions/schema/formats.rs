//! The string formats that Kubernetes checks, as leniently as it checks them. It ignores all others.

use std::{net::Ipv6Addr, sync::LazyLock};

use regex::Regex;

pub(crate) type Check = fn(&str) -> bool;

/// A check by a regular expression, which is compiled on first use.
macro_rules! like {
    ($pattern:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        |text: &str| PATTERN.is_match(text)
    }};
}

pub(crate) fn named(name: &str) -> Option<Check> {
    Some(match name.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_credit_card,
        "date" => is_date,
        "datetime" => is_date_time,
        "duration" => is_duration,
        "email" => is_email,
        "hexcolor" => like!("^#?([0-9a-fA-F]{3}){1,2}$"),
        "hostname" => is_hostname,
        "ipv4" => |text| address_bits(text).is_some() && text.contains('.'),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10,
        "isbn13" => is_isbn13,
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_colour,
        "ssn" => like!("^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$"),
        "uri" => is_request_uri,
        "uuid" => |text| uuid_digits(text).is_some(),
        "uuid3" => |text| uuid_digits(text).is_some_and(|digits| digits[12] == 3),
        "uuid4" => |text| uuid_digits(text).is_some_and(|digits| digits[12] == 4 && digits[16] >> 2 == 2),
        "uuid5" => |text| uuid_digits(text).is_some_and(|digits| digits[12] == 5 && digits[16] >> 2 == 2),
        _ => return None,
    })
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Digits alone, without a sign.
fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn is_base64(text: &str) -> bool {
    let data = text.trim_end_matches('=');
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    !data.is_empty() && text.len().is_multiple_of(4) && text.len() - data.len() <= 2 && data.bytes().all(is_digit)
}

/// The width of an IP address, whose IPv4 parts may have leading zeros.
fn address_bits(text: &str) -> Option<u32> {
    if text.contains(':') {
        return text.parse::<Ipv6Addr>().ok().map(|_| 128);
    }
    let is_octet = |part| decimal(part).is_some_and(|octet| octet < 256);
    (text.split('.').count() == 4 && text.split('.').all(is_octet)).then_some(32)
}

fn is_cidr(text: &str) -> bool {
    text.split_once('/').and_then(|(address, prefix)| Some(decimal(prefix)? <= address_bits(address)?)) == Some(true)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        text.split(separator).all(|group| group.len() == width && is_hex(group))
            && matches!(text.split(separator).count() * width, 12 | 16 | 40)
    })
}

fn uuid_digits(text: &str) -> Option<Vec<u32>> {
    like!("^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$")(text)
        .then(|| text.chars().filter_map(|digit| digit.to_digit(16)).collect())
}

fn is_date(text: &str) -> bool {
    like!("^[0-9]{4}-[0-9]{2}-[0-9]{2}$")(text) && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    let is_time = like!("^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$");
    let mut parts = text.split(['t', 'T']);
    parts.next().is_some_and(is_date) && parts.next().is_some_and(is_time)
}

/// Go's notation, or any text in which a number has a unit after it.
fn is_duration(text: &str) -> bool {
    let in_go = like!(r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)([nuµμm]?s|m|h))+)$");
    let in_words =
        like!(r"(?i)[0-9][\t\n\f\r ]*(([nuµm]?s|[mhdw]|hr|wk)([^a-zµ]|$)|nano|micro|milli|sec|min|hour|day|week)");
    in_go(text) || in_words(text)
}

/// An address of RFC 5322, with or without a display name.
fn is_email(text: &str) -> bool {
    let text = text.trim_matches([' ', '\t']);
    let uncommented = text.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    let text = uncommented.map_or(text, |(address, _)| address.trim_end());
    let is_phrase = like!(r#"^([^\x00-\x08\x0a-\x1f\x7f()<>\[\]:;@\\,"]|"([^"\\]|\\.)*")*$"#);
    let address = match text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
        Some((name, address)) if is_phrase(name) => address,
        _ => text,
    };
    let is_atoms = |text: &str| text.split('.').all(like!(r#"^[^\x00-\x20\x7f()<>\[\]:;@\\,"]+$"#));
    address.rsplit_once('@').is_some_and(|(local, domain)| {
        let literal = domain.strip_prefix('[').and_then(|rest| address_bits(rest.strip_suffix(']')?));
        (is_atoms(local) || like!(r#"^"([^"\\]|\\.)+"$"#)(local)) && (is_atoms(domain) || literal.is_some())
    })
}

fn is_hostname(text: &str) -> bool {
    let is_label = like!(r"^[0-9\pS\pL]([-0-9\pS\pL]*[0-9\pS\pL])?$");
    text.len() <= 255
        && text.split('.').all(|label| label.len() <= 63)
        && match text.rsplit_once('.') {
            Some((labels, top)) => labels.split('.').all(is_label) && like!(r"^\pL{2,}$")(top),
            // Kubernetes allows a lone label a dash only in second place.
            None => like!(r"^[0-9\pS\pL]-?[0-9\pS\pL]*$")(text),
        }
}

/// An absolute URI or an absolute path.
pub(crate) fn is_request_uri(text: &str) -> bool {
    let is_escaped = |part: &str| part.split('%').skip(1).all(|rest| rest.get(..2).is_some_and(is_hex));
    let is_authority = like!(
        r#"^([-0-9A-Za-z._:~!$&'()*+,;=%@]*@)?(\[[^\] ]*\]|[-0-9A-Za-z._:~!$&'()*+,;=<>"\x{80}-\x{10FFFF}]*:[0-9]*|[-0-9A-Za-z._~!$&'()*+,;=<>"\x{80}-\x{10FFFF}]*)(:[0-9]*)?$"#
    );
    let target = text.split('?').next().unwrap_or_default();
    !text.contains(|c: char| c.is_ascii_control())
        && match target.split_once(':').filter(|(scheme, _)| like!("^[A-Za-z][-+.0-9A-Za-z]*$")(scheme)) {
            Some((_, rest)) if rest.starts_with("//") => {
                is_authority(rest[2..].split('/').next().unwrap_or_default()) && is_escaped(rest)
            }
            Some((_, rest)) => !rest.starts_with('/') || is_escaped(rest),
            None => text == "*" || target.starts_with('/') && is_escaped(target),
        }
}

fn is_rgb_colour(text: &str) -> bool {
    let is_level = |part: &str| part.trim().parse::<u8>().is_ok_and(|level| level.to_string() == part.trim());
    let levels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|levels| levels.split(',').count() == 3 && levels.split(',').all(is_level))
}

/// The sum of an ISBN's digits by their weights, if it has `length` of them.
fn isbn_sum(text: &str, length: usize, weight: fn(u32) -> u32) -> Option<u32> {
    let digits = || text.chars().filter(|c| *c != '-' && !c.is_ascii_whitespace());
    let value = |(digit, place): (char, u32)| match digit {
        'X' if length == 10 && place == 10 => Some(10 * weight(place)),
        _ => Some(digit.to_digit(10)? * weight(place)),
    };
    (digits().count() == length).then(|| digits().zip(1..).map(value).sum())?
}

fn is_isbn10(text: &str) -> bool {
    isbn_sum(text, 10, |place| place).is_some_and(|sum| sum % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    isbn_sum(text, 13, |place| if place % 2 == 0 { 3 } else { 1 }).is_some_and(|sum| sum % 10 == 0)
}

fn is_credit_card(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let is_issued = match digits.len() {
        13 => digits.starts_with('4'),
        14 => like!("^3(0[0-5]|[68])")(&digits),
        15 => like!("^(3[47]|2131|1800)")(&digits),
        16 => like!("^(4|5[1-5]|6011|65|35)")(&digits),
        _ => false,
    };
    let luhn = digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, by)| u32::from(digit - b'0') * by);
    is_issued && luhn.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}
