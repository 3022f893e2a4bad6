//! Every way to install Coracle, tried outside the checkout with the commands that `docs/install.md` shows.

mod page;
mod release;

use std::fs;

use anyhow::{Context, Result, ensure};

use self::page::Terminal;
pub use self::release::Release;
use super::{Lab, Outcome, outsider, python};
use crate::{
    programs::{PYTHON_REQUIREMENTS, Program},
    server::{Coracle, Store},
    workspace,
};

/// A shell, its program unless the machine has it, and how to ask it for the completions of `coracle snapshot re`.
const SHELLS: [(&str, Option<Program>, &str); 4] = [
    ("bash", None, "COMP_WORDS=(coracle snapshot re) COMP_CWORD=2; _coracle coracle re snapshot; echo $COMPREPLY"),
    ("fish", Some(Program::Fish), "complete --do-complete 'coracle snapshot re'"),
    (
        "powershell",
        Some(Program::Powershell),
        "(TabExpansion2 'coracle snapshot re' 19).CompletionMatches[0].CompletionText",
    ),
    // zsh completes only at a terminal, so this shows the function that it would call.
    ("zsh", Some(Program::Zsh), "functions ${_comps[coracle]:?}"),
];

pub async fn reproduce(lab: &Lab) -> Result<Outcome> {
    let first = lab.release().await?;
    let again = first.build_again(lab.binary().await?).await?;
    let [first, second] = [first.folder(), again.path()].map(|folder| fs::read_to_string(folder.join("SHA256SUMS")));
    let (first, second) = (first?, second?);
    ensure!(first == second, "two runs wrote different files:\n{first}\n{second}");
    Ok(Outcome::Passed { summary: format!("{} files, the same twice", first.lines().count()) })
}

pub async fn archive(lab: &Lab) -> Result<Outcome> {
    let mut terminal = lab.release().await?.terminal()?;
    let prefix = terminal.folder().join(".local");
    terminal.set("HOME", terminal.folder().to_owned()).set("MANOPT", "--ascii").set("MANWIDTH", "200");
    terminal.unset("MANPATH").put_on_path(prefix.join("bin"))?;
    let printed = terminal.follow("From an archive").await?;
    for part in ["CORACLE UP", "CORACLE BOOTSTRAP TOKEN", "CORACLE SNAPSHOT RESTORE", "--etcd-servers <URLS>"] {
        ensure!(printed.contains(part), "the man page lacks {part}:\n{printed}");
    }
    let complaints = terminal.run("bash", "man --warnings=w coracle 2>&1 >/dev/null").await?;
    ensure!(complaints.is_empty(), "the man page is malformed:\n{complaints}");
    serves(&prefix.join("bin/coracle")).await?;

    for (shell, program, question) in SHELLS {
        if let Some(program) = program {
            terminal.put_on_path(program.path().await?.parent().context("a shell is in no folder")?.into())?;
        }
        let script = page::commands("Completions", shell)?;
        let answer = terminal.run(shell, &format!("{script}{question}")).await?;
        ensure!(answer.contains("restore"), "{shell} does not complete `coracle snapshot re`:\n{answer}");
    }
    Ok(Outcome::Passed { summary: "a cluster, the man page and four shells".into() })
}

pub async fn wheel(lab: &Lab) -> Result<Outcome> {
    let mut terminal = lab.release().await?.terminal()?;
    terminal.copy_in(&["python/tests", "examples/python/test_config_maps.py"]).await?;
    let script = page::commands("For pytest", "python")?;
    fs::write(terminal.folder().join("test_shown.py"), script)?;
    // The versions that the other checks use. pip's variable for `--no-compile` takes the value of `compile`.
    terminal.set("PIP_CONSTRAINT", workspace::root().join(PYTHON_REQUIREMENTS)).set("PIP_NO_COMPILE", "0");
    let summary = python::summary(&terminal.follow("For pytest").await?)?;
    Ok(Outcome::Passed { summary })
}

pub async fn setup_envtest(lab: &Lab) -> Result<Outcome> {
    let mut terminal = lab.release().await?.terminal()?;
    terminal.copy_in(&["examples/go-operator/."]).await?;
    for program in [Program::Kubectl, Program::SetupEnvtest] {
        terminal.put_on_path(program.path().await?.parent().context("a program is in no folder")?.into())?;
    }
    let script = page::commands("For setup-envtest", "sh")?;
    // With the stand-in for kubectl first on PATH, where it must not find itself.
    let kubectl = r#"PATH=$KUBEBUILDER_ASSETS:$PATH kubectl version --client"#;
    let printed = terminal.set("GOFLAGS", "-v -count=1").run("sh", &format!("{script}{kubectl}")).await?;
    let passed = printed.lines().filter(|line| line.starts_with("--- PASS")).count();
    // The suite skips some tests on any server but Coracle.
    ensure!(passed > 0 && !printed.contains("--- SKIP"), "the suite did not run on Coracle:\n{printed}");
    ensure!(printed.contains("Client Version"), "kubectl did not run:\n{printed}");
    Ok(Outcome::Passed { summary: format!("{passed} tests") })
}

/// A clean release build, with none of the checkout's settings.
pub async fn cargo() -> Result<Outcome> {
    let mut terminal = Terminal::new()?;
    let root = terminal.folder().to_owned();
    terminal.set("REPOSITORY", format!("file://{}", outsider::snapshot().await?.display()));
    terminal.set("CARGO_INSTALL_ROOT", &root).unset("CARGO_TARGET_DIR").unset("K8S_OPENAPI_ENABLED_VERSION");
    terminal.put_on_path(root.join("bin"))?.follow("With cargo").await?;
    let binary = root.join("bin/coracle");
    serves(&binary).await?;
    Ok(Outcome::Passed { summary: format!("{:.1} MB", fs::metadata(binary)?.len() as f64 / 1e6) })
}

/// It stores objects, and collects garbage.
async fn serves(binary: &std::path::Path) -> Result<()> {
    let coracle = Coracle::given_or_built(Some(binary), workspace::Profile::Release).await?;
    coracle.start(Store::File).await?.await_controllers().await
}
