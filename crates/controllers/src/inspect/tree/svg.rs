//! A tree as a picture: a column of cards for each depth, with a first dependent level with its owner.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{
    Tone,
    graph::Link,
    outline::{Role, Row},
};

const STYLE: &str = include_str!("svg.css");
const MARGIN: usize = 20;
const PADDING: usize = 10;
const LINE: usize = 17;
const ROW_GAP: usize = 12;
const COLUMN_GAP: usize = 44;
/// How far below the top of a card its edges meet it.
const PORT: usize = 25;
/// In characters.
const CARD_WIDTH: usize = 36;
const CAPTION_WIDTH: usize = 100;

/// A class, and text.
type Line = (&'static str, String);

struct Card<'a> {
    row: &'a Row,
    lines: Vec<Line>,
    top: usize,
}

#[derive(Clone, Copy, Default)]
struct Column {
    left: usize,
    width: usize,
    /// Where its last card ends.
    bottom: usize,
}

pub(super) fn render(rows: &[Row], caption: &[String]) -> String {
    let (cards, columns) = lay_out(rows);
    let mut body = String::new();
    for card in &cards {
        let column = columns[card.row.depth];
        if let Some((parent, link)) = card.row.parent {
            body += &edge(column.left, cards[parent].top + PORT, card.top + PORT, link);
        }
        body += &card.draw(column);
    }
    let mut right = columns.last().map_or(MARGIN, |column| column.left + column.width);
    let mut bottom = columns.iter().map(|column| column.bottom + ROW_GAP).max().unwrap_or(MARGIN);
    for line in caption.iter().flat_map(|line| wrap(line, CAPTION_WIDTH)) {
        (right, bottom) = (right.max(MARGIN + width(&line)), bottom + LINE);
        body += &text(MARGIN, bottom, "plain", &line);
    }
    let (mut left, links) = (MARGIN, legend(rows));
    bottom += if links.is_empty() { 0 } else { LINE + 4 };
    for (link, meaning) in links {
        body += &edge(left + COLUMN_GAP, bottom - 4, bottom - 4, link);
        body += &text(left + COLUMN_GAP + PADDING, bottom, "faint", meaning);
        left += COLUMN_GAP + PADDING + width(meaning) + MARGIN;
    }
    let (wide, high) = (right.max(left - MARGIN) + MARGIN, bottom + MARGIN);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{wide}\" height=\"{high}\" viewBox=\"0 0 {wide} {high}\">\n\
         <title>Owners and their dependents</title>\n<style>\n{STYLE}</style>\n\
         <rect class=\"page\" x=\"0.5\" y=\"0.5\" width=\"{}\" height=\"{}\" rx=\"8\"/>\n{body}</svg>\n",
        wide - 1,
        high - 1,
    )
}

fn lay_out(rows: &[Row]) -> (Vec<Card<'_>>, Vec<Column>) {
    let mut columns = vec![Column::default(); rows.iter().map(|row| row.depth + 1).max().unwrap_or(0)];
    let mut cards = Vec::<Card>::new();
    for row in rows {
        let notes = row.notes.iter().map(|note| (class(note.tone), note.text.clone()));
        let lines = [("kind", row.heading()), ("name", row.name.clone())].into_iter().chain(notes);
        let lines = lines.flat_map(|(class, text)| wrap(&text, CARD_WIDTH).into_iter().map(move |line| (class, line)));
        let top = match row.parent {
            Some((parent, _)) if parent + 1 == cards.len() => cards[parent].top,
            _ if cards.is_empty() => MARGIN,
            // Below everything in the columns that its own dependents may take.
            _ => columns[row.depth..].iter().map(|column| column.bottom).max().unwrap_or(0) + ROW_GAP,
        };
        let (card, column) = (Card { row, lines: lines.collect(), top }, &mut columns[row.depth]);
        column.width = card.lines.iter().map(|(_, line)| width(line) + 2 * PADDING).fold(column.width, usize::max);
        column.bottom = top + card.height();
        cards.push(card);
    }
    let mut left = MARGIN;
    for column in &mut columns {
        (column.left, left) = (left, left + column.width + COLUMN_GAP);
    }
    (cards, columns)
}

