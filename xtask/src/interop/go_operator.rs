//! The envtest suite of `examples/go-operator`.

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{
    command::Run,
    server::{Assets, Side},
    workspace,
};

pub async fn run(lab: &Lab, side: Side) -> Result<Outcome> {
    let assets = match side {
        Side::Coracle => Assets::drop_in(lab.binary().await?).await?,
        Side::Reference => Assets::real_pair().await?,
    };
    let mut go = Command::new("go");
    assets.offer_to(go.as_std_mut());
    // Go would reuse a result though the server had changed.
    go.args(["test", "-v", "-count=1", "./..."]).current_dir(workspace::root().join("examples/go-operator"));
    let printed = go.read().await?;
    let [passed, skipped] =
        ["--- PASS", "--- SKIP"].map(|mark| printed.lines().filter(|l| l.starts_with(mark)).count());
    ensure!(passed > 0, "no test ran:\n{printed}");
    ensure!(skipped == 0 || side == Side::Reference, "a test did not recognise Coracle:\n{printed}");
    let rest = if skipped == 0 { String::new() } else { format!("; {skipped} more need Coracle") };
    Ok(Outcome::Passed { summary: format!("{passed} tests{rest}") })
}
