//! The client libraries as someone outside the workspace gets them: by git URL, or as packages.

pub mod transport;

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use super::Outcome;
use crate::{command::Run, workspace};

/// The two libraries and what they need. Every other crate of the workspace belongs to the server.
const LIBRARIES: [&str; 4] = ["coracle-client", "coracle-runtime", "coracle-schema", "coracle-transport"];

/// The features of `k8s-openapi` that stand for the ends of its range.
pub const VERSIONS: [&str; 2] = ["earliest", "latest"];

/// Like a new project, it has no lock file, and so gets the newest of every dependency.
pub async fn depend_by_git(version: &str) -> Result<Outcome> {
    let repository = snapshot().await?;
    // Inside the checkout, cargo would find the workspace's settings.
    let project = TempDir::with_prefix("outsider-")?;
    fs::write(project.path().join("Cargo.toml"), manifest(&repository, version)?)?;
    fs::write(project.path().join("main.rs"), include_str!("program.rs"))?;
    let cargo = || {
        let mut cargo = cargo();
        cargo.current_dir(&project).env_remove("K8S_OPENAPI_ENABLED_VERSION");
        cargo
    };

    let tree = cargo().args(["tree", "--quiet", "--prefix=none", "--target=all"]).read().await?;
    let crates: BTreeSet<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    let ours: Vec<_> = crates.iter().copied().filter(|name| name.starts_with("coracle")).collect();
    ensure!(ours == LIBRARIES, "the libraries bring {ours:?}, and should bring only {LIBRARIES:?}");
    ensure!(!crates.contains("kube-client"), "the libraries bring kube-rs's client");
    cargo().args(["check", "--quiet"]).read().await?;
    Ok(Outcome::Passed { summary: format!("{} crates, none of the server's", crates.len() - 1) })
}

/// Cargo proves each package by building it against the others' packages.
pub async fn package() -> Result<Outcome> {
    // Cargo would reuse the packages that it unpacked in an earlier run, unless the target folder has a new path.
    let scratch = workspace::scratch("package")?;
    let alias = scratch.path().join("target");
    fs::create_dir_all(target())?;
    symlink(target(), &alias)?;
    let mut cargo = cargo();
    cargo.args(["package", "--quiet", "--locked", "--allow-dirty", "--target-dir"]).arg(alias);
    cargo.args(LIBRARIES.map(|name| format!("--package={name}"))).read().await?;
    Ok(Outcome::Passed { summary: LIBRARIES.join(", ") })
}

/// Packaging gives the copy a manifest of its own, which names the libraries by version alone.
pub async fn copy_dns() -> Result<Outcome> {
    const DNS: &str = "coracle-dns";
    let outside = unpack(&[&LIBRARIES[..], &[DNS]].concat()).await?;

    // The packages stand in for a registry. Any other crate of the workspace is nowhere to be found.
    let copy = outside.path().join(unpacked(DNS));
    let patches = LIBRARIES.map(|name| format!("{name}.path = \"../{}\"\n", unpacked(name))).concat();
    let manifest = fs::read_to_string(copy.join("Cargo.toml"))?;
    fs::write(copy.join("Cargo.toml"), format!("{manifest}\n[workspace]\n\n[patch.crates-io]\n{patches}"))?;
    // With the same versions of other crates, it reuses what `package` has built.
    fs::copy(workspace::root().join("Cargo.lock"), copy.join("Cargo.lock"))?;
    cargo().current_dir(copy).env("K8S_OPENAPI_ENABLED_VERSION", "1.34").args(["build", "--quiet"]).read().await?;
    Ok(Outcome::Passed { summary: format!("{DNS} on the packages of {}", LIBRARIES.join(", ")) })
}

/// Packages these crates, and unpacks them side by side outside the checkout.
async fn unpack(crates: &[&str]) -> Result<TempDir> {
    let (packages, outside) = (workspace::scratch("package")?, TempDir::with_prefix("outsider-")?);
    let mut package = cargo();
    package.args(["package", "--quiet", "--locked", "--allow-dirty", "--no-verify", "--target-dir"]);
    package.arg(packages.path()).args(crates.iter().map(|name| format!("--package={name}"))).read().await?;
    for name in crates {
        let archive = packages.path().join("package").join(unpacked(name) + ".crate");
        Command::new("tar").current_dir(&outside).arg("-xzf").arg(archive).read().await?;
    }
    Ok(outside)
}

fn unpacked(name: &str) -> String {
    format!("{name}-{}", env!("CARGO_PKG_VERSION"))
}

fn folder() -> PathBuf {
    workspace::target().join("outsider")
}

fn target() -> PathBuf {
    folder().join("target")
}

fn cargo() -> Command {
    let mut cargo = workspace::cargo();
    cargo.env("CARGO_TARGET_DIR", target()).env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

/// Commits the checkout as it is now to a repository of its own, since cargo would see only what is committed.
pub async fn snapshot() -> Result<PathBuf> {
    let repository = folder().join("coracle.git");
    if repository.exists() {
        fs::remove_dir_all(&repository)?;
    }
    fs::create_dir_all(&repository)?;
    for arguments in [&["init"][..], &["add", "--all"], &["commit", "--message=Snapshot"]] {
        let mut git = Command::new("git");
        // Neither the user's settings nor a surrounding git command may steer this one.
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", workspace::root()).current_dir(workspace::root());
        // The same files then make the same commit, which cargo has already built.
        git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z")));
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@coracle.invalid"]).args(arguments).read().await?;
    }
    Ok(repository)
}

fn manifest(repository: &Path, version: &str) -> Result<String> {
    // A JSON string is a TOML string too.
    let url = serde_json::to_string(&format!("file://{}", repository.to_str().context("the path is not UTF-8")?))?;
    Ok(format!(
        r#"
        [package]
        name = "outsider"
        edition = "2024"

        [workspace]

        [[bin]]
        name = "outsider"
        path = "main.rs"

        [dependencies]
        coracle-client.git = {url}
        coracle-runtime.git = {url}
        k8s-openapi = {{ version = "0.29", features = ["{version}"] }}
        tokio = {{ version = "1", features = ["macros", "rt"] }}
        "#
    ))
}
