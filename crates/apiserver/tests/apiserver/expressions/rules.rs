//! `x-kubernetes-validations`.

use serde_json::{Value, json};

use crate::support::*;

const ROOT: &str = "spec.validation.openAPIV3Schema";

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items, "maxItems": 1000})
}

fn integer() -> Value {
    json!({"type": "integer"})
}

/// A rule is given in full, or as its expression.
fn ruled(schema: Value, rules: Value) -> Value {
    let full = |rule: &Value| if rule.is_string() { json!({"rule": rule}) } else { rule.clone() };
    schema.with(json!({"x-kubernetes-validations": Vec::from_iter(rules.as_array().unwrap().iter().map(full))}))
}

fn definition(spec: Value) -> Value {
    let mut definition = widget_definition();
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = object(json!({"spec": spec}));
    definition
}

async fn serving(spec: Value) -> Api {
    let api = Api::start().await;
    api.create(DEFINITIONS, definition(spec)).await;
    api
}

fn with_spec(spec: Value) -> Value {
    widget("a").with(json!({"spec": spec}))
}

async fn change(api: &Api, spec: Value) -> Reply {
    api.patch(format!("{WIDGETS}/a"), json!({"spec": spec})).await
}

#[track_caller]
fn assert_says(status: &Value, text: &str) {
    assert!(status["message"].as_str().unwrap().contains(text), "{status}");
}

#[tokio::test]
async fn a_definition_is_refused_for_a_faulty_rule() {
    let api = Api::start().await;
    for (rule, field, text) in [
        (json!(""), "rule", "rule is not specified"),
        (json!("self.b > 1"), "rule", "undefined field 'b'"),
        (json!("self.a"), "rule", "must evaluate to a bool"),
        (json!("true &&\ntrue"), "message", "must be specified if rule contains line breaks"),
        (json!({"rule": "true", "reason": "Bad"}), "reason", "supported values"),
        (json!({"rule": "true", "fieldPath": ".b"}), "fieldPath", "must be a valid path"),
        (json!({"rule": "true", "messageExpression": "self.a"}), "messageExpression", "must evaluate to a string"),
        (json!({"rule": "true", "optionalOldSelf": true}), "optionalOldSelf", "oldSelf is not used"),
    ] {
        let spec = ruled(object(json!({"a": integer()})), json!([rule]));
        let field = format!("{ROOT}.properties[spec].x-kubernetes-validations[0].{field}");
        assert_says(&api.post(DEFINITIONS, definition(spec)).await.invalid(&[&field]), text);
    }
    let unpaired = api.post(DEFINITIONS, definition(list(ruled(integer(), json!(["self == oldSelf"]))))).await;
    let field = format!("{ROOT}.properties[spec].items.x-kubernetes-validations[0].rule");
    assert_says(&unpaired.invalid(&[&field]), "uncorrelatable");
    let bad_default = ruled(integer(), json!(["self > 0"])).with(json!({"default": 0}));
    api.post(DEFINITIONS, definition(bad_default)).await.invalid(&[&format!("{ROOT}.properties[spec].default")]);
}

#[tokio::test]
async fn a_rule_over_unbounded_values_is_refused_until_they_are_bounded() {
    let api = Api::start().await;
    let unbounded = ruled(list(json!({"type": "string"})), json!(["self.all(name, name.matches('^a+$'))"]));
    let rule = format!("{ROOT}.properties[spec].x-kubernetes-validations[0].rule");
    let status = api.post(DEFINITIONS, definition(unbounded.clone())).await.invalid(&[&rule, ROOT]);
    assert_says(&status, "estimated rule cost exceeds budget by factor of 31.5x");
    api.create(DEFINITIONS, definition(unbounded.with(json!({"items": {"maxLength": 63}})))).await;
}

