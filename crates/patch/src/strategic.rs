//! Strategic merge patch: a merge patch that pairs list items by a key, and obeys `$` directives.

use std::collections::{HashMap, HashSet};

use coracle_schema::{Field, Shape};
use serde_json::{Map, Value};

use crate::Error;

type Object = Map<String, Value>;

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_VALUES: &str = "$deleteFromPrimitiveList/";
/// How often a list may name one item. Each time can cost as much as the whole item.
const MAX_REPEATS: usize = 16;

pub(crate) fn merge_object(object: &mut Object, patch: &Object, shape: Option<&Shape>) -> Result<(), Error> {
    if let Some(directive) = patch.get(DIRECTIVE) {
        object.clear();
        match directive.as_str() {
            Some("replace") => {}
            Some("delete") => return Ok(()),
            _ => return Err(unknown_directive(directive)),
        }
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        retain_keys(object, patch, list(retained, RETAIN_KEYS)?)?;
    }
    let field = |name: &str| shape.and_then(Shape::message).and_then(|message| message.field(name));
    for (key, wanted) in patch {
        if let Some(name) = key.strip_prefix(SET_ORDER) {
            let changes = patch.get(name).map(|changes| list(changes, name)).transpose()?;
            if changes.is_some() || object.contains_key(name) {
                let items = object.entry(name).or_insert(Value::Null);
                Lists::of(field(name)).merge(items, changes, Some(list(wanted, key)?))?;
            }
        } else if !is_directive(key) && !patch.contains_key(&format!("{SET_ORDER}{key}")) {
            let inner = field(key).map(Field::shape).or_else(|| shape.and_then(Shape::item));
            merge_entry(object, key, wanted, field(key), inner)?;
        }
    }
    for (key, unwanted) in patch {
        if let Some(Value::Array(items)) = key.strip_prefix(DELETE_VALUES).and_then(|name| object.get_mut(name)) {
            let unwanted: HashSet<_> = list(unwanted, key)?.iter().collect();
            items.retain(|item| !unwanted.contains(item));
        }
    }
    Ok(())
}

fn merge_entry(
    object: &mut Object,
    key: &str,
    wanted: &Value,
    field: Option<&Field>,
    shape: Option<&Shape>,
) -> Result<(), Error> {
    match (wanted, object.get_mut(key)) {
        (Value::Null, _) => drop(object.remove(key)),
        (Value::Object(patch), Some(Value::Object(current))) if !has_strategy(field, "replace") => {
            merge_object(current, patch, shape)?;
        }
        (Value::Object(patch), _) if patch.get(DIRECTIVE).is_some_and(|directive| directive == "delete") => {
            object.remove(key);
        }
        (Value::Object(patch), _) => drop(object.insert(key.into(), fresh(patch, shape)?)),
        (Value::Array(changes), _) => {
            Lists::of(field).merge(object.entry(key).or_insert(Value::Null), Some(changes), None)?
        }
        _ => drop(object.insert(key.into(), wanted.clone())),
    }
    Ok(())
}

/// What a patch makes of nothing: itself, without nulls and directives.
fn fresh(patch: &Object, shape: Option<&Shape>) -> Result<Value, Error> {
    let mut object = Object::new();
    merge_object(&mut object, patch, shape).map(|()| object.into())
}

fn retain_keys(object: &mut Object, patch: &Object, retained: &[Value]) -> Result<(), Error> {
    let retained: HashSet<_> = retained.iter().filter_map(Value::as_str).collect();
    if patch.iter().any(|(key, value)| !value.is_null() && !is_directive(key) && !retained.contains(key.as_str())) {
        return Err(Error::Malformed("invalid patch format of retainKeys".into()));
    }
    object.retain(|key, _| retained.contains(key.as_str()));
    Ok(())
}

/// How the lists of one field are merged.
struct Lists<'a> {
    merges: bool,
    key: Option<&'static str>,
    item: Option<&'a Shape>,
}

impl<'a> Lists<'a> {
    fn of(field: Option<&'a Field>) -> Self {
        let (key, item) = (field.and_then(Field::patch_merge_key), field.and_then(|field| field.shape().item()));
        Self { merges: has_strategy(field, "merge"), key, item }
    }

