//! How far a rule and a binding reach.

use super::*;

#[tokio::test]
async fn a_binding_works_in_its_own_namespace_from_its_creation_to_its_deletion() {
    let api = Api::start().await;
    api.create(BINDINGS, binding("reader", "Role", "reader")).await;
    assert_eq!(
        denial(api.get(CONFIG_MAPS).by_ann().await),
        r#"configmaps is forbidden: User "ann" cannot list resource "configmaps" in API group "" in the namespace "default": RBAC: role.rbac.authorization.k8s.io "reader" not found"#
    );
    api.create(ROLES, role("reader", &[rule("get list", "", "configmaps namespaces")])).await;
    api.get(CONFIG_MAPS).by_ann().await.ok();
    api.get("/api/v1/namespaces/default").by_ann().await.ok();
    for path in ["configmaps", "namespaces", "namespaces/kube-system", "namespaces/kube-system/configmaps"] {
        denial(api.get(format!("/api/v1/{path}")).by_ann().await);
    }
    denial(api.post(CONFIG_MAPS, named("a")).by_ann().await);
    denial(api.get(CONFIG_MAPS).header("impersonate-user", "bob").header("impersonate-group", "ann").await);
    api.delete(format!("{BINDINGS}/reader")).await.ok();
    denial(api.get(CONFIG_MAPS).by_ann().await);
}

#[tokio::test]
async fn a_list_of_one_name_counts_as_that_name() {
    let api = Api::start().await;
    for name in ["mine", "other"] {
        api.create(CONFIG_MAPS, named(name)).await;
    }
    let rule = rule("list watch deletecollection", "", "configmaps").with(json!({"resourceNames": ["mine"]}));
    grant(&api, BINDINGS, &[rule]).await;
    let list = |selector| api.get(CONFIG_MAPS).query("fieldSelector", selector).by_ann();
    assert_eq!(list("metadata.name=mine").await.names(), ["mine"]);
    assert_eq!(list("metadata.name=mine").query("fieldSelector", "metadata.name=other").await.names(), ["mine"]);
    assert!(list("metadata.name=mine,metadata.name=other").await.names().is_empty());
    list("metadata.name==mine").watch().await.sees(&["ADDED mine"]).await;
    for selector in ["", "metadata.name!=mine", "metadata.name=other", "metadata.name"] {
        denial(list(selector).await);
    }
    denial(api.delete(CONFIG_MAPS).query("fieldSelector", "metadata.name=mine").by_ann().await);
}

#[tokio::test]
async fn subresources_and_urls_are_granted_apart() {
    let api = Api::start().await;
    api.create(DEPLOYMENTS, deployment("web")).await;
    let urls = json!({"verbs": ["get"], "nonResourceURLs": ["/openid/*"]});
    grant(&api, BINDINGS, &[rule("get", "apps", "*/scale deployments/*"), urls.clone()]).await;
    api.get(format!("{DEPLOYMENTS}/web/scale")).by_ann().await.ok();
    denial(api.get(format!("{DEPLOYMENTS}/web")).by_ann().await);
    denial(api.get(format!("{DEPLOYMENTS}/web/status")).by_ann().await);
    denial(api.get("/openid/v1/jwks").by_ann().await);
    grant(&api, CLUSTER_BINDINGS, &[urls]).await;
    api.get("/openid/v1/jwks").by_ann().await.ok();
    assert_eq!(denial(api.get("/a%3Cb").by_ann().await), r#"forbidden: User "ann" cannot get path "/a&lt;b""#);
}

#[tokio::test]
async fn a_service_account_subject_is_in_the_namespace_of_its_binding() {
    let api = Api::start().await;
    let subjects = json!({"subjects": [{"kind": "ServiceAccount", "name": "robot"}]});
    api.create(BINDINGS, binding("robot", "ClusterRole", "view").with(subjects)).await;
    api.get(PODS).header("impersonate-user", "system:serviceaccount:default:robot").await.ok();
    denial(api.get(PODS).header("impersonate-user", "system:serviceaccount:other:robot").await);
}

#[tokio::test]
async fn an_update_that_creates_needs_both_verbs() {
    let api = Api::start().await;
    let put = || api.put("/api/v1/namespaces/default/endpoints/a", named("a")).by_ann();
    grant(&api, BINDINGS, &[rule("update", "", "endpoints")]).await;
    denial(put().await);
    grant(&api, BINDINGS, &[rule("create", "", "endpoints")]).await;
    put().await.expect(201);
}
