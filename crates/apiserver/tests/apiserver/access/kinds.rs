//! The rules of roles and bindings as objects.

use super::*;

#[tokio::test]
async fn a_rule_is_about_resources_or_about_urls() {
    let api = Api::start().await;
    let urls = json!({"verbs": ["get"], "nonResourceURLs": ["/a"]});
    api.post(ROLES, role("a", &[json!({})])).await.invalid(&[
        "rules[0].verbs",
        "rules[0].apiGroups",
        "rules[0].resources",
    ]);
    api.post(CLUSTER_ROLES, role("a", &[urls.with(json!({"resources": ["pods"]}))]))
        .await
        .invalid(&["rules[0].nonResourceURLs"]);
    let of_urls = role("Any name:at all", &[urls]);
    api.post(ROLES, of_urls.clone()).await.invalid(&["rules[0].nonResourceURLs"]);
    api.create(CLUSTER_ROLES, of_urls).await;
}

#[tokio::test]
async fn an_aggregation_rule_needs_valid_selectors() {
    let (api, field) = (Api::start().await, "aggregationRule.clusterRoleSelectors");
    let create = |rule| api.post(CLUSTER_ROLES, named("a").with(json!({"aggregationRule": rule})));
    create(json!({})).await.invalid(&[field]);
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"a b": "c"}}]});
    create(selectors).await.invalid(&[&format!("{field}[0].matchLabels"), &format!("{field}[0]")]);
}

#[tokio::test]
async fn a_binding_gets_its_groups_and_keeps_its_role() {
    let (api, path) = (Api::start().await, format!("{BINDINGS}/a"));
    let subjects = json!([{"kind": "User", "name": "ann"}, {"kind": "ServiceAccount", "name": "robot"}]);
    let wanted = binding("a", "Role", "r").with(json!({"subjects": subjects}));
    api.post(CLUSTER_BINDINGS, wanted.clone()).await.invalid(&["roleRef.kind", "subjects[1].namespace"]);
    let defaulted = json!({"roleRef": {"apiGroup": RBAC}, "subjects": [{"apiGroup": RBAC}, {"apiGroup": null}]});
    assert_has(&api.create(BINDINGS, wanted.clone()).await, defaulted);
    api.put(&path, wanted).await.ok();
    api.patch(&path, json!({"roleRef": {"name": "other"}})).await.invalid(&["roleRef"]);
    let bad = json!([{}, {"kind": "ServiceAccount", "name": "A", "apiGroup": "x"}]);
    let fields = ["subjects[0].name", "subjects[0].kind", "subjects[1].name", "subjects[1].apiGroup"];
    api.patch(&path, json!({"subjects": bad})).await.invalid(&fields);
    let row = api.get(&path).view("Table").await.ok()["rows"][0]["cells"].take();
    assert_eq!([&row[1], &row[3], &row[4], &row[5]], ["Role/r", "ann", "", "/robot"]);
}
