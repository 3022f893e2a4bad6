//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! The dialects differ in small ways. In Go, `\d`, `\s`, `\w` and `\b` are ASCII, a brace that starts no repetition is
//! itself, and classes have no set operations.

use std::fmt::Write;

use regex_syntax::ast::ClassAsciiKind;

/// Go's limit on a repetition, and on the product of nested ones.
const MAX_REPEAT: usize = 1000;
/// Weight stands for memory, with repetitions written out: a character weighs 1.
const UNICODE_CLASS_WEIGHT: usize = 200;
const CLASS_WEIGHT: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    /// How many places in the pattern a search may be at, at once.
    pub(super) positions: usize,
    pub(super) weight: usize,
    /// The greatest product of nested repetitions.
    repeat: usize,
}

impl Size {
    fn plus(self, other: Self) -> Self {
        Self {
            positions: self.positions.saturating_add(other.positions),
            weight: self.weight.saturating_add(other.weight),
            repeat: self.repeat.max(other.repeat),
        }
    }
}

#[derive(Default)]
pub(super) struct Translation<'a> {
    rest: &'a str,
    out: String,
    /// The size of the innermost open group, but for `last`.
    size: Size,
    /// The item that a repetition would apply to.
    last: Option<Size>,
    outer: Vec<Size>,
    folds_case: bool,
}

