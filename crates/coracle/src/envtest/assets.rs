//! `coracle envtest`: the folder of links that `KUBEBUILDER_ASSETS` names.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Args;

const KUBECTL: &str = "kubectl";

/// Print a folder in which Coracle stands in for envtest's etcd and kube-apiserver
#[derive(Args)]
#[command(after_help = "Examples:
  KUBEBUILDER_ASSETS=$(coracle envtest) go test ./...
  CORACLE_CONTROLLERS=deletion KUBEBUILDER_ASSETS=$(coracle envtest) go test ./...")]
pub struct Envtest {
    /// Where to put the links [default: a folder in $XDG_CACHE_HOME/coracle, or ~/.cache/coracle]
    dir: Option<PathBuf>,
}

impl Envtest {
    pub fn link(self) -> Result<ExitCode> {
        let own = env::current_exe().context("cannot find this program's own file")?;
        let folder = self.dir.or_else(|| default_folder(&own)).context("HOME is not set; name a folder")?;
        // `go test` runs each package in its own folder.
        let folder = std::path::absolute(folder)?;
        crate::folders::refuse_file(&folder)?;
        let links = super::PROGRAMS.map(|program| folder.join(program.name));
        for link in &links {
            ensure!(is_replaceable(link, &own), "{link:?} is not a link to Coracle; remove it, or name another folder");
        }
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
        links.iter().try_for_each(|link| point(link, &own))?;
        if let Some(kubectl) = find_kubectl().filter(|_| !folder.join(KUBECTL).exists()) {
            point(&folder.join(KUBECTL), &kubectl)?;
        }
        let line = [folder.as_os_str().as_encoded_bytes(), b"\n"].concat();
        io::stdout().write_all(&line).context("cannot print the folder")?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Each installed binary has its own, so that one project's suite never starts another's version.
fn default_folder(own: &Path) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    own.hash(&mut hasher);
    Some(crate::folders::cache()?.join(format!("envtest-{:016x}", hasher.finish())))
}

fn is_replaceable(link: &Path, own: &Path) -> bool {
    let is_coracle = |target: PathBuf| {
        target == own || target.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"coracle"))
    };
    !link.exists() || fs::read_link(link).is_ok_and(is_coracle)
}

/// A suite that is starting meanwhile sees the old link or the new one, never none.
fn point(link: &Path, target: &Path) -> Result<()> {
    if fs::read_link(link).is_ok_and(|current| current == target) {
        return Ok(());
    }
    let draft = tempfile::Builder::new().make_in(link.parent().unwrap_or(link), |draft| symlink(target, draft));
    let placed = draft.and_then(|draft| Ok(draft.persist(link)?));
    placed.with_context(|| format!("cannot create {link:?}"))
}

fn find_kubectl() -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).filter(|folder| folder.is_absolute()).map(|folder| folder.join(KUBECTL)).find(is_program)
}
