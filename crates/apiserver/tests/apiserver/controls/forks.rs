use std::time::Duration;

use coracle_apiserver::{Options, controls::Fault};
use coracle_transport::Peer;
use serde_json::json;

use super::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";
const VIEW: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/view";
const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";

async fn fork(api: &Api) -> Api {
    let mut options = Options::default();
    options.test_controls = true;
    Api { server: api.server.fork(options).await.unwrap() }
}

#[tokio::test]
async fn a_fork_starts_with_the_same_objects_and_goes_its_own_way() {
    let api = Api::start().await;
    api.create(DEFINITIONS, widget_definition()).await;
    let widget =
        api.create(WIDGETS, json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}})).await;
    let service = api.create(SERVICES, json!({"metadata": {"name": "a"}, "spec": {"ports": [{"port": 80}]}})).await;
    api.delete(VIEW).await.ok();
    let fork = fork(&api).await;
    assert!(!fork.exists(VIEW).await);
    api.create(CONFIG_MAPS, named("original")).await;
    fork.create(CONFIG_MAPS, named("forked")).await;
    assert_eq!(api.get(CONFIG_MAPS).await.names(), ["original"]);
    drop(api);

    assert_eq!(fork.get(CONFIG_MAPS).await.names(), ["forked"]);
    assert_eq!(fork.get(format!("{WIDGETS}/a")).await.ok(), widget);
    let same_address = json!({"metadata": {"name": "b"}, "spec": service["spec"]});
    fork.post(SERVICES, same_address).await.invalid(&["spec.clusterIPs"]);
}

#[tokio::test]
async fn a_fork_has_the_time_and_the_tokens_but_not_the_faults() {
    let (api, controls) = controlled().await;
    controls.advance(Duration::from_secs(1_000_000));
    api.create(ACCOUNTS, named("robot")).await;
    let token = api.create(format!("{ACCOUNTS}/robot/token"), json!({"spec": {}})).await;
    controls.inject(Fault::error(500));
    let fork = fork(&api).await;
    assert_eq!(fork.server.controls().unwrap().requests(&Requests::all()), []);
    let bearer = format!("Bearer {}", token["status"]["token"].as_str().unwrap());
    fork.get("/api").by(Peer::Anonymous).header("authorization", &bearer).await.ok();
}
