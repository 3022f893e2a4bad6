//! Holds the examples in `--help`, and the commands that the manual mentions, to what the command accepts.

use std::{fs, path::Path};

use clap::{Command, CommandFactory};

use crate::Arguments;

/// Each `coracle …` in a line of shell, as its words, up to where the shell takes over.
fn invocations(line: &str) -> Vec<Vec<&str>> {
    let commands = line.split(['(', ')', '|', '>', '<', '#', '&', ';']);
    let words = commands.map(|command| command.split_whitespace().skip_while(|word| word.contains('=')));
    words.map(Vec::from_iter).filter(|words| words.first() == Some(&"coracle")).collect()
}

fn check_examples(command: &Command, path: &[&str]) {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = help.lines().skip_while(|line| !line.starts_with("Example"));
    let examples = Vec::from_iter(lines.flat_map(invocations));
    assert!(examples.iter().any(|words| words.starts_with(path)), "`{} --help` has no example", path.join(" "));
    let pin = format!("sha256:{}", "0".repeat(64));
    for words in examples {
        let filled = words.iter().map(|word| if *word == "sha256:HEX" { pin.as_str() } else { word });
        if let Err(error) = Arguments::command().try_get_matches_from(filled) {
            panic!("`{}`: {error}", words.join(" "));
        }
    }
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        check_examples(subcommand, &[path, &[subcommand.get_name()]].concat());
    }
}

#[test]
fn every_help_has_an_example_that_parses() {
    check_examples(&Arguments::command(), &["coracle"]);
}

/// A mention may leave out what is required, and has placeholders for values.
fn unknown_word<'a>(mut command: &Command, words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().skip(1).take_while(|word| *word != "--").find(|word| {
        if let Some(flag) = word.strip_prefix("--").and_then(|flag| flag.split('=').next()) {
            return !command.get_arguments().any(|argument| argument.get_long() == Some(flag));
        }
        let is_subcommand = command.has_subcommands() && word.starts_with(char::is_lowercase);
        is_subcommand && command.find_subcommand(word).map(|found| command = found).is_none()
    })
}

#[test]
fn the_manual_mentions_only_commands_and_flags_that_exist() {
    let mut command = Arguments::command();
    command.build();
    assert_eq!(unknown_word(&command, &["coracle", "bootstrap", "token", "--node=a", "--dir"]), Some("--dir"));
    assert_eq!(unknown_word(&command, &["coracle", "snapshot", "load"]), Some("load"));

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = [root.join("docs"), root].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut mentions = 0;
    for page in files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let spans = text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        for words in spans.flat_map(invocations) {
            assert_eq!(unknown_word(&command, &words), None, "`{}` in {page:?}", words.join(" "));
            mentions += 1;
        }
    }
    assert!(mentions > 0);
}