    fn merge(&self, target: &mut Value, changes: Option<&[Value]>, order: Option<&[Value]>) -> Result<(), Error> {
        let mut items = if let Value::Array(items) = target.take() { items } else { Vec::new() };
        let (mut wanted, mut deleted) = (Vec::new(), HashSet::new());
        for change in changes.unwrap_or_default() {
            match change.get(DIRECTIVE) {
                None => wanted.push(change),
                Some(directive) if directive == "delete" => drop(deleted.insert(self.identity(change)?)),
                Some(directive) if directive == "replace" => items.clear(),
                Some(directive) => return Err(unknown_directive(directive)),
            }
        }
        if !self.merges && changes.is_some() {
            *target = wanted.into_iter().cloned().collect();
            return Ok(());
        }
        items.retain(|item| !self.identity(item).is_ok_and(|identity| deleted.contains(identity)));

        let before = self.positions(&items);
        let (mut slots, mut repeats) = (before.clone(), vec![0; items.len() + wanted.len()]);
        for change in &wanted {
            let slot = *slots.entry(self.identity(change)?.clone()).or_insert(items.len());
            repeats[slot] += 1;
            match (change, items.get_mut(slot)) {
                (Value::Object(_), _) if repeats[slot] > MAX_REPEATS => {
                    return Err(Error::TooLarge(format!("a patch may name a list item at most {MAX_REPEATS} times")));
                }
                (Value::Object(patch), Some(Value::Object(item))) => merge_object(item, patch, self.item)?,
                (Value::Object(patch), None) => items.push(fresh(patch, self.item)?),
                (_, None) => items.push((*change).clone()),
                (_, Some(_)) => {}
            }
        }

        let asked = match order.filter(|order| !order.is_empty()) {
            None => self.positions(wanted),
            Some(order) => {
                let asked = self.positions(order);
                let ranks: Option<Vec<_>> = wanted.iter().map(|item| asked.get(self.identity(item).ok()?)).collect();
                if !ranks.is_some_and(|ranks| ranks.is_sorted()) {
                    return Err(Error::Inapplicable("the order in a patch list doesn't match $setElementOrder".into()));
                }
                asked
            }
        };
        *target = self.arrange(items, &asked, &before).into();
        Ok(())
    }

    /// Items that the patch names take its order. Each other item stays ahead of the named ones that it preceded.
    fn arrange(&self, items: Vec<Value>, asked: &Positions, before: &Positions) -> Vec<Value> {
        let rank = |positions: &Positions, item: &Value| positions.get(self.identity(item).ok()?).copied();
        let (mut named, others): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| rank(asked, item).is_some());
        named.sort_by_cached_key(|item| rank(asked, item));
        let (mut others, mut arranged) = (others.into_iter().peekable(), Vec::new());
        for item in named {
            let position = rank(before, &item);
            arranged.extend(std::iter::from_fn(|| others.next_if(|other| rank(before, other) < position)));
            arranged.push(item);
        }
        arranged.extend(others);
        arranged
    }

    fn positions<'v>(&self, items: impl IntoIterator<Item = &'v Value>) -> Positions {
        let mut positions = Positions::new();
        for (index, item) in items.into_iter().enumerate() {
            if let Ok(identity) = self.identity(item) {
                positions.entry(identity.clone()).or_insert(index);
            }
        }
        positions
    }

    fn identity<'v>(&self, item: &'v Value) -> Result<&'v Value, Error> {
        let Some(key) = self.key else { return Ok(item) };
        item.get(key)
            .ok_or_else(|| Error::Inapplicable(format!("map: {item} does not contain declared merge key: {key}")))
    }
}

type Positions = HashMap<Value, usize>;

fn has_strategy(field: Option<&Field>, wanted: &str) -> bool {
    field.and_then(Field::patch_strategy).is_some_and(|strategies| strategies.split(',').any(|name| name == wanted))
}

fn is_directive(key: &str) -> bool {
    key == DIRECTIVE || key == RETAIN_KEYS || key.starts_with(SET_ORDER) || key.starts_with(DELETE_VALUES)
}

fn list<'a>(value: &'a Value, name: &str) -> Result<&'a [Value], Error> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| Error::Malformed(format!("{name} must be a list")))
}

fn unknown_directive(directive: &Value) -> Error {
    Error::Inapplicable(format!("unknown patch type: {directive}"))
}
