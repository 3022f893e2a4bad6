//! Values while a program runs. JSON is read in place, a level at a time.

use std::{collections::BTreeMap, net::IpAddr, ops::Deref, rc::Rc};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::civil::DateTime;
use serde_json::Value as Json;

use super::{
    AccessCheck, Budget, Error,
    budget::Result,
    library::{Amount, Cidr, NamedFormat, Semver, Url, time},
    types::{DYN, Kind, Listing, Simple, Type, unescape},
};
use crate::MAX_DEPTH;

pub(super) static ATOMIC: Listing = Listing::Atomic;

#[derive(Clone)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    Type(&'static str),
    /// In nanoseconds.
    Duration(i64),
    /// In UTC.
    Timestamp(DateTime),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Val<'a>>>),
    Url(Rc<Url>),
    Quantity(Rc<Amount>),
    Ip(IpAddr),
    Cidr(Cidr),
    Semver(Rc<Semver>),
    Format(&'static NamedFormat),
    /// An authorizer, or one of the steps from it to a decision.
    Access(Simple, Rc<AccessCheck>),
    /// Whether it is allowed, and why.
    Decision(bool, Rc<str>),
}

#[derive(Clone)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Made(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Made(text) => text,
        }
    }
}

#[derive(Clone)]
pub(super) struct List<'a> {
    items: Items<'a>,
    pub(super) listing: &'a Listing,
}

#[derive(Clone)]
enum Items<'a> {
    Json(&'a [Json], &'a Type),
    Made(Rc<Nested<Vec<Val<'a>>>>),
}

#[derive(Clone)]
pub(super) enum Map<'a> {
    /// With the type of the whole.
    Json(&'a serde_json::Map<String, Json>, &'a Type),
    Made(Rc<Nested<Entries<'a>>>),
}

pub(super) struct Nested<T> {
    content: T,
    depth: usize,
}

/// The entries of a map that is being made, each with its key as it was given.
#[derive(Default)]
pub(super) struct Entries<'a>(BTreeMap<Key, (Val<'a>, Val<'a>)>);

/// Numbers that are equal are the same key, whatever their types.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Bool(bool),
    Number(i128),
    Text(Box<str>),
}

impl Key {
    fn of(value: &Val<'_>, budget: &mut Budget) -> Result<Option<Self>> {
        Ok(match value {
            Val::Bool(value) => Some(Self::Bool(*value)),
            Val::String(text) => budget.spend(text.len()).map(|()| Some(Self::Text((**text).into())))?,
            other => other.whole_number().map(Self::Number),
        })
    }
}

/// The depth of a value that holds these. It is limited because comparing and dropping values recurse.
fn depth_around<'v, 'a: 'v>(values: impl Iterator<Item = &'v Val<'a>>) -> Result<usize> {
    let depth = values.map(Val::depth).max().unwrap_or(0) + 1;
    if depth > MAX_DEPTH { Err(Error::new(format_args!("values may nest only {MAX_DEPTH} deep"))) } else { Ok(depth) }
}

impl<'a> Val<'a> {
    /// JSON by its schema, short of decoding strings.
    pub(super) fn view(json: &'a Json, declared: &'a Type) -> Self {
        match (json, &declared.kind) {
            (Json::Null, _) => Self::Null,
            (Json::Bool(value), _) => Self::Bool(*value),
            (Json::Number(number), kind) => match number.as_i64() {
                Some(whole) if !matches!(kind, Kind::Simple(Simple::Double)) => Self::Int(whole),
                _ => Self::Double(number.as_f64().unwrap_or_default()),
            },
            (Json::String(text), _) => Self::String(Text::Borrowed(text)),
            (Json::Array(all), Kind::List(items, listing)) => {
                Self::List(List { items: Items::Json(all, items), listing })
            }
            (Json::Array(all), _) => Self::List(List { items: Items::Json(all, &DYN), listing: &ATOMIC }),
            (Json::Object(entries), _) => Self::Map(Map::Json(entries, declared)),
        }
    }

    pub(super) fn read(json: &'a Json, declared: &'a Type, budget: &mut Budget) -> Result<Self> {
        let (Json::String(text), Kind::Simple(format @ (Simple::Bytes | Simple::Duration | Simple::Timestamp))) =
            (json, &declared.kind)
        else {
            return Ok(Self::view(json, declared));
        };
        budget.spend(text.len() / 4)?;
        let decoded = match format {
            Simple::Bytes => {
                let standard = text.replace('-', "+").replace('_', "/");
                STANDARD.decode(standard).ok().map(|bytes| Self::Bytes(bytes.into()))
            }
            Simple::Duration => time::duration(text).or_else(|| time::wordy_duration(text)).map(Self::Duration),
            _ => time::date_or_time(text).map(Self::Timestamp),
        };
        decoded.ok_or_else(|| Error::new(format_args!("Invalid {declared} formatted string {text:.64}")))
    }

    pub(super) fn text(text: impl AsRef<str>) -> Self {
        Self::String(Text::Made(text.as_ref().into()))
    }

    pub(super) fn list(items: Vec<Self>) -> Result<Self> {
        List::of(items, &ATOMIC)
    }

    pub(super) fn optional(value: Option<Self>) -> Result<Self> {
        depth_around(value.iter()).map(|_| Self::Optional(value.map(Rc::new)))
    }

    fn depth(&self) -> usize {
        match self {
            Self::List(List { items: Items::Made(made), .. }) => made.depth,
            Self::Map(Map::Made(made)) => made.depth,
            Self::Optional(Some(inner)) => inner.depth() + 1,
            _ => 0,
        }
    }