#[tokio::test]
async fn a_failure_has_the_message_reason_and_field_of_its_rule() {
    let fields = object(json!({"n": integer(), "m": {"type": "object", "additionalProperties": integer()}}));
    let rules = json!([
        "self.n != 1",
        {"rule": "self.n != 2", "message": "two", "reason": "FieldValueForbidden", "fieldPath": ".m['a.b']"},
        {"rule": "self.n != 3", "messageExpression": "'n is %d'.format([self.n])", "reason": "FieldValueRequired"},
        {"rule": "self.n != 4", "messageExpression": "string(self.m.a)", "message": "fallback"},
        {"rule": "self.n != 5 || self.m.a > 0", "message": "five"},
    ]);
    let api = serving(ruled(fields, rules)).await;
    for (n, field, reason, message) in [
        (1, "spec", "FieldValueInvalid", r#"Invalid value: "object": failed rule: self.n != 1"#),
        (2, "spec.m[a.b]", "FieldValueForbidden", "Forbidden: two"),
        (3, "spec", "FieldValueRequired", "Required value: n is 3"),
        (4, "spec", "FieldValueInvalid", r#"Invalid value: "object": fallback"#),
        (5, "spec", "FieldValueInvalid", r#"Invalid value: "object": no such key: m evaluating rule: five"#),
    ] {
        let status = api.post(WIDGETS, with_spec(json!({"n": n}))).await.invalid(&[field]);
        assert_has(&status["details"]["causes"], json!([{"reason": reason, "message": message}]));
    }
    api.create(WIDGETS, with_spec(json!({"n": 0}))).await;
}

#[tokio::test]
async fn transition_rules_pair_items_by_their_keys() {
    let item = object(json!({"id": integer(), "count": ruled(integer(), json!(["self >= oldSelf"]))}));
    let keyed = json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]});
    let starts_at_one = json!([{"rule": "oldSelf.hasValue() || self == 1", "optionalOldSelf": true}]);
    let items = list(item.with(json!({"required": ["id"]}))).with(keyed);
    let api = serving(object(json!({"items": items, "step": ruled(integer(), starts_at_one)}))).await;

    api.post(WIDGETS, with_spec(json!({"step": 2}))).await.invalid(&["spec.step"]);
    api.create(WIDGETS, with_spec(json!({"step": 1, "items": [{"id": 1, "count": 1}, {"id": 2, "count": 9}]}))).await;
    change(&api, json!({"step": 2, "items": [{"id": 2, "count": 9}, {"id": 1, "count": 2}, {"id": 3, "count": 0}]}))
        .await
        .ok();
    change(&api, json!({"items": [{"id": 1, "count": 5}, {"id": 2, "count": 8}]}))
        .await
        .invalid(&["spec.items[1].count"]);
}

#[tokio::test]
async fn a_value_that_is_left_alone_may_break_a_new_rule() {
    let fields = |number: Value| object(json!({"a": number, "b": number, "all": list(number)}));
    let api = serving(fields(integer())).await;
    api.create(WIDGETS, with_spec(json!({"a": 50, "all": [50]}))).await;
    let stricter = definition(fields(ruled(integer(), json!([{"rule": "self < 10", "message": "big"}]))));
    api.patch(format!("{DEFINITIONS}/widgets.example.com"), stricter).await.ok();

    let reply = change(&api, json!({"b": 1})).await;
    reply.ok();
    assert_eq!(
        reply.warnings(),
        ["spec.a", "spec.all[0]"].map(|field| format!(r#"{field}: Invalid value: "integer": big"#))
    );
    change(&api, json!({"a": 51})).await.invalid(&["spec.a"]);
    change(&api, json!({"all": [50, 1]})).await.invalid(&["spec.all[0]"]);
}

#[tokio::test]
async fn a_costly_rule_is_cut_off_and_ends_validation() {
    let api =
        serving(ruled(list(integer()), json!(["self.all(a, self.all(b, a + b >= 0))", "self.size() < 500"]))).await;
    let status = api.post(WIDGETS, with_spec(Value::from_iter(0..1000))).await.invalid(&["spec"]);
    assert_says(&status, "no further validation rules will be run due to call cost exceeds limit");
    assert_eq!(status["details"]["causes"].as_array().unwrap().len(), 1);
    api.create(WIDGETS, with_spec(Value::from_iter(0..100))).await;
}
