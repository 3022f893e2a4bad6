//! The fenced blocks of a page in Markdown.

use anyhow::{Result, ensure};

pub struct Block {
    pub language: String,
    /// Where its fence is, counting from 1.
    pub line: usize,
    pub text: String,
    pub covered_by: Option<String>,
}

pub fn blocks(page: &str) -> Result<Vec<Block>> {
    let (mut blocks, mut above) = (Vec::new(), "");
    let mut lines = page.lines().zip(1..);
    while let Some((text, line)) = lines.next() {
        let text = text.trim();
        ensure!(!text.starts_with("~~~"), "line {line}: fence a block with backticks");
        if let Some(language) = text.strip_prefix("```") {
            let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
            let cover = above.strip_prefix("<!-- covered by ").and_then(|rest| rest.strip_suffix(" -->"));
            let text = body.flat_map(|text| [text, "\n"]).collect();
            blocks.push(Block { language: language.into(), line, text, covered_by: cover.map(String::from) });
        }
        above = text;
    }
    Ok(blocks)
}

impl Block {
    /// What is typed, and the lines that it is shown to print.
    pub fn typed_and_shown(&self) -> (String, Vec<&str>) {
        if self.language != "console" {
            return (self.text.clone(), Vec::new());
        }
        let (mut typed, mut shown) = (String::new(), Vec::new());
        for line in self.text.lines() {
            match line.trim_start().strip_prefix("$ ").or(typed.ends_with("\\\n").then_some(line)) {
                Some(command) => typed.extend([command, "\n"]),
                None => shown.push(line),
            }
        }
        (typed, shown)
    }
}

/// The first of the lines shown that was not printed in its turn.
pub fn unprinted<'a>(shown: &[&'a str], printed: &str) -> Option<&'a str> {
    let mut printed = printed.lines();
    let mut shown = shown.iter().copied().filter(|line| !["", "…"].contains(&line.trim()));
    shown.find(|line| !printed.any(|actual| fits(line.trim_end(), actual.trim_end())))
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|tail| fits(rest, tail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_is_split_and_its_output_must_come_in_order() {
        let page = "<!-- covered by x -->\n```sh\na\n```\n```console\n$ b \\\n  c\nready in … ms\ndone\n```\n";
        let blocks = blocks(page).unwrap();
        assert_eq!(
            Vec::from_iter(blocks.iter().map(|it| (it.line, it.covered_by.as_deref()))),
            [(2, Some("x")), (5, None)]
        );
        let (typed, shown) = blocks[1].typed_and_shown();
        assert_eq!(typed, "b \\\n  c\n");
        assert_eq!(unprinted(&shown, "ready in 5 ms\nmore\ndone\n"), None);
        assert_eq!(unprinted(&shown, "done\nready in 5 ms\n"), Some("done"));
        assert_eq!(unprinted(&shown, "ready in 5 s\ndone\n"), Some("ready in … ms"));
    }
}
