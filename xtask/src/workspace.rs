//! Where things are in and around the checkout, and building its binaries.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::command::Run;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A path in the folder beside the checkout, which a clone may lack.
pub fn shared(path: &str) -> Option<PathBuf> {
    Some(root().parent()?.join("shared").join(path)).filter(|path| path.exists())
}

/// A folder that is removed when dropped. The system's temporary folder may be in memory, where a sync is free.
pub fn scratch(purpose: &str) -> Result<TempDir> {
    let parent = target().join("scratch");
    fs::create_dir_all(&parent)
        .and_then(|()| TempDir::with_prefix_in(format!("{purpose}-"), &parent))
        .with_context(|| format!("cannot make a folder in {}", parent.display()))
}

/// Ignored by git.
pub fn target() -> PathBuf {
    root().join("target")
}

/// `go`, in the module that holds our Go programs.
pub fn go() -> Command {
    let mut go = Command::new("go");
    go.current_dir(root().join("xtask/go"));
    go
}

#[derive(Clone, Copy)]
pub enum Profile {
    Debug,
    Release,
}

/// Builds the binary that is named after `package`, and returns its path.
pub async fn build(package: &str, profile: Profile) -> Result<PathBuf> {
    let profile = match profile {
        Profile::Debug => "dev",
        Profile::Release => "release",
    };
    eprintln!("building {package} ({profile})");
    let mut cargo = cargo();
    cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics"]);
    let messages = cargo.args(["--package", package, "--bin", package, "--profile", profile]).read().await?;
    let executable = |line| Some(PathBuf::from(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?));
    messages.lines().rev().find_map(executable).with_context(|| format!("cargo built no binary for {package}"))
}

/// `cargo`, at the root of the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    // `cargo run` describes xtask in these. Build scripts that watch them, as ring's does, would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}
