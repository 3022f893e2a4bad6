//! Under the name `kubectl-coracle`, kubectl finds the binary and runs it for `kubectl coracle`.

use std::path::Path;

use clap::{Command, Parser};

const PROGRAM: &str = "kubectl-coracle";
const INVOCATION: &str = "kubectl coracle";

/// Parses the command line, with help that spells the command as it was typed.
pub fn parse<Arguments: Parser>() -> Arguments {
    let path = std::env::args_os().next().unwrap_or_default();
    let mut command = Arguments::command();
    if Path::new(&path).file_stem().is_some_and(|name| name == PROGRAM) {
        command = respell(command).bin_name(INVOCATION);
    }
    let matches = command.try_get_matches().unwrap_or_else(|error| crate::tips::add_to(error).exit());
    Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn respell(command: Command) -> Command {
    let examples =
        command.get_after_help().map(|text| text.to_string().replace("  coracle ", &format!("  {INVOCATION} ")));
    let command = command.mut_subcommands(respell);
    match examples {
        Some(examples) => command.after_help(examples),
        None => command,
    }
}
