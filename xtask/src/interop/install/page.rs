//! Running the commands of `docs/install.md`, as a reader would.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{command::Run, workspace};

/// Inherited, these would choose another cluster or binary than the one under test.
const OVERRIDE_PREFIXES: [&str; 6] =
    ["CORACLE_", "KUBEBUILDER_", "KUBECONFIG", "PYTHONPATH", "TEST_ASSET_", "USE_EXISTING_CLUSTER"];

/// Each block of code, as its heading, its language and its text.
fn blocks() -> Result<Vec<[String; 3]>> {
    let page = fs::read_to_string(workspace::root().join("docs/install.md"))?;
    let (mut blocks, mut heading) = (Vec::new(), "");
    let mut parts = page.split("```");
    while let (Some(prose), Some(code)) = (parts.next(), parts.next()) {
        heading = prose.lines().rev().find_map(|line| line.strip_prefix("## ")).unwrap_or(heading);
        let (language, text) = code.split_once('\n').unwrap_or_default();
        blocks.push([heading, language, text].map(String::from));
    }
    Ok(blocks)
}

pub fn commands(heading: &str, language: &str) -> Result<String> {
    let wanted = blocks()?.into_iter().filter(|block| block[..2] == [heading, language]);
    let script = String::from_iter(wanted.map(|[.., text]| text));
    ensure!(!script.is_empty(), "docs/install.md has no {language} under \"{heading}\"");
    Ok(script)
}

/// An empty folder outside the checkout, and the variables of the shells that run in it.
pub struct Terminal {
    folder: TempDir,
    variables: BTreeMap<OsString, OsString>,
}

impl Terminal {
    pub fn new() -> Result<Self> {
        let is_kept = |name: &str| !OVERRIDE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let variables = env::vars_os().filter(|(name, _)| is_kept(&name.to_string_lossy())).collect();
        let mut terminal = Self { folder: TempDir::with_prefix("install-")?, variables };
        terminal.set("XDG_STATE_HOME", terminal.folder().join("state"));
        terminal.set("POWERSHELL_TELEMETRY_OPTOUT", "1").set("POWERSHELL_UPDATECHECK", "Off");
        Ok(terminal)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.remove(&OsString::from(name));
        self
    }

    pub fn put_on_path(&mut self, folder: PathBuf) -> Result<&mut Self> {
        let path = self.variables.entry("PATH".into()).or_default();
        *path = env::join_paths([folder].into_iter().chain(env::split_paths(path)))?;
        Ok(self)
    }

    pub async fn copy_in(&self, paths: &[&str]) -> Result<()> {
        Command::new("cp").current_dir(workspace::root()).arg("-R").args(paths).arg(self.folder()).run().await
    }

    pub async fn follow(&self, heading: &str) -> Result<String> {
        self.run("sh", &commands(heading, "sh")?).await
    }

    pub async fn run(&self, language: &str, script: &str) -> Result<String> {
        let (program, flags): (_, &[_]) = match language {
            "fish" => ("fish", &["--no-config", "-c"]),
            "powershell" => ("pwsh", &["-NoProfile", "-NonInteractive", "-Command"]),
            "zsh" => ("zsh", &["-fc"]),
            shell => (shell, &["-ec"]),
        };
        let mut shell = Command::new(program);
        shell.current_dir(&self.folder).env_clear().envs(&self.variables).args(flags).arg(script).read().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_shows_only_what_a_check_runs() {
        let shown = Vec::from_iter(blocks().unwrap().iter().map(|block| block[..2].join(": ")));
        let run = [
            "With cargo: sh",
            "Making a release: sh",
            "From an archive: sh",
            "Completions: bash",
            "Completions: zsh",
            "Completions: fish",
            "Completions: powershell",
            "For setup-envtest: sh",
            "For pytest: sh",
            "For pytest: python",
        ];
        assert_eq!(shown, run);
    }
}
