//! Nobody grants more than they hold.

use super::*;

async fn with_role_writer() -> Api {
    let api = Api::start().await;
    let writes = rule("create patch", RBAC, "roles rolebindings clusterroles clusterrolebindings");
    grant(&api, CLUSTER_BINDINGS, &[writes]).await;
    api
}

#[tokio::test]
async fn a_role_may_hold_what_several_of_its_authors_rules_add_up_to() {
    let api = with_role_writer().await;
    let only = |name| rule("get", "", "secrets").with(json!({"resourceNames": [name]}));
    grant(&api, BINDINGS, &[rule("get", "", "pods */status"), rule("list", "*", "pods"), only("a"), only("")]).await;
    let create = |path, rule| api.post(path, role("new", &[rule])).dry_run().by_ann();
    for held in [rule("get list", "", "pods"), rule("get", "", "nodes/status"), only("a")] {
        create(ROLES, held.clone()).await.expect(201);
        denial(create(CLUSTER_ROLES, held).await);
    }
    for beyond in [rule("*", "", "pods"), rule("get", "", "pods/log"), rule("get", "", "secrets"), only("b")] {
        denial(create(ROLES, beyond).await);
    }
    let message = denial(create(ROLES, rule("get watch delete", "", "pods")).await);
    assert!(
        message
            .ends_with("not currently held:\n{APIGroups:[\"\"], Resources:[\"pods\"], Verbs:[\"watch\" \"delete\"]}")
    );
    grant(&api, BINDINGS, &[rule("escalate", RBAC, "roles")]).await;
    create(ROLES, rule("*", "*", "*")).await.expect(201);
}

#[tokio::test]
async fn a_binding_needs_the_rules_of_its_role_or_the_right_to_bind_it() {
    let api = with_role_writer().await;
    let bind = |path, role| api.post(path, binding("new", "ClusterRole", role)).dry_run().by_ann();
    bind(BINDINGS, "system:basic-user").await.expect(201);
    bind(BINDINGS, "absent").await.refused(404, "NotFound");
    denial(bind(BINDINGS, "view").await);
    grant(&api, BINDINGS, &[rule("bind", RBAC, "clusterroles").with(json!({"resourceNames": ["view"]}))]).await;
    bind(BINDINGS, "view").await.expect(201);
    denial(bind(BINDINGS, "edit").await);
    denial(bind(CLUSTER_BINDINGS, "view").await);
}

#[tokio::test]
async fn only_finalizers_and_owners_of_a_greater_role_can_be_changed() {
    let api = with_role_writer().await;
    for path in [format!("{CLUSTER_ROLES}/cluster-admin"), format!("{CLUSTER_BINDINGS}/cluster-admin")] {
        api.patch(&path, json!({}).held()).by_ann().await.ok();
        denial(api.patch(&path, json!({"metadata": {"labels": {"a": "b"}}})).by_ann().await);
    }
    let aggregated = named("all").with(json!({"aggregationRule": {"clusterRoleSelectors": [{}]}}));
    assert!(denial(api.post(CLUSTER_ROLES, aggregated).by_ann().await).ends_with("to use the aggregationRule"));
}

#[tokio::test]
async fn a_role_of_billions_of_permissions_is_refused_without_counting_them() {
    let api = with_role_writer().await;
    grant(&api, BINDINGS, &[rule("get", "", "pods")]).await;
    let many = |item: &str| vec![item.to_owned(); 2000];
    for (resource, fault) in [("pods", "too many permissions"), ("secrets", "not currently held")] {
        let vast = json!({"verbs": many("get"), "apiGroups": many(""), "resources": many(resource)});
        assert!(denial(api.post(ROLES, role("vast", &[vast])).by_ann().await).contains(fault));
    }
}
