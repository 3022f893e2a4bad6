//! Runs the rules over an object, pairing each value with its old self.

use std::{cell::OnceCell, collections::HashMap, ops::ControlFlow};

use coracle_schema::{
    Path,
    cel::{self, Budget, Error, Program},
};
use serde_json::Value;

use super::{Scope, rule::Rule};
use crate::{object::Json, validation::Problems};

/// Past this many failures, the object is refused without looking further.
const MAX_FAILURES: usize = 256;

/// Returns the failures that ratcheting lets pass.
pub(super) fn run(root: &Scope, object: &Value, old: Option<&Value>, problems: &mut Problems) -> Problems {
    let mut walk =
        Walk { budget: &mut Budget::default(), problems, ratcheted: Some(Problems::default()), failed: 0, passed: 0 };
    let _ = walk.visit(root, &Path::ROOT, object, old, None);
    walk.ratcheted.unwrap_or_default()
}

/// A default must be valid both as an unchanged value and as a new one.
pub(super) fn check_default(
    scope: &Scope,
    path: &Path<'_>,
    default: &Value,
    budget: &mut Budget,
    problems: &mut Problems,
) {
    let mut walk = Walk { budget, problems, ratcheted: None, failed: 0, passed: 0 };
    for old in [Some(default), None] {
        if walk.problems.is_empty() {
            let _ = walk.visit(scope, path, default, old, None);
        }
    }
}

struct Walk<'a> {
    budget: &'a mut Budget,
    problems: &'a mut Problems,
    /// `None` if nothing is let pass.
    ratcheted: Option<Problems>,
    failed: usize,
    /// How many failures were let pass.
    passed: usize,
}

/// A value with its old self. It answers for the values inside it that have none.
struct Pair<'a> {
    values: (&'a Value, &'a Value),
    is_unchanged: OnceCell<bool>,
}

/// The root has no name.
fn shown(path: &Path<'_>) -> String {
    Some(path.to_string()).filter(|path| !path.is_empty()).unwrap_or_else(|| "<nil>".into())
}

impl Walk<'_> {
    /// Breaks when the budget is spent, or enough has failed.
    fn visit(
        &mut self,
        scope: &Scope,
        path: &Path<'_>,
        value: &Value,
        old: Option<&Value>,
        around: Option<&Pair<'_>>,
    ) -> ControlFlow<()> {
        if value.is_null() {
            return ControlFlow::Continue(());
        }
        let old = old.filter(|old| !old.is_null());
        let own = old.map(|old| Pair { values: (value, old), is_unchanged: OnceCell::new() });
        let pair = own.as_ref().or(around);
        for rule in scope.rules.iter().filter(|rule| old.is_some() || rule.old_is_optional || !rule.is_transition()) {
            self.apply(rule, scope, path, (value, old), pair)?;
            if self.failed >= MAX_FAILURES {
                return ControlFlow::Break(());
            }
        }
        for (name, field) in &scope.fields {
            self.visit(field, &path.field(name), &value[name], old.map(|old| &old[name]), pair)?;
        }
        let Some(items) = &scope.items else { return ControlFlow::Continue(()) };
        for (key, entry) in value.entries() {
            self.visit(items, &path.key(key), entry, old.map(|old| &old[key]), pair)?;
        }
        let old_items = old.filter(|_| !scope.keys.is_empty()).into_iter().flat_map(Json::items);
        let old_items: HashMap<_, _> = old_items.rev().map(|item| (identity(item, &scope.keys), item)).collect();
        for (index, item) in value.items().iter().enumerate() {
            self.visit(items, &path.index(index), item, old_items.get(&identity(item, &scope.keys)).copied(), pair)?;
        }
        ControlFlow::Continue(())
    }

    fn apply(
        &mut self,
        rule: &Rule,
        scope: &Scope,
        path: &Path<'_>,
        values: (&Value, Option<&Value>),
        pair: Option<&Pair<'_>>,
    ) -> ControlFlow<()> {
        let outcome = match &rule.test {
            Ok(test) => self.evaluate(test, rule, scope, values).map(|result| result.as_bool() == Some(true)),
            Err(mistake) => Err(Error::new(format_args!("rule compile error: {mistake}"))),
        };
        match outcome {
            Ok(true) => return ControlFlow::Continue(()),
            Ok(false) => {}
            Err(error) => return self.fail(scope, path, &error, format_args!("rule: {}", rule.title())),
        }
        let computed = rule.message_expression.iter().flatten().next();
        let computed = match computed.map(|message| self.evaluate(message, rule, scope, values)) {
            Some(Err(error @ (Error::TooCostly | Error::OutOfBudget))) => {
                return self.fail(scope, path, &error, format_args!("messageExpression of rule: {}", rule.title()));
            }
            other => other.and_then(Result::ok),
        };
        let is_unchanged = |pair: &Pair<'_>| *pair.is_unchanged.get_or_init(|| pair.values.0 == pair.values.1);
        let (problems, count) = match &mut self.ratcheted {
            Some(ratcheted) if !rule.is_transition() && pair.is_some_and(is_unchanged) => (ratcheted, &mut self.passed),
            _ => (&mut *self.problems, &mut self.failed),
        };
        *count += 1;
        if *count > MAX_FAILURES {
            return ControlFlow::Continue(());
        }
        let field = if rule.field.is_empty() { shown(path) } else { path.field(&rule.field).to_string() };
        rule.report(&field, &scope.type_name, computed.as_ref().and_then(cel::Value::as_message), problems);
        ControlFlow::Continue(())
    }

    fn evaluate<'a>(
        &mut self,
        program: &'a Program,
        rule: &Rule,
        scope: &'a Scope,
        (value, old): (&'a Value, Option<&'a Value>),
    ) -> Result<cel::Value<'a>, Error> {
        let mut typed = |value| cel::Value::typed(value, &scope.declared, self.budget);
        let own = ("self", typed(value)?);
        match old.filter(|_| program.reads("oldSelf")).map(typed).transpose()? {
            old if rule.old_is_optional => {
                program.evaluate(&[own, ("oldSelf", cel::Value::optional(old))], self.budget)
            }
            Some(old) => program.evaluate(&[own, ("oldSelf", old)], self.budget),
            None => program.evaluate(&[own], self.budget),
        }
    }

    fn fail(
        &mut self,
        scope: &Scope,
        path: &Path<'_>,
        error: &Error,
        what: std::fmt::Arguments<'_>,
    ) -> ControlFlow<()> {
        let detail = match error {
            Error::Failed(cause) if cause.starts_with("no such overload") => {
                format!(
                    "'{error}': call arguments did not match a supported operator, \
                     function or macro signature for {what}"
                )
            }
            Error::Failed(_) => format!("{error} evaluating {what}"),
            Error::TooCostly => {
                format!("'{error}': no further validation rules will be run due to call cost exceeds limit for {what}")
            }
            _ => error.to_string(),
        };
        self.problems.invalid(shown(path), &scope.type_name, detail);
        self.failed += 1;
        if let Error::Failed(_) = error { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

fn identity<'a>(item: &'a Value, keys: &[String]) -> Vec<&'a Value> {
    keys.iter().map(|key| &item[key]).collect()
}
