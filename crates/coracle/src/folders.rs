//! Where the command keeps things, by the XDG base directory specification.

use std::{env, path::PathBuf};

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
