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

pub(super) fn format(template: &str, arguments: &List<'_>, budget: &mut Budget) -> Result<String> {
    let (mut out, mut rest, mut used) = (String::new(), template, 0);
    while let Some((before, clause)) = rest.split_once('%') {
        out += before;
        if let Some(after) = clause.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let (precision, clause) = match clause.strip_prefix('.') {
            Some(digits) => digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count()),
            None => ("6", clause),
        };
        let precision = precision.parse().ok().filter(|precision| *precision <= MAX_PRECISION);
        let precision = precision.ok_or_else(|| Error::new("could not parse formatting clause: invalid precision"))?;
        let verb = clause.chars().next().ok_or_else(|| Error::new("unexpected end of string"))?;
        if used == arguments.len() {
            return Err(Error::new(format_args!("index {used} out of range")));
        }
        let shown = show(verb, precision, &arguments.get(used, budget)?, budget)?;
        budget.spend(shown.len())?;
        out += &shown;
        (rest, used) = (&clause[verb.len_utf8()..], used + 1);
    }
    Ok(out + rest)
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

/// Such as `1.500000 × 10⁰³`, whatever precision was asked for.
fn scientific(number: f64) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let plain = format!("{number:.6e}");
    let (digits, exponent) = plain.split_once('e').unwrap_or_default();
    let (sign, exponent) = exponent.strip_prefix('-').map_or(("", exponent), |exponent| ("⁻", exponent));
    let exponent: String = format!("{exponent:0>2}").bytes().map(|digit| RAISED[usize::from(digit - b'0')]).collect();
    format!("{digits}\u{202f}×\u{202f}10{sign}{exponent}")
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
