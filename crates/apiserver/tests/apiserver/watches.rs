use futures_util::FutureExt;
use serde_json::json;

use crate::support::*;

const STREAMING: &str = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";

#[tokio::test]
async fn a_watch_starts_with_the_present_or_after_a_version() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, named("a")).await;
    api.patch(config_map("a"), json!({"data": {"k": "v"}})).await.ok();
    let mut from_now = api.get(CONFIG_MAPS).watch().await;
    let mut from_then = api.get(CONFIG_MAPS).query("resourceVersion", version(&created)).watch().await;
    api.create(format!("{NAMESPACES}/kube-system/configmaps"), named("elsewhere")).await;
    api.delete(config_map("a")).await.ok();
    from_now.sees(&["ADDED a", "DELETED a"]).await;
    from_then.sees(&["MODIFIED a"]).await;
    assert_eq!(version(&from_then.expect("DELETED").await), version(&api.get(CONFIG_MAPS).await.ok()));
}

#[tokio::test]
async fn entering_and_leaving_a_selection_are_added_and_deleted() {
    let api = Api::start().await;
    let mut watch = api.get(CONFIG_MAPS).query("labelSelector", "tier=web").watch().await;
    api.create(CONFIG_MAPS, named("a")).await;
    let relabel = |tier| api.patch(config_map("a"), json!({"metadata": {"labels": {"tier": tier}}}));
    relabel("web").await.ok();
    let left = relabel("db").await.ok();
    watch.sees(&["ADDED a"]).await;
    assert_eq!(watch.expect("DELETED").await, left.with_metadata(json!({"labels": {"tier": "web"}})));
}

#[tokio::test]
async fn narrow_watches_see_just_what_a_wide_one_does_of_their_objects() {
    let api = Api::start_with(|options| options.admission.disable("ServiceAccount").unwrap()).await;
    let (mut random, mut narrow) = (fastrand::Rng::with_seed(7), Vec::new());
    let (mut wide, start) = (api.get("/api/v1/pods").watch().await, version(&api.get(NAMESPACES).await.ok()));
    for step in 0..300 {
        let (namespace, node) = (["default", "kube-system"][random.usize(..2)], format!("n{}", random.u8(..3)));
        let (pods, name) = (format!("{NAMESPACES}/{namespace}/pods"), format!("p{}", random.u8(..4)));
        let (path, binding) = (format!("{pods}/{name}"), named(&name).with(json!({"target": {"name": node}})));
        match random.u8(..5) {
            0 | 1 => drop(api.post(&pods, pod(&name)).await),
            2 => drop(api.post(format!("{path}/binding"), binding).await),
            3 => drop(api.patch(&path, json!({"metadata": {"labels": {"step": step.to_string()}}})).await),
            _ => drop(api.delete(&path).query("gracePeriodSeconds", 0).await),
        }
        let (watch, pointer, value) = match step % 30 {
            0 => (api.get(&pods), "/metadata/namespace", namespace.into()),
            10 => (
                api.get("/api/v1/pods").query("fieldSelector", format!("spec.nodeName={node}")),
                "/spec/nodeName",
                node,
            ),
            20 => (api.get(&pods).query("fieldSelector", format!("metadata.name={name}")), "/metadata/name", name),
            _ => continue,
        };
        let within = Some(namespace).filter(|_| pointer != "/spec/nodeName");
        narrow.push((watch.query("resourceVersion", start).watch().await, pointer, value, within, Vec::new()));
        // Some keep up, and some read only at the end.
        for (watch, .., seen) in narrow.iter_mut().step_by(2) {
            while let Some(Some(event)) = watch.next().now_or_never() {
                seen.push(version(&event["object"]));
            }
        }
    }
    api.server.end_watches();
    let mut objects = Vec::new();
    while let Some(event) = wide.next().await {
        objects.push(event["object"].clone());
    }
    for (mut watch, pointer, value, within, mut seen) in narrow {
        while let Some(event) = watch.next().await {
            seen.push(version(&event["object"]));
        }
        let own = objects.iter().filter(|pod| pod.pointer(pointer).is_some_and(|given| *given == value));
        let own = own.filter(|pod| within.is_none_or(|namespace| pod["metadata"]["namespace"] == namespace));
        assert_eq!(seen, own.map(version).collect::<Vec<_>>(), "{pointer} {value}");
        assert!(!seen.is_empty());
    }
}

