//! ValidatingAdmissionPolicy.

use serde_json::{Value, json};

use crate::support::*;

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
const SECRETS: &str = "/api/v1/namespaces/default/secrets";

fn rule(resource: &str) -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": [resource]})
}

/// A policy about ConfigMaps that requires `expression`, with a patch to its spec.
fn policy(expression: &str, patch: Value) -> Value {
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("configmaps")]},
        "validations": [{"expression": expression}],
    });
    named("p").with(json!({"spec": spec.with(patch)}))
}

async fn enforcing(policy: Value, binding: Value) -> Api {
    let api = Api::start().await;
    api.create(POLICIES, policy).await;
    let spec = json!({"policyName": "p", "validationActions": ["Deny"]}).with(binding);
    api.create(BINDINGS, named("b").with(json!({"spec": spec}))).await;
    api
}

#[track_caller]
fn assert_denied(reply: Reply, message: &str) {
    let cause = format!("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: {message}");
    assert_has(&reply.refused(422, "Invalid"), json!({"details": {"causes": [{"message": cause}]}}));
}

#[tokio::test]
async fn a_policy_denies_from_its_binding_until_either_changes() {
    let api = enforcing(policy("object.metadata.name != 'a'", json!({})), json!({})).await;
    assert_denied(api.post(CONFIG_MAPS, named("a")).await, "failed expression: object.metadata.name != 'a'");
    api.create(SECRETS, named("a")).await;
    api.create(CONFIG_MAPS, named("b")).await;

    let message = "request.operation + ' ' + variables.name";
    let spec = json!({
        "variables": [
            {"name": "unused", "expression": "object.nothing"},
            {"name": "name", "expression": "oldObject.metadata.name"},
        ],
        "validations": [{"expression": "object != null", "messageExpression": message, "reason": "Forbidden"}],
    });
    api.patch(format!("{POLICIES}/p"), json!({"spec": spec})).await.ok();
    api.create(CONFIG_MAPS, named("a")).await;
    let message =
        r#"configmaps "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: DELETE a"#;
    assert_eq!(api.delete(config_map("a")).await.refused(403, "Forbidden")["message"], message);
    api.delete(format!("{BINDINGS}/b")).await.ok();
    api.delete(config_map("a")).await.ok();
}

#[tokio::test]
async fn warn_and_audit_let_the_write_through() {
    let api = enforcing(policy("false", json!({})), json!({"validationActions": ["Warn", "Audit"]})).await;
    let reply = api.post(CONFIG_MAPS, named("a")).await;
    reply.expect(201);
    let warning = "Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b': failed expression: false";
    assert_eq!(reply.warnings(), [warning]);
}

#[tokio::test]
async fn the_failure_policy_decides_about_errors() {
    let api = enforcing(policy("object.data.a == ''", json!({})), json!({})).await;
    assert_denied(
        api.post(CONFIG_MAPS, named("a")).await,
        "expression 'object.data.a == ''' resulted in error: no such key: data",
    );
    api.patch(format!("{POLICIES}/p"), json!({"spec": {"failurePolicy": "Ignore"}})).await.ok();
    api.create(CONFIG_MAPS, named("a")).await;
}

#[tokio::test]
async fn exclusions_selectors_and_conditions_narrow_a_policy() {
    let conditions = json!([
        {"name": "fails", "expression": "object.metadata.name != 'skipped' || object.nothing"},
        {"name": "not-skipped", "expression": "object.metadata.name != 'skipped'"},
    ]);
    let narrowed = json!({
        "excludeResourceRules": [rule("configmaps").with(json!({"resourceNames": ["excluded"]}))],
        "objectSelector": {"matchExpressions": [{"key": "free", "operator": "DoesNotExist"}]},
    });
    let api =
        enforcing(policy("false", json!({"matchConditions": conditions})), json!({"matchResources": narrowed})).await;
    for object in [named("skipped"), named("excluded"), named("a").with_metadata(json!({"labels": {"free": ""}}))] {
        api.create(CONFIG_MAPS, object).await;
    }
    assert_denied(api.post(CONFIG_MAPS, named("b")).await, "failed expression: false");
}

