//! Security contexts, and the host's namespaces.

use std::collections::HashSet;

use serde_json::Value;

use super::{each_container, files::descending_path, is_word, operating_system::validate_windows_options};
use crate::{object::Json, validation::Field};

const PROFILE_TYPES: [&str; 3] = ["Localhost", "RuntimeDefault", "Unconfined"];
const MAX_SYSCTL_NAME: usize = 253;
const MAX_PROFILE_NAME: usize = 4095;
const IPC_SYSCTLS: [&str; 10] = [
    "kernel.sem",
    "kernel.shm",
    "kernel.shmall",
    "kernel.shmmax",
    "kernel.shmmni",
    "kernel.shm_rmid_forced",
    "kernel.msg",
    "kernel.msgmax",
    "kernel.msgmnb",
    "kernel.msgmni",
];

/// Of a user or a group.
pub(crate) fn validate_id(id: Field<'_>) {
    id.between(0, i32::MAX.into());
}

pub(super) fn validate_pod(spec: Field<'_>) {
    let context = spec.get("securityContext");
    validate_common(context);
    validate_id(context.get("fsGroup"));
    context.get("supplementalGroups").each().for_each(validate_id);
    if spec["shareProcessNamespace"] == true && spec["hostPID"] == true {
        let sharing = context.get("shareProcessNamespace").holding(&Value::Bool(true));
        sharing.invalid("ShareProcessNamespace and HostPID cannot both be enabled");
    }
    validate_sysctls(context.get("sysctls"), &spec);
    context.get("fsGroupChangePolicy").one_of(&["Always", "OnRootMismatch"]);
    context.get("supplementalGroupsPolicy").one_of(&["Merge", "Strict"]);
    context.get("seLinuxChangePolicy").one_of(&["Recursive"]);
    if spec["hostUsers"] == false {
        const REFUSAL: &str = "when `hostUsers` is false";
        for (field, blamed) in [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")] {
            spec.get(blamed).holding(&spec[field]).must_be_unset(REFUSAL);
        }
        each_container(spec, |container| container.get("volumeDevices").must_be_unset(REFUSAL));
    }
}

pub(super) fn validate_container(context: Field<'_>, spec: &Value) {
    if !context.is_set() {
        return;
    }
    validate_common(context);
    let proc_mount = context.get("procMount");
    proc_mount.one_of(&["Default", "Unmasked"]);
    if *proc_mount == "Unmasked" && spec["hostUsers"] != false {
        proc_mount.invalid("`hostUsers` must be false to use `Unmasked`");
    }
    if context["allowPrivilegeEscalation"] == false {
        if context["privileged"] == true {
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true");
        }
        if context.at("capabilities.add").items().iter().any(|capability| capability == "CAP_SYS_ADMIN") {
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN");
        }
    }
}

fn validate_common(context: Field<'_>) {
    validate_id(context.get("runAsUser"));
    validate_id(context.get("runAsGroup"));
    if let Some(profile) = context.get("seccompProfile").if_set() {
        validate_seccomp(profile);
    }
    validate_windows_options(context.get("windowsOptions"));
    if let Some(profile) = context.get("appArmorProfile").if_set() {
        validate_app_armor(profile);
    }
}

fn validate_seccomp(profile: Field<'_>) {
    let local = profile.get("localhostProfile");
    match profile.get("type") {
        kind if kind.is_blank() => kind.missing("type is required when seccompProfile is set"),
        kind => kind.one_of(&PROFILE_TYPES),
    }
    match (profile["type"] == "Localhost", local.is_set()) {
        (true, false) => local.missing("must be set when seccomp type is Localhost"),
        (false, true) => local.invalid("can only be set when seccomp type is Localhost"),
        _ => local.format(descending_path),
    }
}

pub(crate) fn validate_app_armor(profile: Field<'_>) {
    let (kind, local) = (profile.get("type"), profile.get("localhostProfile"));
    match kind.text() {
        "" => kind.missing("type is required when appArmorProfile is set"),
        "Localhost" if local.is_blank() => local.missing("must be set when AppArmor type is Localhost"),
        "Localhost" if local.text().trim() != local.text() => local.invalid("must not be padded with whitespace"),
        "Localhost" => local.max_bytes(MAX_PROFILE_NAME),
        "RuntimeDefault" | "Unconfined" if local.is_set() => {
            local.invalid("can only be set when AppArmor type is Localhost");
        }
        _ => kind.one_of(&PROFILE_TYPES),
    }
}

fn validate_sysctls(sysctls: Field<'_>, spec: &Value) {
    const SEGMENT: &str = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?";
    let mut seen = HashSet::new();
    for sysctl in sysctls.each() {
        let Some(name) = sysctl.get("name").required() else { continue };
        if name.text().len() <= MAX_SYSCTL_NAME && name.text().split(['.', '/']).all(|part| is_word(part, b"-_")) {
            name.unique(&mut seen);
        } else {
            name.invalid(format_args!(
                r"must have at most {MAX_SYSCTL_NAME} characters and match regex ^({SEGMENT}[\./])*{SEGMENT}$"
            ));
        }
        let dotted = name.text().replace('/', ".");
        if spec["hostNetwork"] == true && dotted.starts_with("net.") {
            name.invalid("may not be specified when 'hostNetwork' is true");
        } else if spec["hostIPC"] == true && (IPC_SYSCTLS.contains(&&*dotted) || dotted.starts_with("fs.mqueue.")) {
            name.invalid("may not be specified when 'hostIPC' is true");
        }
    }
}
