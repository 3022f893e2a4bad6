//! The Node authorizer and NodeRestriction.

use std::collections::BTreeMap;

use coracle_apiserver::Authorization;

use super::*;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const NODES: &str = "/api/v1/nodes";

fn by_node<'a>(request: Request<'a>, node: &str) -> Request<'a> {
    request.header("impersonate-user", &format!("system:node:{node}")).header("impersonate-group", "system:nodes")
}

fn pod_with_secret(name: &str, node: &str, secret: &str) -> Value {
    pod(name).with(json!({"spec": {"nodeName": node, "imagePullSecrets": [{"name": secret}]}}))
}

async fn may_read(api: &Api, node: &str, secret: &str) -> bool {
    let reply = by_node(api.get(format!("{SECRETS}/{secret}")), node).await;
    assert!(matches!(reply.code, 403 | 404), "{reply:?}");
    reply.code == 404
}

async fn remove_pod(api: &Api, name: &str) {
    api.delete(format!("{PODS}/{name}?gracePeriodSeconds=0")).await.ok();
}

#[tokio::test]
async fn verdicts_and_messages_are_those_of_kubernetes() {
    let api = Api::start_with(|options| options.admission.disable("ServiceAccount").unwrap()).await;
    let lines = Vec::from_iter(include_str!("nodes.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#')));
    let (mut uids, mut faults) = (BTreeMap::<String, String>::new(), Vec::new());
    for case in lines.chunks(2) {
        let line = uids.iter().fold(case[0].to_owned(), |line, (name, uid)| line.replace(name, uid));
        let words = Vec::from_iter(line.splitn(4, ' '));
        let (who, method) = (words[0], words[1]);
        let mut request = api.request(method.parse().unwrap(), words[2]);
        if let Some(body) = words.get(3) {
            request = request.body(if method == "PATCH" { MERGE_PATCH } else { "application/json" }, body.to_string());
        }
        let reply = if who == "admin" { request } else { by_node(request, who.trim_matches('-')) }.await;
        let (code, body) = (reply.code, reply.expect(reply.code));
        if (who, code) == ("admin", 201) {
            uids.entry(format!("${}", name(&body))).or_insert(body["metadata"]["uid"].as_str().unwrap().into());
        }
        let outcome = match body["message"].as_str() {
            Some(message) => format!("{code} {message}"),
            None if body["kind"] == "SubjectAccessReview" => {
                let status: BTreeMap<_, _> = body["status"].as_object().unwrap().iter().collect();
                format!("{code} {}", serde_json::to_string(&status).unwrap())
            }
            None => code.to_string(),
        };
        let outcome = uids.iter().fold(outcome, |outcome, (name, uid)| outcome.replace(uid, name));
        let expected = case[1].trim_start();
        if !expected.strip_suffix('…').map_or(outcome == expected, |start| outcome.starts_with(start)) {
            faults.push(format!("{}\nexpected {expected}\n   found {outcome}", case[0]));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn access_follows_each_write_at_once_whether_or_not_the_history_reaches_back() {
    for changes in [1, 1000] {
        let api = Api::start_with(|options| options.history.changes = changes).await;
        assert!(!may_read(&api, "a", "shared").await);
        for name in ["first", "second"] {
            api.create(PODS, pod_with_secret(name, "a", "shared")).await;
        }
        api.create(PODS, pod_with_secret("waiting", "", "shared")).await;
        assert!(may_read(&api, "a", "shared").await && !may_read(&api, "b", "shared").await);

        api.create(format!("{PODS}/waiting/binding"), named("waiting").with(json!({"target": {"name": "b"}}))).await;
        assert!(may_read(&api, "b", "shared").await);
        remove_pod(&api, "first").await;
        assert!(may_read(&api, "a", "shared").await);

        api.patch(format!("{PODS}/second/status"), json!({"status": {"phase": "Running"}})).await.ok();
        remove_pod(&api, "second").await;
        api.create(PODS, pod_with_secret("second", "a", "new")).await;
        assert!(!may_read(&api, "a", "shared").await && may_read(&api, "a", "new").await);
    }
}

#[tokio::test]
async fn a_pod_gives_its_node_the_default_token_and_a_mirror_pod_gives_nothing() {
    let api = Api::start().await;
    api.create("/api/v1/namespaces/default/serviceaccounts", named("runner")).await;
    let spec = json!({"spec": {"nodeName": "a", "serviceAccountName": "runner"}});
    let uid = api.create(PODS, pod("p").with(spec)).await["metadata"]["uid"].take();
    let wish = json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": uid}}});
    by_node(api.post("/api/v1/namespaces/default/serviceaccounts/runner/token", wish), "a").await.expect(201);

    let mirror = json!({
        "metadata": {"annotations": {"kubernetes.io/config.mirror": ""}},
        "spec": {"nodeName": "a", "volumes": [{"name": "v", "configMap": {"name": "settings"}}]},
    });
    api.create(PODS, pod("static").with(mirror)).await;
    by_node(api.get(format!("{PODS}/static")), "a").await.ok();
    denial(by_node(api.get(config_map("settings")), "a").await);
}

#[tokio::test]
async fn a_node_watches_only_its_own_pods() {
    let api = Api::start().await;
    let mut watch = by_node(api.get("/api/v1/pods?fieldSelector=spec.nodeName=a"), "a").watch().await;
    api.create(PODS, pod_with_secret("theirs", "b", "s")).await;
    api.create(PODS, pod_with_secret("mine", "a", "s")).await;
    watch.sees(&["ADDED mine"]).await;
    let twice = "/api/v1/pods?fieldSelector=spec.nodeName=a&fieldSelector=spec.nodeName=b";
    assert_eq!(by_node(api.get(twice), "a").await.names(), ["mine"]);
}

#[tokio::test]
async fn each_mode_heeds_its_own_authorizers_and_the_plugin_can_be_off() {
    for (mode, nodes, roles) in
        [(Authorization::NodeAndRbac, 201, 200), (Authorization::Node, 201, 403), (Authorization::Rbac, 403, 200)]
    {
        let api = Api::start_with(|options| {
            options.authorization = mode;
            options.admission.disable("NodeRestriction").unwrap();
        })
        .await;
        grant(&api, BINDINGS, &[rule("list", "", "pods")]).await;
        let found = (by_node(api.post(NODES, named("b")), "a").await.code, api.get(PODS).by_ann().await.code);
        assert_eq!(found, (nodes, roles), "{mode:?}");
    }
}

#[tokio::test]
async fn a_review_of_rules_says_that_those_of_a_node_are_incomplete() {
    let api = Api::start().await;
    let review = api.post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", json!({"spec": {"namespace": "a"}}));
    let fault = "node authorizer does not support user rule resolution";
    assert_has(
        &by_node(review, "a").await.expect(201)["status"],
        json!({"incomplete": true, "evaluationError": fault}),
    );
}

#[tokio::test]
async fn a_node_cannot_give_its_pod_an_owner_through_the_status() {
    let api = Api::start().await;
    api.create(PODS, pod_with_secret("mine", "a", "s")).await;
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1"});
    let patch = api.patch(format!("{PODS}/mine/status"), json!({"metadata": {"ownerReferences": [owner]}}));
    assert_has(&by_node(patch, "a").await.ok()["metadata"], json!({"ownerReferences": null}));
}
