//! What a Pod may say on Linux and on Windows.

use coracle_schema::names;

use super::{complaints, each_container, is_word};
use crate::{object::Json, validation::Field};

const HOST_PROCESS: &str = "securityContext.windowsOptions.hostProcess";
const MAX_CREDENTIAL_KIB: usize = 64;
const LINUX_ONLY: [&str; 5] = ["appArmorProfile", "seLinuxOptions", "seccompProfile", "runAsUser", "runAsGroup"];
const LINUX_ONLY_IN_PODS: [&str; 6] = [
    "fsGroup",
    "fsGroupChangePolicy",
    "sysctls",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "seLinuxChangePolicy",
];
const LINUX_ONLY_IN_CONTAINERS: [&str; 5] =
    ["capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"];

pub(super) fn validate(spec: Field<'_>) {
    validate_host_process(spec);
    let Some(os) = spec.get("os").if_set() else { return };
    let refuse = |holder: Field<'_>, fields: &[&str]| {
        fields.iter().for_each(|field| holder.get(field).must_be_unset("cannot be set for a windows pod"));
    };
    match os["name"].text() {
        "" => os.get("name").missing(""),
        "linux" => {
            let refuse = |holder: Field<'_>| {
                let options = holder.get("securityContext.windowsOptions");
                options.must_be_unset("windows options cannot be set for a linux pod");
            };
            refuse(spec);
            each_container(spec, refuse);
        }
        "windows" => {
            refuse(spec, &["hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"]);
            refuse(spec.get("securityContext"), &LINUX_ONLY);
            refuse(spec.get("securityContext"), &LINUX_ONLY_IN_PODS);
            each_container(spec, |container| {
                refuse(container.get("securityContext"), &LINUX_ONLY);
                refuse(container.get("securityContext"), &LINUX_ONLY_IN_CONTAINERS);
            });
        }
        _ => os.holding(&os["name"]).unsupported(&["linux", "windows"]),
    }
}

fn validate_host_process(spec: Field<'_>) {
    let (shared, mut any, mut all) = (spec.at(HOST_PROCESS).as_bool(), false, true);
    each_container(spec, |container| {
        let own = container.get(HOST_PROCESS);
        if let Some(shared) = shared.filter(|shared| own.is_set() && *own != *shared) {
            own.invalid(format_args!("pod hostProcess value must be identical if both are specified, was {shared}"));
        }
        let is_host_process = own.as_bool().or(shared) == Some(true);
        (any, all) = (any || is_host_process, all && is_host_process);
    });
    if any && !all {
        let rule = "If pod contains any hostProcess containers then all containers must be HostProcess containers";
        spec.holding(&"".into()).invalid(rule);
    }
    if any && spec["hostNetwork"] != true {
        let rule = "hostNetwork must be true if pod contains any hostProcess containers";
        spec.get("hostNetwork").holding(&false.into()).invalid(rule);
    }
}

pub(super) fn validate_windows_options(options: Field<'_>) {
    options.get("gmsaCredentialSpecName").format(names::dns_subdomain);
    let credential = options.get("gmsaCredentialSpec");
    if *credential == "" {
        credential.invalid("gmsaCredentialSpec cannot be an empty string");
    } else if credential.text().len() > MAX_CREDENTIAL_KIB << 10 {
        credential.invalid(format_args!("gmsaCredentialSpec size must be under {MAX_CREDENTIAL_KIB} KiB"));
    }
    options.get("runAsUserName").format(user_name);
}

/// `user` or `domain\user`.
fn user_name(name: &str) -> Vec<String> {
    let mut unreadable = complaints([
        (name.is_empty(), "runAsUserName cannot be an empty string"),
        (name.contains(|c: char| c.is_ascii_control()), "runAsUserName cannot contain control characters"),
        (name.matches('\\').count() > 1, "runAsUserName cannot contain more than one backslash"),
    ]);
    if !unreadable.is_empty() {
        unreadable.truncate(1);
        return unreadable;
    }
    let (domain, user) = name.split_once('\\').map_or((None, name), |(domain, user)| (Some(domain), user));
    let has_any = |text: &str, set: &str| text.contains(|c| set.contains(c));
    let is_net_bios =
        |text: &str| (1..=15).contains(&text.chars().count()) && !text.starts_with('.') && !has_any(text, "/:*?\"<>|");
    let is_dns =
        |text: &str| text.to_ascii_lowercase().split('.').all(|label| label.len() < 64 && is_word(label, b"-"));
    complaints([
        (
            domain.is_some_and(|domain| domain.len() >= 256),
            "runAsUserName's Domain length must be under 256 characters",
        ),
        (
            domain.is_some_and(|domain| !is_net_bios(domain) && !is_dns(domain)),
            "runAsUserName's Domain doesn't match the NetBios nor the DNS format",
        ),
        (user.is_empty(), "runAsUserName's User cannot be empty"),
        (user.len() > 104, "runAsUserName's User length must not be longer than 104 characters"),
        (
            !user.is_empty() && user.trim_matches(['.', ' ']).is_empty(),
            "runAsUserName's User cannot contain only periods or spaces",
        ),
        (
            has_any(user, "\"/:;|=,+*?<>@[]"),
            r#"runAsUserName's User cannot contain the following characters: "/\:;|=,+*?<>@[]"#,
        ),
    ])
}
