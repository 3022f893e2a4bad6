//! Where the command keeps things, by the XDG base directory specification.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

/// A cluster's folder: that of `--dir`, or else the default.
pub fn of_cluster(given: Option<PathBuf>) -> Result<PathBuf> {
    let folder = given.or_else(state).context("HOME is not set; give a folder with --dir")?;
    refuse_file(&folder)?;
    Ok(folder)
}

/// Of a file that is in a folder's way, the system says only that it exists.
pub fn refuse_file(folder: &Path) -> Result<()> {
    match folder.ancestors().find(|path| path.exists()) {
        Some(path) if !path.is_dir() => bail!("{path:?} is not a folder; choose another path"),
        _ => Ok(()),
    }
}

pub fn state() -> Option<PathBuf> {
    under("XDG_STATE_HOME", ".local/state")
}

pub fn cache() -> Option<PathBuf> {
    under("XDG_CACHE_HOME", ".cache")
}

fn under(variable: &str, default: &str) -> Option<PathBuf> {
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(default)))?.join("coracle"))
}
