//! What Linux says of this process. Elsewhere these metrics are absent.

use std::fs;

use super::text::Page;

/// Linux reports times in these units, whatever its own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn write(page: &mut Page) {
    let [stat, status, limits, system] = ["self/stat", "self/status", "self/limits", "stat"]
        .map(|name| fs::read_to_string(format!("/proc/{name}")).ok());
    // Fields are numbered as in proc(5). The second is the program's name, which may hold spaces.
    let seconds = |field: usize| {
        let ticks: f64 = stat.as_ref()?.rsplit_once(") ")?.1.split(' ').nth(field - 3)?.parse().ok()?;
        Some(ticks / TICKS_PER_SECOND)
    };
    let after = |text: &Option<String>, name: &str| -> Option<f64> {
        text.as_ref()?.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    if let Some((user, kernel)) = seconds(14).zip(seconds(15)) {
        page.counter("process_cpu_seconds_total", "User and system CPU time").value(&[], user + kernel);
    }
    let bytes = |name| after(&status, name).map(|kibibytes| kibibytes * 1024.0);
    let started = after(&system, "btime").zip(seconds(22)).map(|(boot, since)| boot + since);
    let open = fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as f64);
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Resident memory", bytes("VmRSS:")),
        ("process_virtual_memory_bytes", "Virtual memory", bytes("VmSize:")),
        ("process_start_time_seconds", "When the process started, in Unix time", started),
        ("process_open_fds", "Open file descriptors", open),
        ("process_max_fds", "The limit on open file descriptors", after(&limits, "Max open files")),
    ] {
        if let Some(value) = value {
            page.gauge(name, help).value(&[], value);
        }
    }
}
