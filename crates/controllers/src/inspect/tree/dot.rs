//! A tree in Graphviz's language, where an object with several owners is one box with several arrows.

use std::collections::{BTreeSet, HashMap};

use super::{
    Tone,
    graph::Link,
    outline::{Role, Row},
};

/// Graphviz refuses 16 KiB of text in one piece, and nothing limits the length of an owner's name.
const LONGEST_LINE: usize = 1000;

pub(super) fn render(rows: &[Row], caption: &[String]) -> String {
    let mut lines = vec!["rankdir=LR".to_owned(), r#"node [shape=box, style=rounded, fontname="monospace"]"#.into()];
    if !caption.is_empty() {
        lines.push(format!("label={}", label(caption.iter())));
    }
    let mut boxes = HashMap::new();
    for (place, row) in rows.iter().enumerate().filter(|(_, row)| row.role != Role::Pointer) {
        boxes.extend(row.nodes.iter().map(|node| (*node, place)));
        let heading = row.heading();
        let text = label([&heading, &row.name].into_iter().chain(row.notes.iter().map(|note| &note.text)));
        let shape = match row.role {
            Role::Target => ", penwidth=2",
            Role::StandIn => r#", style="rounded,dashed""#,
            _ => "",
        };
        let colour = match row.tone() {
            Tone::Faint | Tone::Plain => "",
            Tone::Good => ", color=forestgreen",
            Tone::Warning => ", color=darkorange",
            Tone::Bad => ", color=firebrick",
        };
        lines.push(format!("n{place} [label={text}{shape}{colour}]"));
    }
    for (row, (parent, link)) in rows.iter().filter_map(|row| Some((row, row.parent?))) {
        let attributes = match link {
            Link::Owns { controller: true, blocks: true } => r#" [label="controller, blocks"]"#,
            Link::Owns { controller: true, .. } => r#" [label="controller"]"#,
            Link::Owns { blocks: true, .. } => r#" [label="blocks"]"#,
            Link::Owns { .. } => "",
            Link::Holds => " [style=dotted]",
        };
        let ends: BTreeSet<_> = row.nodes.iter().filter_map(|node| boxes.get(node)).collect();
        lines.extend(ends.into_iter().map(|end| format!("n{parent} -> n{end}{attributes}")));
    }
    format!("digraph owners {{\n  {};\n}}\n", lines.join(";\n  "))
}

/// Graphviz reads both backslashes and entities in a label.
fn label<'a>(lines: impl Iterator<Item = &'a String>) -> String {
    let short = lines.map(|line| match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.clone(),
    });
    let escaped = short.map(|line| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;") + r"\l");
    format!("\"{}\"", String::from_iter(escaped))
}
