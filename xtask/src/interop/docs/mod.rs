//! Follows each page of the manual as a reader would. Every block of code is one of these:
//!
//! - `sh` or `console`: it is run, after the page's earlier blocks and `xtask/docs/PAGE.sh`. In `console`, `$ ` starts a
//!   command, and the other lines must be printed, with `…` for any text.
//! - `rust`, `go` or `python`: it is an excerpt of a source file.
//! - Right below `<!-- covered by NAME -->`, which names an interop check, a test function or a script.
//! - Data, such as `yaml` or `text`.

mod confine;
mod page;
mod shell;
mod sources;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use page::Block;
use sources::Sources;

use super::{Lab, Outcome};
use crate::workspace;

/// The pages at the root of the checkout and in `docs`, by name.
pub fn pages() -> Vec<(String, PathBuf)> {
    let folders = [workspace::root().into(), workspace::root().join("docs")];
    let files = folders.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|file| file.path());
    let named = |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(".md")?.to_lowercase(), path));
    let mut pages = Vec::from_iter(files.filter_map(named));
    pages.sort();
    pages
}

pub async fn follow(lab: &Lab, name: &str, path: PathBuf) -> Result<Outcome> {
    let (blocks, sources) = (page::blocks(&fs::read_to_string(&path)?)?, Sources::read()?);
    let (mut commands, mut covered, mut excerpts) = (Vec::new(), 0, 0);
    for block in &blocks {
        let Block { language, line, text, covered_by } = block;
        match (covered_by, language.as_str()) {
            (Some(cover), _) => {
                ensure!(exists(cover, &sources), "line {line}: there is no check, test or script named {cover}");
                covered += 1;
            }
            (None, "sh" | "console") => commands.push(block),
            (None, "rust" | "go" | "python") => {
                ensure!(sources.have_excerpt(text), "line {line}: no source file has this block's lines, in order");
                excerpts += 1;
            }
            (None, "text" | "yaml" | "json" | "toml") => {}
            _ => bail!("line {line}: a block needs a known language, such as sh, console or text"),
        }
    }
    if !commands.is_empty() {
        shell::run(lab, name, &commands).await.with_context(|| format!("cannot follow {}", path.display()))?;
    }
    let summary = format!("blocks: {} run, {covered} covered elsewhere, {excerpts} from source files", commands.len());
    Ok(Outcome::Passed { summary })
}

fn exists(cover: &str, sources: &Sources) -> bool {
    super::checks().iter().any(|check| check.name == cover)
        || sources.have_test(cover)
        || workspace::root().join(cover).is_file()
}
