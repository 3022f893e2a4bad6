//! The tests of `examples/python`, on the official Python client and the pytest plugin's source.

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{command::Run, programs::Program, workspace};

pub async fn run(lab: &Lab) -> Result<Outcome> {
    let mut python = Command::new(Program::Python.path().await?);
    python.env("CORACLE_BINARY", lab.binary().await?.path()).env("PYTHONPATH", workspace::root().join("python"));
    // pytest fails if it finds no test.
    python.args(["-m", "pytest", "--quiet", "--color=no", "-p", "no:cacheprovider", "-p", "pytest_coracle"]);
    let printed = python.current_dir(workspace::root().join("examples/python")).read().await?;
    Ok(Outcome::Passed { summary: summary(&printed)? })
}

pub fn summary(printed: &str) -> Result<String> {
    let summary = printed.lines().next_back().and_then(|line| Some(line.split_once(" in ")?.0));
    Ok(summary.with_context(|| format!("pytest gave no summary:\n{printed}"))?.trim_matches(['=', ' ']).into())
}
