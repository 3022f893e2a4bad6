//! Regular expressions in the dialect of Go.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::deeper;

const MAX_NESTING: u32 = 100;
/// How many ranges of characters a pattern may hold, once its counted repetitions are written out.
const MAX_RANGES: usize = 500_000;
const MAX_COMPILED_BYTES: usize = 64 << 20;
const MAX_REPEAT: u32 = 1000;

/// A regular expression as Kubernetes reads one: `\d`, `\s`, `\w` and `\b` are ASCII, and a stray brace is itself.
///
/// It is compiled when it is first used.
pub struct Pattern {
    translated: String,
    written_bytes: usize,
    /// How many places in it a search may be at, at once.
    positions: usize,
    ranges: usize,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// Checks `source`, or says what is wrong with it.
    pub fn new(source: &str) -> Result<Self, String> {
        let refusal = |problem: &dyn std::fmt::Display| format!("error parsing regexp: {problem}: `{source:.256}`");
        let translated = translate(source).map_err(|problem| refusal(&problem))?;
        let parsed = regex_syntax::ParserBuilder::new().nest_limit(MAX_NESTING).build().parse(&translated);
        let parsed = parsed.map_err(|error| match &error {
            regex_syntax::Error::Parse(error) => refusal(error.kind()),
            regex_syntax::Error::Translate(error) => refusal(error.kind()),
            other => refusal(other),
        })?;
        let (positions, ranges) = (weigh(&parsed, |_| 1), weigh(&parsed, count_ranges));
        if ranges > MAX_RANGES {
            return Err(refusal(&"expression too large"));
        }
        Ok(Self { translated, written_bytes: source.len(), positions, ranges, compiled: OnceLock::new() })
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    pub(super) fn regex(&self) -> Option<&Regex> {
        let compile = || RegexBuilder::new(&self.translated).size_limit(MAX_COMPILED_BYTES).build().ok();
        self.compiled.get_or_init(|| deeper(compile)).as_ref()
    }

    pub(super) fn cost_of_parsing(source: &str) -> usize {
        let may_fold_case = source.split("(?").skip(1).any(|group| !group.starts_with([':', 'P', '<']));
        let needs_tables = may_fold_case || source.contains("\\p") || source.contains("\\P");
        source.len().saturating_mul(if needs_tables { 500 } else { 20 })
    }

    pub(super) fn cost_of_compiling(&self) -> usize {
        1000 + self.ranges * 10
    }

    /// Kubernetes goes by the pattern's length alone, which hides the work of a counted repetition.
    pub(super) fn cost_of_search(&self, text: &str) -> usize {
        (text.len() + 1).saturating_mul(self.written_bytes.div_ceil(4).max(self.positions / 8).max(1))
    }
}

fn count_ranges(class: &Class) -> usize {
    match class {
        Class::Unicode(class) => class.ranges().len(),
        Class::Bytes(class) => class.ranges().len(),
    }
}

fn weigh(pattern: &Hir, class: fn(&Class) -> usize) -> usize {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(characters) => class(characters).max(1),
        HirKind::Capture(group) => weigh(&group.sub, class),
        HirKind::Repetition(repeat) => {
            weigh(&repeat.sub, class).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().fold(0, |sum, part| sum.saturating_add(weigh(part, class)))
        }
    }
}

/// Rewrites what the `regex` crate would read otherwise.
fn translate(source: &str) -> Result<String, &'static str> {
    let (mut out, mut rest) = (String::new(), source);
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' => out += &escape(&mut rest, false)?,
            '[' => class(&mut rest, &mut out)?,
            '{' => match repetition(rest)? {
                Some(counts) => {
                    out.extend(["{", counts, "}"]);
                    rest = &rest[counts.len() + 1..];
                }
                None => out += r"\{",
            },
            '*' | '+' | '?' if rest.starts_with(['*', '+']) => return Err("invalid nested repetition operator"),
            other => out.push(other),
        }
    }
    Ok(out)
}

