//! Amounts such as `1.5Gi`.

use std::rc::Rc;

use super::{
    Arguments,
    Cost::{Flat, Scan},
    Function, function, method,
};
use crate::{
    Quantity,
    cel::{Error, budget::Result, value::Val},
};

const BILLION: i128 = 1_000_000_000;
const COMBINE: &str = "quantity, quantity|int -> quantity";

pub(super) const FUNCTIONS: &[Function] = &[
    function("quantity", "string -> quantity", Scan, |call| parse(call.text(0)?)),
    function("isQuantity", "string -> bool", Scan, |call| Ok(parse(call.text(0)?).is_ok().into())),
    function("sign", "quantity -> int", Flat, |call| {
        let (mantissa, _) = decimal(call.quantity(0)?);
        Ok(Val::Int(if mantissa.starts_with('-') { -1 } else { (mantissa != "0").into() }))
    }),
    method("isInteger", "quantity -> bool", Flat, |call| Ok(integer(call.quantity(0)?).is_some().into())),
    method("asInteger", "quantity -> int", Flat, |call| {
        integer(call.quantity(0)?).map(Val::Int).ok_or_else(|| Error::new("cannot convert value to integer"))
    }),
    method("asApproximateFloat", "quantity -> double", Flat, |call| {
        let (mantissa, exponent) = decimal(call.quantity(0)?);
        Ok(Val::Double(format!("{mantissa}e{exponent}").parse().unwrap_or(f64::NAN)))
    }),
    method("add", COMBINE, Flat, |call| combine(call, i128::checked_add)),
    method("sub", COMBINE, Flat, |call| combine(call, i128::checked_sub)),
    method("isLessThan", "quantity, quantity -> bool", Flat, |call| Ok(call.order()?.is_lt().into())),
    method("isGreaterThan", "quantity, quantity -> bool", Flat, |call| Ok(call.order()?.is_gt().into())),
    method("compareTo", "quantity, quantity -> int", Flat, |call| Ok(Val::Int(call.order()? as i64))),
];

fn parse<'a>(text: &str) -> Result<Val<'a>> {
    text.parse().map(|quantity| Val::Quantity(Rc::new(quantity))).map_err(Error::new)
}

/// Its signed digits, and the power of ten that scales them.
fn decimal(quantity: &Quantity) -> (String, i32) {
    let text = quantity.to_string();
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let rank = |prefix: &str| "num_kMGTPE".find(prefix.trim_end_matches('i')).or((prefix == "Ki").then_some(4));
    match (rank(suffix).map(|rank| rank as i32 - 3), suffix) {
        (_, "") => (digits.into(), 0),
        (Some(power), _) if suffix.ends_with('i') => ((digits.parse().unwrap_or(0i128) << (10 * power)).to_string(), 0),
        (Some(power), _) => (digits.into(), 3 * power),
        (None, _) => (digits.into(), suffix[1..].parse().unwrap_or(0)),
    }
}

fn billionths(quantity: &Quantity) -> Option<i128> {
    let (mantissa, exponent) = decimal(quantity);
    mantissa.parse::<i128>().ok()?.checked_mul(10i128.checked_pow((exponent + 9).try_into().ok()?)?)
}

fn integer(quantity: &Quantity) -> Option<i64> {
    billionths(quantity).filter(|amount| amount % BILLION == 0).and_then(|amount| (amount / BILLION).try_into().ok())
}

fn combine<'a>(call: &mut Arguments<'_, 'a>, operation: fn(i128, i128) -> Option<i128>) -> Result<Val<'a>> {
    let right = match call.int(1) {
        Ok(whole) => Some(i128::from(whole) * BILLION),
        Err(_) => billionths(call.quantity(1)?),
    };
    let result = billionths(call.quantity(0)?).zip(right).and_then(|(left, right)| operation(left, right));
    parse(&format!("{}n", result.ok_or_else(|| Error::new("quantity overflow"))?))
}
