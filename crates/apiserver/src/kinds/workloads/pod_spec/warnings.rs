//! What is allowed in a Pod, but unlikely to do what its author wants.

use std::collections::{HashMap, HashSet};

use coracle_schema::names;
use serde_json::Value;

use super::{
    annotations::{APP_ARMOR, CONTAINER_SECCOMP, POD_SECCOMP, app_armor_profile, has_profiles},
    each_container,
    scheduling::{POD_AFFINITIES, PREFERRED, REQUIRED},
};
use crate::{object::Json, validation::Field};

/// How many earlier ports or files each is compared with, so that the work stays linear.
const MAX_COMPARED: usize = 32;
/// Past this, more would only let a small request make a huge reply.
const MAX_WARNINGS: usize = 256;
const RETIRED_SOURCES: [(&str, &str); 9] = [
    ("photonPersistentDisk", "v1.11, non-functional in v1.16+"),
    ("gitRepo", "v1.11, and disabled by default in v1.33+"),
    ("scaleIO", "v1.16, non-functional in v1.22+"),
    ("flocker", "v1.22, non-functional in v1.25+"),
    ("storageos", "v1.22, non-functional in v1.25+"),
    ("quobyte", "v1.22, non-functional in v1.25+"),
    ("glusterfs", "v1.25, non-functional in v1.26+"),
    ("cephfs", "v1.28, non-functional in v1.31+"),
    ("rbd", "v1.28, non-functional in v1.31+"),
];

pub(crate) fn node_label_deprecation(key: &str) -> Option<&'static str> {
    Some(match key {
        "beta.kubernetes.io/arch" => r#"deprecated since v1.14; use "kubernetes.io/arch" instead"#,
        "beta.kubernetes.io/os" => r#"deprecated since v1.14; use "kubernetes.io/os" instead"#,
        "beta.kubernetes.io/instance-type" => {
            r#"deprecated since v1.17; use "node.kubernetes.io/instance-type" instead"#
        }
        "failure-domain.beta.kubernetes.io/region" => {
            r#"deprecated since v1.17; use "topology.kubernetes.io/region" instead"#
        }
        "failure-domain.beta.kubernetes.io/zone" => {
            r#"deprecated since v1.17; use "topology.kubernetes.io/zone" instead"#
        }
        "app.kubernetes.io/created-by" => "deprecated since v1.9",
        "scheduler.alpha.kubernetes.io/preferAvoidPods" => "deprecated since v1.22; use Taints and Tolerations instead",
        "node-role.kubernetes.io/master" => r#"use "node-role.kubernetes.io/control-plane" instead"#,
        _ => return None,
    })
}

/// `holder` is a Pod or a template.
pub(crate) fn warn(holder: Field<'_>, warnings: &mut Vec<String>) {
    let spec = holder.get("spec");
    warn_of_placement(spec, warnings);
    if let Some(annotations) = holder.get("metadata.annotations").if_set() {
        warn_of_annotations(annotations, spec, holder["kind"] == "Pod", warnings);
    }
    spec.get("volumes").each().for_each(|volume| warn_of_volume(volume, warnings));
    for (list, key) in [("hostAliases", "ip"), ("imagePullSecrets", "name")] {
        let mut seen = HashSet::new();
        for item in spec.get(list).each() {
            let (field, text) = (item.get(key), item[key].text());
            if !seen.insert(text.to_owned()) {
                warnings.push(format!("{field}: duplicate {key} {text:?}"));
            }
            if text.is_empty() {
                warnings.push(format!("{field}: invalid empty {key} \"\""));
            }
        }
    }
    warn_of_fractional_bytes(spec.get("overhead"), warnings);
    each_container(spec, |container| {
        warn_of_fractional_bytes(container.get("resources.limits"), warnings);
        warn_of_fractional_bytes(container.get("resources.requests"), warnings);
        warn_of_hidden_variables(container.get("env"), warnings);
    });
    warn_of_ports(spec, warnings);
    let grace_period = spec.get("terminationGracePeriodSeconds");
    if grace_period.int() < 0 {
        warnings.push(format!("{grace_period}: must be >= 0; negative values are invalid and will be treated as 1"));
    }
    warnings.extend(spec.get("dnsConfig.nameservers").each().filter_map(|address| address.ip_warning()));
    warnings.extend(spec.get("hostAliases").each().filter_map(|alias| alias.get("ip").ip_warning()));
    warnings.truncate(MAX_WARNINGS);
}

