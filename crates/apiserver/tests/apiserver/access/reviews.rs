//! Asking what someone may do.

use super::*;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1";

#[tokio::test]
async fn a_review_names_the_binding_that_allows_it() {
    let api = Api::start().await;
    api.create(BINDINGS, binding("viewers", "ClusterRole", "view")).await;
    let allowed = r#"RBAC: allowed by RoleBinding "viewers/default" of ClusterRole "view" to User "ann""#;
    for (verb, status) in [("get", json!({"allowed": true, "reason": allowed})), ("delete", json!({"allowed": false}))]
    {
        let asked = json!({"namespace": "default", "verb": verb, "resource": "pods", "subresource": "log"});
        let own = json!({"spec": {"resourceAttributes": asked}});
        for path in ["subjectaccessreviews", "namespaces/default/localsubjectaccessreviews"] {
            let review = own.with(json!({"spec": {"user": "ann"}}));
            assert_eq!(api.create(format!("{REVIEWS}/{path}"), review).await["status"], status);
        }
        let reply = api.post(format!("{REVIEWS}/selfsubjectaccessreviews"), own).by_ann().await;
        assert_eq!(reply.expect(201)["status"], status);
    }
    for (group, allowed) in [("system:authenticated", true), ("strangers", false)] {
        let review = json!({"spec": {"groups": [group], "nonResourceAttributes": {"verb": "get", "path": "/api"}}});
        assert_eq!(api.create(format!("{REVIEWS}/subjectaccessreviews"), review).await["status"]["allowed"], allowed);
    }
}

#[tokio::test]
async fn a_review_asks_one_question_about_someone() {
    let api = Api::start().await;
    let ask = |path, review| api.post(format!("{REVIEWS}/{path}"), review);
    ask("subjectaccessreviews", named("a")).await.invalid(&["spec.resourceAttributes", "spec.user", "metadata"]);
    let selector = json!({"spec": {"resourceAttributes": {"labelSelector": {}}}});
    ask("selfsubjectaccessreviews", selector).await.invalid(&["spec.resourceAttributes.labelSelector.requirements"]);
    let (local, elsewhere) = ("namespaces/default/localsubjectaccessreviews", json!({"namespace": "other"}));
    let review = json!({"spec": {"user": "ann", "resourceAttributes": elsewhere}});
    ask(local, review.clone()).await.invalid(&["spec.resourceAttributes.namespace"]);
    ask(local, review.with_metadata(elsewhere)).await.refused(400, "BadRequest");
    ask("selfsubjectrulesreviews", json!({})).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn a_rules_review_lists_what_holds_in_a_namespace() {
    let api = Api::start().await;
    grant(&api, BINDINGS, &[rule("get", "", "pods")]).await;
    api.create(BINDINGS, binding("broken", "Role", "absent")).await;
    for (namespace, is_bound) in [("default", true), ("kube-system", false)] {
        let review = json!({"spec": {"namespace": namespace}});
        let status =
            api.post(format!("{REVIEWS}/selfsubjectrulesreviews"), review).by_ann().await.expect(201)["status"].take();
        assert_eq!(status["resourceRules"].as_array().unwrap().contains(&rule("get", "", "pods")), is_bound);
        assert_eq!(status["evaluationError"].is_string(), is_bound);
        assert_has(&status, json!({"nonResourceRules": [{"verbs": ["get"]}, {"verbs": ["get"]}], "incomplete": false}));
    }
}

#[tokio::test]
async fn a_review_tells_of_the_selectors_that_it_could_not_use() {
    let api = Api::start().await;
    let requirements = ["Exists", "Unknown"].map(|operator| json!({"key": "a", "operator": operator}));
    let asked = json!({"fieldSelector": {"rawSelector": "a"}, "labelSelector": {"requirements": requirements}});
    let review = json!({"metadata": {"uid": "dropped"}, "spec": {"resourceAttributes": asked}});
    let faults = "spec.resourceAttributes.fieldSelector ignored due to parse error; \
        spec.resourceAttributes.labelSelector partially ignored due to parse error";
    let answer = api.create(format!("{REVIEWS}/selfsubjectaccessreviews"), review).await;
    assert_has(&answer, json!({"metadata": {"uid": null}, "status": {"allowed": true, "evaluationError": faults}}));
}

#[tokio::test]
async fn a_token_review_cannot_vouch_for_itself() {
    let review = json!({"spec": {"token": "guess"}, "status": {"authenticated": true}});
    let answer = Api::start().await.create("/apis/authentication.k8s.io/v1/tokenreviews", review).await;
    assert_eq!(answer["status"], json!({"user": {}, "error": "invalid bearer token"}));
}