impl Card<'_> {
    fn height(&self) -> usize {
        self.lines.len() * LINE + 16
    }

    fn draw(&self, Column { left, width, .. }: Column) -> String {
        let role = match self.row.role {
            Role::Object => "",
            Role::Target => " target",
            Role::StandIn | Role::Pointer => " absent",
        };
        let (tone, height) = (class(self.row.tone()), self.height());
        let outline = |shift: usize| {
            let (x, y) = (left + shift, self.top + shift);
            format!(
                "<rect class=\"card {tone}{role}\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"6\"/>\n"
            )
        };
        let is_stack = self.row.nodes.len() > 1 && self.row.role == Role::Object;
        let mut drawing = if is_stack { outline(6) + &outline(3) + &outline(0) } else { outline(0) };
        for (place, (class, line)) in self.lines.iter().enumerate() {
            drawing += &text(left + PADDING, self.top + 4 + (place + 1) * LINE, class, line);
        }
        drawing
    }
}

/// Across the gap that ends at `right`, from the height `from` down to the height `to`.
fn edge(right: usize, from: usize, to: usize, link: Link) -> String {
    let (left, middle) = (right - COLUMN_GAP, right - COLUMN_GAP / 2);
    // Siblings share a trunk, and their dashes line up on it because all are drawn from the same end.
    let bend = if from == to { String::new() } else { format!("H{}q8 0 8 8V{}q0 8 8 8", middle - 12, to - 8) };
    let class = match link {
        Link::Owns { controller: true, .. } => " controller",
        Link::Owns { .. } => "",
        Link::Holds => " holds",
    };
    let mut drawing = format!("<path class=\"edge{class}\" d=\"M{left} {from}{bend}H{right}\"/>\n");
    if matches!(link, Link::Owns { blocks: true, .. }) {
        drawing += &format!("<circle class=\"blocks\" cx=\"{}\" cy=\"{to}\" r=\"3.5\"/>\n", right - 7);
    }
    drawing
}

/// A sample of each sort of edge that the picture has.
fn legend(rows: &[Row]) -> Vec<(Link, &'static str)> {
    let has = |is_wanted: fn(Link) -> bool| rows.iter().any(|row| row.parent.is_some_and(|(_, link)| is_wanted(link)));
    let owns = |controller, blocks| Link::Owns { controller, blocks };
    let entries = [
        (has(|link| matches!(link, Link::Owns { controller: true, .. })), owns(true, false), "controls"),
        (has(|link| matches!(link, Link::Owns { controller: false, .. })), owns(false, false), "owns"),
        (has(|link| link == Link::Holds), Link::Holds, "holds"),
        (has(|link| matches!(link, Link::Owns { blocks: true, .. })), owns(true, true), "blocks foreground deletion"),
    ];
    entries.into_iter().filter_map(|(is_used, link, meaning)| is_used.then_some((link, meaning))).collect()
}

fn text(x: usize, y: usize, class: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<text class=\"{class}\" x=\"{x}\" y=\"{y}\">{words}</text>\n")
}

/// Monospaced fonts advance by 0.6 of their size, or a little less.
fn width(text: &str) -> usize {
    (text.width() * 29).div_ceil(4)
}

/// Breaks at spaces, and within a word that is too long for a line.
fn wrap(text: &str, limit: usize) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for word in text.split_inclusive(' ') {
        let mut needed = word.trim_end().width();
        for character in word.chars() {
            let size = character.width().unwrap_or(0);
            if used > 0 && character != ' ' && used + needed.max(size) > limit {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
                used = 0;
            }
            (needed, used) = (0, used + size);
            line.push(character);
        }
    }
    lines.push(line);
    lines
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Faint => "faint",
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
    }
}
