//! `matchConditions`: the last word on whether a webhook or a policy is about a write.

use std::sync::OnceLock;

use coracle_schema::cel::{Budget, Error};
use serde_json::Value;

use super::{
    compile::{Expression, webhook_conditions},
    scene::{Scene, Subject},
};
use crate::{
    Server,
    admission::{Attempt, Review},
};

const BUDGET: usize = 2_500_000;

/// A webhook's `matchConditions`, compiled on first use.
pub(in crate::admission) struct MatchConditions {
    written: Value,
    compiled: OnceLock<Vec<Expression>>,
}

impl MatchConditions {
    pub(in crate::admission) fn new(conditions: &Value) -> Self {
        Self { written: conditions.clone(), compiled: OnceLock::new() }
    }

    pub(in crate::admission) fn hold(
        &self,
        server: &Server,
        attempt: &Attempt<'_>,
        review: &Review,
    ) -> Result<bool, String> {
        if self.written.is_null() {
            return Ok(true);
        }
        let subject = Subject { server, attempt, review, namespace: &Value::Null, params: &Value::Null };
        hold(self.compiled.get_or_init(|| webhook_conditions(&self.written)), subject)
    }
}

/// Whether all hold. A false one outweighs one that fails. They see neither the namespace nor a policy's variables.
pub(super) fn hold(conditions: &[Expression], subject: Subject<'_>) -> Result<bool, String> {
    let scene = Scene::new(Subject { namespace: &Value::Null, ..subject }, None);
    let (mut budget, mut errors) = (Budget::of(BUDGET), Vec::new());
    for condition in conditions {
        match scene.evaluate(condition, &mut budget) {
            Ok(result) if result.as_bool() == Some(false) => return Ok(false),
            Ok(_) => {}
            Err(error @ Error::OutOfBudget) => return Err(error.to_string()),
            Err(error) => errors.push(error.to_string()),
        }
    }
    match &errors[..] {
        [] => Ok(true),
        [only] => Err(only.clone()),
        several => Err(format!("[{}]", several.join(", "))),
    }
}
