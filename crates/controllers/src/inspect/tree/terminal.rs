//! A tree as lines of text.

use super::{
    Tone,
    graph::Link,
    outline::{Role, Row},
};
use crate::inspect::text::safe;

const BOLD: &str = "1";
const DIM: &str = "2";

pub(super) fn render(rows: &[Row], summary: &[String], colour: bool) -> String {
    let paint = |code: &str, text: &str| {
        if colour && !code.is_empty() && !text.is_empty() { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    };
    let (mut output, mut rails) = (String::new(), Vec::new());
    for row in rows {
        if row.depth > 0 {
            rails.truncate(row.depth - 1);
            output += &paint(DIM, &format!("{}{}─ ", rails.concat(), if row.is_last { '└' } else { '├' }));
            rails.push(if row.is_last { "   " } else { "│  " });
        }
        let (kind, name) = match row.role {
            Role::Object => ("36", ""),
            Role::Target => ("1;36", BOLD),
            Role::StandIn | Role::Pointer => (DIM, DIM),
        };
        output += &paint(kind, &(row.heading() + if row.nodes.len() > 1 { ": " } else { "/" }));
        output += &paint(name, &row.name);
        match row.parent {
            Some((_, Link::Owns { controller: true, blocks: true })) => output += &paint(DIM, " [controller, blocks]"),
            Some((_, Link::Owns { controller: true, .. })) => output += &paint(DIM, " [controller]"),
            Some((_, Link::Owns { blocks: true, .. })) => output += &paint(DIM, " [blocks]"),
            _ => {}
        }
        for (place, note) in row.notes.iter().enumerate() {
            output += if place == 0 { "  " } else { "; " };
            output += &paint(code(note.tone), &note.text);
        }
        output.push('\n');
    }
    if !summary.is_empty() {
        output.push('\n');
    }
    summary.iter().fold(output, |output, line| output + &safe(line) + "\n")
}

fn code(tone: Tone) -> &'static str {
    match tone {
        Tone::Faint => DIM,
        Tone::Plain => "",
        Tone::Good => "32",
        Tone::Warning => "33",
        Tone::Bad => "31",
    }
}
