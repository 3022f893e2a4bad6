//! Kubernetes's own round-trip files: every stable kind with every field set, as JSON and as protobuf.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use coracle_schema::{Message, json, protobuf};
use serde_json::Value;

use super::Outcome;
use crate::workspace;

const FOLDER: &str = "fixtures/k8s-api-1.34";
const PAIRS: usize = 89;

pub fn convert_both_ways() -> Result<Outcome> {
    let Some(folder) = workspace::shared(FOLDER) else { return Ok(Outcome::Skipped { missing: FOLDER }) };
    let mut names = Vec::new();
    for entry in fs::read_dir(&folder)? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".json").map(String::from));
    }
    names.sort();
    ensure!(names.len() == PAIRS, "{} holds {} pairs, not {PAIRS}", folder.display(), names.len());

    let fault = |name: &String| convert(&folder, name).err().map(|error| format!("{name}: {error:#}"));
    let faults: Vec<_> = names.iter().filter_map(fault).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(Outcome::Passed { summary: format!("{PAIRS} pairs") })
}

fn convert(folder: &Path, name: &str) -> Result<()> {
    let message = message_named(name).context("the schema table lacks this kind")?;
    let json_file = fs::read(folder.join(format!("{name}.json")))?;
    let protobuf_file = fs::read(folder.join(format!("{name}.pb")))?;

    let decoded = protobuf::decode(&protobuf_file, message)?;
    if let Some(difference) = difference(&serde_json::from_slice(&json_file)?, &decoded, "") {
        bail!("from protobuf, {difference}");
    }

    let mut object = json::parse(&json_file)?.value;
    let unknown = message.normalize(&mut object)?;
    ensure!(unknown.is_empty(), "from JSON, these fields are unknown: {}", unknown.join(", "));
    let encoded = protobuf::encode(message, &object);
    let matching = encoded.iter().zip(&protobuf_file).take_while(|(ours, theirs)| ours == theirs).count();
    let lengths = format!("{} bytes for {}", encoded.len(), protobuf_file.len());
    ensure!(encoded == protobuf_file, "from JSON, the protobuf differs at byte {matching} ({lengths})");
    Ok(())
}

/// Files are named `group.version.Kind`.
fn message_named(name: &str) -> Option<&'static Message> {
    let (group_version, kind) = name.rsplit_once('.')?;
    match group_version.rsplit_once('.')? {
        ("core", version) => Message::of_kind(version, kind),
        (group, version) => Message::of_kind(&format!("{group}/{version}"), kind),
    }
}

/// Says where two values first differ, since whole objects are too long to compare by eye.
fn difference(expected: &Value, found: &Value, path: &str) -> Option<String> {
    match (expected, found) {
        (Value::Object(expected), Value::Object(found)) => {
            expected.keys().chain(found.keys()).find_map(|key| match (expected.get(key), found.get(key)) {
                (Some(expected), Some(found)) => difference(expected, found, &format!("{path}.{key}")),
                (Some(_), None) => Some(format!("{path}.{key} is lost")),
                (None, _) => Some(format!("{path}.{key} is invented")),
            })
        }
        (Value::Array(expected), Value::Array(found)) if expected.len() == found.len() => {
            (0..found.len()).find_map(|index| difference(&expected[index], &found[index], &format!("{path}[{index}]")))
        }
        _ => (expected != found).then(|| format!("{path} is {found}, not {expected}")),
    }
}
