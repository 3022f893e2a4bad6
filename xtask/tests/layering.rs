//! Holds each crate of the workspace to the crates that it may use. Its tests may use any.

use std::process::Command;

use serde_json::Value;

enum MayUse {
    Only(&'static [&'static str]),
    All,
}

/// Crates are named without their `coracle-`.
const LAYERS: &[(&str, MayUse)] = &[
    ("schema", MayUse::Only(&[])),
    ("patch", MayUse::Only(&["schema"])),
    ("pki", MayUse::Only(&[])),
    ("transport", MayUse::Only(&["pki"])),
    ("store", MayUse::Only(&["transport"])),
    ("apiserver", MayUse::Only(&["schema", "patch", "pki", "transport", "store"])),
    ("client", MayUse::Only(&["schema", "transport"])),
    ("runtime", MayUse::Only(&["client"])),
    ("controllers", MayUse::Only(&["client", "runtime", "pki"])),
    ("dns", MayUse::Only(&["client", "runtime"])),
    ("bootstrap", MayUse::Only(&["client", "runtime", "transport", "pki"])),
    ("cluster", MayUse::All),
    ("coracle", MayUse::All),
    ("examples", MayUse::Only(&["client", "runtime"])),
    ("xtask", MayUse::Only(&["schema", "transport", "pki"])),
];

#[test]
fn every_crate_has_a_layer_and_keeps_to_it() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let members = metadata["packages"].as_array().unwrap();
    let is_member = |dependency: &&Value| members.iter().any(|member| member["name"] == dependency["name"]);

    let mut faults = Vec::new();
    for member in members {
        let name = short_name(member);
        match LAYERS.iter().find(|(layer, _)| *layer == name) {
            None => faults.push(format!("{name} has no row in LAYERS")),
            Some((_, MayUse::All)) => {}
            Some((_, MayUse::Only(allowed))) => {
                let dependencies = member["dependencies"].as_array().unwrap().iter().filter(is_member);
                let used = dependencies.filter(|dependency| dependency["kind"] != "dev").map(short_name);
                faults.extend(
                    used.filter(|used| !allowed.contains(used)).map(|used| format!("{name} may not use {used}")),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap().trim_start_matches("coracle-")
}
