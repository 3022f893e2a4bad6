//! The tests of `examples/python`, on the official Python client.

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{command::Run, programs::Program, workspace};

pub async fn run(lab: &Lab) -> Result<Outcome> {
    let mut coracle = Command::new(lab.binary().await?.path());
    coracle.args(["run", "--"]).arg(Program::Python.path().await?);
    // pytest fails if it finds no test.
    coracle.args(["-m", "pytest", "--quiet", "--color=no", "-p", "no:cacheprovider"]);
    let printed = coracle.current_dir(workspace::root().join("examples/python")).read().await?;
    let summary = printed.lines().next_back().and_then(|line| Some(line.split_once(" in ")?.0));
    Ok(Outcome::Passed { summary: summary.with_context(|| format!("pytest gave no summary:\n{printed}"))?.into() })
}
