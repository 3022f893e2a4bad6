//! What the expressions of policies and webhooks may refer to, and what they must give.

use std::{collections::HashMap, sync::LazyLock};

use coracle_schema::cel::{Environment, Program, Type};
use serde_json::{Value, json};

use crate::{object::Json, validation::Problems};

pub(super) struct Expression {
    pub(super) source: String,
    pub(super) program: Result<Program, String>,
}

impl Expression {
    /// Its result must have one of the types `wanted`, if any are given.
    fn new(source: &Value, environment: &Environment, wanted: &[Type]) -> Self {
        let compiled =
            Program::compile(source.text(), environment).map_err(|mistake| format!("compilation failed: {mistake}"));
        let program = compiled.and_then(|program| match (wanted, program.result()) {
            (_, found) if wanted.is_empty() || wanted.contains(found) => Ok(program),
            ([only], found) => Err(format!("must evaluate to {only} but got {found}")),
            (_, found) => Err(format!("must evaluate to one of [string null_type] but got {found}")),
        });
        Self { source: source.text().into(), program }
    }
}

/// A policy's expressions, in the order of its lists.
pub(super) struct Compiled {
    pub(super) conditions: Vec<Expression>,
    pub(super) variables: Vec<Expression>,
    /// Where each is in `variables`.
    pub(super) variable_names: HashMap<String, usize>,
    pub(super) validations: Vec<Expression>,
    pub(super) messages: Vec<Expression>,
    pub(super) annotations: Vec<Expression>,
    pub(super) reads_namespace: bool,
}

impl Compiled {
    pub(super) fn new(spec: &Value) -> Self {
        let has_params = !spec["paramKind"].is_null();
        let (mut plain, mut full) = (environment(has_params), with_authorizer(environment(has_params)));
        let conditions = each(&spec["matchConditions"], "expression", &full, &[Type::BOOL]);
        let (mut variables, mut variable_names) = (Vec::new(), HashMap::new());
        for variable in spec["variables"].items() {
            let expression = Expression::new(&variable["expression"], &full, &[]);
            let declared = expression.program.as_ref().map_or(Type::DYN, |program| program.result().erased());
            let name = format!("variables.{}", variable["name"].text());
            (plain, full) = (plain.with(&name, declared.clone()), full.with(&name, declared));
            variable_names.entry(name).or_insert(variables.len());
            variables.push(expression);
        }
        let validations = each(&spec["validations"], "expression", &full, &[Type::BOOL]);
        let messages = each(&spec["validations"], "messageExpression", &plain, &[Type::STRING]);
        let annotations = each(&spec["auditAnnotations"], "valueExpression", &full, &[Type::STRING, Type::NULL]);
        let programs = [&variables, &validations, &messages, &annotations].into_iter().flatten();
        let reads_namespace =
            programs.flat_map(|expression| &expression.program).any(|program| program.reads("namespaceObject"));
        Self { conditions, variables, variable_names, validations, messages, annotations, reads_namespace }
    }
}

fn each(list: &Value, field: &str, environment: &Environment, wanted: &[Type]) -> Vec<Expression> {
    list.items().iter().map(|item| Expression::new(&item[field], environment, wanted)).collect()
}

pub(super) fn webhook_conditions(conditions: &Value) -> Vec<Expression> {
    each(conditions, "expression", &with_authorizer(environment(false)), &[Type::BOOL])
}

/// Refuses a policy or a webhook configuration whose expressions do not compile. It passes over blank ones.
pub(crate) fn check_expressions(object: &Value, problems: &mut Problems) {
    let mut report = |list: &str, field: &str, expressions: &[Expression]| {
        for (index, Expression { source, program }) in expressions.iter().enumerate() {
            if let Some(mistake) = program.as_ref().err().filter(|_| !source.trim().is_empty()) {
                problems.invalid(format_args!("{list}[{index}].{field}"), &source.trim().into(), mistake);
            }
        }
    };
    for (index, webhook) in object["webhooks"].items().iter().enumerate() {
        if !webhook["matchConditions"].is_null() {
            let list = format!("webhooks[{index}].matchConditions");
            report(&list, "expression", &webhook_conditions(&webhook["matchConditions"]));
        }
    }
    if let Some(policy) = object.get("spec").map(Compiled::new) {
        report("spec.matchConditions", "expression", &policy.conditions);
        report("spec.variables", "expression", &policy.variables);
        report("spec.validations", "expression", &policy.validations);
        report("spec.validations", "messageExpression", &policy.messages);
        report("spec.auditAnnotations", "valueExpression", &policy.annotations);
    }
}

fn with_authorizer(environment: Environment) -> Environment {
    environment.with("authorizer", Type::AUTHORIZER).with("authorizer.requestResource", Type::RESOURCE_CHECK)
}

fn environment(has_params: bool) -> Environment {
    static COMMON: LazyLock<Environment> = LazyLock::new(|| {
        let declared = |schema| Type::of_schema(&schema, false).unwrap_or(Type::DYN);
        (Environment::default().with("object", Type::DYN).with("oldObject", Type::DYN))
            .with("request", declared(request_schema()))
            .with("namespaceObject", declared(namespace_schema()))
    });
    if has_params { COMMON.clone().with("params", Type::DYN) } else { COMMON.clone() }
}

/// An object with these string fields, and others.
fn record(strings: &[&str], mut others: Value) -> Value {
    strings.iter().for_each(|name| others.set(name, json!({"type": "string"})));
    json!({"type": "object", "properties": others})
}

fn list_of_strings() -> Value {
    json!({"type": "array", "items": {"type": "string"}})
}

fn map_of(values: Value) -> Value {
    json!({"type": "object", "additionalProperties": values})
}

fn request_schema() -> Value {
    let [kind, resource] = ["kind", "resource"].map(|last| record(&["group", "version", last], Value::Null));
    let user = record(&["username", "uid"], json!({"groups": list_of_strings(), "extra": map_of(list_of_strings())}));
    // The one schema whose values may have any type.
    let any = json!({"x-kubernetes-int-or-string": true});
    let others = json!({
        "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
        "userInfo": user, "dryRun": {"type": "boolean"}, "options": any,
    });
    record(&["subResource", "requestSubResource", "name", "namespace", "operation"], others)
}

fn namespace_schema() -> Value {
    let (time, integer) = (json!({"type": "string", "format": "date-time"}), json!({"type": "integer"}));
    let labels = map_of(json!({"type": "string"}));
    let metadata = json!({
        "labels": labels, "annotations": labels, "finalizers": list_of_strings(), "generation": integer,
        "creationTimestamp": time, "deletionTimestamp": time, "deletionGracePeriodSeconds": integer,
    });
    let condition = record(&["type", "status", "reason", "message"], json!({"lastTransitionTime": time}));
    let parts = json!({
        "metadata": record(&["name", "generateName", "namespace", "UID", "resourceVersion"], metadata),
        "spec": record(&[], json!({"finalizers": list_of_strings()})),
        "status": record(&["phase"], json!({"conditions": {"type": "array", "items": condition}})),
    });
    record(&[], parts)
}
