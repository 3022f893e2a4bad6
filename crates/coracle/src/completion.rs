//! `coracle completion`: the scripts with which shells complete subcommands and flags.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{Args, Command, ValueEnum};
use clap_complete::{generate, shells};

const PROGRAM: &str = "coracle";

/// Print the script with which a shell completes Coracle's commands and flags
#[derive(Args)]
#[command(after_help = "Examples:
  source <(coracle completion bash)
  coracle completion fish | source
  coracle completion powershell | Out-String | Invoke-Expression")]
pub struct Completion {
    /// The shell to write it for
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

impl Completion {
    pub fn print(self, whole: &Command) -> Result<ExitCode> {
        // The generators would offer hidden subcommands, and panic if a write failed.
        let shown = whole.get_subcommands().filter(|command| !command.is_hide_set());
        let command = Command::new(PROGRAM).version(env!("CARGO_PKG_VERSION"));
        let (command, script) = (&mut command.args(whole.get_arguments()).subcommands(shown), &mut Vec::new());
        match self.shell {
            Shell::Bash => generate(shells::Bash, command, PROGRAM, script),
            Shell::Zsh => generate(shells::Zsh, command, PROGRAM, script),
            Shell::Fish => generate(shells::Fish, command, PROGRAM, script),
            Shell::Powershell => generate(shells::PowerShell, command, PROGRAM, script),
        }
        match io::stdout().write_all(script) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause).context("cannot write the script"),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}
