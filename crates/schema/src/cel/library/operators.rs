//! Arithmetic and comparison.

use super::{
    Arguments,
    Cost::{Compare, Flat, Join, Membership},
    Function, function, time,
};
use crate::cel::{Error, budget::Result, compare, value::Val};

const ORDERED: &str = "C, C -> bool; int|uint|double, int|uint|double -> bool";
const NUMBERS: &str = "int, int -> int; uint, uint -> uint; double, double -> double";
const DURATIONS: &str = "duration, duration -> duration; timestamp, duration -> timestamp";

pub(super) const FUNCTIONS: &[Function] = &[
    function("!", "bool -> bool", Flat, |call| Ok((!call.flag(0)?).into())),
    function("==", "A, A -> bool", Compare, |call| equal(call).map(Val::Bool)),
    function("!=", "A, A -> bool", Compare, |call| equal(call).map(|equal| Val::Bool(!equal))),
    function("<", ORDERED, Compare, |call| Ok(call.order()?.is_lt().into())),
    function("<=", ORDERED, Compare, |call| Ok(call.order()?.is_le().into())),
    function(">", ORDERED, Compare, |call| Ok(call.order()?.is_gt().into())),
    function(">=", ORDERED, Compare, |call| Ok(call.order()?.is_ge().into())),
    function("in", "A, list<A> -> bool", Membership, |call| {
        let list = call.list(1)?;
        Ok(super::lists::position(list, 0..list.len(), call.any(0)?, call.budget)?.is_some().into())
    }),
    function("in", "A, map<A:B> -> bool", Flat, |call| {
        Ok(call.map(1)?.get(call.any(0)?, call.budget)?.is_some().into())
    }),
    function("+", NUMBERS, Flat, |call| add(call.any(0)?, call.any(1)?)),
    function("+", DURATIONS, Flat, |call| add(call.any(0)?, call.any(1)?)),
    function("+", "duration, timestamp -> timestamp", Flat, |call| add(call.any(1)?, call.any(0)?)),
    function("+", "string, string -> string; bytes, bytes -> bytes", Join, |call| match call.values {
        [Val::Bytes(a), Val::Bytes(b)] => Ok(Val::Bytes([&**a, &**b].concat().into())),
        _ => Ok(Val::text([call.text(0)?, call.text(1)?].concat())),
    }),
    function("+", "list<A>, list<A> -> list<A>", Join, |call| {
        compare::concatenate(call.list(0)?, call.list(1)?, call.budget)
    }),
    function("-", "int -> int; double -> double", Flat, |call| match call.any(0)? {
        Val::Double(number) => Ok(Val::Double(-number)),
        other => subtract(&Val::Int(0), other),
    }),
    function("-", NUMBERS, Flat, |call| subtract(call.any(0)?, call.any(1)?)),
    function("-", DURATIONS, Flat, |call| subtract(call.any(0)?, call.any(1)?)),
    function("-", "timestamp, timestamp -> duration", Flat, |call| {
        whole(&Val::Duration(0), Some(call.timestamp(0)?.duration_since(call.timestamp(1)?).as_nanos()))
    }),
    function("*", NUMBERS, Flat, |call| arithmetic(call.any(0)?, call.any(1)?, i128::checked_mul, |a, b| a * b)),
    function("/", NUMBERS, Flat, |call| match call.values {
        [_, Val::Int(0) | Val::Uint(0)] => Err(Error::new("division by zero")),
        _ => arithmetic(call.any(0)?, call.any(1)?, i128::checked_div, |a, b| a / b),
    }),
    function("%", "int, int -> int; uint, uint -> uint", Flat, |call| match call.values {
        [_, Val::Int(0) | Val::Uint(0)] => Err(Error::new("modulus by zero")),
        [Val::Int(i64::MIN), Val::Int(-1)] => whole(&Val::Int(0), None),
        _ => arithmetic(call.any(0)?, call.any(1)?, i128::checked_rem, |a, b| a % b),
    }),
];

fn equal(call: &mut Arguments<'_, '_>) -> Result<bool> {
    compare::equal(call.any(0)?, call.any(1)?, call.budget)
}

pub(super) fn add<'a>(left: &Val<'_>, right: &Val<'_>) -> Result<Val<'a>> {
    match (left, right) {
        (Val::Timestamp(start), Val::Duration(span)) => time::shifted(*start, (*span).into()),
        _ => arithmetic(left, right, i128::checked_add, |a, b| a + b),
    }
}

fn subtract<'a>(left: &Val<'_>, right: &Val<'_>) -> Result<Val<'a>> {
    match (left, right) {
        (Val::Timestamp(start), Val::Duration(span)) => time::shifted(*start, -i128::from(*span)),
        _ => arithmetic(left, right, i128::checked_sub, |a, b| a - b),
    }
}

fn arithmetic<'a>(
    left: &Val<'_>,
    right: &Val<'_>,
    exact: fn(i128, i128) -> Option<i128>,
    floating: fn(f64, f64) -> f64,
) -> Result<Val<'a>> {
    match (left, right) {
        (&Val::Int(a), &Val::Int(b)) | (&Val::Duration(a), &Val::Duration(b)) => whole(left, exact(a.into(), b.into())),
        (&Val::Uint(a), &Val::Uint(b)) => whole(left, exact(a.into(), b.into())),
        (&Val::Double(a), &Val::Double(b)) => Ok(Val::Double(floating(a, b))),
        _ => Err(Error::no_overload()),
    }
}

/// A number as an int, a uint or a duration, whichever `like` is.
pub(super) fn whole<'a>(like: &Val<'_>, number: Option<i128>) -> Result<Val<'a>> {
    let signed = || number.and_then(|number| number.try_into().ok()).ok_or_else(|| Error::new("integer overflow"));
    match like {
        Val::Uint(_) => {
            let unsigned = number.and_then(|number| number.try_into().ok());
            unsigned.map(Val::Uint).ok_or_else(|| Error::new("unsigned integer overflow"))
        }
        Val::Duration(_) => signed().map(Val::Duration),
        _ => signed().map(Val::Int),
    }
}
