//! The JSONPath of kubectl, which differs from RFC 9535 in its escapes, its filters and its errors.

use std::cmp::Ordering;

use serde_json::Value;

use crate::object::Json;

/// Values that one search may look at. Descents and unions multiply.
const MAX_VISITS: usize = 1 << 18;
const MAX_STEPS: usize = 256;

pub(super) struct JsonPath(Vec<Step>);

enum Step {
    Field(String),
    Children,
    /// A value and everything inside it.
    Descent,
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: usize,
    },
    Path(JsonPath),
    Union(Vec<Step>),
    Filter(JsonPath, Option<(Comparison, JsonPath)>),
    Constant(Value),
}

type Comparison = fn(Ordering) -> bool;

impl JsonPath {
    pub(super) fn parse(mut text: &str) -> Option<Self> {
        let mut steps = Vec::new();
        for _ in 0..MAX_STEPS {
            text = text.trim_start_matches([' ', '@', '$']);
            let (step, rest) = if text.is_empty() || text.starts_with('}') {
                return Some(Self(steps));
            } else if let Some(rest) = text.strip_prefix("[?(") {
                filter(rest)?
            } else if let Some(rest) = text.strip_prefix("..") {
                (
                    Step::Descent,
                    if rest.starts_with(|c: char| c.is_alphanumeric() || c == '_') { &text[1..] } else { rest },
                )
            } else if let Some(rest) = text.strip_prefix('.') {
                field(rest)
            } else if let Some((inside, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                (Step::Union(inside.split(',').map(subscript).collect::<Option<_>>()?), rest)
            } else {
                (Step::Constant(constant(text.trim_end())?), "")
            };
            steps.push(step);
            text = rest;
        }
        None
    }

    /// `None` also if the path does not fit the value, as with an index past the end.
    pub(super) fn first<'a>(&'a self, value: &'a Value) -> Option<&'a Value> {
        self.find(value, &mut { MAX_VISITS })?.first().copied()
    }

    fn find<'a>(&'a self, value: &'a Value, visits: &mut usize) -> Option<Vec<&'a Value>> {
        self.0.iter().try_fold(vec![value], |values, step| {
            let mut found = Vec::new();
            values.into_iter().try_for_each(|value| step.take(value, &mut found, visits)).map(|()| found)
        })
    }
}

fn field(text: &str) -> (Step, &str) {
    let (mut name, mut chars) = (String::new(), text.chars());
    while !chars.as_str().starts_with([' ', '\t', '\r', '\n', '.', ',', '[', ']', '$', '@', '{', '}']) {
        match chars.next() {
            Some('\\') => name.extend(chars.next()),
            Some(other) => name.push(other),
            None => break,
        }
    }
    (if name == "*" { Step::Children } else { Step::Field(name) }, chars.as_str())
}

fn subscript(text: &str) -> Option<Step> {
    let text = text.trim();
    if let Some(key) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        // A dot is a separator even in quotes, unless it is escaped.
        return Some(Step::Path(JsonPath::parse(&format!(".{key}"))?));
    }
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    let slice = |start, end, stride: Option<i64>| {
        Some(Step::Slice {
            start: bound(start)?,
            end: bound(end)?,
            stride: stride.unwrap_or(1).try_into().unwrap_or(0),
        })
    };
    match text.split(':').collect::<Vec<_>>()[..] {
        ["*"] => slice("", "", None),
        [index] => Some(Step::Index(bound(index)?.unwrap_or(0))),
        [start, end] => slice(start, end, None),
        [start, end, stride] => slice(start, end, bound(stride)?),
        _ => None,
    }
}

/// A filter ends at the first parenthesis outside quotes. Filters do not nest.
fn filter(text: &str) -> Option<(Step, &str)> {
    let mut quote = None;
    let end = text.find(|c| {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => {}
        }
        c == ')' && quote.is_none()
    })?;
    let (condition, rest) =
        (Some(&text[..end]).filter(|condition| !condition.contains("[?("))?, text[end..].strip_prefix(")]")?);
    let is_operator = |c| "!<>=".contains(c);
    let Some(start) = condition.find(is_operator) else {
        return Some((Step::Filter(JsonPath::parse(condition)?, None), rest));
    };
    let right = condition[start..].trim_start_matches(is_operator);
    let holds = match &condition[start..condition.len() - right.len()] {
        "==" => Ordering::is_eq,
        "!=" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        _ => |_| false,
    };
    Some((Step::Filter(JsonPath::parse(&condition[..start])?, Some((holds, JsonPath::parse(right)?))), rest))
}

fn constant(text: &str) -> Option<Value> {
    match text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(quoted) => Some(quoted.replace("\\'", "'").into()),
        None => serde_json::from_str(text).ok(),
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.items().iter().chain(value.entries().map(|(_, child)| child))
}

impl Step {
    fn take<'a>(&'a self, value: &'a Value, found: &mut Vec<&'a Value>, visits: &mut usize) -> Option<()> {
        let before = found.len();
        let place =
            |index: i64| usize::try_from(if index < 0 { index + value.items().len() as i64 } else { index }).ok();
        match self {
            Self::Field(name) => found.extend(value.get(name)),
            Self::Children => found.extend(children(value)),
            Self::Constant(constant) => found.push(constant),
            Self::Path(path) => found.extend(path.find(value, visits)?),
            Self::Descent => {
                found.push(value);
                return children(value)
                    .try_for_each(|child| self.take(child, found, visits))
                    .and_then(|()| spend(visits, 1));
            }
            Self::Index(_) | Self::Slice { .. } if value.is_null() => {}
            Self::Index(index) => found.push(value.as_array()?.get(place(*index)?)?),
            Self::Slice { start, end, stride } => {
                let items = value.as_array().filter(|_| *stride > 0)?;
                let range = place(start.unwrap_or(0))?..end.map_or(Some(items.len()), place)?;
                found.extend(items.get(range)?.iter().step_by(*stride));
            }
            Self::Union(steps) => return steps.iter().try_for_each(|step| step.take(value, found, visits)),
            Self::Filter(left, comparison) => {
                for item in value.as_array()? {
                    spend(visits, 1)?;
                    found.extend(is_selected(item, left, comparison.as_ref(), visits)?.then_some(item));
                }
            }
        }
        spend(visits, 1 + found.len() - before)
    }
}

fn spend(visits: &mut usize, count: usize) -> Option<()> {
    visits.checked_sub(count).map(|left| *visits = left)
}

fn is_selected(
    item: &Value,
    left: &JsonPath,
    comparison: Option<&(Comparison, JsonPath)>,
    visits: &mut usize,
) -> Option<bool> {
    let left = left.find(item, visits)?;
    let Some((holds, right)) = comparison else { return Some(!left.is_empty()) };
    let order = match (&left[..], &right.find(item, visits)?[..]) {
        ([], _) | (_, []) => return Some(false),
        ([Value::String(left)], [Value::String(right)]) => left.cmp(right),
        ([Value::Bool(left)], [Value::Bool(right)]) => left.cmp(right),
        ([left], [right]) if left.is_f64() == right.is_f64() => left.as_f64()?.total_cmp(&right.as_f64()?),
        _ => return None,
    };
    Some(holds(order))
}
