//! Lists, and lists taken as sets.

use std::cmp::Ordering;

use super::{
    Arguments,
    Cost::{Items, Pairs},
    Function, function, method, operators,
};
use crate::cel::{
    Budget, Error,
    budget::Result,
    compare::{self, Index},
    value::{ATOMIC, List, Val},
};

const SETS: &str = "list<A>, list<A> -> bool";

pub(super) const FUNCTIONS: &[Function] = &[
    method("isSorted", "list<C> -> bool", Items, |call| {
        for pair in call.list(0)?.to_vec(call.budget)?.windows(2) {
            if compare::order(&pair[0], &pair[1], call.budget)?.is_gt() {
                return Ok(false.into());
            }
        }
        Ok(true.into())
    }),
    method("sum", "list<int> -> int", Items, |call| sum(call, Val::Int(0))),
    method("sum", "list<uint> -> uint", Items, |call| sum(call, Val::Uint(0))),
    method("sum", "list<double> -> double", Items, |call| sum(call, Val::Double(0.0))),
    method("sum", "list<duration> -> duration", Items, |call| sum(call, Val::Duration(0))),
    method("min", "list<C> -> C", Items, |call| extreme(call, "min", Ordering::Less)),
    method("max", "list<C> -> C", Items, |call| extreme(call, "max", Ordering::Greater)),
    method("indexOf", "list<A>, A -> int", Items, |call| {
        let list = call.list(0)?;
        Ok(position(list, 0..list.len(), call.any(1)?, call.budget)?.map_or(Val::Int(-1), Val::from))
    }),
    method("lastIndexOf", "list<A>, A -> int", Items, |call| {
        let list = call.list(0)?;
        Ok(position(list, (0..list.len()).rev(), call.any(1)?, call.budget)?.map_or(Val::Int(-1), Val::from))
    }),
    function("sets.contains", SETS, Pairs, |call| Ok((!has_item(call, 1, false)?).into())),
    function("sets.intersects", SETS, Pairs, |call| Ok(has_item(call, 1, true)?.into())),
    function("sets.equivalent", SETS, Pairs, |call| {
        Ok((!has_item(call, 1, false)? && !has_item(call, 0, false)?).into())
    }),
];

pub(super) fn position<'a>(
    list: &List<'a>,
    positions: impl Iterator<Item = usize>,
    wanted: &Val<'a>,
    budget: &mut Budget,
) -> Result<Option<usize>> {
    for position in positions {
        if compare::equal(wanted, &list.get(position, budget)?, budget)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

fn sum<'a>(call: &mut Arguments<'_, 'a>, zero: Val<'a>) -> Result<Val<'a>> {
    let mut items = call.list(0)?.to_vec(call.budget)?.into_iter();
    let first = items.next().unwrap_or(zero);
    items.try_fold(first, |sum, item| operators::add(&sum, &item))
}

fn extreme<'a>(call: &mut Arguments<'_, 'a>, name: &str, better: Ordering) -> Result<Val<'a>> {
    let mut items = call.list(0)?.to_vec(call.budget)?.into_iter();
    let first = items.next().ok_or_else(|| Error::new(format_args!("{name} called on empty list")))?;
    items.try_fold(first, |best, item| {
        Ok(if compare::order(&item, &best, call.budget)? == better { item } else { best })
    })
}

/// Whether the list that is argument `side` has an item that is `shared` with the other, or one that is not.
fn has_item(call: &mut Arguments<'_, '_>, side: usize, shared: bool) -> Result<bool> {
    let (list, other) = (call.list(side)?, Index::new(call.list(1 - side)?, &ATOMIC, call.budget)?);
    for position in 0..list.len() {
        if other.find(&list.get(position, call.budget)?, call.budget)?.is_some() == shared {
            return Ok(true);
        }
    }
    Ok(false)
}
