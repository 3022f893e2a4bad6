//! The source files that the manual may quote, or name a test from.

use std::{fs, io};

use crate::workspace;

pub struct Sources(Vec<String>);

impl Sources {
    pub fn read() -> io::Result<Self> {
        let mut folders = Vec::from(["crates", "examples", "xtask"].map(|name| workspace::root().join(name)));
        let mut texts = Vec::new();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if path.is_dir() && !path.ends_with("target") {
                    folders.push(path);
                } else if path.extension().is_some_and(|it| it == "rs" || it == "go" || it == "py") {
                    texts.push(fs::read_to_string(path)?);
                }
            }
        }
        Ok(Self(texts))
    }

    pub fn have_test(&self, name: &str) -> bool {
        let signature = format!("fn {name}()");
        self.0.iter().any(|text| text.contains(&signature))
    }

    /// Whether one file, or a doc test in it, has these lines in order. A line with `…` stands for what is left out.
    pub fn have_excerpt(&self, block: &str) -> bool {
        let wanted = Vec::from_iter(block.lines().map(code).filter(|line| !line.is_empty() && !line.contains('…')));
        self.0.iter().filter(|text| wanted.iter().all(|line| text.contains(line))).any(|text| {
            let mut lines = text.lines().map(code);
            wanted.iter().all(|wanted| lines.any(|line| line == *wanted))
        })
    }
}

fn code(line: &str) -> &str {
    line.trim().trim_start_matches("//!").trim_start_matches("///").trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_the_order_and_the_lines_of_one_file() {
        let sources = Sources(vec!["//! one();\n//! two();\n//! three();".into(), "four();".into()]);
        assert!(sources.have_excerpt("  one();\n// …\nthree();\n"));
        for block in ["two();\none();", "one();\nfour();", "one()"] {
            assert!(!sources.have_excerpt(block), "{block}");
        }
    }
}
