//! A program that caches every Pod of the cluster in `KUBECONFIG`. It is measured from outside, so all are timed alike.
//!
//! It prints `synced` once its cache is whole, and then answers each line of its input with one of its own:
//!
//! | Request | Answer |
//! |---|---|
//! | `list` | A word for each Pod: its UID, and how many containers and `managedFields` it has, joined by commas |
//! | A number | It gets that many Pods by name, going round those that it listed, and says how many it found |

use std::{num::NonZeroUsize, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

use crate::{usage, wait::PATIENCE};

/// Enough of a Pod to tell that it is the right one, was decoded, and lost its `managedFields`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pod {
    pub uid: String,
    pub containers: usize,
    pub managed_fields: usize,
}

/// Dropping it kills the program.
pub struct Peer {
    child: Child,
    requests: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    pub async fn sync(mut command: Command, kubeconfig: &Path) -> Result<Self> {
        // No proxy, and no tuning of an allocator or a garbage collector, may come from the environment.
        command.env_clear().env("KUBECONFIG", kubeconfig);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (requests, answers) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let mut peer = Self { child, requests, answers: BufReader::new(answers).lines() };
        let greeting = peer.answer().await?;
        ensure!(greeting == "synced", "it said {greeting:?}, and not that it had synced");
        Ok(peer)
    }

    pub async fn list(&mut self) -> Result<Vec<Pod>> {
        let parse = |word: &str| match word.split(',').collect::<Vec<_>>()[..] {
            [uid, containers, managed_fields] => {
                Ok(Pod { uid: uid.into(), containers: containers.parse()?, managed_fields: managed_fields.parse()? })
            }
            _ => bail!("{word:?} does not describe a Pod"),
        };
        self.ask("list").await?.split_whitespace().map(parse).collect()
    }

    /// Returns how many of the reads found a Pod.
    pub async fn read(&mut self, count: NonZeroUsize) -> Result<usize> {
        Ok(self.ask(&count.to_string()).await?.parse()?)
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        usage::cpu_time(self.id()?)
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        usage::resident_bytes(self.id()?)
    }

    fn id(&self) -> Result<u32> {
        self.child.id().context("it stopped")
    }

    async fn ask(&mut self, request: &str) -> Result<String> {
        self.requests.write_all(format!("{request}\n").as_bytes()).await?;
        self.answer().await
    }

    async fn answer(&mut self) -> Result<String> {
        let line = timeout(PATIENCE, self.answers.next_line()).await;
        line.with_context(|| format!("it said nothing for {PATIENCE:?}"))??.context("it stopped")
    }
}
