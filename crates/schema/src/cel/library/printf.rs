//! `'%s has %d'.format([a, b])`.

use std::fmt::Write;

use super::{conversions, strings::quote};
use crate::cel::{
    Budget, Error,
    budget::Result,
    deeper,
    value::{List, Val},
};

const MAX_PRECISION: usize = 1000;

enum Piece<'t> {
    Text(&'t str),
    Clause { verb: char, precision: usize },
}

/// Takes the next piece off a template that is not empty.
fn piece<'t>(rest: &mut &'t str) -> Result<Piece<'t>> {
    let Some(clause) = rest.strip_prefix('%') else {
        let text;
        (text, *rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
        return Ok(Piece::Text(text));
    };
    let (precision, clause) = match clause.strip_prefix('.') {
        Some(digits) => digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count()),
        None => ("6", clause),
    };
    let malformed = |problem: &str| Error::new(format_args!("could not parse formatting clause: {problem}"));
    let precision = precision.parse().ok().filter(|precision| *precision <= MAX_PRECISION);
    let precision = precision.ok_or_else(|| malformed("invalid precision"))?;
    let verb = clause.chars().next().ok_or_else(|| Error::new("unexpected end of string"))?;
    *rest = &clause[verb.len_utf8()..];
    match verb {
        '%' => Ok(Piece::Text("%")),
        's' | 'd' | 'f' | 'e' | 'b' | 'o' | 'x' | 'X' => Ok(Piece::Clause { verb, precision }),
        _ => Err(malformed(&format!("unrecognized formatting clause \"{verb}\""))),
    }
}

fn missing(index: usize) -> Error {
    Error::new(format_args!("index {index} out of range"))
}

/// Whether a literal template has a clause for each of so many arguments, and no more.
pub(in crate::cel) fn check(mut template: &str, arguments: usize) -> Result<()> {
    let mut clauses = 0;
    while !template.is_empty() {
        clauses += usize::from(matches!(piece(&mut template)?, Piece::Clause { .. }));
    }
    match clauses {
        _ if clauses > arguments => Err(missing(arguments)),
        _ if clauses < arguments => Err(Error::new(format_args!(
            "too many arguments supplied to string.format (expected {clauses}, got {arguments})"
        ))),
        _ => Ok(()),
    }
}

pub(super) fn format(mut template: &str, arguments: &List<'_>, budget: &mut Budget) -> Result<String> {
    let (mut out, mut used) = (String::new(), 0);
    while !template.is_empty() {
        match piece(&mut template)? {
            Piece::Text(text) => out += text,
            Piece::Clause { .. } if used == arguments.len() => return Err(missing(used)),
            Piece::Clause { verb, precision } => {
                let shown = show(verb, precision, &arguments.get(used, budget)?, budget)?;
                budget.spend(shown.len())?;
                out += &shown;
                used += 1;
            }
        }
    }
    Ok(out)
}

fn show(verb: char, precision: usize, value: &Val<'_>, budget: &mut Budget) -> Result<String> {
    let hex = |bytes: &[u8]| {
        bytes.iter().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        })
    };
    let integer = value.whole_number().filter(|_| !matches!(value, Val::Double(_)));
    let integer = integer.map(|number| (if number < 0 { "-" } else { "" }, number.unsigned_abs()));
    Ok(match (verb, value, integer) {
        ('s', Val::List(_) | Val::Map(_) | Val::Null | Val::Type(_), _) => literal(value, budget)?,
        ('s', ..) => conversions::text(value).ok_or_else(|| unfit(verb, value))?,
        ('d', _, Some((sign, magnitude))) => format!("{sign}{magnitude}"),
        ('b', _, Some((sign, magnitude))) => format!("{sign}{magnitude:b}"),
        ('o', _, Some((sign, magnitude))) => format!("{sign}{magnitude:o}"),
        ('x', _, Some((sign, magnitude))) => format!("{sign}{magnitude:x}"),
        ('b', Val::Bool(flag), _) => u8::from(*flag).to_string(),
        ('x', Val::String(text), _) => hex(text.as_bytes()),
        ('x', Val::Bytes(bytes), _) => hex(bytes),
        ('X', ..) => show('x', precision, value, budget)?.to_uppercase(),
        ('f' | 'e', Val::Double(number), _) if !number.is_finite() => number.to_string().replace("inf", "∞"),
        ('f', Val::Double(number), _) => grouped(&format!("{number:.precision$}")),
        ('e', Val::Double(number), _) => scientific(*number),
        _ => return Err(unfit(verb, value)),
    })
}

fn unfit(verb: char, value: &Val<'_>) -> Error {
    Error::new(format_args!("error during formatting: the clause %{verb} cannot be used on {}", value.type_name()))
}

/// With commas between the thousands.
fn grouped(number: &str) -> String {
    let mut text = number.to_owned();
    let (start, end) = (usize::from(number.starts_with('-')), number.find('.').unwrap_or(number.len()));
    (start + 1..end).rev().skip(2).step_by(3).for_each(|position| text.insert(position, ','));
    text
}

/// Such as `1.500000×10⁰³`, whatever precision was asked for.
fn scientific(number: f64) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let plain = format!("{number:.6e}");
    let (digits, exponent) = plain.split_once('e').unwrap_or_default();
    let (sign, exponent) = exponent.strip_prefix('-').map_or(("", exponent), |exponent| ("⁻", exponent));
    let exponent: String = format!("{exponent:0>2}").bytes().map(|digit| RAISED[usize::from(digit - b'0')]).collect();
    format!("{digits}×10{sign}{exponent}")
}

/// A value as it would be written in an expression.
fn literal(value: &Val<'_>, budget: &mut Budget) -> Result<String> {
    let plain = || conversions::text(value).ok_or_else(|| unfit('s', value));
    let shown = match value {
        Val::Null => "null".into(),
        Val::Type(name) => (*name).into(),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::String(_) | Val::Double(_) => quote(&plain()?),
        Val::Bytes(_) => format!("b{}", quote(&plain()?)),
        Val::Duration(_) => format!("duration({:?})", plain()?),
        Val::Timestamp(_) => format!("timestamp({:?})", plain()?),
        Val::List(list) => {
            let items = (0..list.len()).map(|index| deeper(|| literal(&list.get(index, budget)?, budget)));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", "))
        }
        Val::Map(map) => {
            let entries = map.keys().map(|key| {
                let value = map.entry(&key, budget)?.unwrap_or(Val::Null);
                Ok(format!("{}:{}", literal(&key, budget)?, deeper(|| literal(&value, budget))?))
            });
            format!("{{{}}}", entries.collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => plain()?,
    };
    budget.spend(shown.len()).map(|()| shown)
}
