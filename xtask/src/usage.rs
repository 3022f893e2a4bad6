//! What a running process has used.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use nix::{time::ClockId, unistd::Pid};

/// The process's CPU clock counts nanoseconds where `/proc` counts ticks, and includes threads that have ended.
pub fn cpu_time(process: u32) -> Result<Duration> {
    Ok(ClockId::pid_cpu_clock_id(Pid::from_raw(process.try_into()?))?.now()?.into())
}

/// `smaps_rollup` walks the page tables; the counters in `status` are approximate.
pub fn resident_bytes(process: u32) -> Result<u64> {
    let rollup = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).context("/proc has no smaps_rollup")?;
    let kibibytes = rollup.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
    Ok(kibibytes.context("smaps_rollup has no Rss")?.trim().parse::<u64>()? * 1024)
}

/// Linux lists each child under the thread that started it.
pub fn children(process: u32) -> Result<Vec<u32>> {
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let listed = fs::read_to_string(thread?.path().join("children")).context("/proc lists no children")?;
        for child in listed.split_whitespace() {
            children.push(child.parse()?);
        }
    }
    Ok(children)
}
