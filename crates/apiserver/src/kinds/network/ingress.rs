use coracle_schema::names;
use serde_json::Value;

use super::load_balancer;
use crate::{
    kinds::{Part, Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(super) struct Ingress;

impl Rules for Ingress {
    fn validate(&self, ingress: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Status {
            return problems.of(ingress, load_balancer::validate);
        }
        problems.of(ingress, |ingress| validate_spec(ingress.get("spec")));
        let (annotated, class) =
            (&ingress.meta()["annotations"][CLASS_ANNOTATION], ingress.at("spec.ingressClassName"));
        if write.old.is_none() && !annotated.is_null() && !class.is_null() && annotated != class {
            let detail = "must match `ingressClassName` when both are specified";
            problems.invalid(format_args!("annotations.{CLASS_ANNOTATION}"), annotated, detail);
        }
    }

    fn warn(&self, ingress: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        let is_annotated = !ingress.meta()["annotations"][CLASS_ANNOTATION].is_null();
        if write.part == Part::Status {
            load_balancer::warn(ingress, warnings);
        } else if write.old.is_none() && is_annotated && ingress.at("spec.ingressClassName").is_null() {
            let advice = "please use 'spec.ingressClassName' instead";
            warnings.push(format!("annotation {CLASS_ANNOTATION:?} is deprecated, {advice}"));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Class", |ingress, _| cells::or(ingress.at("spec.ingressClassName"), "<none>")),
                Column::text("Hosts", |ingress, _| hosts(ingress.at("spec.rules").items()).into()),
                Column::text("Address", |ingress, _| cells::joined(load_balancer::addresses(ingress)).into()),
                Column::text("Ports", |ingress, _| {
                    if ingress.at("spec.tls").is_null() { "80" } else { "80, 443" }.into()
                }),
                AGE,
            ]
        }
    }
}

fn hosts(rules: &[Value]) -> String {
    let hosts = || rules.iter().filter_map(|rule| rule["host"].as_str());
    match hosts().count() {
        0 => "*".into(),
        count => cells::abridged(hosts(), if count > 3 { rules.len() } else { count }),
    }
}

fn validate_spec(spec: Field<'_>) {
    let (rules, default_backend) = (spec.get("rules"), spec.get("defaultBackend"));
    if default_backend.is_set() {
        validate_backend(default_backend);
    } else if !rules.is_set() {
        spec.holding(&rules).invalid("either `defaultBackend` or `rules` must be specified");
    }
    for rule in rules.each() {
        rule.get("host").not_an_ip();
        rule.get("host").format(host);
        if rule.get("http").is_set() {
            rule.get("http.paths").required();
            rule.get("http.paths").each().for_each(validate_route);
        }
    }
    for tls in spec.get("tls").each() {
        tls.get("hosts").each().for_each(|name| name.format(host));
        tls.get("secretName").format(names::dns_subdomain);
    }
    spec.get("ingressClassName").format(names::dns_subdomain);
}

fn host(text: &str) -> Vec<String> {
    // A label stands in for the star, so that the length is still counted.
    let is_wildcard = |rest: &str| names::dns_subdomain(&format!("a.{rest}")).is_empty();
    match text.strip_prefix("*.") {
        _ if !text.contains('*') => names::dns_subdomain(text),
        Some(rest) if is_wildcard(rest) => Vec::new(),
        _ => vec![
            "a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, which must \
             consist of lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character"
                .into(),
        ],
    }
}

fn validate_route(route: Field<'_>) {
    let (path, path_type) = (route.get("path"), route.get("pathType"));
    match path_type.as_str() {
        None => return path_type.missing("pathType must be specified"),
        Some("Exact" | "Prefix") => {
            if !path.text().starts_with('/') {
                path.invalid("must be an absolute path");
            }
            for part in ["//", "/./", "/../", "%2f", "%2F"].iter().filter(|part| path.text().contains(**part)) {
                path.invalid(format_args!("must not contain '{part}'"));
            }
            for end in ["/..", "/."].iter().filter(|end| path.text().ends_with(**end)) {
                path.invalid(format_args!("cannot end with '{end}'"));
            }
        }
        Some("ImplementationSpecific") if path.is_set() && !path.text().starts_with('/') => {
            path.invalid("must be an absolute path");
        }
        Some(_) => path_type.one_of(&["Exact", "ImplementationSpecific", "Prefix"]),
    }
    validate_backend(route.get("backend"));
}

fn validate_backend(backend: Field<'_>) {
    let (resource, service, whole) = (backend.get("resource"), backend.get("service"), backend.holding(&Value::Null));
    match (resource.is_set(), service.is_set()) {
        (true, true) => whole.invalid("cannot set both resource and service backends"),
        (false, false) => whole.invalid("resource or service backend is required"),
        (true, false) => validate_reference(resource),
        (false, true) => {
            service.get("name").required_format(names::dns_1035_label);
            match (service.get("port.name").if_set(), service.get("port.number").if_set()) {
                (Some(_), Some(_)) => whole.invalid("cannot set both port name & port number"),
                (None, None) => whole.missing("port name or number is required"),
                (Some(port), None) | (None, Some(port)) => port.port(),
            }
        }
    }
}

pub(super) fn validate_reference(reference: Field<'_>) {
    reference.get("apiGroup").format(names::dns_subdomain);
    reference.get("kind").required_format(names::path_segment);
    reference.get("name").required_format(names::path_segment);
}
