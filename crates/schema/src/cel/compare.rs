//! Equality and order, and the lists whose order does not matter.

use std::{
    cmp::Ordering,
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{
    Budget, Error,
    budget::Result,
    deeper,
    types::Listing,
    value::{List, Map, Text, Val},
};

/// `None` for values that have no order.
fn partial_order(left: &Val<'_>, right: &Val<'_>) -> Option<Ordering> {
    let double =
        |value: &Val<'_>| if let Val::Double(n) = value { Some(*n) } else { Some(value.whole_number()? as f64) };
    match (left, right) {
        (Val::Bool(a), Val::Bool(b)) => Some(a.cmp(b)),
        (Val::String(a), Val::String(b)) => Some(str::cmp(a, b)),
        (Val::Bytes(a), Val::Bytes(b)) => Some(a.cmp(b)),
        (Val::Duration(a), Val::Duration(b)) => Some(a.cmp(b)),
        (Val::Timestamp(a), Val::Timestamp(b)) => Some(a.cmp(b)),
        (Val::Quantity(a), Val::Quantity(b)) => Some(a.quantity.cmp(&b.quantity)),
        (Val::Semver(a), Val::Semver(b)) => Some(a.cmp(b)),
        (Val::Double(_), _) | (_, Val::Double(_)) => double(left)?.partial_cmp(&double(right)?),
        _ => Some(left.whole_number()?.cmp(&right.whole_number()?)),
    }
}

fn pay(left: &Val<'_>, right: &Val<'_>, budget: &mut Budget) -> Result<()> {
    budget.spend(1 + left.bulk().min(right.bulk()) / 8)
}

pub(super) fn order(left: &Val<'_>, right: &Val<'_>, budget: &mut Budget) -> Result<Ordering> {
    pay(left, right, budget)?;
    let is_nan = |value: &Val<'_>| matches!(value, Val::Double(number) if number.is_nan());
    partial_order(left, right).ok_or_else(|| {
        if is_nan(left) || is_nan(right) { Error::new("NaN values cannot be ordered") } else { Error::no_overload() }
    })
}

pub(super) fn equal<'a>(left: &Val<'a>, right: &Val<'a>, budget: &mut Budget) -> Result<bool> {
    pay(left, right, budget)?;
    Ok(match (left, right) {
        (Val::List(a), Val::List(b)) => a.len() == b.len() && deeper(|| equal_lists(a, b, budget))?,
        (Val::Map(a), Val::Map(b)) => a.len() == b.len() && deeper(|| equal_maps(a, b, budget))?,
        (Val::Optional(Some(a)), Val::Optional(Some(b))) => deeper(|| equal(a, b, budget))?,
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
        (Val::Type(a), Val::Type(b)) => a == b,
        (Val::Url(a), Val::Url(b)) => a == b,
        (Val::Ip(a), Val::Ip(b)) => a == b,
        (Val::Cidr(a), Val::Cidr(b)) => a == b,
        (Val::Format(a), Val::Format(b)) => a.name == b.name,
        _ => partial_order(left, right) == Some(Ordering::Equal),
    })
}

