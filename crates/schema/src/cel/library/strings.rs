//! Text and regular expressions. Positions count code points.

use std::fmt::Write;

use regex::Regex;

use super::{
    Arguments,
    Cost::{Compare, Flat, Rewrite, Scan, Search, Substring},
    Function, function, method, printf,
};
use crate::cel::{Budget, Error, budget::Result, value::Val};

const TEST: &str = "string, string -> bool";
const CHANGE: &str = "string -> string";
const LOCATE: &str = "string, string -> int; string, string, int -> int";
const SIZED: &str = "string|bytes -> int; list<A> -> int; map<A:B> -> int";

pub(super) const FUNCTIONS: &[Function] = &[
    function("size", SIZED, Flat, size),
    method("size", SIZED, Flat, size),
    method("contains", TEST, Substring, |call| Ok(call.text(0)?.contains(call.text(1)?).into())),
    method("startsWith", TEST, Compare, |call| affix(call, |text, affix| text.starts_with(affix))),
    method("endsWith", TEST, Compare, |call| affix(call, |text, affix| text.ends_with(affix))),
    method("lowerAscii", CHANGE, Rewrite, |call| Ok(Val::text(call.text(0)?.to_ascii_lowercase()))),
    method("upperAscii", CHANGE, Rewrite, |call| Ok(Val::text(call.text(0)?.to_ascii_uppercase()))),
    method("trim", CHANGE, Rewrite, |call| Ok(Val::text(call.text(0)?.trim()))),
    function("strings.quote", CHANGE, Rewrite, |call| Ok(Val::text(quote(call.text(0)?)))),
    method("charAt", "string, int -> string", Flat, |call| {
        let text = call.text(0)?;
        call.budget.spend(text.len() / 8)?;
        let start = offset(text, call.int(1)?)?;
        Ok(Val::text(&text[start..text.ceil_char_boundary(start + 1)]))
    }),
    method("indexOf", LOCATE, Scan, |call| {
        locate(call, |text, part, start| text[start.unwrap_or(0)..].find(part).map(|found| start.unwrap_or(0) + found))
    }),
    method("lastIndexOf", LOCATE, Scan, |call| {
        locate(call, |text, part, start| {
            text[..start.map_or(text.len(), |start| text.floor_char_boundary(start + part.len()))].rfind(part)
        })
    }),
    method("substring", "string, int -> string; string, int, int -> string", Rewrite, |call| {
        let (text, first) = (call.text(0)?, call.int(1)?);
        let end = match call.int(2) {
            Ok(end) if first > end => {
                return Err(Error::new(format_args!("invalid substring range. start: {first}, end: {end}")));
            }
            Ok(end) => offset(text, end)?,
            Err(_) => text.len(),
        };
        Ok(Val::text(&text[offset(text, first)?..end]))
    }),
    method("replace", "string, string, string -> string; string, string, string, int -> string", Scan, |call| {
        let (text, from, to, limit) = (call.text(0)?, call.text(1)?, call.text(2)?, limit(call, 3));
        call.budget.spend(text.matches(from).take(limit).count().saturating_mul(to.len()))?;
        Ok(Val::text(text.replacen(from, to, limit)))
    }),
    method("split", "string, string -> list<string>", Rewrite, split),
    method("split", "string, string, int -> list<string>", Scan, split),
    method("join", "list<string> -> string; list<string>, string -> string", Scan, |call| {
        let (items, separator) = (call.list(0)?.to_vec(call.budget)?, call.text(1).unwrap_or_default());
        let parts = items.iter().map(|item| if let Val::String(text) = item { Some(&**text) } else { None });
        let parts = parts.collect::<Option<Vec<_>>>().ok_or_else(Error::no_overload)?;
        parts.iter().try_for_each(|part| call.budget.spend(part.len() + separator.len()))?;
        Ok(Val::text(parts.join(separator)))
    }),
    method("format", "string, list<dyn> -> string", Scan, |call| {
        printf::format(call.text(0)?, call.list(1)?, call.budget).map(Val::text)
    }),
    function("matches", TEST, Search, |call| search(call, |regex, text, _| Ok(regex.is_match(text).into()))),
    method("matches", TEST, Search, |call| search(call, |regex, text, _| Ok(regex.is_match(text).into()))),
    method("find", "string, string -> string", Search, |call| {
        search(call, |regex, text, _| Ok(Val::text(regex.find(text).map_or("", |found| found.as_str()))))
    }),
    method("findAll", "string, string -> list<string>; string, string, int -> list<string>", Search, |call| {
        let limit = limit(call, 2);
        search(call, |regex, text, budget| {
            // The search for each match may read to the end of the text.
            let item = |found: regex::Match<'_>| {
                budget.spend(4 + (text.len() - found.end()) / 64).map(|()| Val::text(found.as_str()))
            };
            Val::list(regex.find_iter(text).take(limit).map(item).collect::<Result<_>>()?)
        })
    }),
];

