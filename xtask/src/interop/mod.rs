//! Named checks of Coracle against real programs and recorded data. To add one, list it in [`checks`].

mod bootstrap;
mod bootstrap_tokens;
mod client;
mod collector;
mod conformance;
mod control_plane;
mod differ;
mod dns;
mod docs;
mod fixtures;
mod forecast;
mod go_operator;
mod helm;
mod install;
mod kubectl;
mod lab;
mod outsider;
mod python;
mod snapshot;
mod suites;

use std::{path::PathBuf, time::Instant};

use anyhow::{Result, ensure};
use futures_util::future::LocalBoxFuture;

use self::lab::Lab;
use crate::server::{Side, Store};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the checks whose names contain one of these
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Leave out the checks that need a real control plane or a long build
    #[arg(long)]
    quick: bool,
    /// Print the names of the checks, and run none
    #[arg(long)]
    list: bool,
    /// Check this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
}

fn checks() -> Vec<Check> {
    let mut checks = vec![Check::new("fixtures", async |_| fixtures::convert_both_ways())];
    // The run against the reference is what proves a scenario's expectations.
    for side in [Side::Coracle, Side::Reference] {
        for &(name, scenario) in kubectl::SCENARIOS {
            let name = format!("{}/kubectl/{name}", side.name());
            let check = Check::new(name, async move |lab| kubectl::run(lab, side, scenario).await);
            checks.push(Check { needs_reference: side == Side::Reference, ..check });
        }
        let check = Check::new(format!("{}/helm", side.name()), async move |lab| helm::run(lab, side).await);
        checks.push(Check { needs_reference: side == Side::Reference, ..check });
        let check = Check::new(format!("{}/forecast", side.name()), async move |lab| forecast::run(lab, side).await);
        checks.push(Check { needs_reference: side == Side::Reference, ..check });
        let check = Check::new(format!("{}/snapshot", side.name()), async move |lab| snapshot::run(lab, side).await);
        checks.push(Check { needs_reference: side == Side::Reference, ..check });
        let name = format!("{}/control-plane", side.name());
        let check = Check::new(name, async move |lab| control_plane::run(lab, side).await);
        checks.push(Check { needs_reference: true, ..check });
        for (name, scenario) in bootstrap::SCENARIOS {
            let name = format!("{}/bootstrap/{name}", side.name());
            let check = Check::new(name, async move |lab| bootstrap::run(lab, side, scenario).await);
            checks.push(Check { needs_reference: side == Side::Reference, ..check });
        }
        let name = format!("{}/bootstrap-tokens", side.name());
        let check = Check::new(name, async move |lab| bootstrap_tokens::run(lab, side).await);
        checks.push(Check { needs_reference: side == Side::Reference, long_build: true, ..check });
        let name = format!("{}/go-operator", side.name());
        let check = Check::new(name, async move |lab| go_operator::run(lab, side).await);
        checks.push(Check { needs_reference: side == Side::Reference, long_build: true, ..check });
    }
    checks.push(Check::new("coracle/python", python::run));
    for (name, path) in docs::pages() {
        checks.push(Check::new(format!("docs/{name}"), async move |lab| docs::follow(lab, &name, path).await));
    }
    checks.push(Check { needs_reference: true, ..Check::new("differ", differ::run) });
    checks.push(Check { needs_reference: true, ..Check::new("reference/client", client::run) });
    checks.push(Check { needs_reference: true, ..Check::new("reference/coracle-gc", collector::run) });
    checks.push(Check { needs_reference: true, ..Check::new("reference/dns/coredns", dns::compare) });
    checks.push(Check { needs_reference: true, ..Check::new("reference/dns/in-pod", dns::in_pod::run) });
    for package in suites::PACKAGES {
        let check =
            Check::new(format!("controller-runtime/{package}"), async move |lab| suites::run(lab, package).await);
        checks.push(Check { needs_reference: true, ..check });
    }
    for store in [Store::Memory, Store::File] {
        let name = format!("coracle/conformance/{}", store.name());
        checks.push(Check::new(name, async move |lab| conformance::run(lab, store).await));
    }
    checks.push(Check::new("coracle/conformance/etcd", conformance::run_on_replicas));
    checks.push(Check::new("install/reproducible", install::reproduce));
    checks.push(Check::new("install/archive", install::archive));
    checks.push(Check::new("install/wheel", install::wheel));
    checks.push(Check { long_build: true, ..Check::new("install/setup-envtest", install::setup_envtest) });
    checks.push(Check { long_build: true, ..Check::new("install/cargo", async |_| install::cargo().await) });
    for version in outsider::VERSIONS {
        let check =
            Check::new(format!("outsider/git/{version}"), async move |_| outsider::depend_by_git(version).await);
        checks.push(Check { long_build: true, ..check });
    }
    checks.push(Check { long_build: true, ..Check::new("outsider/package", async |_| outsider::package().await) });
    checks.push(Check { long_build: true, ..Check::new("outsider/dns", async |_| outsider::copy_dns().await) });
    let check = Check::new("outsider/transport", async |_| outsider::transport::call_own_service().await);
    checks.push(Check { long_build: true, ..check });
    checks
}

struct Check {
    name: String,
    needs_reference: bool,
    long_build: bool,
    run: Box<CheckFn>,
}

type CheckFn = dyn for<'a> FnOnce(&'a Lab) -> LocalBoxFuture<'a, Result<Outcome>>;

impl Check {
    fn new(name: impl Into<String>, run: impl AsyncFnOnce(&Lab) -> Result<Outcome> + 'static) -> Self {
        Self {
            name: name.into(),
            needs_reference: false,
            long_build: false,
            run: Box::new(|lab| Box::pin(async { run(lab).await })),
        }
    }
}

/// How a check ended, if it did not fail.
enum Outcome {
    Passed {
        summary: String,
    },
    /// It reads this path in `../shared`, which is not there.
    Skipped {
        missing: &'static str,
    },
}

pub async fn run(options: Options) -> Result<()> {
    let checks = select(&options)?;
    if options.list {
        checks.iter().for_each(|check| println!("{}", check.name));
        return Ok(());
    }
    let lab = Lab::new(options.coracle);
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for check in checks {
        let started = Instant::now();
        let (count, verdict, detail) = match (check.run)(&lab).await {
            Ok(Outcome::Passed { summary }) => (&mut passed, "ok", summary),
            Ok(Outcome::Skipped { missing }) => (&mut skipped, "skipped", format!("there is no ../shared/{missing}")),
            Err(error) => (&mut failed, "FAILED", format!("\n{error:#}").replace('\n', "\n    ")),
        };
        *count += 1;
        let line = format!("{verdict:7} {:width$} {:5.1} s  {detail}", check.name, started.elapsed().as_secs_f64());
        println!("{}", line.trim_end());
    }
    println!("{passed} passed, {skipped} skipped, {failed} failed");
    ensure!(failed == 0, "interop failed; to repeat one check, run `cargo xtask interop NAME`");
    Ok(())
}

fn select(options: &Options) -> Result<Vec<Check>> {
    let mut checks = checks();
    checks.retain(|check| !(options.quick && (check.needs_reference || check.long_build)));
    for name in &options.names {
        let known = checks.iter().any(|check| check.name.contains(name));
        ensure!(known, "no {}check is named like `{name}`; see --list", if options.quick { "quick " } else { "" });
    }
    checks.retain(|check| options.names.is_empty() || options.names.iter().any(|name| check.name.contains(name)));
    Ok(checks)
}
