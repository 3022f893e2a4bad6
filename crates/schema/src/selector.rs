//! Label and field selectors, as they appear in query strings.

use std::{collections::BTreeSet, iter::Peekable, str::FromStr};

use crate::{DecodeError, names};

/// A selector such as `tier in (web, db), !canary`. The default selects everything.
///
/// ```
/// # use coracle_schema::selector::LabelSelector;
/// let selector: LabelSelector = "tier in (web, db), !canary".parse()?;
/// assert!(selector.matches(|key| (key == "tier").then_some("web")));
/// # Ok::<(), coracle_schema::DecodeError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<(String, Test)>);

#[derive(Clone, Debug)]
enum Test {
    Exists,
    Absent,
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    /// How many requirements it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it selects an object whose labels `label` looks up.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|(key, test)| match (test, label(key)) {
            (Test::Absent | Test::NotIn(_), None) | (Test::Exists, Some(_)) => true,
            (Test::Absent, Some(_)) | (_, None) => false,
            (Test::In(values), Some(value)) => values.contains(value),
            (Test::NotIn(values), Some(value)) => !values.contains(value),
            (Test::Above(bound), Some(value)) => value.parse().is_ok_and(|value: i64| value > *bound),
            (Test::Below(bound), Some(value)) => value.parse().is_ok_and(|value: i64| value < *bound),
        })
    }
}

impl FromStr for LabelSelector {
    type Err = DecodeError;

    fn from_str(text: &str) -> Result<Self, DecodeError> {
        let mut parser = Parser(tokens(text).peekable());
        let mut requirements = Vec::new();
        while parser.0.peek().is_some() {
            let separated = if requirements.is_empty() { Ok(()) } else { parser.expect(",") };
            let requirement = separated.and_then(|()| parser.requirement());
            requirements.push(requirement.map_err(|e| DecodeError::new(format!("unable to parse requirement: {e}")))?);
        }
        Ok(Self(requirements))
    }
}

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let length = match text.find(|c: char| SYMBOLS.contains(&c) || c.is_ascii_whitespace()) {
            _ if text.starts_with("!=") || text.starts_with("==") => 2,
            Some(end) => end.max(1),
            None => text.len(),
        };
        let token;
        (token, text) = text.split_at(length);
        (!token.is_empty()).then_some(token)
    })
}

struct Parser<I: Iterator>(Peekable<I>);

impl<'a, I: Iterator<Item = &'a str>> Parser<I> {
    fn requirement(&mut self) -> Result<(String, Test), String> {
        let negated = self.0.next_if_eq(&"!").is_some();
        let key = self.word().ok_or_else(|| self.unexpected("identifier"))?;
        valid(key, names::qualified_name(key))?;
        let test = match self.0.peek().copied() {
            _ if negated => Test::Absent,
            None | Some(",") => Test::Exists,
            Some(operator @ ("=" | "==" | "!=" | "in" | "notin" | ">" | "<")) => {
                self.0.next();
                match operator {
                    "in" => Test::In(self.set()?),
                    "notin" => Test::NotIn(self.set()?),
                    ">" => Test::Above(self.number()?),
                    "<" => Test::Below(self.number()?),
                    "!=" => Test::NotIn([self.value()?].into()),
                    _ => Test::In([self.value()?].into()),
                }
            }
            Some(_) => return Err(self.unexpected("in, notin, =, ==, !=, gt, lt")),
        };
        Ok((key.into(), test))
    }

    fn set(&mut self) -> Result<BTreeSet<String>, String> {
        self.expect("(")?;
        let mut values = BTreeSet::from([self.value()?]);
        while self.0.next_if_eq(&",").is_some() {
            values.insert(self.value()?);
        }
        self.expect(")").map(|()| values)
    }

    fn number(&mut self) -> Result<i64, String> {
        self.value()?.parse().map_err(|_| "for 'Gt', 'Lt' operators, the value must be an integer".into())
    }

    fn value(&mut self) -> Result<String, String> {
        let value = self.word().unwrap_or_default();
        valid(value, names::label_value(value)).map(|()| value.into())
    }

    fn word(&mut self) -> Option<&'a str> {
        self.0.next_if(|token| !token.starts_with(SYMBOLS))
    }

    fn expect(&mut self, symbol: &str) -> Result<(), String> {
        self.0.next_if_eq(&symbol).map(drop).ok_or_else(|| self.unexpected(&format!("'{symbol}'")))
    }

    fn unexpected(&mut self, wanted: &str) -> String {
        format!("found '{}', expected: {wanted}", self.0.peek().unwrap_or(&""))
    }
}

fn valid(text: &str, problems: Vec<String>) -> Result<(), String> {
    if problems.is_empty() { Ok(()) } else { Err(format!("Invalid value: {text:?}: {}", problems.join("; "))) }
}

/// A selector such as `spec.nodeName=a,status.phase!=Failed`. The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct FieldSelector(Vec<FieldTerm>);

/// One comparison in a [`FieldSelector`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FieldTerm {
    /// The field's path.
    pub field: String,
    /// The text that it is compared with.
    pub value: String,
    /// Whether the two must be equal, or must differ.
    pub equal: bool,
}

impl FieldSelector {
    /// The comparisons, all of which must hold.
    pub fn terms(&self) -> &[FieldTerm] {
        &self.0
    }
}

impl FromStr for FieldSelector {
    type Err = DecodeError;

    fn from_str(text: &str) -> Result<Self, DecodeError> {
        let mut escaped = false;
        let at_comma = |c: char| {
            let splits = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            splits
        };
        let term = |term: &str| {
            let unclear = || DecodeError::new(format!("invalid selector: '{text}'; can't understand '{term}'"));
            let (left, right) = term.split_once('=').ok_or_else(unclear)?;
            let (field, value, equal) = match left.strip_suffix('!') {
                Some(field) => (field, right, false),
                None => (left, right.strip_prefix('=').unwrap_or(right), true),
            };
            Ok(FieldTerm { field: field.into(), value: unescape(value)?, equal })
        };
        text.split(at_comma).filter(|term| !term.is_empty()).map(term).collect::<Result<_, _>>().map(Self)
    }
}

fn unescape(text: &str) -> Result<String, DecodeError> {
    let invalid = |cause: &str| DecodeError::new(format!("invalid field selector: {cause} in {text:?}"));
    let (mut chars, mut value) = (text.chars(), String::new());
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => chars.next().filter(|c| "\\,=".contains(*c)).ok_or_else(|| invalid("invalid escape sequence"))?,
            '=' => return Err(invalid("unescaped character")),
            c => c,
        });
    }
    Ok(value)
}
