//! A short run of `cargo xtask differ`, on objects that are the same every time.

use anyhow::{Result, anyhow};
use clap::Parser;

use super::{Lab, Outcome};
use crate::{
    differ::{self, Comparison, Plan},
    server::Side,
};

const ARGUMENTS: [&str; 4] = ["differ", "--seed=1", "--count=1000", "--show=5"];

pub async fn run(lab: &Lab) -> Result<Outcome> {
    let (coracle, reference) = (lab.server(Side::Coracle).await?, lab.server(Side::Reference).await?);
    let plan = Plan::try_parse_from(ARGUMENTS)?;
    let Comparison { report, verdict } = differ::compare(&plan, &coracle.api, &reference.api).await?;
    Ok(Outcome::Passed { summary: verdict.map_err(|shortfall| anyhow!("{report}{shortfall}"))? })
}
