//! From one type to another.

use super::{
    Cost::{Flat, Rewrite, Unbounded},
    Function, function,
    operators::whole,
    time,
};
use crate::cel::{Error, budget::Result, value::Val};

/// Beyond it, text is not parsed as a number.
const MAX_NUMBER_BYTES: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    function("dyn", "A -> dyn", Flat, |call| call.any(0).cloned()),
    function("type", "A -> type", Flat, |call| Ok(Val::Type(call.any(0)?.type_name()))),
    function("bool", "bool|string -> bool", Flat, |call| match call.text(0) {
        Ok("1" | "t" | "T" | "true" | "TRUE" | "True") => Ok(true.into()),
        Ok("0" | "f" | "F" | "false" | "FALSE" | "False") => Ok(false.into()),
        Ok(_) => Err(unconvertible("bool")),
        Err(_) => call.any(0).cloned(),
    }),
    function("int", "int|uint|double|string|duration|timestamp -> int", Flat, |call| match call.any(0)? {
        Val::String(text) => parse(text, "int").map(Val::Int),
        Val::Duration(nanoseconds) => Ok(Val::Int(*nanoseconds)),
        Val::Timestamp(time) => Ok(Val::Int(time::unix_seconds(*time))),
        Val::Double(number) => whole(&Val::Int(0), (*number > i64::MIN as f64).then_some(*number as i128)),
        other => whole(&Val::Int(0), other.whole_number()),
    }),
    function("uint", "int|uint|double|string -> uint", Flat, |call| match call.any(0)? {
        Val::String(text) if text.starts_with('+') => Err(unconvertible("uint")),
        Val::String(text) => parse(text, "uint").map(Val::Uint),
        Val::Double(number) => whole(&Val::Uint(0), (*number >= 0.0).then_some(*number as i128)),
        other => whole(&Val::Uint(0), other.whole_number()),
    }),
    function("double", "int|uint|double|string -> double", Flat, |call| match call.any(0)? {
        Val::String(text) => parse(text, "double").map(Val::Double),
        Val::Int(number) => Ok(Val::Double(*number as f64)),
        Val::Uint(number) => Ok(Val::Double(*number as f64)),
        other => Ok(other.clone()),
    }),
    function("string", "bytes -> string", Rewrite, |call| {
        text(call.any(0)?).map(Val::text).ok_or_else(|| Error::new("invalid UTF-8 in bytes, cannot convert to string"))
    }),
    function("string", "string -> string", Unbounded, |call| call.any(0).cloned()),
    function("string", "bool|int|uint|double|duration|timestamp|ip|cidr -> string", Unbounded, |call| {
        text(call.any(0)?).map(Val::text).ok_or_else(Error::no_overload)
    }),
    function("bytes", "bytes -> bytes", Flat, |call| call.any(0).cloned()),
    function("bytes", "string -> bytes", Rewrite, |call| Ok(Val::Bytes(call.text(0)?.as_bytes().into()))),
    function("duration", "duration|string -> duration", Flat, |call| match call.any(0)? {
        Val::String(text) => {
            call.budget.spend(text.len() / 4)?;
            time::duration(text).map(Val::Duration).ok_or_else(|| unconvertible("google.protobuf.Duration"))
        }
        other => Ok(other.clone()),
    }),
    function("timestamp", "timestamp|string|int -> timestamp", Flat, |call| match call.any(0)? {
        Val::String(text) => {
            time::timestamp(text).map(Val::Timestamp).ok_or_else(|| unconvertible("google.protobuf.Timestamp"))
        }
        Val::Int(seconds) => time::shifted(time::EPOCH, i128::from(*seconds) * i128::from(time::SECOND)),
        other => Ok(other.clone()),
    }),
];

fn unconvertible(target: &str) -> Error {
    Error::new(format_args!("type conversion error from 'string' to '{target}'"))
}

fn parse<T: std::str::FromStr>(text: &str, target: &str) -> Result<T> {
    Some(text)
        .filter(|text| text.len() <= MAX_NUMBER_BYTES)
        .and_then(|text| text.parse().ok())
        .ok_or_else(|| unconvertible(target))
}

/// What `string(value)` gives.
pub(in crate::cel) fn text(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::Bool(value) => value.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => double(*number),
        Val::String(text) => text.to_string(),
        Val::Bytes(bytes) => str::from_utf8(bytes).ok()?.into(),
        Val::Duration(span) => format!("{}s", (span / time::SECOND) as f64 + (span % time::SECOND) as f64 / 1e9),
        Val::Timestamp(time) => format!("{time}Z"),
        Val::Ip(ip) => ip.to_string(),
        Val::Cidr(cidr) => cidr.to_string(),
        _ => return None,
    })
}

/// As Go's `%g`.
fn double(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        None if number.is_infinite() => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
        _ => number.to_string(),
    }
}
