//! `allOf`, `anyOf`, `oneOf` and `not`.

use std::fmt::Display;

use coracle_schema::Path;
use serde_json::Value;

use super::{Constraints, Fault, Schema, Walk};

impl<'a> Walk<'a, '_> {
    pub(super) fn alternatives(&mut self, constraints: &'a Constraints, value: &'a Value, path: &Path<'_>) {
        let Constraints { all_of, any_of, one_of, not, .. } = constraints;
        if let (0, Some(closest)) = self.try_each(any_of, value, path) {
            self.must(path, "validate at least one schema (anyOf)");
            self.explain(closest, value, path);
        }
        match self.try_each(one_of, value, path) {
            (0, Some(closest)) => {
                self.must(path, "validate one and only one schema (oneOf). Found none valid");
                self.explain(closest, value, path);
            }
            (0 | 1, _) => {}
            (count, _) => {
                self.must(
                    path,
                    format_args!("validate one and only one schema (oneOf). Found {count} valid alternatives"),
                );
            }
        }
        match all_of.iter().filter(|branch| self.passes(branch, value, path)).count() {
            passed if passed == all_of.len() => {}
            0 => self.must(path, "validate all the schemas (allOf). None validated"),
            _ => self.must(path, "validate all the schemas (allOf)"),
        }
        if self.try_each(not.as_slice(), value, path).0 > 0 {
            self.must(path, "not validate the schema (not)");
        }
    }

    fn must(&mut self, path: &Path<'_>, duty: impl Display) {
        self.fail(&Path::ROOT, || Fault::Invalid("".into(), format!("{:?} must {duty}", path.to_string())));
    }

    fn passes(&mut self, branch: &'a Schema, value: &'a Value, path: &Path<'_>) -> bool {
        let failures = self.failures;
        self.value(branch, value, None, path);
        self.failures == failures
    }

    /// How many branches pass, and the first of those that looked at most of the value.
    fn try_each(&mut self, branches: &'a [Schema], value: &'a Value, path: &Path<'_>) -> (usize, Option<&'a Schema>) {
        let (failures, was_quiet) = (self.failures, std::mem::replace(&mut self.is_quiet, true));
        let (mut passed, mut closest) = (0, (0, None));
        for branch in branches {
            let visits = self.visits;
            passed += usize::from(self.passes(branch, value, path));
            if self.visits - visits > closest.0 {
                closest = (self.visits - visits, Some(branch));
            }
            if self.budget.0.is_none() {
                break;
            }
        }
        (self.failures, self.is_quiet) = (failures, was_quiet);
        (passed, closest.1)
    }

    fn explain(&mut self, branch: &'a Schema, value: &'a Value, path: &Path<'_>) {
        if !self.is_quiet {
            self.value(branch, value, None, path);
        }
    }
}
