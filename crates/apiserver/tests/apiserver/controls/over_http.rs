use coracle_transport::Peer;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;

const FAULTS: &str = "/coracle/v1/faults";
const REQUESTS: &str = "/coracle/v1/requests";

#[tokio::test]
async fn they_are_absent_unless_asked_for() {
    let api = Api::start().await;
    assert!(api.server.controls().is_none());
    api.post(FAULTS, json!({"action": "conflict"})).await.refused(404, "NotFound");
}

#[tokio::test]
async fn they_are_for_administrators() {
    const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
    let (api, _) = controlled().await;
    api.get(FAULTS).by(Peer::Anonymous).await.refused(403, "Forbidden");
    let rules = json!([{"verbs": ["*"], "nonResourceURLs": ["*"]}]);
    api.create(format!("{RBAC}/clusterroles"), json!({"metadata": {"name": "urls"}, "rules": rules})).await;
    for (role, code) in [("urls", 403), ("cluster-admin", 200)] {
        let (subjects, reference) =
            (json!([{"kind": "User", "name": "ann"}]), json!({"kind": "ClusterRole", "name": role}));
        let binding = json!({"metadata": {"generateName": "ann-"}, "subjects": subjects, "roleRef": reference});
        api.create(format!("{RBAC}/clusterrolebindings"), binding).await;
        api.get(FAULTS).header("impersonate-user", "ann").await.expect(code);
    }
}

#[tokio::test]
async fn a_fault_is_injected_shown_and_removed() {
    let (api, _) = controlled().await;
    let given = json!({"action": "error", "code": 429, "message": "slow down"});
    let fault = api.create(FAULTS, given.clone()).await;
    assert_has(&fault, given);
    api.post(CONFIG_MAPS, named("a")).await.refused(429, "TooManyRequests");
    assert_has(&api.get(FAULTS).await.ok(), json!({"items": [{"id": fault["id"], "hits": 1}]}));
    let path = format!("{FAULTS}/{}", fault["id"]);
    api.delete(&path).await.ok();
    api.get(&path).await.refused(404, "NotFound");
    api.create(CONFIG_MAPS, named("a")).await;

    let create =
        json!({"verb": "create", "resource": "configmaps", "namespace": "default", "name": "a", "user": "test"});
    let items = json!([create.with(json!({"code": 429, "fault": fault["id"]})), {"code": 201, "fault": null}]);
    assert_has(&api.get(REQUESTS).raw_query("verb=create&name=").await.ok(), json!({"items": items, "dropped": 0}));
    api.delete(REQUESTS).await.ok();
    assert_eq!(api.get(REQUESTS).await.ok()["items"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn watches_history_and_the_clock_are_controlled() {
    let (api, _) = controlled().await;
    let mut watch = api.watch_changes(CONFIG_MAPS).await;
    api.create(FAULTS, json!({"action": "holdWatches", "resource": "configmaps"})).await;
    let created = api.create(CONFIG_MAPS, named("a")).await;
    assert!(watch.is_quiet().await);
    api.delete(FAULTS).await.ok();
    watch.sees(&["ADDED a"]).await;
    assert_eq!(api.post("/coracle/v1/watches/cut", json!({"resource": "configmaps"})).await.ok()["cut"], 1);
    api.post("/coracle/v1/history/expire", json!({})).await.ok();
    api.get(CONFIG_MAPS).query("resourceVersion", version(&created)).watch().await.expect("ERROR").await;

    api.post("/coracle/v1/clock/advance", json!({"seconds": 7200.5})).await.ok();
    let now: Timestamp = api.get("/coracle/v1/clock").await.ok()["now"].as_str().unwrap().parse().unwrap();
    assert!(now.duration_since(Timestamp::now()) > SignedDuration::from_hours(1));
}

#[tokio::test]
async fn a_mistake_is_refused_or_warned_of() {
    let (api, _) = controlled().await;
    for (fault, complaint) in [
        (json!({}), "missing field `action`"),
        (json!({"action": "explode"}), "unknown variant `explode`"),
        (json!({"action": "conflict", "count": 1}), "unknown field `count`"),
        (json!({"action": "conflict", "verb": "CREATE"}), "is not a verb"),
        (json!({"action": "conflict", "name": 1}), "name must be a string"),
        (json!({"action": "conflict", "code": 500}), "only an error has a code"),
        (json!({"action": "conflict", "times": 0}), "at least 1"),
        (json!({"action": "error", "code": 200}), "from 400 to 599"),
        (json!({"action": "delay", "seconds": -1}), "negative or too long"),
        (json!({"action": "delay", "seconds": 1, "message": "a"}), "only an error or a conflict"),
        (json!({"action": "holdWatches", "verb": "list"}), "only to the verb watch"),
        (json!({"action": "conflict", "path": "apis"}), "must start with a slash"),
        (json!({"action": "error", "code": "503"}), "without quotes"),
        (json!([]), "not a JSON object"),
    ] {
        let status = api.post(FAULTS, fault).await.refused(400, "BadRequest");
        assert!(status["message"].as_str().unwrap().contains(complaint), "{status}");
    }
    api.get(REQUESTS).query("kind", "Pod").await.refused(400, "BadRequest");
    api.post("/coracle/v1/watches/cut", json!({"verb": "list"})).await.refused(400, "BadRequest");
    api.delete(FAULTS).query("id", 1).await.refused(400, "BadRequest");
    api.get("/coracle/v1/clock/advance").await.refused(405, "MethodNotAllowed");
    let warnings = api.post(FAULTS, json!({"action": "conflict", "resource": "pods/stats"})).await.warnings();
    assert_eq!(warnings, [r#""pods" has no subresource "stats""#]);
    let warnings = api.post(FAULTS, json!({"action": "conflict", "resource": "pod"})).await.warnings();
    assert!(warnings[0].starts_with("no resource is called \"pod\""), "{warnings:?}");
}