fn equal_maps<'a>(left: &Map<'a>, right: &Map<'a>, budget: &mut Budget) -> Result<bool> {
    for key in left.keys() {
        match (left.entry(&key, budget)?, right.entry(&key, budget)?) {
            (Some(a), Some(b)) if equal(&a, &b, budget)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// The left one decides whether order matters.
fn equal_lists<'a>(left: &List<'a>, right: &List<'a>, budget: &mut Budget) -> Result<bool> {
    let index = if let Listing::Atomic = left.listing { None } else { Some(Index::new(left, left.listing, budget)?) };
    for position in 0..right.len() {
        let item = right.get(position, budget)?;
        let partner = match &index {
            Some(index) => index.find(&item, budget)?,
            None => Some(position),
        };
        match partner {
            Some(_) if matches!(left.listing, Listing::Set) => {}
            Some(partner) if equal(&left.get(partner, budget)?, &item, budget)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// `left + right`. A set takes only new items, and in a keyed list an item replaces the one with its keys.
pub(super) fn concatenate<'a>(left: &List<'a>, right: &List<'a>, budget: &mut Budget) -> Result<Val<'a>> {
    let mut items = left.to_vec(budget)?;
    if let Listing::Atomic = left.listing {
        items.extend(right.to_vec(budget)?);
        return Val::list(items);
    }
    let mut index = Index::new(left, left.listing, budget)?;
    for item in right.to_vec(budget)? {
        match index.find(&item, budget)? {
            Some(position) => items[position] = item,
            None => {
                index.add(&item, items.len(), budget)?;
                items.push(item);
            }
        }
    }
    List::of(items, left.listing)
}

/// Finds the items of a list by what identifies them: their keys, or else their whole value.
pub(super) struct Index<'a> {
    listing: &'a Listing,
    buckets: HashMap<u64, Vec<(Val<'a>, usize)>>,
}

impl<'a> Index<'a> {
    pub(super) fn new(list: &List<'a>, listing: &'a Listing, budget: &mut Budget) -> Result<Self> {
        let mut index = Self { listing, buckets: HashMap::new() };
        for position in 0..list.len() {
            index.add(&list.get(position, budget)?, position, budget)?;
        }
        Ok(index)
    }

    fn add(&mut self, item: &Val<'a>, position: usize, budget: &mut Budget) -> Result<()> {
        let (identity, hash) = self.identify(item, budget)?;
        self.buckets.entry(hash).or_default().push((identity, position));
        Ok(())
    }

    pub(super) fn find(&self, item: &Val<'a>, budget: &mut Budget) -> Result<Option<usize>> {
        let (identity, hash) = self.identify(item, budget)?;
        for (candidate, position) in self.buckets.get(&hash).into_iter().flatten() {
            if equal(candidate, &identity, budget)? {
                return Ok(Some(*position));
            }
        }
        Ok(None)
    }

    fn identify(&self, item: &Val<'a>, budget: &mut Budget) -> Result<(Val<'a>, u64)> {
        budget.spend(4)?;
        let identity = match (self.listing, item) {
            (Listing::Keyed(keys), Val::Map(fields)) => {
                let key =
                    |key: &'a String| Ok(fields.entry(&Val::String(Text::Borrowed(key)), budget)?.unwrap_or(Val::Null));
                Val::list(keys.iter().map(key).collect::<Result<_>>()?)?
            }
            _ => item.clone(),
        };
        let hash = hash(&identity, budget)?;
        Ok((identity, hash))
    }
}

/// The same for values that are equal, and so blind to the order of items.
fn hash(value: &Val<'_>, budget: &mut Budget) -> Result<u64> {
    budget.spend(1 + value.bulk() / 8)?;
    let (mut hasher, mut sum) = (DefaultHasher::new(), 0);
    let mut add = |part: Val<'_>, budget: &mut Budget| {
        deeper(|| hash(&part, budget)).map(|hash| sum = u64::wrapping_add(sum, hash))
    };
    match value {
        Val::String(text) => str::hash(text, &mut hasher),
        Val::Bytes(bytes) => bytes.hash(&mut hasher),
        Val::Int(number) | Val::Duration(number) => (*number as f64).to_bits().hash(&mut hasher),
        Val::Uint(number) => (*number as f64).to_bits().hash(&mut hasher),
        // Adding zero turns a negative zero positive.
        Val::Double(number) => (number + 0.0).to_bits().hash(&mut hasher),
        Val::Timestamp(time) => time.hash(&mut hasher),
        Val::List(list) => (0..list.len()).try_for_each(|position| add(list.get(position, budget)?, budget))?,
        Val::Map(map) => map.keys().try_for_each(|key| add(map.entry(&key, budget)?.unwrap_or(key), budget))?,
        _ => {}
    }
    sum.hash(&mut hasher);
    Ok(hasher.finish())
}
