//! Sets of fields, and their form in `fieldsV1`.

use coracle_schema::MAX_DEPTH;
use serde_json::{Map, Value};

use super::{
    children::{Children, attach},
    go,
};

/// An entry's `fieldsV1` is an object's fifth level, and must not make the object deeper than may be sent back.
pub(super) const MAX_STEPS: usize = MAX_DEPTH - 5;
/// Longer than any valid key. Many paths can share a step, so a huge one would make a reply many times its size.
const MAX_SHOWN: usize = 400;

/// The fields that a path of the API can write. Nobody comes to own the others through it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// All but those at and under these paths, such as `status.conditions`.
    AllBut(&'a [&'a str]),
}

impl Scope<'_> {
    /// Every field.
    pub const ALL: Self = Self::AllBut(&[]);
}

/// A tree whose steps are spelt as in `fieldsV1`: `f:name` for a field, `k:{"name":"a"}` for a list's item by its keys,
/// and `v:"a"` for one by its value. No subtree is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct FieldSet {
    /// Whether the place itself is in the set, apart from what is under it.
    pub(super) member: bool,
    pub(super) children: Children,
}

pub(super) fn field_step(name: &str) -> String {
    ["f:", name].concat()
}

/// A step as messages show it: `.name`, `[name="a"]` or `[="a"]`.
pub(super) fn show_step(step: &str) -> String {
    let (kind, rest) = step.split_at(2);
    let parsed = || serde_json::from_str::<Value>(rest).unwrap_or_default();
    let inside = match kind {
        "f:" => return format!(".{rest:.MAX_SHOWN$}"),
        "k:" => {
            let keys = parsed();
            let keys = keys.as_object().into_iter().flatten().map(|(name, value)| format!("{name}={value}"));
            keys.collect::<Vec<_>>().join(",")
        }
        "v:" => format!("={}", parsed()),
        _ => rest.into(),
    };
    format!("[{inside:.MAX_SHOWN$}]")
}

/// `None` for a kind of step that a later Kubernetes may have added.
pub(super) fn read_step(step: String) -> Result<Option<String>, String> {
    if has_one_plain_key(&step) {
        return Ok(Some(step));
    }
    let Some((kind, rest)) = step.split_at_checked(2).filter(|(kind, _)| kind.ends_with(':')) else {
        return Err(format!("missing colon: {step:.MAX_SHOWN$}"));
    };
    match (kind, (kind != "f:").then(|| serde_json::from_str::<Value>(rest).ok()).flatten()) {
        ("f:", _) => Ok(Some(step)),
        ("k:", Some(value @ Value::Object(_))) | ("v:", Some(value)) | ("i:", Some(value @ Value::Number(_))) => {
            Ok(Some([kind, &go::json(&value)].concat()))
        }
        ("k:" | "v:" | "i:", _) => Err(format!("malformed path element: {step:.MAX_SHOWN$}")),
        _ => Ok(None),
    }
}

/// Most items are named like `k:{"name":"a"}`, which has only one spelling.
fn has_one_plain_key(step: &str) -> bool {
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    let inside = step.strip_prefix(r#"k:{""#).and_then(|rest| rest.strip_suffix(r#""}"#)?.split_once('"'));
    inside.is_some_and(|(name, rest)| is_plain(name) && rest.strip_prefix(":\"").is_some_and(is_plain))
}

impl FieldSet {
    pub(super) fn leaf() -> Self {
        Self { member: true, ..Self::default() }
    }

    /// The one field at a path such as `spec.replicas`.
    pub(super) fn at(path: &str) -> Self {
        path.rsplit('.')
            .fold(Self::leaf(), |child, name| Self { member: false, children: vec![(field_step(name), child)].into() })
    }

    pub(super) fn has(&self, path: &str) -> bool {
        path.split('.').try_fold(self, |set, name| set.children.get(&field_step(name))).is_some_and(|set| set.member)
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.member) + self.children.iter().map(|(_, child)| child.len()).sum::<usize>()
    }

    pub(super) fn union(sets: Vec<Self>) -> Self {
        let member = sets.iter().any(|set| set.member);
        let children = sets.into_iter().flat_map(|set| set.children).collect();
        Self { member, children: Children::combining(children, Self::union) }
    }

    pub(super) fn subtract(&mut self, other: &Self) {
        self.member &= !other.member;
        if !other.children.is_empty() {
            self.children.edit(|step, child| {
                if let Some(other) = other.children.get(step) {
                    child.subtract(other);
                }
            });
        }
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        let mut common = Vec::new();
        for (step, child) in self.children.iter() {
            if let Some(other) = other.children.get(step) {
                attach(&mut common, || step.clone(), child.intersection(other));
            }
        }
        Self { member: self.member && other.member, children: common.into() }
    }

    pub(super) fn is_subset(&self, other: &Self) -> bool {
        (other.member || !self.member)
            && self
                .children
                .iter()
                .all(|(step, child)| other.children.get(step).is_some_and(|other| child.is_subset(other)))
    }

    pub(super) fn confine(&mut self, scope: Scope<'_>) {
        let Scope::AllBut(paths) = scope;
        paths.iter().for_each(|path| self.cut(path));
    }

    fn cut(&mut self, path: &str) {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        self.children.edit(|step, child| match rest {
            _ if step.strip_prefix("f:") != Some(name) => {}
            "" => *child = Self::default(),
            _ => child.cut(rest),
        });
    }

    /// Whether it leads through an item that has none of its list's keys, or is no scalar in a set.
    pub(super) fn has_nameless_item(&self) -> bool {
        self.children.iter().any(|(step, child)| {
            matches!(step.get(..3), Some("v:{" | "v:[" | "v:n")) || step == "k:{}" || child.has_nameless_item()
        })
    }

    /// Adds its paths to `paths` until there are `limit`. At each level the shallowest come first.
    pub(super) fn list(&self, prefix: &str, paths: &mut Vec<String>, limit: usize) {
        let members = self.children.iter().filter(|(_, child)| child.member).take(limit.saturating_sub(paths.len()));
        paths.extend(members.map(|(step, _)| [prefix, &show_step(step)].concat()));
        for (step, child) in self.children.iter().filter(|(_, child)| !child.children.is_empty()) {
            if paths.len() < limit {
                child.list(&[prefix, &show_step(step)].concat(), paths, limit);
            }
        }
    }

    pub(super) fn decode(fields: Value) -> Result<Self, String> {
        Ok(Self { member: false, ..Self::decode_place(fields)? })
    }

    fn decode_place(fields: Value) -> Result<Self, String> {
        let entries = match fields {
            Value::Object(entries) => entries,
            Value::Null => Map::new(),
            _ => return Err("a set of fields must be an object".into()),
        };
        let (mut member, mut children) = (false, Vec::new());
        for (step, child) in entries {
            if step == "." {
                member = true;
            } else if let Some(step) = read_step(step)? {
                children.push((step, Self::decode_place(child)?));
            }
        }
        Ok(Self { member: member || children.is_empty(), children: children.into() })
    }

    /// What lies too deep is recorded as owned whole.
    pub(super) fn encode(self) -> Value {
        self.encode_within(MAX_STEPS)
    }

    fn encode_within(self, steps: usize) -> Value {
        let mut entries = Map::new();
        if steps > 0 && !self.children.is_empty() {
            entries.extend(self.member.then(|| (".".into(), Map::new().into())));
            entries.extend(self.children.into_iter().map(|(step, child)| (step, child.encode_within(steps - 1))));
        }
        entries.into()
    }
}