#[tokio::test]
async fn every_selected_param_must_be_satisfied() {
    let expression = "object.metadata.name != params.metadata.name";
    let reference = json!({"selector": {"matchLabels": {"taken": "yes"}}, "parameterNotFoundAction": "Deny"});
    let policy = policy(expression, json!({"paramKind": {"apiVersion": "v1", "kind": "Secret"}}));
    let api = enforcing(policy, json!({"paramRef": reference})).await;
    let taken = |name| named(name).with_metadata(json!({"labels": {"taken": "yes"}}));
    api.create("/api/v1/namespaces/kube-system/secrets", taken("c")).await;
    let missing = "failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction";
    assert_denied(api.post(CONFIG_MAPS, named("c")).await, missing);

    for secret in [taken("a"), taken("b"), named("c")] {
        api.create(SECRETS, secret).await;
    }
    assert_denied(api.post(CONFIG_MAPS, named("b")).await, &format!("failed expression: {expression}"));
    api.create(CONFIG_MAPS, named("c")).await;

    let by_name = json!({"selector": null, "name": "gone", "parameterNotFoundAction": "Allow"});
    api.patch(format!("{BINDINGS}/b"), json!({"spec": {"paramRef": by_name}})).await.ok();
    api.create(CONFIG_MAPS, named("b")).await;
}

#[tokio::test]
async fn a_policy_sees_the_namespace_and_asks_the_authorizer() {
    let expression = "namespaceObject.metadata.name == request.namespace \
        && authorizer.requestResource.check('create').allowed() \
        && authorizer.serviceAccount('default', 'app').group('').resource('pods') \
            .namespace('default').check('get').allowed()";
    let api = enforcing(policy(expression, json!({})), json!({})).await;
    assert_denied(api.post(CONFIG_MAPS, named("a")).await, &format!("failed expression: {expression}"));

    let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    api.create(format!("{rbac}/roles"), named("r").with(rules)).await;
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "r"});
    let grant =
        json!({"roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": "default"}]});
    api.create(format!("{rbac}/rolebindings"), named("r").with(grant)).await;
    api.create(CONFIG_MAPS, named("a")).await;
}

#[tokio::test]
async fn a_policy_that_denies_everything_can_be_removed() {
    let api = enforcing(policy("false", json!({"matchConstraints": {"resourceRules": [rule("*")]}})), json!({})).await;
    assert_denied(api.post(NAMESPACES, named("a")).await, "failed expression: false");
    api.delete(format!("{POLICIES}/p")).await.ok();
    api.create(NAMESPACES, named("a")).await;
}

#[tokio::test]
async fn a_long_chain_of_variables_is_an_error() {
    let link = |n: usize| {
        let expression = if n == 0 { "true".into() } else { format!("!variables.v{}", n - 1) };
        json!({"name": format!("v{n}"), "expression": expression})
    };
    let api =
        enforcing(policy("variables.v2000", json!({"variables": Value::from_iter((0..=2000).map(link))})), json!({}))
            .await;
    let status = api.post(CONFIG_MAPS, named("a")).await.refused(422, "Invalid");
    assert!(
        status["message"].as_str().unwrap().contains(r#"composited variable "v2000" fails to evaluate"#),
        "{status}"
    );
}

#[tokio::test]
async fn expressions_that_do_not_compile_are_refused() {
    let api = Api::start().await;
    for expression in ["object.spec", "params.a == 1", "request.user == ''", "variables.a", "1 +"] {
        api.post(POLICIES, policy(expression, json!({}))).await.invalid(&["spec.validations[0].expression"]);
    }
    let forward = json!({"variables": [{"name": "a", "expression": "variables.b"}, {"name": "b", "expression": "1"}]});
    api.post(POLICIES, policy("true", forward)).await.invalid(&["spec.variables[0].expression"]);
    let webhook = json!({
        "name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1"}, "matchConditions": [{"name": "a", "expression": "params == 1"}],
    });
    let configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let reply = api.post(configurations, named("a").with(json!({"webhooks": [webhook]}))).await;
    reply.invalid(&["webhooks[0].matchConditions[0].expression"]);
}
