//! Values that may be absent.

use super::{Arguments, Cost::Flat, Function, function, method};
use crate::cel::{Error, budget::Result, value::Val};

pub(super) const FUNCTIONS: &[Function] = &[
    function("optional.none", " -> optional<A>", Flat, |_| Val::optional(None)),
    function("optional.of", "A -> optional<A>", Flat, |call| Val::optional(Some(call.any(0)?.clone()))),
    function("optional.ofNonZeroValue", "A -> optional<A>", Flat, |call| {
        Val::optional(Some(call.any(0)?).filter(|value| !is_zero(value)).cloned())
    }),
    method("hasValue", "optional<A> -> bool", Flat, |call| Ok(call.optional(0)?.is_some().into())),
    method("value", "optional<A> -> A", Flat, |call| {
        call.optional(0)?.cloned().ok_or_else(|| Error::new("optional.none() dereference"))
    }),
    method("first", "list<A> -> optional<A>", Flat, |call| item(call, |mut positions| positions.next())),
    method("last", "list<A> -> optional<A>", Flat, |call| item(call, |mut positions| positions.next_back())),
    function("optional.unwrap", "list<optional<A>> -> list<A>", Flat, present),
    method("unwrapOpt", "list<optional<A>> -> list<A>", Flat, present),
];

fn is_zero(value: &Val<'_>) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Duration(0) => true,
        Val::String(_) | Val::Bytes(_) => value.bulk() == 0,
        Val::List(list) => list.len() == 0,
        Val::Map(map) => map.len() == 0,
        Val::Timestamp(time) => *time == jiff::civil::date(1, 1, 1).at(0, 0, 0, 0),
        other => other.whole_number() == Some(0),
    }
}

fn item<'a>(call: &mut Arguments<'_, 'a>, pick: fn(std::ops::Range<usize>) -> Option<usize>) -> Result<Val<'a>> {
    let list = call.list(0)?;
    Val::optional(pick(0..list.len()).map(|position| list.get(position, call.budget)).transpose()?)
}

fn present<'a>(call: &mut Arguments<'_, 'a>) -> Result<Val<'a>> {
    let items = call.list(0)?.to_vec(call.budget)?.into_iter().filter_map(|item| match item {
        Val::Optional(value) => value.as_deref().cloned().map(Ok),
        _ => Some(Err(Error::no_overload())),
    });
    Val::list(items.collect::<Result<_>>()?)
}
