//! Sends the same generated objects to Coracle and to the reference, and compares the answers.

mod answer;
mod explore;
mod grow;
mod kinds;
mod pair;
mod places;
mod report;
mod samples;
mod shrink;
mod spoil;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};

use self::{answer::Strictness, explore::Explorer, kinds::Kind, pair::Pair, report::Agreement, samples::Samples};
use crate::{
    api::Api,
    kubeconfig::Kubeconfig,
    server::{Coracle, Reference, Store},
    workspace::Profile,
};

/// Each kind has its own random numbers, so this does not change what a seed gives.
const KINDS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    plan: Plan,
    /// Check this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Use a Coracle that is running, with the ServiceAccount admission plugin off
    #[arg(long, value_name = "PATH", conflicts_with = "coracle")]
    coracle_kubeconfig: Option<PathBuf>,
    /// Use a reference that is running. Objects are stored in it for a moment, to try updates on
    #[arg(long, value_name = "PATH")]
    reference_kubeconfig: Option<PathBuf>,
}

/// What to send, and how to judge it.
#[derive(clap::Parser)]
pub struct Plan {
    /// The same seed, count and kinds give the same objects [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// How many objects to compare. Kinds with more fields get more of them
    #[arg(long, default_value_t = 5000)]
    count: usize,
    /// Only these, such as Pod,Service [default: all]
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    kinds: Vec<String>,
    /// Fail below this agreement, taken over the kinds given, or else over those that the table stars
    #[arg(long, default_value_t = 99.0, value_name = "PERCENT")]
    require: f64,
    /// How many groups of differences to shrink and print, commonest first
    #[arg(long, default_value_t = 30, value_name = "GROUPS")]
    show: usize,
    /// List the fields that no accepted object had
    #[arg(long)]
    gaps: bool,
    #[command(flatten)]
    strictness: Strictness,
}

pub async fn run(options: Options) -> Result<()> {
    // A mistyped kind should not wait for the servers.
    Kind::select(&options.plan.kinds)?;
    let connect = |path: &Path| Api::new(&Kubeconfig::read(path)?);
    let (own_coracle, own_reference);
    let coracle = match &options.coracle_kubeconfig {
        Some(path) => connect(path)?,
        None => {
            let binary = Coracle::given_or_built(options.coracle.as_deref(), Profile::Debug).await?;
            own_coracle = binary.start(Store::Memory).await?;
            connect(&own_coracle.kubeconfig())?
        }
    };
    let reference = match &options.reference_kubeconfig {
        Some(path) => connect(path)?,
        None => {
            own_reference = Reference::install().await?.start().await?;
            connect(&own_reference.kubeconfig())?
        }
    };
    let Comparison { report, verdict } = compare(&options.plan, &coracle, &reference).await?;
    print!("{report}");
    verdict.map(|summary| println!("{summary}"))
}

pub struct Comparison {
    pub report: String,
    /// One line on the agreement, as an error if that is too low.
    pub verdict: Result<String>,
}

pub async fn compare(plan: &Plan, coracle: &Api, reference: &Api) -> Result<Comparison> {
    let pair = Pair::open(coracle, reference, &plan.strictness).await?;
    let comparison = compare_in(plan, &pair).await;
    let closed = pair.close().await;
    comparison.and_then(|comparison| closed.map(|()| comparison))
}

async fn compare_in(plan: &Plan, pair: &Pair<'_>) -> Result<Comparison> {
    let (kinds, samples) = (Kind::select(&plan.kinds)?, Samples::load()?);
    let seed = plan.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let explorations = kinds.iter().zip(kinds::shares(&kinds, plan.count));
    let explorations = explorations.map(|(kind, count)| Explorer::new(kind, &samples, pair, seed).run(count));
    let mut findings: Vec<_> = stream::iter(explorations).buffer_unordered(KINDS_AT_ONCE).try_collect().await?;
    findings.sort_by_key(|findings| &findings.kind.label);

    let mut report = report::differences(pair, &findings, plan.show).await?;
    report += &report::table(&findings);
    report += &report::coverage(&findings, plan.gaps);
    let judged = findings.iter().filter(|findings| findings.kind.is_starred() || !plan.kinds.is_empty());
    Ok(Comparison { report, verdict: judge(plan, seed, Agreement::of(judged)) })
}

fn judge(plan: &Plan, seed: u64, agreement: Agreement) -> Result<String> {
    let scope = if plan.kinds.is_empty() { "starred" } else { "given" };
    let summary = format!("seed {seed}: {agreement} of the {scope} kinds agree{}", plan.strictness.caveat());
    ensure!(agreement.percent() >= plan.require, "{summary}; {}% must", plan.require);
    Ok(summary)
}
