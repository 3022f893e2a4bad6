//! Running a program to its end. Dropping the future kills it.

use std::{io, process::Stdio};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

pub trait Run {
    /// Shows everything that it prints, on standard error: standard output is for a task's result.
    async fn run(&mut self) -> Result<()>;

    /// Returns its standard output. If it fails, the error holds all that it printed.
    async fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    async fn run(&mut self) -> Result<()> {
        let status = self.stdin(Stdio::null()).stdout(io::stderr()).kill_on_drop(true).status().await;
        let status = status.with_context(|| cannot_run(self))?;
        ensure!(status.success(), "`{}` failed ({status})", describe(self));
        Ok(())
    }

    async fn read(&mut self) -> Result<String> {
        let output = self.stdin(Stdio::null()).kill_on_drop(true).output().await.with_context(|| cannot_run(self))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.success(), "`{}` failed ({}):\n{stdout}{stderr}", describe(self), output.status);
        Ok(stdout.into_owned())
    }
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}; is it installed?", command.as_std().get_program().display())
}

fn describe(command: &Command) -> String {
    let command = command.as_std();
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
