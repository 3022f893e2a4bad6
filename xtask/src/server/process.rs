//! One long-running program, and what it costs.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use nix::{time::ClockId, unistd::Pid};

const LOG_LINES_SHOWN: usize = 8;

/// Dropping it kills the program.
pub struct Process {
    name: &'static str,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command` in `folder`, which also gets its log.
    pub fn spawn(name: &'static str, command: &mut Command, folder: &Path) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let output = File::create(&log)?;
        let child = command.current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn();
        let child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { name, child, log })
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} stopped ({status})", self.name),
            None => Ok(()),
        }
    }

    pub fn end_of_log(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines = log.lines().skip(log.lines().count().saturating_sub(LOG_LINES_SHOWN));
        lines.map(|line| format!("\n{}: {line:.300}", self.name)).collect()
    }

    /// The process's CPU clock counts nanoseconds where `/proc` counts ticks, and includes threads that have ended.
    pub fn cpu_time(&self) -> Result<Duration> {
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.child.id().try_into()?));
        Ok(clock.and_then(ClockId::now).with_context(|| format!("cannot read the CPU time of {}", self.name))?.into())
    }

    /// `smaps_rollup` walks the page tables; the counters in `status` are approximate.
    pub fn resident_bytes(&self) -> Result<u64> {
        let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.child.id())).unwrap_or_default();
        let kibibytes = rollup.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
        let kibibytes = kibibytes.with_context(|| format!("cannot read the memory of {} from /proc", self.name))?;
        Ok(kibibytes.trim().parse::<u64>()? * 1024)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