fn take(rest: &mut &str) -> Option<char> {
    let next = rest.chars().next()?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

fn literal(character: char) -> String {
    regex_syntax::escape(character.encode_utf8(&mut [0; 4]))
}

/// The `2,5` of `{2,5}`, if that is what follows a brace.
fn repetition(rest: &str) -> Result<Option<&str>, &'static str> {
    let (counts, after) = rest.split_at(rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b',').count());
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    if !after.starts_with('}') || least.is_empty() || most.contains(',') {
        return Ok(None);
    }
    let is_allowed = |count: &str| count.is_empty() || count.parse().is_ok_and(|count: u32| count <= MAX_REPEAT);
    if is_allowed(least) && is_allowed(most) { Ok(Some(counts)) } else { Err("invalid repeat count") }
}

fn escape(rest: &mut &str, in_class: bool) -> Result<String, &'static str> {
    let (start, next) = (*rest, take(rest).ok_or("trailing backslash at end of expression")?);
    let negation = if next.is_ascii_uppercase() { "^" } else { "" };
    Ok(match next {
        'd' | 'D' => format!("[{negation}0-9]"),
        'w' | 'W' => format!("[{negation}0-9A-Za-z_]"),
        's' | 'S' => format!(r"[{negation}\t\n\f\r ]"),
        'b' | 'B' if !in_class => format!(r"(?-u:\{next})"),
        'Q' if !in_class => {
            let quoted;
            (quoted, *rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            regex_syntax::escape(quoted)
        }
        'p' | 'P' | 'x' => {
            let short = if next == 'x' { 2 } else { 1 };
            let end = if rest.starts_with('{') { rest.find('}').map(|end| end + 1) } else { Some(short) };
            let name;
            (name, *rest) = end.and_then(|end| rest.split_at_checked(end)).ok_or("invalid escape sequence")?;
            match name.strip_prefix("{^") {
                Some(name) if next != 'x' => format!(r"\{}{{{name}", if next == 'p' { 'P' } else { 'p' }),
                _ => format!(r"\{next}{name}"),
            }
        }
        '0'..='7' if next == '0' || rest.starts_with(|c: char| c.is_digit(8)) => {
            let digits;
            (digits, *rest) = start.split_at(start.chars().take(3).take_while(|c| c.is_digit(8)).count());
            format!(r"\x{{{:x}}}", u32::from_str_radix(digits, 8).unwrap_or_default())
        }
        'a' | 'f' | 'n' | 'r' | 't' | 'v' | 'A' | 'z' => format!(r"\{next}"),
        _ if next.is_ascii() && !next.is_ascii_alphanumeric() => literal(next),
        _ => return Err("invalid escape sequence"),
    })
}

/// Go has no nested classes and no operators on them, and takes a dash that makes no range as itself.
fn class(rest: &mut &str, out: &mut String) -> Result<(), &'static str> {
    let member = |rest: &mut &str| match take(rest).ok_or("missing closing ]")? {
        '\\' => escape(rest, true),
        other => Ok(literal(other)),
    };
    out.push('[');
    if rest.starts_with('^') {
        out.extend(take(rest));
    }
    loop {
        let name = rest.strip_prefix("[:").map(|name| name.trim_start_matches(|c| matches!(c, 'a'..='z' | '^')));
        if let Some(after) = name.and_then(|after| after.strip_prefix(":]")) {
            out.push_str(&rest[..rest.len() - after.len()]);
            *rest = after;
        } else {
            let first = member(rest)?;
            let is_set = first.starts_with('[') || first.starts_with(r"\p") || first.starts_with(r"\P");
            out.push_str(&first);
            if !is_set && rest.starts_with('-') && !rest.starts_with("-]") {
                out.extend(take(rest));
                out.push_str(&member(rest)?);
            }
        }
        if rest.starts_with(']') {
            out.extend(take(rest));
            return Ok(());
        }
    }
}
