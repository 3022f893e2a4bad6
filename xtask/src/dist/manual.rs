//! The man page. It is made from the binary's own help, so it cannot drift, and the binary carries no generator.

use std::path::Path;

use anyhow::{Context, Result};

use super::{VERSION, ask};

/// The least indentation of a description that has lines of its own.
const DESCRIPTION_INDENT: &str = "        ";

pub async fn write(coracle: &Path) -> Result<String> {
    let root = Help::parse(&ask(coracle, &["--help"]).await?)?;
    let summary = escape(root.about.lines().next().unwrap_or_default());
    let mut page = format!(".TH CORACLE 1 \"\" \"coracle {VERSION}\"\n.nh\n.ad l\n.SH NAME\ncoracle \\- {summary}\n");
    page += &format!(".SH SYNOPSIS\n{}.SH DESCRIPTION\n{}", verbatim(&root.usage), root.lists(&[]));
    let common = Vec::from_iter(root.sections.iter().flat_map(Section::entries).map(|(term, _)| term));
    let common = Vec::from_iter(common.into_iter().filter(|term| term.starts_with('-') && !term.contains("--version")));
    page += ".PP\nEvery command below also takes the options above, except \\-\\-version.\n";

    let mut pending = Vec::from_iter(root.commands().rev().map(str::to_owned));
    while let Some(command) = pending.pop() {
        let help = Help::parse(&ask(coracle, &Vec::from_iter(command.split(' ').chain(["--help"]))).await?)?;
        page += &format!(".SH \"CORACLE {}\"\n{}", command.to_uppercase(), verbatim(&help.usage));
        page.extend(help.about.split("\n\n").map(|paragraph| format!(".PP\n{}\n", escape(paragraph))));
        page += &help.lists(&common);
        pending.extend(help.commands().rev().map(|inner| format!("{command} {inner}")));
    }
    Ok(page)
}

/// What one `--help` prints.
struct Help {
    about: String,
    usage: String,
    sections: Vec<Section>,
}

/// A line at the margin, and the indented ones below it.
struct Section {
    heading: String,
    body: String,
}

impl Help {
    fn parse(text: &str) -> Result<Self> {
        let (about, rest) = text.split_once("Usage: ").with_context(|| format!("this help has no usage:\n{text}"))?;
        let (usage, rest) = rest.split_once("\n\n").unwrap_or((rest, ""));
        let mut sections = Vec::<Section>::new();
        for line in rest.lines() {
            match sections.last_mut() {
                Some(section) if line.is_empty() || line.starts_with(' ') => section.body += &format!("{line}\n"),
                _ => sections.push(Section { heading: line.into(), body: String::new() }),
            }
        }
        Ok(Self { about: about.trim().into(), usage: usage.into(), sections })
    }

    fn commands(&self) -> impl DoubleEndedIterator<Item = &str> {
        let lists = self.sections.iter().filter(|section| section.heading == "Commands:");
        lists.flat_map(Section::entries).map(|(name, _)| name).filter(|&name| name != "help")
    }

    fn lists(&self, left_out: &[&str]) -> String {
        String::from_iter(self.sections.iter().map(|section| section.roff(left_out)))
    }
}

impl Section {
    /// Each term, with the lines that describe it. Short help puts the first beside the term.
    fn entries(&self) -> Vec<(&str, Vec<&str>)> {
        let mut entries = Vec::<(_, Vec<_>)>::new();
        for line in self.body.lines().filter(|line| !line.trim().is_empty()) {
            match (entries.last_mut(), line.trim().split_once("  ")) {
                (Some((_, lines)), _) if line.starts_with(DESCRIPTION_INDENT) => lines.push(line.trim()),
                (_, Some((term, beside))) => entries.push((term, vec![beside.trim()])),
                (_, None) => entries.push((line.trim(), Vec::new())),
            }
        }
        entries
    }

    fn roff(&self, left_out: &[&str]) -> String {
        let Some(heading) = self.heading.strip_suffix(':').map(escape) else {
            return format!(".PP\n{}\n{}", escape(&self.heading), verbatim(&self.body));
        };
        if heading.starts_with("Example") {
            return format!(".SS {heading}\n{}", verbatim(&self.body));
        }
        let kept = self.entries().into_iter().filter(|(term, _)| !left_out.contains(term));
        let list = String::from_iter(kept.map(|(term, lines)| {
            let lines = Vec::from_iter(lines.into_iter().map(escape));
            format!(".TP\n\\fB{}\\fR\n{}\n", escape(term), lines.join("\n.br\n"))
        }));
        if list.is_empty() { list } else { format!(".SS {heading}\n{list}") }
    }
}

fn verbatim(text: &str) -> String {
    let lines = String::from_iter(text.trim().lines().map(|line| escape(line.trim()) + "\n"));
    if lines.is_empty() { lines } else { format!(".nf\n{lines}.fi\n") }
}

/// Keeps text from being read as a request, and what may be pasted into a shell from being typeset.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '.' if escaped.is_empty() || escaped.ends_with('\n') => escaped += r"\&.",
            '\\' => escaped += r"\e",
            '-' => escaped += r"\-",
            '\'' => escaped += r"\(aq",
            '"' => escaped += r"\(dq",
            '`' => escaped += r"\(ga",
            '~' => escaped += r"\(ti",
            '^' => escaped += r"\(ha",
            _ if character.is_ascii() => escaped.push(character),
            _ => escaped += &format!(r"\[u{:04X}]", u32::from(character)),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_of_help_give_the_same_list() {
        let short = "Usage: a\n\nOptions:\n  -f, --file <PATH>  A file\n      --all          All\n  -h  Help\n";
        let long = "Usage: a\n\nOptions:\n  -f, --file <PATH>\n          A file\n\n      --all\n          All\n";
        let expected = ".SS Options\n.TP\n\\fB\\-f, \\-\\-file <PATH>\\fR\nA file\n.TP\n\\fB\\-\\-all\\fR\nAll\n";
        for help in [short, long] {
            assert_eq!(Help::parse(help).unwrap().lists(&["-h"]), expected);
        }
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(escape(".so a\n.b 'c' \\d …"), "\\&.so a\n\\&.b \\(aqc\\(aq \\ed \\[u2026]");
    }
}
