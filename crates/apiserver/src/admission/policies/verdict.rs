//! Runs one policy on one write, with one set of params.

use std::fmt::Display;

use coracle_schema::cel::{self, Budget, Error};

use super::{
    conditions,
    index::Policy,
    scene::{Scene, Subject},
};
use crate::{object::Json, observe::audit};

const INVALID: &str = "Invalid";
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

pub(super) struct Failure {
    pub(super) message: String,
    pub(super) reason: String,
    /// Whatever the binding's actions are.
    pub(super) always_denies: bool,
    /// Which of the policy's validations it is about. 0 if it is about none.
    pub(super) index: usize,
}

impl Failure {
    /// `None` if the policy ignores errors.
    pub(super) fn of_error(policy: &Policy, error: impl Display) -> Option<Self> {
        (policy.spec["failurePolicy"] != "Ignore").then(|| Self {
            message: error.to_string(),
            reason: INVALID.into(),
            always_denies: false,
            index: 0,
        })
    }
}

pub(super) fn reach<'a>(policy: &'a Policy, subject: Subject<'a>) -> Vec<Failure> {
    let failures = conditions::hold(&policy.compiled().conditions, subject).and_then(|is_matched| {
        if !is_matched {
            return Ok(Vec::new());
        }
        let scene = Scene::new(subject, Some(policy.compiled()));
        let mut failures = validate(policy, &scene).map_err(|error| error.to_string())?;
        failures.extend(annotate(policy, &scene.without_authorizer()));
        Ok(failures)
    });
    failures.unwrap_or_else(|error| Failure::of_error(policy, error).into_iter().collect())
}

/// Running out of budget is the one failure of the whole policy.
fn validate<'a>(policy: &'a Policy, scene: &Scene<'a>) -> Result<Vec<Failure>, Error> {
    let (compiled, mut budget, mut failures) = (policy.compiled(), Budget::default(), Vec::new());
    let for_messages = scene.without_authorizer();
    let expressions = compiled.validations.iter().zip(&compiled.messages);
    for (index, (written, (test, message))) in policy.spec["validations"].items().iter().zip(expressions).enumerate() {
        match scene.evaluate(test, &mut budget) {
            Ok(result) if result.as_bool() == Some(true) => {}
            Ok(_) => {
                let computed = for_messages.evaluate(message, &mut budget).ok();
                let fixed = Some(written["message"].text().trim()).filter(|message| !message.is_empty());
                let message = computed.as_ref().and_then(cel::Value::as_message).or(fixed);
                failures.push(Failure {
                    message: message.map_or_else(|| format!("failed expression: {}", test.source.trim()), String::from),
                    reason: written["reason"].as_str().unwrap_or(INVALID).into(),
                    always_denies: false,
                    index,
                });
            }
            Err(Error::OutOfBudget) => return Err(Error::OutOfBudget),
            Err(error) => failures.extend(Failure::of_error(policy, error).map(|failure| Failure { index, ..failure })),
        }
    }
    Ok(failures)
}

/// Annotations also go to the server's log, since there may be no audit log.
fn annotate<'a>(policy: &'a Policy, scene: &Scene<'a>) -> Vec<Failure> {
    let (mut budget, mut failures) = (Budget::default(), Vec::new());
    for (written, expression) in policy.spec["auditAnnotations"].items().iter().zip(&policy.compiled().annotations) {
        match scene.evaluate(expression, &mut budget) {
            Ok(result) => {
                if let Some(value) = result.as_str().map(str::trim).filter(|value| !value.is_empty()) {
                    let (key, value) =
                        (written["key"].text(), &value[..value.floor_char_boundary(MAX_ANNOTATION_BYTES)]);
                    tracing::info!(policy = ?policy.name, ?key, ?value, "audit: annotation");
                    audit::annotate(|| (format!("{}/{key}", policy.name), value.into()));
                }
            }
            Err(error) => {
                failures
                    .extend(Failure::of_error(policy, error).map(|failure| Failure { always_denies: true, ..failure }));
            }
        }
    }
    failures
}
