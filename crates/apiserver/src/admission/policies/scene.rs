//! What a running expression sees of a write.

use std::cell::OnceCell;

use coracle_schema::cel::{self, AccessCheck, Bindings, Budget, Error};
use serde_json::Value;

use super::compile::{Compiled, Expression};
use crate::{
    Server,
    admission::{Attempt, Review},
    auth::{self, Access, User},
    object::Json,
};

#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) server: &'a Server,
    pub(super) attempt: &'a Attempt<'a>,
    pub(super) review: &'a Review,
    pub(super) namespace: &'a Value,
    pub(super) params: &'a Value,
}

pub(super) struct Scene<'a> {
    subject: Subject<'a>,
    policy: Option<&'a Compiled>,
    has_authorizer: bool,
    /// Each is worked out when it is first used.
    variables: Vec<OnceCell<Result<cel::Value<'a>, Error>>>,
}

impl<'a> Scene<'a> {
    pub(super) fn new(subject: Subject<'a>, policy: Option<&'a Compiled>) -> Self {
        let variables = vec![OnceCell::new(); policy.map_or(0, |policy| policy.variables.len())];
        Self { subject, policy, has_authorizer: true, variables }
    }

    /// Messages and annotations cannot reach the authorizer, even through a variable.
    pub(super) fn without_authorizer(&self) -> Self {
        Self { has_authorizer: false, ..Self::new(self.subject, self.policy) }
    }

    /// A failure names the expression, unless it is that of the budget as a whole.
    pub(super) fn evaluate(&self, expression: &'a Expression, budget: &mut Budget) -> Result<cel::Value<'a>, Error> {
        let program =
            expression.program.as_ref().map_err(|mistake| Error::Failed(format!("compilation error: {mistake}")))?;
        program.evaluate(self, budget).map_err(|error| match error {
            Error::OutOfBudget => error,
            _ => Error::Failed(format!("expression '{}' resulted in error: {error}", expression.source)),
        })
    }

    fn variable(&self, name: &str, budget: &mut Budget) -> Option<Result<cel::Value<'a>, Error>> {
        let (policy, short) = (self.policy?, name.strip_prefix("variables.")?);
        let index = *policy.variable_names.get(name)?;
        let value = self.variables[index].get_or_init(|| {
            let failed =
                |step: &str, cause| Error::new(format_args!("composited variable {short:?} fails to {step}: {cause}"));
            let program =
                policy.variables[index].program.as_ref().map_err(|mistake| failed("compile", mistake.clone()))?;
            program.evaluate(self, budget).map_err(|error| match error {
                Error::OutOfBudget => error,
                _ => failed("evaluate", error.to_string()),
            })
        });
        Some(value.clone())
    }
}

impl<'a> Bindings<'a> for Scene<'a> {
    fn get(&self, name: &str, budget: &mut Budget) -> Result<cel::Value<'a>, Error> {
        let Subject { attempt, review, namespace, params, .. } = self.subject;
        Ok(cel::Value::untyped(match name {
            "object" => &review.object,
            "oldObject" => &review.old,
            "request" => &review.request,
            "namespaceObject" => namespace,
            "params" => params,
            "authorizer" if self.has_authorizer => return Ok(cel::Value::authorizer()),
            "authorizer.requestResource" if self.has_authorizer => {
                let mut check = AccessCheck::default();
                (check.group, check.resource) = (attempt.resource.group.clone(), attempt.resource.plural.clone());
                (check.subresource, check.name) = (attempt.subresource.into(), attempt.name.into());
                check.namespace = review.request["namespace"].text().into();
                return Ok(cel::Value::resource_check(check));
            }
            _ => {
                return self
                    .variable(name, budget)
                    .unwrap_or_else(|| Err(Error::new(format_args!("no such attribute(s): {name}"))));
            }
        }))
    }

    fn decide(&self, check: &AccessCheck) -> (bool, String) {
        let AccessCheck { service_account, verb, path, group, resource, subresource, namespace, name, .. } = check;
        let account = service_account.as_ref().map(|(namespace, name)| User::service_account(namespace, name));
        let user = account.as_ref().unwrap_or(self.subject.attempt.request.user);
        let access = Access { verb, group, resource, subresource, namespace, name, path, ..Access::default() };
        let decision = auth::decide(self.subject.server, user, &access);
        (decision.allowed, decision.reason)
    }
}
