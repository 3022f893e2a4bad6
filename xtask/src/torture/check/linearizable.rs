//! Handing the history of each key to Porcupine. The model is in `xtask/linearizable`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::Changes;
use crate::{
    command::Run,
    torture::history::{History, List, Operation, Outcome, Request, Revision, Time, WriteId},
    workspace,
};

pub struct Porcupine(PathBuf);

#[derive(Debug, PartialEq, Deserialize)]
pub enum Verdict {
    Ok,
    Illegal,
    /// It ran out of time.
    Unknown,
}

/// The model's `operation`.
#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    client: usize,
    call: Time,
    r#return: Time,
    verb: &'static str,
    expected: Revision,
    outcome: &'static str,
    write: WriteId,
    revision: Revision,
    listed_at: Revision,
}

impl Porcupine {
    pub async fn build(folder: &Path) -> Result<Self> {
        let program = folder.join("linearizable");
        let mut go = Command::new("go");
        go.current_dir(workspace::root().join("xtask/linearizable"));
        go.args(["build", "-buildvcs=false", "-o"]).arg(&program).run().await?;
        Ok(Self(program))
    }

    /// Judges one key, or all. Its input, and a drawing of each key that fails, go in `folder`.
    pub async fn judge(
        &self,
        history: &History,
        changes: &Changes,
        only: Option<&str>,
        folder: &Path,
    ) -> Result<BTreeMap<String, Verdict>> {
        let keys: BTreeSet<_> = history.operations.iter().map(|operation| &*operation.key).collect();
        let entries = |key| {
            let operations = history.operations.iter().filter(|operation| operation.key == key);
            let reads = history.lists.iter().filter(|list| list.is_current).map(|list| read(list, key));
            operations.filter_map(|operation| entry(operation, changes)).chain(reads).collect::<Vec<_>>()
        };
        let chosen = keys.into_iter().filter(|key| only.is_none_or(|only| only == *key));
        let input = folder.join("porcupine.json");
        fs::write(&input, serde_json::to_vec(&chosen.map(|key| (key, entries(key))).collect::<BTreeMap<_, _>>())?)?;
        Ok(serde_json::from_str(&Command::new(&self.0).arg(input).arg(folder).read().await?)?)
    }
}

/// `None` if it changed nothing and learned nothing.
fn entry(operation: &Operation, changes: &Changes) -> Option<Entry> {
    let Operation { span, request, outcome, .. } = operation;
    let (verb, expected) = match *request {
        Request::Create { .. } => ("create", None),
        Request::Update { expected, .. } => ("update", expected),
        Request::Delete { expected } => ("delete", expected),
        Request::Get => ("read", None),
    };
    let expected = expected.unwrap_or(0);
    let entry = Entry { client: span.client, call: span.call, r#return: span.end, verb, expected, ..Entry::default() };
    // A write that anyone saw had taken effect by then, whatever its own client was told, and whenever.
    if let Some(write) = request.write()
        && let Some(seen) = changes.sighting(write)
    {
        return Some(Entry {
            outcome: "done",
            write,
            revision: seen.revision.unwrap_or(0),
            r#return: seen.first,
            ..entry
        });
    }
    match outcome {
        Outcome::Done(version) => {
            Some(Entry { outcome: "done", write: version.write, revision: version.revision, ..entry })
        }
        Outcome::Missing => Some(Entry { outcome: "missing", ..entry }),
        Outcome::Conflict => Some(Entry { outcome: "conflict", ..entry }),
        Outcome::Unknown(_) if operation.is_unknown_write() => Some(Entry { outcome: "unknown", ..entry }),
        Outcome::Unknown(_) | Outcome::Refused(_) => None,
    }
}

fn read(List { span, revision, items, .. }: &List, key: &str) -> Entry {
    let entry = Entry {
        client: span.client,
        call: span.call,
        r#return: span.end,
        verb: "read",
        listed_at: *revision,
        ..Entry::default()
    };
    match items.get(key) {
        Some(version) => Entry { outcome: "done", write: version.write, revision: version.revision, ..entry },
        None => Entry { outcome: "missing", ..entry },
    }
}
