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
        let (mantissa, _) = decimal(&call.quantity(0)?.quantity);
        Ok(Val::Int(if mantissa.starts_with('-') { -1 } else { (mantissa != "0").into() }))
    }),
    method("isInteger", "quantity -> bool", Flat, |call| Ok(integer(call.quantity(0)?).is_some().into())),
    method("asInteger", "quantity -> int", Flat, |call| {
        integer(call.quantity(0)?).map(Val::Int).ok_or_else(|| Error::new("cannot convert value to integer"))
    }),
    method("asApproximateFloat", "quantity -> double", Flat, |call| {
        let (mantissa, exponent) = decimal(&call.quantity(0)?.quantity);
        Ok(Val::Double(format!("{mantissa}e{exponent}").parse().unwrap_or(f64::NAN)))
    }),
    method("add", COMBINE, Flat, |call| combine(call, i128::checked_add)),
    method("sub", COMBINE, Flat, |call| combine(call, i128::checked_sub)),
    method("isLessThan", "quantity, quantity -> bool", Flat, |call| Ok(call.order()?.is_lt().into())),
    method("isGreaterThan", "quantity, quantity -> bool", Flat, |call| Ok(call.order()?.is_gt().into())),
    method("compareTo", "quantity, quantity -> int", Flat, |call| Ok(Val::Int(call.order()? as i64))),
];

pub(in crate::cel) struct Amount {
    pub(in crate::cel) quantity: Quantity,
    /// Kubernetes goes by how an amount is written: neither `1000m` nor `1.5Gi` is an integer to it.
    is_written_whole: bool,
}

fn amount<'a>(text: &str, is_written_whole: bool) -> Result<Val<'a>> {
    Ok(Val::Quantity(Rc::new(Amount { quantity: text.parse().map_err(Error::new)?, is_written_whole })))
}

fn parse<'a>(text: &str) -> Result<Val<'a>> {
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (digits, decimals) = (whole.trim_start_matches(['+', '-', '0']).len().max(1) as i64, fraction.len() as i64);
    let is_written_whole = match scale(suffix) {
        (power, true) => decimals == 0 && digits + 3 * i64::from(power) <= 14,
        (power, false) => decimals <= power.into() && digits + decimals <= 18,
    };
    amount(text, is_written_whole)
}

/// The power that a suffix stands for, and whether that is one of 1024 and not of ten.
fn scale(suffix: &str) -> (i32, bool) {
    let position =
        |prefixes: &str, prefix: &str| prefixes.find(prefix).filter(|_| prefix.len() == 1).map(|index| index as i32);
    match suffix.strip_suffix('i').and_then(|prefix| position("_KMGTPE", prefix)) {
        Some(power) => (power, true),
        None => {
            let exponent = || suffix.get(1..)?.parse().ok();
            (position("num_kMGTPE", suffix).map(|index| 3 * index - 9).or_else(exponent).unwrap_or(0), false)
        }
    }
}

/// Its signed digits, and the power of ten that scales them.
fn decimal(quantity: &Quantity) -> (String, i32) {
    let text = quantity.to_string();
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    match scale(suffix) {
        (power, true) => ((digits.parse().unwrap_or(0i128) << (10 * power)).to_string(), 0),
        (power, false) => (digits.into(), power),
    }
}

fn billionths(quantity: &Quantity) -> Option<i128> {
    let (mantissa, exponent) = decimal(quantity);
    mantissa.parse::<i128>().ok()?.checked_mul(10i128.checked_pow((exponent + 9).try_into().ok()?)?)
}

fn integer(amount: &Amount) -> Option<i64> {
    (billionths(&amount.quantity).filter(|_| amount.is_written_whole)? / BILLION).try_into().ok()
}

fn combine<'a>(call: &mut Arguments<'_, 'a>, operation: fn(i128, i128) -> Option<i128>) -> Result<Val<'a>> {
    let right = match call.int(1) {
        Ok(whole) => Some(i128::from(whole) * BILLION),
        Err(_) => billionths(&call.quantity(1)?.quantity),
    };
    let result = billionths(&call.quantity(0)?.quantity).zip(right).and_then(|(left, right)| operation(left, right));
    let is_written_whole = (0..2).filter_map(|index| call.quantity(index).ok()).all(|amount| amount.is_written_whole);
    amount(&format!("{}n", result.ok_or_else(|| Error::new("quantity overflow"))?), is_written_whole)
}
