//! The specs that need not pass on Coracle. The manual holds the only list, so it cannot fall behind.

use anyhow::{Context, Result, bail, ensure};

use super::PACKAGES;

pub const PAGE: &str = "docs/compatibility.md";
const HEADER: &str = "| Package | Specs whose names contain | Outcome | Why |";

/// Each entry is a part of the names of one package's specs.
#[derive(Default)]
pub struct Exceptions {
    /// Left out on both sides.
    pub not_run: Vec<String>,
    /// Pass on the reference and fail on Coracle.
    pub failing: Vec<String>,
}

impl Exceptions {
    pub fn read(page: &str, package: &str) -> Result<Self> {
        let mut lines = page.lines();
        lines.find(|line| *line == HEADER).with_context(|| format!("{PAGE} has no table headed `{HEADER}`"))?;
        let mut exceptions = Self::default();
        for row in lines.skip(1).take_while(|line| line.starts_with('|')) {
            exceptions.add(row, package).with_context(|| format!("in {PAGE}, at {row}"))?;
        }
        Ok(exceptions)
    }

    fn add(&mut self, row: &str, package: &str) -> Result<()> {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let ["", listed, part, outcome, why, ""] = cells[..] else { bail!("a row has four cells") };
        ensure!(PACKAGES.contains(&listed), "the package must be one of {}", PACKAGES.join(", "));
        ensure!(!part.is_empty() && !why.is_empty(), "a row names its specs and gives a reason");
        let list = match outcome {
            "Not run" => &mut self.not_run,
            "Fails" => &mut self.failing,
            _ => bail!("the outcome is `Not run` or `Fails`"),
        };
        if listed == package {
            list.push(part.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rows: &str) -> Result<Exceptions> {
        Exceptions::read(&format!("{HEADER}\n|---|---|---|---|\n{rows}\n\n| Another | table |"), "pkg/client")
    }

    #[test]
    fn a_package_gets_only_its_own_rows() {
        let rows = "| `pkg/client` | `a` | Fails | x |\n| `pkg/client` | `b c` | Not run | x |\n| `pkg/manager` | `d` | Fails | x |";
        let exceptions = read(rows).unwrap();
        assert_eq!((exceptions.failing, exceptions.not_run), (vec!["a".to_owned()], vec!["b c".to_owned()]));
    }

    #[test]
    fn a_row_needs_a_known_package_and_outcome_a_name_and_a_reason() {
        for row in [
            "| `pkg/other` | `a` | Fails | x |",
            "| `pkg/client` | `a` | Flaky | x |",
            "| `pkg/client` | | Fails | x |",
            "| `pkg/client` | `a` | Fails | |",
        ] {
            assert!(read(row).is_err(), "{row}");
        }
    }

    #[test]
    fn the_manual_keeps_the_specs_that_listen_on_every_interface_from_running() {
        let exceptions = Exceptions::read(include_str!("../../../../docs/compatibility.md"), "pkg/manager").unwrap();
        assert!(exceptions.not_run.iter().any(|part| part == "should start serving"));
    }
}
