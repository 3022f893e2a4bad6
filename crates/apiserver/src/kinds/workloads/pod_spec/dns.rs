//! The names by which a Pod is known, and how it resolves others.

use coracle_schema::names;

use super::{complaints, is_word};
use crate::{object::Json, validation::Field};

const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_CHARACTERS: usize = 2048;

pub(super) fn validate(spec: Field<'_>) {
    spec.get("dnsPolicy").one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    let config = spec.get("dnsConfig");
    if spec["dnsPolicy"] != "None" || !config["nameservers"].is_null() {
        validate_config(config);
    } else if config.is_set() {
        config.get("nameservers").missing("must provide at least one DNS nameserver when `dnsPolicy` is None");
    } else {
        config.missing("must provide `dnsConfig` when `dnsPolicy` is None");
    }
    spec.get("hostname").format(names::dns_label);
    spec.get("subdomain").format(names::dns_label);
    for alias in spec.get("hostAliases").each() {
        alias.get("ip").holding(&alias["ip"].text().into()).ip();
        alias.get("hostnames").each().for_each(|name| name.format(names::dns_subdomain));
    }
}

fn validate_config(config: Field<'_>) {
    let (nameservers, searches) = (config.get("nameservers"), config.get("searches"));
    if nameservers.len() > MAX_NAMESERVERS {
        nameservers.invalid(format_args!("must not have more than {MAX_NAMESERVERS} nameservers"));
    }
    for address in nameservers.each() {
        address.ip();
    }
    if searches.len() > MAX_SEARCHES {
        searches.invalid(format_args!("must not have more than {MAX_SEARCHES} search paths"));
    }
    if searches.each().map(|search| search.text().len() + 1).sum::<usize>() > MAX_SEARCH_CHARACTERS + 1 {
        searches.invalid(format_args!(
            "must not have more than {MAX_SEARCH_CHARACTERS} characters (including spaces) in the search list"
        ));
    }
    for search in searches.each().filter(|search| **search != ".") {
        search.format_of(search.text().strip_suffix('.').unwrap_or(search.text()), search_domain);
    }
    for option in config.get("options").each().filter(|option| option.get("name").is_blank()) {
        option.missing("must not be empty");
    }
}

/// A subdomain whose labels may have underscores anywhere but at their end.
fn search_domain(text: &str) -> Vec<String> {
    let is_label = |label: &str| is_word(label.strip_prefix('_').unwrap_or(label), b"-_");
    let format = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or '.', \
                  and must start and end with an alphanumeric character";
    complaints([(text.len() > 253, "must be no more than 253 characters"), (!text.split('.').all(is_label), format)])
}
