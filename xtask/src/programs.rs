//! The real programs that Coracle is compared with, each installed when first needed.

use std::{
    env,
    fs::{self, File, Permissions, TryLockError},
    hash::{DefaultHasher, Hasher},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tokio::process::Command;

use crate::{command::Run, wait, workspace};

pub const KUBERNETES_VERSION: &str = "1.34.3";
const COREDNS_VERSION: &str = "1.8.4";
const FISH_VERSION: &str = "4.6.0";
const GRPCURL_VERSION: &str = "1.9.3";
const HELM_VERSION: &str = "4.2.0";
const POWERSHELL_VERSION: &str = "7.6.6";
const SETUP_ENVTEST_VERSION: &str = "0.25.3";
const ZSH_VERSION: &str = "5.9";
/// Names the cache folder. `xtask/go/go.mod` decides what is built.
const ETCD_VERSION: &str = "3.6.5";

pub const PYTHON_REQUIREMENTS: &str = "examples/python/requirements.txt";

const INSTALL_LIMIT: Duration = Duration::from_secs(900);
const PROGRAMS_VARIABLE: &str = "CORACLE_REFERENCE_BIN";

pub const HELP: &str = "\
Real programs are installed when first needed, with micromamba, Go, pip and apt-get, under $XDG_CACHE_HOME/coracle or
~/.cache/coracle. To use your own (all but Python), name the folder that holds them in CORACLE_REFERENCE_BIN.";

#[derive(Clone, Copy, ValueEnum)]
pub enum Program {
    Coredns,
    Dig,
    Dnsperf,
    Etcd,
    Fish,
    Grpcurl,
    Helm,
    Knot,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Kubectl,
    Powershell,
    /// With the official client, pytest, ruff and mypy
    Python,
    SetupEnvtest,
    Zsh,
}

impl Program {
    /// Where it is, once installed.
    pub async fn path(self) -> Result<PathBuf> {
        let (name, package) = self.source()?;
        if let Self::Python = self {
            return Ok(package.prefix().await.context("cannot install the Python packages")?.join("bin").join(name));
        }
        if let Some(folder) = env::var_os(PROGRAMS_VARIABLE).filter(|folder| !folder.is_empty()) {
            let path = std::path::absolute(folder)?.join(name);
            if path.is_file() {
                return Ok(path);
            }
            // A folder of Kubernetes's programs need not have other tools as well.
            let is_optional = matches!(self, Self::Dig | Self::Dnsperf | Self::Grpcurl | Self::Knot)
                || matches!(self, Self::Fish | Self::Powershell | Self::SetupEnvtest | Self::Zsh);
            ensure!(is_optional, "{} does not exist; add it, or unset {PROGRAMS_VARIABLE}", path.display());
        }
        let advice = || format!("cannot install {name}; if you have it, name its folder in {PROGRAMS_VARIABLE}");
        Ok(package.prefix().await.with_context(advice)?.join("bin").join(name))
    }

    fn source(self) -> Result<(&'static str, Package)> {
        let conda = |name, version: &str| Package { name, version: version.into(), origin: Origin::CondaForge };
        let debian = |name, program| Package { name, version: "debian".into(), origin: Origin::Debian { program } };
        Ok(match self {
            Self::Coredns => ("coredns", conda("coredns", COREDNS_VERSION)),
            Self::Dig => ("dig", debian("bind9-dnsutils", "usr/bin/dig")),
            Self::Dnsperf => ("dnsperf", debian("dnsperf", "usr/bin/dnsperf")),
            // conda-forge's is too old for this Kubernetes.
            Self::Etcd => ("etcd", Package { name: "etcd", version: ETCD_VERSION.into(), origin: Origin::GoModule }),
            Self::Fish => ("fish", conda("fish", FISH_VERSION)),
            Self::Grpcurl => ("grpcurl", conda("grpcurl", GRPCURL_VERSION)),
            Self::Helm => ("helm", conda("kubernetes-helm", HELM_VERSION)),
            Self::Knot => ("knotd", debian("knot", "usr/sbin/knotd")),
            Self::KubeApiserver => ("kube-apiserver", conda("kubernetes-server", KUBERNETES_VERSION)),
            Self::KubeControllerManager => ("kube-controller-manager", conda("kubernetes-server", KUBERNETES_VERSION)),
            Self::KubeScheduler => ("kube-scheduler", conda("kubernetes-server", KUBERNETES_VERSION)),
            Self::Kubectl => ("kubectl", conda("kubernetes-client", KUBERNETES_VERSION)),
            Self::Powershell => ("pwsh", conda("powershell", POWERSHELL_VERSION)),
            Self::Python => {
                // A change of requirements gives a new folder.
                let mut hasher = DefaultHasher::new();
                hasher.write(&fs::read(workspace::root().join(PYTHON_REQUIREMENTS))?);
                let version = format!("{:016x}", hasher.finish());
                ("python", Package { name: "python", version, origin: Origin::Pip })
            }
            Self::SetupEnvtest => {
                let origin = Origin::GoProxy { module: "sigs.k8s.io/controller-runtime/tools/setup-envtest" };
                ("setup-envtest", Package { name: "setup-envtest", version: SETUP_ENVTEST_VERSION.into(), origin })
            }
            Self::Zsh => ("zsh", conda("zsh", ZSH_VERSION)),
        })
    }
}

/// Each has a folder of its own, so that kubectl does not bring a control plane with it.
struct Package {
    name: &'static str,
    version: String,
    origin: Origin,
}

enum Origin {
    CondaForge,
    /// The version that the machine's `apt-get` offers, and the path of the program in it.
    Debian {
        program: &'static str,
    },
    /// A command in `xtask/go`.
    GoModule,
    /// A command that is a module of its own.
    GoProxy {
        module: &'static str,
    },
    /// A virtual environment of the machine's `python3`.
    Pip,
}

impl Package {
    async fn prefix(&self) -> Result<PathBuf> {
        let cache = cache()?;
        let prefix = cache.join(format!("{}-{}", self.name, self.version));
        // Checkouts share the cache, and an interrupted install must not pass for a whole one.
        let _lock = lock(&prefix.with_added_extension("lock")).await?;
        let complete = prefix.join(".complete");
        if !complete.exists() {
            eprintln!("installing {} {} in {}", self.name, self.version, cache.display());
            if prefix.exists() {
                fs::remove_dir_all(&prefix)?;
            }
            self.install(&prefix).await?;
            File::create(complete)?;
        }
        Ok(prefix)
    }

    async fn install(&self, prefix: &Path) -> Result<()> {
        let Self { name, version, .. } = self;
        match self.origin {
            Origin::CondaForge => {
                let mut micromamba = Command::new("micromamba");
                micromamba.args(["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]);
                micromamba.arg("--prefix").arg(prefix).arg(format!("{name}={version}")).run().await
            }
            Origin::Debian { program } => unpack_debian(name, program, prefix).await,
            Origin::GoModule => {
                let binary = prefix.join("bin").join(name);
                workspace::go()
                    .args(["build", "-buildvcs=false", "-o"])
                    .arg(binary)
                    .arg(format!("./{name}"))
                    .run()
                    .await
            }
            Origin::GoProxy { module } => {
                let mut go = Command::new("go");
                go.env("GOBIN", prefix.join("bin")).arg("install").arg(format!("{module}@v{version}")).run().await
            }
            Origin::Pip => {
                Command::new("python3").args(["-m", "venv"]).arg(prefix).run().await?;
                let mut pip = Command::new(prefix.join("bin/pip"));
                // Compiling every module of the client would take longer than all the rest.
                pip.args(["install", "--quiet", "--disable-pip-version-check", "--no-compile", "--requirement"]);
                pip.arg(workspace::root().join(PYTHON_REQUIREMENTS)).run().await
            }
        }
    }
}

/// Unpacks the package and those that it needs and the machine lacks. No script of theirs runs, and so no service.
async fn unpack_debian(package: &str, program: &str, prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix.join("bin"))?;
    // A fresh machine has no lists of packages, and only root could fetch the system's.
    let lists = tempfile::tempdir_in(prefix)?;
    let apt_get = || {
        let mut apt_get = Command::new("apt-get");
        apt_get.arg(format!("-oDir::State::Lists={}", lists.path().display()));
        apt_get.args(["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]);
        apt_get
    };
    apt_get().arg("update").read().await?;
    let plan =
        apt_get().args(["install", "--simulate", "--reinstall", "--no-install-recommends", package]).read().await?;
    let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    let archives = tempfile::tempdir_in(prefix)?;
    apt_get().current_dir(&archives).arg("download").args(needed).read().await?;
    for archive in fs::read_dir(&archives)? {
        Command::new("dpkg-deb").arg("--extract").arg(archive?.path()).arg(prefix.join("root")).run().await?;
    }
    let launcher = prefix.join("bin").join(Path::new(program).file_name().context("the program has no name")?);
    let script = format!(
        r#"#!/bin/sh
root=$(dirname "$0")/../root
LD_LIBRARY_PATH=$(echo "$root"/usr/lib/*-linux-*) exec "$root/{program}" "$@"
"#
    );
    fs::write(&launcher, script)?;
    Ok(fs::set_permissions(launcher, Permissions::from_mode(0o755))?)
}

/// Polls, because a blocked thread would not notice Ctrl-C.
async fn lock(path: &Path) -> Result<File> {
    let file = File::create(path)?;
    wait::until("another install ends", INSTALL_LIMIT, async || match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause.into()),
    })
    .await?;
    Ok(file)
}

fn cache() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let base = chosen.or_else(|| Some(env::home_dir()?.join(".cache"))).context("set XDG_CACHE_HOME or HOME")?;
    let cache = base.join("coracle");
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
    Ok(cache)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_go_module_builds_the_etcd_that_the_cache_is_named_for() {
        let requirement = format!("go.etcd.io/etcd/server/v3 v{ETCD_VERSION}\n");
        assert!(include_str!("../go/go.mod").contains(&requirement));
    }
}
