//! One long-running program, and what it costs.

use std::{
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::usage;

const LOG_LINES_SHOWN: usize = 8;

/// Dropping it kills the program.
pub struct Process {
    pub(super) name: &'static str,
    child: Child,
    /// Its program and arguments.
    words: Vec<OsString>,
    log: PathBuf,
}

impl Process {
    /// Starts `command` in `folder`, which also gets its log.
    pub fn spawn(name: &'static str, command: &mut Command, folder: &Path) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let output = File::create(&log)?;
        let child = command.current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn();
        let child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let words = [command.get_program()].into_iter().chain(command.get_args()).map(OsString::from).collect();
        Ok(Self { name, child, words, log })
    }

    /// Kills it, and returns the command that starts it again, but for any variables.
    pub(super) fn kill(self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    /// Asks it to end, and waits for that.
    pub fn stop(mut self) -> Result<()> {
        kill(Pid::from_raw(self.child.id().try_into()?), Signal::SIGTERM)?;
        Ok(self.child.wait().map(drop)?)
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} stopped ({status})", self.name),
            None => Ok(()),
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn end_of_log(&self) -> String {
        let log = self.log();
        let lines = log.lines().skip(log.lines().count().saturating_sub(LOG_LINES_SHOWN));
        lines.map(|line| format!("\n{}: {line:.300}", self.name)).collect()
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        usage::cpu_time(self.child.id()).with_context(|| format!("cannot read the CPU time of {}", self.name))
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        usage::resident_bytes(self.child.id()).with_context(|| format!("cannot read the memory of {}", self.name))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