#[tokio::test]
async fn a_narrow_watch_outlasts_history_that_holds_nothing_for_it() {
    let api = Api::start_with(|options| options.history.changes = 4).await;
    let mut watch = api.get(CONFIG_MAPS).query("fieldSelector", "metadata.name=mine").watch().await;
    for index in 0..20 {
        api.create(CONFIG_MAPS, named(&format!("other-{index}"))).await;
        tokio::task::yield_now().await;
    }
    api.create(CONFIG_MAPS, named("mine")).await;
    watch.sees(&["ADDED mine"]).await;
}

#[tokio::test]
async fn a_streaming_list_ends_with_a_bookmark() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, named("a")).await;
    let mut watch = api.get(CONFIG_MAPS).raw_query(STREAMING).watch().await;
    api.create(CONFIG_MAPS, named("b")).await;
    watch.sees(&["ADDED a"]).await;
    let bookmark = watch.expect("BOOKMARK").await;
    assert_eq!(bookmark["metadata"]["annotations"], json!({"k8s.io/initial-events-end": "true"}));
    assert_eq!(version(&bookmark), version(&created));
    watch.sees(&["ADDED b"]).await;
}

#[tokio::test]
async fn a_version_out_of_reach_is_an_error_event() {
    let api = Api::start_with(|options| options.history.changes = 1).await;
    let old = version(&api.create(CONFIG_MAPS, named("a")).await);
    for name in ["b", "c", "d"] {
        api.create(CONFIG_MAPS, named(name)).await;
    }
    for (revision, query, code) in [(old, "", 410), (old + 100, STREAMING, 504)] {
        let mut watch = api.get(CONFIG_MAPS).query("resourceVersion", revision).raw_query(query).watch().await;
        assert_has(&watch.expect("ERROR").await, json!({"kind": "Status", "code": code}));
        assert_eq!(watch.next().await, None);
    }
}

#[tokio::test]
async fn a_watch_that_ends_sends_what_it_owes_and_a_last_bookmark() {
    let api = Api::start().await;
    let mut watch = api.get(CONFIG_MAPS).query("allowWatchBookmarks", true).watch().await;
    watch.expect("BOOKMARK").await;
    api.create(CONFIG_MAPS, named("a")).await;
    let unrelated = api.create(NAMESPACES, named("other")).await;
    api.server.end_watches();
    watch.sees(&["ADDED a"]).await;
    assert_eq!(version(&watch.expect("BOOKMARK").await), version(&unrelated));
    assert_eq!(watch.next().await, None);
}

#[tokio::test]
async fn the_old_watch_path_follows_one_name() {
    let api = Api::start().await;
    let path = "/api/v1/watch/namespaces/default/configmaps/b";
    let mut watch = api.get(path).watch().await;
    for name in ["a", "bb", "b"] {
        api.create(CONFIG_MAPS, named(name)).await;
    }
    watch.sees(&["ADDED b"]).await;
    api.get(path).query("fieldSelector", "metadata.name=a").await.refused(400, "BadRequest");
}

#[tokio::test]
async fn options_that_contradict_each_other_are_refused() {
    let api = Api::start().await;
    for query in ["sendInitialEvents=true", "resourceVersionMatch=NotOlderThan", "continue=x"] {
        api.get(CONFIG_MAPS).query("watch", true).raw_query(query).await.invalid(&["resourceVersionMatch"]);
    }
}
