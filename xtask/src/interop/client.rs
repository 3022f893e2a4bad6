//! The tests of the client, the runtime and the examples, on real Kubernetes. `cargo test` runs them on Coracle.

use anyhow::{Result, ensure};

use super::{Lab, Outcome};
use crate::{command::Run, server::Side, workspace};

const SUITES: [&str; 3] = ["client", "runtime", "examples"];

pub async fn run(lab: &Lab) -> Result<Outcome> {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--workspace", "--no-fail-fast"]).args(SUITES.iter().flat_map(|suite| ["--test", suite]));
    cargo.env("CORACLE_TEST_KUBECONFIG", lab.server(Side::Reference).await?.kubeconfig());
    let passed = cargo.read().await?.lines().filter(|line| line.ends_with(" ... ok")).count();
    ensure!(passed > 0, "no test ran");
    Ok(Outcome::Passed { summary: format!("{passed} tests") })
}
