//! envtest throws a program's output away, so every message also goes to a file.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;

use crate::logging;

pub const DESCRIPTION: &str =
    "$CORACLE_LOG_FILE, or else envtest.log in $XDG_STATE_HOME/coracle or ~/.local/state/coracle";
/// A file that has grown past this is set aside, in place of the one before.
const MAX_BYTES: u64 = 1 << 20;

pub struct Log {
    program: &'static str,
    path: Option<PathBuf>,
}

impl Log {
    pub fn new(program: &'static str) -> Arc<Self> {
        let chosen = env::var_os("CORACLE_LOG_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
        Arc::new(Self { program, path: chosen.or_else(|| Some(crate::folders::state()?.join("envtest.log"))) })
    }

    pub fn install(self: &Arc<Self>) -> Result<()> {
        let level = super::variable("CORACLE_LOG")?.map_or(Ok(LevelFilter::WARN), |level| level.parse());
        let format = tracing_subscriber::fmt().without_time().with_target(false).map_event_format(logging::Lines);
        format.with_max_level(level.context("CORACLE_LOG")?).with_writer(self.clone()).init();
        Ok(())
    }

    /// No level hides it.
    pub fn failure(&self, error: &anyhow::Error) {
        let message = format!("{error:#}");
        let line = if logging::is_json() { logging::json_failure(&message) } else { format!("ERROR {message}") };
        self.record(format!("{line}\n").as_bytes());
    }

    /// One write per message, so that those of suites running side by side do not mingle.
    fn record(&self, message: &[u8]) {
        let origin = format!("{:.3} {}[{}] ", jiff::Timestamp::now(), self.program, std::process::id());
        let origin = if logging::is_json() { "" } else { &origin };
        let line = [origin.as_bytes(), message.trim_ascii_start()].concat();
        let _ = io::stderr().write_all(&line);
        if let Some(path) = &self.path {
            let _ = open(path).and_then(|mut file| file.write_all(&line));
        }
    }
}

impl Write for &Log {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        self.record(message);
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<File> {
    match fs::symlink_metadata(path) {
        Ok(file) if file.is_file() && file.len() > MAX_BYTES => _ = fs::rename(path, path.with_added_extension("old")),
        Ok(_) => {}
        Err(_) => DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?,
    }
    File::options().append(true).create(true).mode(0o600).open(path)
}