fn size<'a>(call: &mut Arguments<'_, 'a>) -> Result<Val<'a>> {
    match call.any(0)? {
        Val::String(text) => call.budget.spend(text.len() / 64).map(|()| text.chars().count().into()),
        Val::List(list) => Ok(list.len().into()),
        Val::Map(map) => Ok(map.len().into()),
        bytes => Ok(bytes.bulk().into()),
    }
}

fn affix<'a>(call: &mut Arguments<'_, 'a>, test: fn(&str, &str) -> bool) -> Result<Val<'a>> {
    let (text, affix) = (call.text(0)?, call.text(1)?);
    call.budget.spend(text.len().min(affix.len()) / 8).map(|()| test(text, affix).into())
}

/// An optional count, where a negative one means all.
fn limit(call: &Arguments<'_, '_>, index: usize) -> usize {
    call.int(index).ok().and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// The byte at which a code point starts. The end of the text is a position too.
fn offset(text: &str, position: i64) -> Result<usize> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let found = usize::try_from(position).ok().filter(|position| *position <= text.len()).and_then(|n| offsets.nth(n));
    found.ok_or_else(|| Error::new(format_args!("index out of range: {position}")))
}

/// `find` is given the text, the part and any start, and works in bytes.
fn locate<'a>(call: &Arguments<'_, 'a>, find: fn(&str, &str, Option<usize>) -> Option<usize>) -> Result<Val<'a>> {
    let (text, part) = (call.text(0)?, call.text(1)?);
    let start = match call.int(2) {
        Ok(position @ 0..) if part.is_empty() => return Ok(Val::Int(position)),
        Ok(position) if position >= text.chars().count() as i64 => return Ok(Val::Int(-1)),
        Ok(position) => Some(offset(text, position)?),
        Err(_) => None,
    };
    Ok(find(text, part, start).map_or(Val::Int(-1), |offset| text[..offset].chars().count().into()))
}

fn split<'a>(call: &mut Arguments<'_, 'a>) -> Result<Val<'a>> {
    let (text, separator, limit) = (call.text(0)?, call.text(1)?, limit(call, 2));
    if !separator.is_empty() {
        return call.strings(text.splitn(limit, separator));
    }
    let characters = text.char_indices().take(limit).enumerate();
    call.strings(
        characters.map(|(n, (start, c))| if n + 1 == limit { &text[start..] } else { &text[start..][..c.len_utf8()] }),
    )
}

fn search<'a>(
    call: &mut Arguments<'_, 'a>,
    find: impl FnOnce(&Regex, &str, &mut Budget) -> Result<Val<'a>>,
) -> Result<Val<'a>> {
    let computed;
    let pattern = match call.pattern {
        Some(literal) => literal,
        None => {
            computed = call.budget.pattern(call.text(1)?)?;
            &computed
        }
    };
    let text = call.text(0)?;
    call.budget.spend(pattern.cost_of_search(text))?;
    find(pattern.regex().map_err(Error::new)?, text, call.budget)
}

pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        let escape = "\x07\x08\x0c\n\r\t\x0b\\\"".find(character).map(|index| &"abfnrtv\\\""[index..=index]);
        let _ = match escape {
            Some(escape) => write!(quoted, "\\{escape}"),
            None => quoted.write_char(character),
        };
    }
    quoted + "\""
}
