//! The formats of names, label keys and label values. Each check returns its complaints, in the words that
//! clients of Kubernetes match on; a valid name has none.

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const NAME_PART: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const ALPHANUMERIC_ENDS: &str = "must start and end with an alphanumeric character";

fn lower_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

fn is_word(text: &str, at_ends: fn(u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().zip(bytes.last()).is_some_and(|(first, last)| at_ends(*first) && at_ends(*last))
        && bytes.iter().all(|byte| at_ends(*byte) || inside.contains(byte))
}

fn is_label(text: &str) -> bool {
    is_word(text, lower_alphanumeric, b"-")
}

fn is_name_part(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_alphanumeric(), b"-_.")
}

fn check(text: &str, limit: usize, well_formed: bool, complaint: impl FnOnce() -> String) -> Vec<String> {
    let too_long = (text.len() > limit).then(|| format!("must be no more than {limit} characters"));
    too_long.into_iter().chain((!well_formed).then(complaint)).collect()
}

fn explain(rule: &str, examples: &[&str], pattern: &str) -> String {
    let examples: Vec<_> = examples.iter().map(|example| format!("'{example}', ")).collect();
    format!("{rule} (e.g. {}regex used for validation is '{pattern}')", examples.join(" or "))
}

/// An RFC 1123 label, as in the name of a namespace.
pub fn dns_label(text: &str) -> Vec<String> {
    check(text, 63, is_label(text), || {
        if text.split('.').all(is_label) {
            return "must not contain dots".into();
        }
        let rule = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-'";
        explain(&format!("{rule}, and {ALPHANUMERIC_ENDS}"), &["my-name", "123-abc"], LABEL)
    })
}

/// An RFC 1035 label, which starts with a letter, as in the name of a Service.
pub fn dns_1035_label(text: &str) -> Vec<String> {
    check(text, 63, is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase()), || {
        let rule = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
                    start with an alphabetic character, and end with an alphanumeric character";
        explain(rule, &["my-name", "abc-123"], "[a-z]([-a-z0-9]*[a-z0-9])?")
    })
}

/// An RFC 1123 subdomain, as in the names of most objects.
pub fn dns_subdomain(text: &str) -> Vec<String> {
    check(text, 253, text.split('.').all(is_label), || {
        let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.'";
        explain(&format!("{rule}, and {ALPHANUMERIC_ENDS}"), &["example.com"], &format!("{LABEL}(\\.{LABEL})*"))
    })
}

/// Anything that can be one segment of a URL path.
pub fn path_segment(text: &str) -> Vec<String> {
    if matches!(text, "." | "..") {
        return vec![format!("may not be '{text}'")];
    }
    ['/', '%'].iter().filter(|c| text.contains(**c)).map(|c| format!("may not contain '{c}'")).collect()
}

/// A name with an optional `domain/` before it, as in label keys and finalizers.
pub fn qualified_name(text: &str) -> Vec<String> {
    let format = || {
        let rule = format!("must consist of alphanumeric characters, '-', '_' or '.', and {ALPHANUMERIC_ENDS}");
        explain(&rule, &["MyName", "my.name", "123-abc"], NAME_PART)
    };
    let (prefix, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            let prefix = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')";
            return vec![format!("a qualified name {} {prefix}", format())];
        }
        Some(("", name)) => (vec!["must be non-empty".into()], name),
        Some((prefix, name)) => (dns_subdomain(prefix), name),
    };
    let empty = name.is_empty().then(|| "must be non-empty".to_owned());
    let name = empty.into_iter().chain(check(name, 63, is_name_part(name), format));
    (prefix.iter().map(|problem| format!("prefix part {problem}")))
        .chain(name.map(|problem| format!("name part {problem}")))
        .collect()
}

/// The value of a label.
pub fn label_value(text: &str) -> Vec<String> {
    check(text, 63, text.is_empty() || is_name_part(text), || {
        let rule = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.'";
        let examples = ["MyValue", "my_value", "12345"];
        explain(&format!("{rule}, and {ALPHANUMERIC_ENDS}"), &examples, &format!("({NAME_PART})?"))
    })
}

/// A key of a ConfigMap or a Secret, which may become a file name.
pub fn config_key(text: &str) -> Vec<String> {
    let well_formed = is_word(text, |byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte), b"");
    let mut problems = check(text, 253, well_formed, || {
        let rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'";
        explain(rule, &["key.name", "KEY_NAME", "key-name"], "[-._a-zA-Z0-9]+")
    });
    match text {
        "." | ".." => problems.push(format!("must not be '{text}'")),
        _ if text.starts_with("..") => problems.push("must not start with '..'".into()),
        _ => {}
    }
    problems
}

/// A name such as `example.com/controller`.
pub fn domain_prefixed_path(text: &str) -> Vec<String> {
    let Some((domain, path)) = text.split_once('/').filter(|(domain, path)| !domain.is_empty() && !path.is_empty())
    else {
        return vec![r#"must be a domain-prefixed path (such as "acme.io/foo")"#.into()];
    };
    let mut complaints = dns_subdomain(domain);
    if !path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~%!$&'()*+,;=:".contains(c)) {
        complaints.push(r"Invalid path (regex used for validation is '[A-Za-z0-9/\-._~%!$&'()*+,;=:]+')".into());
    }
    complaints
}
