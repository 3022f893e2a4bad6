//! controller-runtime's own test suites, on etcd and kube-apiserver and then on the envtest drop-in.
//!
//! `xtask/go-suites` pins their version, and `docs/compatibility.md` lists the exceptions.

mod exceptions;
mod ginkgo;
mod verdict;

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use self::exceptions::Exceptions;
use super::{Lab, Outcome};
use crate::{command::Run, server::Assets, workspace};

pub const PACKAGES: [&str; 4] = ["pkg/client", "pkg/controller/controllerutil", "pkg/manager", "pkg/envtest"];

const MODULE: &str = "sigs.k8s.io/controller-runtime";

pub async fn run(lab: &Lab, package: &str) -> Result<Outcome> {
    let page = fs::read_to_string(workspace::root().join(exceptions::PAGE))?;
    let exceptions = Exceptions::read(&page, package)?;
    let (real_pair, drop_in) = (Assets::real_pair().await?, Assets::drop_in(lab.binary().await?).await?);
    let suite = Suite::build(package).await?;
    // A spec that fails on the reference by chance would go unjudged, so it is tried again there, and only there.
    let there = ginkgo::run(suite.command(&real_pair).arg("-ginkgo.flake-attempts=3"), &exceptions.not_run)
        .await
        .context("on the reference")?;
    let here = ginkgo::run(&mut suite.command(&drop_in), &exceptions.not_run).await.context("on Coracle")?;
    Ok(Outcome::Passed { summary: verdict::compare(&there, &here, &exceptions)? })
}

struct Suite {
    binary: PathBuf,
    /// In the module cache. The specs read their data from it.
    source: PathBuf,
}

impl Suite {
    async fn build(package: &str) -> Result<Self> {
        let import = format!("{MODULE}/{package}");
        // Kept between runs, so that Go need not link it again.
        let binary = workspace::target().join("go-suites").join(package.replace('/', "-"));
        go().args(["test", "-c", "-vet=off", "-o"]).arg(&binary).arg(&import).read().await?;
        let source = go().args(["list", "-f", "{{.Dir}}", &import]).read().await?;
        Ok(Self { binary, source: source.trim_end().into() })
    }

    fn command(&self, assets: &Assets) -> Command {
        let mut command = Command::new(&self.binary);
        assets.offer_to(command.current_dir(&self.source));
        command
    }
}

fn go() -> tokio::process::Command {
    let mut go = tokio::process::Command::new("go");
    go.current_dir(workspace::root().join("xtask/go-suites"));
    go
}
