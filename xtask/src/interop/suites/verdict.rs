//! Judges two runs of one suite, spec by spec.

use anyhow::{Result, ensure};

use super::{
    exceptions::{Exceptions, PAGE},
    ginkgo::{Spec, State},
};

/// Returns a summary, or every spec and exception that is at fault.
pub fn compare(reference: &[Spec], coracle: &[Spec], exceptions: &Exceptions) -> Result<String> {
    let same_specs = reference.iter().map(|spec| &spec.name).eq(coracle.iter().map(|spec| &spec.name));
    ensure!(same_specs, "the two runs reported different specs");
    let mut faults = Vec::new();
    let (mut passed, mut excepted, mut not_run) = (0, 0, 0);
    let mut unproven = Vec::new();
    for (there, here) in reference.iter().zip(coracle) {
        let name = &there.name;
        let listed = exceptions.failing.iter().any(|part| name.contains(part));
        match (&there.state, &here.state) {
            (State::NotRun, _) => not_run += 1,
            (State::Failed { .. }, State::Passed) => unproven.push(format!("; fails only on the reference: {name}")),
            (State::Failed { .. }, _) => unproven.push(format!("; fails on both: {name}")),
            (State::Passed, State::Passed) if listed => faults.push(format!("{name}: passes, but {PAGE} says not")),
            (State::Passed, State::Passed) => passed += 1,
            (State::Passed, State::Failed { .. }) if listed => excepted += 1,
            (State::Passed, State::Failed { why }) => faults.push(format!("{name}: {why}")),
            (State::Passed, State::NotRun) => faults.push(format!("{name}: ran only on the reference")),
        }
    }
    for part in exceptions.not_run.iter().chain(&exceptions.failing) {
        if !reference.iter().any(|spec| spec.name.contains(part)) {
            faults.push(format!("no spec is named like `{part}`; remove it from {PAGE}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    ensure!(passed > unproven.len(), "too few specs pass on the reference to prove anything{}", unproven.concat());
    Ok(format!("{passed} specs pass on both, {excepted} fail as listed, {not_run} not run{}", unproven.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A run has one letter for each spec: passed, failed or not run.
    fn judge(reference: &str, coracle: &str, failing: &[&str]) -> Result<String, String> {
        let spec = |(index, letter)| Spec {
            name: format!("spec {index}"),
            state: match letter {
                'p' => State::Passed,
                'f' => State::Failed { why: "broken".into() },
                _ => State::NotRun,
            },
        };
        let [reference, coracle] = [reference, coracle].map(|run| run.char_indices().map(spec).collect::<Vec<_>>());
        let exceptions = Exceptions { failing: failing.iter().map(|&part| part.into()).collect(), not_run: Vec::new() };
        compare(&reference, &coracle, &exceptions).map_err(|error| error.to_string())
    }

    #[test]
    fn what_passes_on_the_reference_must_pass_unless_it_is_listed() {
        assert_eq!(judge("ppn", "pfn", &[]).unwrap_err(), "spec 1: broken");
        assert_eq!(judge("ppn", "pnn", &[]).unwrap_err(), "spec 1: ran only on the reference");
        assert_eq!(judge("ppn", "pfn", &["spec 1"]).unwrap(), "1 specs pass on both, 1 fail as listed, 1 not run");
        assert!(judge("pp", "p", &[]).is_err());
    }

    #[test]
    fn a_stale_exception_is_a_fault() {
        assert!(judge("pp", "pp", &["spec 1"]).unwrap_err().starts_with("spec 1: passes"));
        assert!(judge("pp", "pp", &["spec 7"]).unwrap_err().starts_with("no spec is named like `spec 7`"));
    }

    #[test]
    fn failures_on_the_reference_are_named_and_prove_nothing() {
        assert!(judge("ppf", "ppf", &[]).unwrap().ends_with("fails on both: spec 2"));
        assert!(judge("pff", "pff", &[]).is_err());
        assert!(judge("", "", &[]).is_err());
    }
}