fn warn_of_placement(spec: Field<'_>, warnings: &mut Vec<String>) {
    let of_label =
        |key: Field<'_>| node_label_deprecation(key.text()).map(|why| format!("{key}: {} is {why}", key.text()));
    let of_selector = |term: Field<'_>| {
        let selector = term.get("labelSelector");
        (!selector.is_set()).then(|| format!("{selector}: a null labelSelector results in matching no pod"))
    };
    for (key, entry) in spec.get("nodeSelector").each_entry() {
        warnings.extend(node_label_deprecation(key).map(|why| format!("{entry}: {why}")));
    }
    let affinity = spec.get("affinity");
    let nodes = affinity.get("nodeAffinity");
    let mut of_term = |term: Field<'_>| {
        for requirement in term.get("matchExpressions").each() {
            warnings.extend(of_label(requirement.get("key")));
            for value in requirement.get("values").each() {
                let complaints = names::label_value(value.text());
                warnings.extend(complaints.iter().map(|why| format!("{value}: {} is invalid, {why}", value.text())));
            }
        }
    };
    nodes.get(REQUIRED).get("nodeSelectorTerms").each().for_each(&mut of_term);
    nodes.get(PREFERRED).each().for_each(|term| of_term(term.get("preference")));
    for constraint in spec.get("topologySpreadConstraints").each() {
        warnings.extend(of_label(constraint.get("topologyKey")).into_iter().chain(of_selector(constraint)));
    }
    for pods in POD_AFFINITIES.map(|name| affinity.get(name)) {
        warnings.extend(pods.get(REQUIRED).each().filter_map(of_selector));
        warnings.extend(pods.get(PREFERRED).each().filter_map(|term| of_selector(term.get("podAffinityTerm"))));
    }
}

fn warn_of_annotations(annotations: Field<'_>, spec: Field<'_>, is_pod: bool, warnings: &mut Vec<String>) {
    const SECCOMP: &str = "non-functional in v1.27+";
    let mut replaced = |key: &str, state: &str, field: &str| {
        if let Some(annotation) = annotations.key(key).if_set() {
            warnings.push(format!("{annotation}: {state}; use the {field:?} field instead"));
        }
    };
    replaced("scheduler.alpha.kubernetes.io/critical-pod", "non-functional in v1.16+", "priorityClassName");
    replaced("security.alpha.kubernetes.io/sysctls", "non-functional in v1.11+", "sysctls");
    replaced("security.alpha.kubernetes.io/unsafe-sysctls", "non-functional in v1.11+", "sysctls");
    if !has_profiles(&annotations) {
        return;
    }
    if spec.at("securityContext.seccompProfile").is_null() {
        replaced(POD_SECCOMP, SECCOMP, "seccompProfile");
    }
    each_container(spec, |container| {
        let (name, context) = (container["name"].text(), &container["securityContext"]);
        if context["seccompProfile"].is_null() {
            replaced(&format!("{CONTAINER_SECCOMP}{name}"), SECCOMP, "seccompProfile");
        }
        let key = format!("{APP_ARMOR}{name}");
        let named = app_armor_profile(annotations[&key].text());
        // A new Pod has had the annotation copied to the field, so the field does not show who wrote it.
        if (is_pod || context["appArmorProfile"].is_null())
            && named.as_ref() != Some(spec.at("securityContext.appArmorProfile"))
        {
            replaced(&key, "deprecated since v1.30", "appArmorProfile");
        }
    });
}

fn warn_of_volume(volume: Field<'_>, warnings: &mut Vec<String>) {
    for (source, history) in RETIRED_SOURCES.iter().filter(|(source, _)| !volume.value.at(source).is_null()) {
        let shown = if *source == "storageos" { "storageOS" } else { source };
        warnings.push(format!("{}: deprecated in {history}", volume.get(shown)));
    }
    warn_of_claim(volume.get("ephemeral.volumeClaimTemplate"), warnings);
    let projections = volume.at("projected.sources").items();
    for _ in projections.iter().filter(|source| source.entries().next().is_none()) {
        warnings.push(format!("volume {} (Projected) has no sources provided", volume["name"]));
    }
    let is_projected = !projections.is_empty();
    let holders = if is_projected { projections } else { std::slice::from_ref(volume.value) };
    let files: Vec<_> = holders.iter().flat_map(files).take(MAX_COMPARED).collect();
    let is_within =
        |inner: &str, outer| inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    for (index, (path, source)) in files.iter().enumerate() {
        if warnings.len() > MAX_WARNINGS {
            break;
        }
        for (earlier, other) in
            files[..index].iter().filter(|(other, _)| is_within(path, other) || is_within(other, path))
        {
            let name = &volume["name"];
            warnings.push(match is_projected {
                true => format!(
                    "volume {name} (Projected): overlapping paths: {path:?} ({}) with {earlier:?} ({})",
                    describe(source),
                    describe(other)
                ),
                false => format!("volume {name} ({}): overlapping paths: {path:?} with {earlier:?}", describe(source)),
            });
        }
    }
}

