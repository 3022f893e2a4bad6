//! Runs a Ginkgo test binary, and reads its report.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::{wait, workspace};

const TIME_LIMIT: Duration = Duration::from_secs(1200);
const OUTPUT_LINES_SHOWN: usize = 30;

pub struct Spec {
    /// The texts of its containers and its own, joined by spaces. Several specs may share one.
    pub name: String,
    pub state: State,
}

#[derive(Debug, PartialEq)]
pub enum State {
    Passed,
    NotRun,
    Failed { why: String },
}

/// Leaves out the specs whose names contain one of `not_run`. Every run has the same order.
pub async fn run(command: &mut Command, not_run: &[String]) -> Result<Vec<Spec>> {
    let folder = workspace::scratch("suite")?;
    let [report, log] = ["report.json", "output.log"].map(|name| folder.path().join(name));
    command.args(["-ginkgo.seed=1", "-ginkgo.no-color"]).arg("-ginkgo.json-report").arg(&report);
    command.args(not_run.iter().map(|text| format!("-ginkgo.skip={}", literal_pattern(text))));
    let output = File::create(&log)?;
    // In our group it would get Ctrl-C as well as our signal, and after two Ginkgo does not clean up.
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).process_group(0);
    let mut running = Running(command.spawn().context("cannot run the suite")?);
    wait::until("the suite ends", TIME_LIMIT, async || Ok(running.0.try_wait()?.is_some())).await?;
    let Ok(report) = fs::read(report) else {
        let log = fs::read_to_string(log)?;
        let end: Vec<_> = log.lines().skip(log.lines().count().saturating_sub(OUTPUT_LINES_SHOWN)).collect();
        bail!("the suite wrote no report:\n{}", end.join("\n"));
    };
    specs(&serde_json::from_slice(&report)?)
}

/// Dropping it asks the suite to stop. Killing it would leave its control planes running.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM);
            let _ = self.0.wait();
        }
    }
}

fn literal_pattern(text: &str) -> String {
    format!(r"\Q{text}\E")
}

/// Fails if the suite's own setup or teardown did, or if it was cut short.
fn specs(report: &Value) -> Result<Vec<Spec>> {
    let suite = &report[0];
    let reasons = &suite["SpecialSuiteFailureReasons"];
    ensure!(reasons.as_array().is_none_or(Vec::is_empty), "the suite was cut short: {reasons}");
    let mut specs = Vec::new();
    for node in suite["SpecReports"].as_array().context("the report lists no specs")? {
        match (text(&node["LeafNodeType"]), state(node)) {
            ("It", state) => specs.push(Spec { name: name(node), state }),
            (stage, State::Failed { why }) => bail!("{stage} failed: {why}"),
            _ => {}
        }
    }
    Ok(specs)
}

fn name(node: &Value) -> String {
    let containers = node["ContainerHierarchyTexts"].as_array().into_iter().flatten();
    containers.chain([&node["LeafNodeText"]]).map(text).collect::<Vec<_>>().join(" ")
}

fn state(node: &Value) -> State {
    match text(&node["State"]) {
        "passed" => State::Passed,
        "skipped" | "pending" => State::NotRun,
        state => {
            let failure = &node["Failure"];
            let (file, line) = (text(&failure["Location"]["FileName"]), &failure["Location"]["LineNumber"]);
            let (message, panic) = (text(&failure["Message"]), text(&failure["ForwardedPanic"]));
            State::Failed { why: format!("{state} at {file}:{line}\n{message:.1000} {panic:.300}").trim_end().into() }
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_state_that_is_not_a_pass_or_a_skip_is_a_failure() {
        let node = |state| json!({"LeafNodeType": "It", "ContainerHierarchyTexts": ["A", "b"], "LeafNodeText": "c", "State": state});
        let nodes = ["passed", "skipped", "panicked"].map(node);
        let specs = specs(&json!([{"SpecReports": nodes}])).unwrap();
        assert_eq!(specs[0].name, "A b c");
        let states: Vec<_> = specs.into_iter().map(|spec| spec.state).collect();
        assert!(matches!(states[..], [State::Passed, State::NotRun, State::Failed { .. }]), "{states:?}");
    }

    #[test]
    fn a_failed_teardown_or_an_interruption_fails_the_run() {
        let teardown = json!([{"SpecReports": [{"LeafNodeType": "AfterSuite", "State": "failed"}]}]);
        assert!(specs(&teardown).is_err_and(|error| error.to_string().starts_with("AfterSuite failed")));
        let interrupted = json!([{"SpecReports": [], "SpecialSuiteFailureReasons": ["Interrupted by User"]}]);
        assert!(specs(&interrupted).is_err_and(|error| error.to_string().contains("Interrupted")));
    }
}
