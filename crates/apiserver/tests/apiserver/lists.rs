use serde_json::json;

use crate::support::*;

async fn create_all(api: &Api, names: &[&str]) {
    for name in names {
        api.create(CONFIG_MAPS, named(name)).await;
    }
}

fn token(page: &Reply) -> String {
    page.ok()["metadata"]["continue"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_list_is_sorted_and_keeps_to_its_namespace() {
    let api = Api::start().await;
    api.create(NAMESPACES, named("default2")).await;
    api.create(format!("{NAMESPACES}/default2/configmaps"), named("a")).await;
    create_all(&api, &["c", "b"]).await;
    let list = api.get(CONFIG_MAPS).await;
    assert_eq!(list.names(), ["b", "c"]);
    assert_has(&list.ok(), json!({"kind": "ConfigMapList", "items": [{"kind": null}, {"kind": null}]}));
    assert_eq!(api.get("/api/v1/configmaps").await.names(), ["b", "c", "a"]);
}

#[tokio::test]
async fn selectors_choose_by_label_and_by_field() {
    let api = Api::start().await;
    api.create(PODS, pod("a").with(json!({"metadata": {"labels": {"tier": "1"}}, "spec": {"nodeName": "n"}}))).await;
    api.create(PODS, pod("b").with_metadata(json!({"labels": {"tier": "web"}}))).await;
    api.create(PODS, pod("c")).await;
    for (parameter, selector, expected) in [
        ("labelSelector", "tier", "ab"),
        ("labelSelector", "!tier", "c"),
        ("labelSelector", "tier!=web", "ac"),
        ("labelSelector", "tier,tier notin (1)", "b"),
        ("labelSelector", "tier>0", "a"),
        ("fieldSelector", "metadata.name=b", "b"),
        ("fieldSelector", "metadata.name=a,metadata.name=b", ""),
        ("fieldSelector", "spec.nodeName=", "bc"),
        ("fieldSelector", "status.phase=Pending,metadata.name!=a", "bc"),
    ] {
        assert_eq!(api.get(PODS).query(parameter, selector).await.names().concat(), expected, "{selector}");
    }
    api.get(PODS).query("labelSelector", "a b").await.refused(400, "BadRequest");
    api.get(PODS).query("fieldSelector", "spec.priority=1").await.refused(400, "BadRequest");
}

#[tokio::test]
async fn every_page_comes_from_the_revision_of_the_first() {
    let api = Api::start().await;
    create_all(&api, &["a", "b", "c", "e"]).await;
    let first = api.get(CONFIG_MAPS).query("limit", 2).await;
    assert_eq!(first.names(), ["a", "b"]);
    assert_eq!(first.ok()["metadata"]["remainingItemCount"], 2);
    api.delete(config_map("c")).await.ok();
    create_all(&api, &["d"]).await;
    let second = api.get(CONFIG_MAPS).query("limit", 2).query("continue", token(&first)).await;
    assert_eq!(second.names(), ["c", "e"]);
    assert_eq!(second.ok()["metadata"], json!({"resourceVersion": version(&first.ok()).to_string()}));
}

#[tokio::test]
async fn an_expired_token_offers_the_rest_as_it_is_now() {
    let api = Api::start_with(|options| options.history.changes = 1).await;
    create_all(&api, &["a", "b"]).await;
    let first = api.get(CONFIG_MAPS).query("limit", 1).await;
    create_all(&api, &["c", "d", "e"]).await;
    let status = api.get(CONFIG_MAPS).query("continue", token(&first)).await.refused(410, "Expired");
    let rest = api.get(CONFIG_MAPS).query("continue", status["metadata"]["continue"].as_str().unwrap()).await;
    assert_eq!(rest.names(), ["b", "c", "d", "e"]);
}

#[tokio::test]
async fn a_resource_version_is_exact_or_a_lower_bound() {
    let api = Api::start().await;
    let then = version(&api.create(CONFIG_MAPS, named("a")).await);
    create_all(&api, &["b"]).await;
    let at = |revision: u64| api.get(CONFIG_MAPS).query("resourceVersion", revision);
    assert_eq!(at(then).query("resourceVersionMatch", "Exact").await.names(), ["a"]);
    assert_eq!(at(then).await.names(), ["a", "b"]);
    assert_eq!(at(0).query("limit", 1).await.names(), ["a", "b"]);
    let status = at(then + 100).await.refused(504, "Timeout");
    assert_has(&status, json!({"details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}));
    at(0).query("resourceVersionMatch", "Exact").await.invalid(&["resourceVersionMatch"]);
}
