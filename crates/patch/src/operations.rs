//! JSON patch, with limits: a few `copy` operations could otherwise double an object's size or depth again and again.

use coracle_schema::{MAX_DEPTH, json::depth};
use json_patch::PatchOperation;
use serde_json::Value;

use crate::Error;

const MAX_OPERATIONS: usize = 10_000;
const MAX_COPIED_BYTES: usize = 3 << 20;
/// Adding or removing a list's item moves all that follow it, which 10,000 operations could keep up for many seconds.
const MAX_SHIFTED_ITEMS: usize = 50_000_000;

pub(crate) fn apply(mut object: Value, patch: &Value) -> Result<Value, Error> {
    let steps = patch.as_array().filter(|steps| steps.iter().all(Value::is_object));
    let steps = steps.ok_or_else(|| Error::Malformed("a JSON patch must be a list of operations".into()))?;
    if steps.len() > MAX_OPERATIONS {
        let count = steps.len();
        return Err(Error::TooLarge(format!(
            "The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}, got {count}"
        )));
    }
    let (mut copied, mut shifted) = (0, 0);
    for (index, step) in steps.iter().enumerate() {
        let failed =
            |cause: &dyn std::fmt::Display| Error::Inapplicable(format!("JSON patch operation {index}: {cause}"));
        let step = standardized(step, &object);
        let mut operation = serde_json::from_value(step.clone()).map_err(|error| failed(&error))?;
        let placed = match &operation {
            PatchOperation::Add(_) | PatchOperation::Replace(_) => Some(&step["value"]),
            PatchOperation::Move(moved) if moved.path.count() <= moved.from.count() => None,
            PatchOperation::Copy(_) | PatchOperation::Move(_) => {
                let source = step["from"].as_str().and_then(|from| object.pointer(from));
                copied += source.map_or(0, |source| source.to_string().len());
                source
            }
            _ => None,
        };
        if copied > MAX_COPIED_BYTES {
            return Err(failed(&format_args!("a patch may copy at most {MAX_COPIED_BYTES} bytes")));
        }
        if placed.is_some_and(|value| operation.path().count() + depth(value) > MAX_DEPTH) {
            return Err(failed(&format_args!("the result would exceed the max depth of {MAX_DEPTH}")));
        }
        shifted += items_shifted_by(&operation, &object);
        if shifted > MAX_SHIFTED_ITEMS {
            return Err(Error::TooLarge(format!(
                "a JSON patch may shift at most {MAX_SHIFTED_ITEMS} list items; replace the list instead"
            )));
        }
        if is_vacant_field(&object, operation.path().as_str()) {
            // Kubernetes departs from the RFC: an absent field tests equal to null, and can be replaced.
            match operation {
                PatchOperation::Test(test) if test.value.is_null() => continue,
                PatchOperation::Replace(json_patch::ReplaceOperation { path, value }) => {
                    operation = PatchOperation::Add(json_patch::AddOperation { path, value });
                }
                _ => {}
            }
        }
        json_patch::patch_unsafe(&mut object, &[operation])
            .map_err(|error| failed(&format_args!("{} at {:?}", error.kind, error.path.as_str())))?;
    }
    Ok(object)
}

fn items_shifted_by(operation: &PatchOperation, object: &Value) -> usize {
    let after = |path: &str| {
        let (list, index) = path.rsplit_once('/')?;
        let index: usize = index.parse().ok()?;
        object.pointer(list)?.as_array()?.len().checked_sub(index)
    };
    let source = match operation {
        PatchOperation::Replace(_) | PatchOperation::Test(_) => return 0,
        PatchOperation::Move(moved) => after(moved.from.as_str()),
        _ => None,
    };
    source.unwrap_or(0) + after(operation.path().as_str()).unwrap_or(0)
}

/// Kubernetes takes a missing value as null, and a negative index as counting from the end of its list.
fn standardized(step: &Value, object: &Value) -> Value {
    let mut step = step.clone();
    step["value"] = step["value"].take();
    // These make the list longer, so -1 is the place after its last item.
    let inserts = matches!(step["op"].as_str(), Some("add" | "copy"));
    for (field, inserts) in [("path", inserts), ("from", false)] {
        if let Some(pointer) = step[field].as_str().filter(|pointer| pointer.contains("/-")) {
            step[field] = counted_from_the_start(pointer, object, inserts).into();
        }
    }
    step
}

fn counted_from_the_start(pointer: &str, object: &Value, inserts: bool) -> String {
    let (mut resolved, mut parent) = (String::new(), Some(object));
    let mut tokens = pointer.split('/').peekable();
    resolved.extend(tokens.next());
    while let Some(name) = tokens.next() {
        let last = tokens.peek().is_none();
        let length = parent.and_then(Value::as_array).map(|items| items.len() + usize::from(inserts && last));
        let back = name.strip_prefix('-').and_then(|digits| digits.parse().ok()).filter(|back| *back > 0);
        let index = length.zip(back).and_then(|(length, back)| length.checked_sub(back));
        let segment = index.map_or_else(|| format!("/{name}"), |index| format!("/{index}"));
        parent = parent.and_then(|parent| parent.pointer(&segment));
        resolved.push_str(&segment);
    }
    resolved
}

fn is_vacant_field(object: &Value, path: &str) -> bool {
    let parent = path.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent));
    parent.is_some_and(Value::is_object) && object.pointer(path).is_none()
}