impl<'a> Translation<'a> {
    pub(super) fn of(source: &'a str) -> Result<(String, Size), String> {
        let mut this = Self { rest: source, ..Self::default() };
        while let Some(next) = this.rest.chars().next() {
            if let Some((length, count)) = repetition(this.rest) {
                this.repeat(length, count)?;
                continue;
            }
            let start = this.rest;
            this.rest = &start[next.len_utf8()..];
            match next {
                '(' => this.open()?,
                ')' => {
                    let outer = this.outer.pop().ok_or_else(|| format!("unexpected ): `{source:.256}`"))?;
                    this.settle();
                    this.last = Some(std::mem::replace(&mut this.size, outer));
                    this.out.push(')');
                }
                '|' => {
                    this.item("|", 1);
                    this.settle();
                }
                '^' => this.item("^", 1),
                '$' => this.item("$", 1),
                '.' => this.item(".", CLASS_WEIGHT),
                '[' => this.class(start)?,
                '\\' if this.skip("Q") => {
                    let (quoted, rest) = this.rest.split_once(r"\E").unwrap_or((this.rest, ""));
                    quoted.chars().for_each(|c| this.item(&literal(c), 1));
                    this.rest = rest;
                }
                '\\' if this.rest.starts_with(['A', 'z', 'b', 'B']) => {
                    this.rest = &start[2..];
                    this.item(&format!("(?-u:{})", &start[..2]), 1);
                }
                '\\' => match this.escape()? {
                    Escaped::Literal(c) => this.item(&literal(c), 1),
                    Escaped::Class(class, weight) => this.item(&class, weight),
                },
                other => this.item(&literal(other), 1),
            }
        }
        if !this.outer.is_empty() {
            return Err(format!("missing closing ): `{source:.256}`"));
        }
        this.settle();
        Ok((this.out, this.size))
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.ceil_char_boundary(length));
        taken
    }

    fn settle(&mut self) {
        self.size = self.size.plus(self.last.take().unwrap_or_default());
    }

    fn item(&mut self, text: &str, weight: usize) {
        self.settle();
        self.last = Some(Size { positions: 1, weight, repeat: 1 });
        self.out.push_str(text);
    }

    fn repeat(&mut self, length: usize, count: Option<usize>) -> Result<(), String> {
        let operator = self.take(length + usize::from(self.rest[length..].starts_with('?')));
        let last = self.last.ok_or_else(|| format!("missing argument to repetition operator: `{operator:.256}`"))?;
        if let Some((length, _)) = repetition(self.rest) {
            return Err(format!("invalid nested repetition operator: `{operator:.256}{:.256}`", &self.rest[..length]));
        }
        let count = count.filter(|count| count.saturating_mul(last.repeat.max(1)) <= MAX_REPEAT);
        let count = count.ok_or_else(|| format!("invalid repeat count: `{operator:.256}`"))?.max(1);
        let [positions, weight, repeat] =
            [last.positions, last.weight, last.repeat].map(|n| n.max(1).saturating_mul(count));
        self.last = Some(Size { positions, weight, repeat });
        self.out.push_str(operator);
        Ok(())
    }

    /// Nothing reads what a group captures, so none does.
    fn open(&mut self) -> Result<(), String> {
        self.settle();
        let mut flags = "";
        if self.skip("?P<") || self.skip("?<") {
            let name = self.take(self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(0));
            if name.is_empty() || !self.skip(">") {
                return Err(format!("invalid named capture: `(?<{name:.256}{:.256}`", self.rest));
            }
        } else if self.skip("?") {
            flags = self.take(self.rest.find(|c| !"imsU-".contains(c)).unwrap_or(self.rest.len()));
            self.folds_case |= flags.contains('i');
            if self.skip(")") {
                self.out.extend((!flags.is_empty()).then(|| format!("(?{flags})")));
                return Ok(());
            } else if !self.skip(":") {
                return Err(format!("invalid or unsupported Perl syntax: `(?{flags:.256}{:.1}`", self.rest));
            }
        }
        self.outer.push(std::mem::take(&mut self.size));
        let _ = write!(self.out, "(?{flags}:");
        Ok(())
    }

    fn class(&mut self, start: &str) -> Result<(), String> {
        let mut class = String::from(if self.skip("^") { "[^" } else { "[" });
        let (empty, mut weight) = (class.len(), CLASS_WEIGHT);
        while class.len() == empty || !self.skip("]") {
            let ahead = &self.rest[..self.rest.floor_char_boundary("[:^xdigit:]".len())];
            if let Some(end) = ahead.strip_prefix("[:").and_then(|name| name.find(":]")) {
                let named = self.take(end + "[::]".len());
                if ClassAsciiKind::from_name(named.trim_matches(['[', ':', '^', ']'])).is_none() {
                    return Err(format!("invalid character class range: `{named}`"));
                }
                class += named;
                continue;
            }
            match self.member(start)? {
                Escaped::Class(members, more) => (class, weight) = (class + &members, weight.max(more)),
                Escaped::Literal(low) if self.rest.starts_with("-]") || !self.skip("-") => {
                    class += &literal(low);
                    weight += usize::from(!low.is_ascii());
                }
                Escaped::Literal(low) => match self.member(start)? {
                    Escaped::Literal(high) if low <= high => {
                        let _ = write!(class, "{}-{}", literal(low), literal(high));
                        weight += if high.is_ascii() {
                            0
                        } else if self.folds_case {
                            UNICODE_CLASS_WEIGHT
                        } else {
                            8
                        };
                    }
                    Escaped::Literal(high) => return Err(format!("invalid character class range: `{low}-{high}`")),
                    Escaped::Class(..) => return Err(format!("invalid character class range: `{low}-`")),
                },
            }
        }
        self.item(&(class + "]"), weight);
        Ok(())
    }

    fn member(&mut self, class: &str) -> Result<Escaped, String> {
        match self.take(1).chars().next() {
            None => Err(format!("missing closing ]: `{class:.256}`")),
            Some('\\') => self.escape(),
            Some(other) => Ok(Escaped::Literal(other)),
        }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<Escaped, String> {
        let start = self.rest;
        let letter = self.take(1).chars().next().ok_or("trailing backslash at end of expression: ``")?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        // Folding the case of a wide class is as slow as building a Unicode one.
        let weight = if self.folds_case && !negation.is_empty() { UNICODE_CLASS_WEIGHT } else { CLASS_WEIGHT };
        let ascii = |members| Ok(Escaped::Class(format!("[{negation}{members}]"), weight));
        let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        let literal = match letter {
            'd' | 'D' => return ascii("0-9"),
            's' | 'S' => return ascii(r"\t\n\f\r "),
            'w' | 'W' => return ascii("0-9A-Za-z_"),
            'p' | 'P' => {
                let name = self.braced(1);
                let (not, name) = name.strip_prefix('^').map_or(("", name), |name| ("^", name));
                if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
                    return Err(format!(r"invalid character class range: `\{letter}{{{name:.256}}}`"));
                }
                return Ok(Escaped::Class(format!(r"[{not}\{letter}{{{name}}}]"), UNICODE_CLASS_WEIGHT));
            }
            'x' => code(self.braced(2), 16),
            '0'..='7' => {
                let digits = start.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
                self.rest = &start[digits..];
                code(&start[..digits], 8).filter(|_| letter == '0' || digits > 1)
            }
            'a' => Some('\x07'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            other => Some(other).filter(|c| c.is_ascii() && !c.is_ascii_alphanumeric()),
        };
        let escape = &start[..start.len() - self.rest.len()];
        literal.map(Escaped::Literal).ok_or_else(|| format!(r"invalid escape sequence: `\{escape:.256}`"))
    }

    /// What is in braces, or else the next `length` bytes.
    fn braced(&mut self, length: usize) -> &'a str {
        match self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some((inside, rest)) => {
                self.rest = rest;
                inside
            }
            None => self.take(length),
        }
    }
}

enum Escaped {
    Literal(char),
    /// With its weight.
    Class(String, usize),
}

fn literal(c: char) -> String {
    regex::escape(c.encode_utf8(&mut [0; 4]))
}

/// The length of the repetition that `text` starts with, and how often it writes out its item, if that makes sense.
fn repetition(text: &str) -> Option<(usize, Option<usize>)> {
    if text.starts_with(['*', '+', '?']) {
        return Some((1, Some(1)));
    }
    let inside = text.strip_prefix('{')?;
    let (inside, after) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
    let (min, max) = inside.split_once(',').unwrap_or((inside, ""));
    let number = |digits: &str| digits.parse::<usize>().ok().filter(|_| digits == "0" || !digits.starts_with('0'));
    let (min, max) = (number(min)?, number(if max.is_empty() { min } else { max })?);
    after.starts_with('}').then_some((inside.len() + 2, (min <= max).then_some(max)))
}
