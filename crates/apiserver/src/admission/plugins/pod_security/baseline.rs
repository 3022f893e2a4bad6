//! The baseline standard. Each allowance has the minor version in which it began.

use std::collections::BTreeSet;

use serde_json::Value;

use super::findings::{Findings, joined, listed, named, plural, uses};
use crate::object::{Json, Object};

const CAPABILITIES: &str =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const SYSCTLS: [(&str, u32); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];
const SELINUX_TYPES: [(&str, u32); 5] =
    [("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

/// Under the restricted standard, the checks that it has stricter forms of are left to it.
pub(super) fn check(findings: &mut Findings<'_>, is_restricted: bool) {
    let (spec, minor) = (findings.spec, findings.minor);
    app_armor(findings);
    if !is_restricted || minor < 22 {
        let is_default = |name: &Value| CAPABILITIES.split(' ').any(|known| name == known);
        findings.add("non-default capabilities", added_capabilities(findings, is_default));
    }
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| spec[field] == true);
    findings.add("host namespaces", joined(shared.map(|field| format!("{field}=true")), ", "));
    if !is_restricted {
        findings.add(
            "hostPath volumes",
            named("volume", spec["volumes"].items().iter().filter(|volume| volume["hostPath"].is_object())),
        );
    }
    findings.add(
        "hostPort",
        used(findings, "hostPort", |container| {
            container["ports"].items().iter().map(|port| &port["hostPort"]).collect()
        }),
    );
    if minor >= 34 {
        findings.add("probe or lifecycle host", used(findings, "probe or lifecycle host", probe_hosts));
    }
    let privileged = findings.containers_with("privileged", |setting| setting == true);
    findings.add("privileged", privileged.map(|who| format!("{who} must not set securityContext.privileged=true")));
    let is_unmasked = |setting: &Value| !setting.is_null() && setting != "Default";
    let (_, mounts) = listed(findings.settings("procMount").filter(|setting| is_unmasked(setting)));
    let unmasked = findings.containers_with("procMount", is_unmasked);
    findings.add("procMount", unmasked.map(|who| format!("{who} must not set securityContext.procMount to {mounts}")));
    selinux(findings);
    if !is_restricted && minor >= 19 {
        findings.add("seccompProfile", unconfined_seccomp(findings));
    }
    let sysctls = findings.pod_setting("sysctls").items().iter().map(|sysctl| sysctl["name"].text());
    findings.add(
        "forbidden sysctls",
        joined(sysctls.filter(|name| !is_allowed(&SYSCTLS, name, minor)).map(String::from), ", "),
    );
    let host_process = findings.setters("windowsOptions.hostProcess", |setting| setting == true);
    findings.add(
        "hostProcess",
        host_process.map(|who| format!("{who} must not set securityContext.windowsOptions.hostProcess=true")),
    );
}

fn is_allowed(allowances: &[(&str, u32)], name: &str, minor: u32) -> bool {
    allowances.iter().any(|(allowed, since)| *allowed == name && minor >= *since)
}

fn is_unconfined(profile: &Value) -> bool {
    !matches!(profile.as_str(), None | Some("RuntimeDefault" | "Localhost"))
}

pub(super) fn unconfined_seccomp(findings: &Findings<'_>) -> Option<String> {
    let path = "seccompProfile.type";
    let (_, types) =
        listed(findings.settings(path).chain([findings.pod_setting(path)]).filter(|profile| is_unconfined(profile)));
    Some(format!("{} must not set securityContext.{path} to {types}", findings.setters(path, is_unconfined)?))
}

pub(super) fn added_capabilities(findings: &Findings<'_>, is_allowed: impl Fn(&Value) -> bool) -> Option<String> {
    let who = findings.containers_with("capabilities.add", |added| !added.items().iter().all(&is_allowed))?;
    let (_, names) =
        listed(findings.settings("capabilities.add").flat_map(Value::items).filter(|name| !is_allowed(name)));
    Some(format!("{who} must not include {names} in securityContext.capabilities.add"))
}

/// Such as `container "a" uses hostPorts 80, 81`.
fn used(findings: &Findings<'_>, noun: &str, values_of: fn(&Value) -> Vec<&Value>) -> Option<String> {
    let is_set = |value: &&Value| !value.is_null();
    let who = named("container", findings.containers().filter(|container| values_of(container).iter().any(is_set)))?;
    let (count, values) = listed(findings.containers().flat_map(values_of).filter(is_set));
    Some(format!("{who} {} {} {values}", uses(&who), plural(noun, count)))
}

fn probe_hosts(container: &Value) -> Vec<&Value> {
    let handlers = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"]
        .map(|path| container.at(path));
    handlers.into_iter().flat_map(|handler| [handler.at("httpGet.host"), handler.at("tcpSocket.host")]).collect()
}

fn app_armor(findings: &mut Findings<'_>) {
    let path = "appArmorProfile.type";
    let is_lax = |(key, value): &(&String, &Value)| {
        key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && !matches!(value.text(), "" | "runtime/default")
            && !value.text().starts_with("localhost/")
    };
    let annotations: Vec<_> = findings.pod.meta()["annotations"]
        .entries()
        .filter(is_lax)
        .map(|(key, value)| format!("\"{key}={value}\""))
        .collect();
    let types = findings.settings(path).chain([findings.pod_setting(path)]).filter(|profile| is_unconfined(profile));
    let who = findings
        .setters(path, is_unconfined)
        .into_iter()
        .chain((!annotations.is_empty()).then(|| plural("annotation", annotations.len())));
    let values: Vec<_> = BTreeSet::from_iter(types.map(Value::to_string)).into_iter().chain(annotations).collect();
    let details =
        joined(who, " and ").map(|who| format!("{who} must not set AppArmor profile type to {}", values.join(", ")));
    findings.add(plural("forbidden AppArmor profile", values.len()), details);
}

fn selinux(findings: &mut Findings<'_>) {
    let (path, minor) = ("seLinuxOptions", findings.minor);
    let has_bad_type = |options: &Value| !is_allowed(&SELINUX_TYPES, options["type"].text(), minor);
    let all: Vec<_> = findings.settings(path).chain([findings.pod_setting(path)]).collect();
    let (count, types) = listed(all.iter().filter(|options| has_bad_type(options)).map(|options| &options["type"]));
    let set = ["user", "role"].into_iter().filter(|field| all.iter().any(|options| !options[field].is_null()));
    let parts = (count > 0)
        .then(|| format!("{} {types}", plural("type", count)))
        .into_iter()
        .chain(set.map(|field| format!("{field} may not be set")));
    let who = findings
        .setters(path, |options| has_bad_type(options) || !options["user"].is_null() || !options["role"].is_null());
    findings.add(
        path,
        who.zip(joined(parts, "; "))
            .map(|(who, what)| format!("{who} set forbidden securityContext.seLinuxOptions: {what}")),
    );
}