/// The path of each file of a volume or a projection, with that holder.
fn files(holder: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let listed = ["configMap", "secret", "downwardAPI"].into_iter().flat_map(|kind| holder[kind]["items"].items());
    let all = listed.chain(holder.get("serviceAccountToken"));
    all.map(move |file| (file["path"].text().trim_end_matches('/'), holder))
}

fn describe(holder: &Value) -> String {
    match (holder.get("configMap"), holder.get("secret")) {
        (Some(source), _) => format!("ConfigMap {}", source["name"]),
        (_, Some(source)) => format!("Secret {}", source.get("secretName").unwrap_or(&source["name"])),
        _ if holder["downwardAPI"].is_object() => "DownwardAPI".into(),
        _ => "ServiceAccountToken".into(),
    }
}

pub(crate) fn warn_of_claim(claim: Field<'_>, warnings: &mut Vec<String>) {
    warn_of_fractional_bytes(claim.get("spec.resources.requests"), warnings);
    warn_of_fractional_bytes(claim.get("spec.resources.limits"), warnings);
}

fn warn_of_fractional_bytes(amounts: Field<'_>, warnings: &mut Vec<String>) {
    for amount in ["memory", "ephemeral-storage", "storage"].map(|name| amounts.key(name)) {
        if amount.is_fractional() {
            warnings.push(format!("{amount}: fractional byte value {} is invalid, must be an integer", amount.value));
        }
    }
}

fn warn_of_hidden_variables(variables: Field<'_>, warnings: &mut Vec<String>) {
    let mut seen = HashSet::new();
    for variable in variables.each().filter(|variable| !seen.insert(variable.value["name"].text())) {
        let (reference, value) = (format!("$({})", variable["name"].text()), variable["value"].text());
        if value == reference || !value.contains(&reference) {
            let name = &variable["name"];
            warnings.push(format!(
                "{variable}: hides previous definition of {name}, which may be dropped when using apply"
            ));
        }
    }
}

fn warn_of_ports(spec: Field<'_>, warnings: &mut Vec<String>) {
    let (mut numbered, mut named) = (HashMap::<_, Vec<(String, i64, String)>>::new(), HashMap::new());
    each_container(spec, |container| {
        for port in container.get("ports").each() {
            let (address, host_port) = (port["hostIP"].text(), port["hostPort"].int());
            let (number, protocol, name) = (port["containerPort"].int(), port["protocol"].text(), port["name"].text());
            if !address.is_empty() && host_port == 0 {
                warnings.push(format!(
                    "{port}: hostIP set without hostPort: {{Name:{name} HostPort:0 ContainerPort:{number} \
                     Protocol:{protocol} HostIP:{address}}}"
                ));
            }
            let earlier = numbered.entry((number, protocol.to_owned())).or_default();
            for (other_address, other_port, other) in earlier.iter().take(MAX_COMPARED) {
                let clash = match host_port == *other_port {
                    _ if warnings.len() > MAX_WARNINGS => break,
                    true if address == other_address => "duplicate",
                    _ if host_port == 0 || *other_port == 0 => "overlapping",
                    true if address.is_empty() != other_address.is_empty() => "dangerously ambiguous",
                    _ => continue,
                };
                warnings.push(format!("{port}: {clash} port definition with {other}"));
            }
            let place = port.to_string();
            earlier.push((address.into(), host_port, place.clone()));
            if let Some(other) = named.get(name) {
                warnings.push(format!(
                    "{port}: duplicate port name {name:?} with {other}, services and probes that select ports by name \
                     will use {other}"
                ));
            } else if !name.is_empty() {
                named.insert(name.to_owned(), place);
            }
        }
    });
}