    pub(super) fn whole_number(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Double(number) if number.fract() == 0.0 => Some(number as i128),
            _ => None,
        }
    }

    /// `None` for a list, a map or an optional.
    pub(super) fn simple_type(&self) -> Option<Simple> {
        Some(match self {
            Self::Null => Simple::Null,
            Self::Bool(_) => Simple::Bool,
            Self::Int(_) => Simple::Int,
            Self::Uint(_) => Simple::Uint,
            Self::Double(_) => Simple::Double,
            Self::String(_) => Simple::String,
            Self::Bytes(_) => Simple::Bytes,
            Self::Type(_) => Simple::Type,
            Self::Duration(_) => Simple::Duration,
            Self::Timestamp(_) => Simple::Timestamp,
            Self::Url(_) => Simple::Url,
            Self::Quantity(_) => Simple::Quantity,
            Self::Ip(_) => Simple::Ip,
            Self::Cidr(_) => Simple::Cidr,
            Self::Semver(_) => Simple::Semver,
            Self::Format(_) => Simple::Format,
            Self::Access(step, _) => *step,
            Self::Decision(..) => Simple::Decision,
            Self::List(_) | Self::Map(_) | Self::Optional(_) => return None,
        })
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::List(_) => "list",
            Self::Map(_) => "map",
            other => other.simple_type().map_or("optional_type", Simple::name),
        }
    }

    /// The bytes of text that it holds directly, which a function may have to go through.
    pub(super) fn bulk(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Url(url) => url.len(),
            Self::Semver(version) => version.len(),
            _ => 0,
        }
    }
}

impl From<bool> for Val<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<usize> for Val<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

impl<'a> List<'a> {
    pub(super) fn of(content: Vec<Val<'a>>, listing: &'a Listing) -> Result<Val<'a>> {
        let depth = depth_around(content.iter())?;
        Ok(Val::List(Self { items: Items::Made(Rc::new(Nested { content, depth })), listing }))
    }

    pub(super) fn len(&self) -> usize {
        match &self.items {
            Items::Json(items, _) => items.len(),
            Items::Made(made) => made.content.len(),
        }
    }

    pub(super) fn get(&self, index: usize, budget: &mut Budget) -> Result<Val<'a>> {
        budget.spend(1)?;
        let item = match &self.items {
            Items::Json(items, declared) => items.get(index).map(|item| Val::read(item, declared, budget)),
            Items::Made(made) => made.content.get(index).cloned().map(Ok),
        };
        item.unwrap_or_else(|| Err(Error::new(format_args!("index out of bounds: {index}"))))
    }

    pub(super) fn to_vec(&self, budget: &mut Budget) -> Result<Vec<Val<'a>>> {
        budget.spend(self.len().saturating_mul(4))?;
        (0..self.len()).map(|index| self.get(index, budget)).collect()
    }
}

impl<'a> Map<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(entries, _) => entries.len(),
            Self::Made(made) => made.content.0.len(),
        }
    }

    /// As an expression sees it: the fields of an object go by escaped names, and are absent if null or undeclared.
    pub(super) fn get(&self, key: &Val<'_>, budget: &mut Budget) -> Result<Option<Val<'a>>> {
        match (self, key) {
            (Self::Json(entries, declared), Val::String(name)) if matches!(declared.kind, Kind::Object(_)) => {
                budget.spend(name.len() / 8)?;
                let name = unescape(name);
                let field = entries.get(&*name).filter(|field| !field.is_null()).zip(declared.field(&name));
                field.map(|(field, declared)| Val::read(field, declared, budget)).transpose()
            }
            _ => self.entry(key, budget),
        }
    }

    /// The value under one of its [`keys`](Self::keys).
    pub(super) fn entry(&self, key: &Val<'_>, budget: &mut Budget) -> Result<Option<Val<'a>>> {
        match (self, key) {
            (Self::Json(entries, declared), Val::String(name)) => {
                budget.spend(1 + name.len() / 8)?;
                let declared = declared.field(name).or(declared.items()).unwrap_or(&DYN);
                entries.get(&**name).map(|value| Val::read(value, declared, budget)).transpose()
            }
            (Self::Json(..), _) => Ok(None),
            (Self::Made(made), _) => {
                Ok(Key::of(key, budget)?.and_then(|key| made.content.0.get(&key)).map(|(_, value)| value.clone()))
            }
        }
    }

    pub(super) fn keys(&self) -> Box<dyn Iterator<Item = Val<'a>> + '_> {
        match self {
            Self::Json(entries, _) => Box::new(entries.keys().map(|key| Val::String(Text::Borrowed(key)))),
            Self::Made(made) => Box::new(made.content.0.values().map(|(key, _)| key.clone())),
        }
    }
}

impl<'a> Entries<'a> {
    /// Returns whether the key is new.
    pub(super) fn insert(&mut self, key: Val<'a>, value: Val<'a>, budget: &mut Budget) -> Result<bool> {
        budget.spend(10)?;
        let unsupported = || Error::new(format_args!("unsupported map key type: {}", key.type_name()));
        Ok(self.0.insert(Key::of(&key, budget)?.ok_or_else(unsupported)?, (key, value)).is_none())
    }

    pub(super) fn finish(self) -> Result<Val<'a>> {
        let depth = depth_around(self.0.values().map(|(_, value)| value))?;
        Ok(Val::Map(Map::Made(Rc::new(Nested { content: self, depth }))))
    }
}
