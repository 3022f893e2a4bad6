use std::{pin::pin, time::Duration};

use coracle_apiserver::{Caller, controls::Fault};
use coracle_transport::Peer;
use serde_json::json;
use tokio::time::Instant;

use super::*;

#[tokio::test]
async fn an_error_meets_the_requests_that_it_counts_and_no_others() {
    let (api, controls) = controlled().await;
    let fault = controls.inject(Fault::error(503).on(config_maps("create")).after(1).times(2));
    api.create(CONFIG_MAPS, named("a")).await;
    api.create(PODS.replace("pods", "secrets"), named("a")).await;
    for _ in 0..2 {
        api.post(CONFIG_MAPS, named("b")).await.refused(503, "ServiceUnavailable");
        assert!(!api.exists(config_map("b")).await);
    }
    api.create(CONFIG_MAPS, named("b")).await;
    let seen = controls.requests(&config_maps("create"));
    let seen = Vec::from_iter(seen.iter().map(|request| (&*request.name, request.code.unwrap(), request.fault)));
    assert_eq!(seen, [("a", 201, None), ("b", 503, Some(fault.id())), ("b", 503, Some(fault.id())), ("b", 201, None)]);
    assert_eq!(fault.hits(), 2);
}

#[tokio::test]
async fn a_filter_selects_by_each_of_its_parts() {
    let (api, controls) = controlled().await;
    api.create(DEPLOYMENTS, deployment("web")).await;
    api.get(format!("{DEPLOYMENTS}/web/status")).by(Caller::administrator("ann")).await.ok();
    api.create(CONFIG_MAPS, json!({"metadata": {"generateName": "made-"}})).await;
    api.get("/version").await.ok();
    api.get(NAMESPACES).by(Caller::administrator("system:kube-controller-manager")).await.ok();
    api.get(NAMESPACES).by(Peer::Anonymous).await.expect(403);
    let all = Requests::all;
    for (filter, expected) in [
        (all(), "create get create get list"),
        (all().resource("deployments"), "create"),
        (all().resource("deployments.apps"), "create"),
        (all().resource("deployments.example.com"), ""),
        (all().resource("deployments/status"), "get"),
        (all().resource("deployments.apps/*"), "create get"),
        (all().name("web"), "create get"),
        (all().name("made-"), "create"),
        (all().namespace("default"), "create get create"),
        (all().user("ann"), "get"),
        (all().path("/version"), "get"),
        (all().user("system:kube-controller-manager"), "list"),
    ] {
        let verbs = Vec::from_iter(controls.requests(&filter).into_iter().map(|request| request.verb));
        assert_eq!(verbs.join(" "), expected, "{filter:?}");
    }
    assert_eq!(controls.requests(&all().user("system:anonymous"))[0].code, Some(403));
    controls.clear_requests();
    assert_eq!(controls.requests(&all()), []);
}

#[tokio::test]
async fn a_conflict_is_the_one_that_a_stale_write_gets() {
    let (api, controls) = controlled().await;
    let stale = api.create(CONFIG_MAPS, named("a")).await;
    api.patch(config_map("a"), json!({"data": {"a": "1"}})).await.ok();
    let real = api.put(config_map("a"), stale).await.refused(409, "Conflict");
    let (first, second) = (controls.inject(Fault::conflict().times(1)), controls.inject(Fault::error(409)));
    assert_eq!(api.put(config_map("a"), named("a")).await.expect(409), real);
    assert_eq!((first.hits(), second.hits()), (1, 0));
    controls.clear_faults();
    controls.inject(Fault::error(409).reason("AlreadyExists").message("taken"));
    assert_eq!(api.post(CONFIG_MAPS, named("b")).await.refused(409, "AlreadyExists")["message"], "taken");
}

#[tokio::test]
async fn a_lost_reply_has_been_committed() {
    let (api, controls) = controlled().await;
    controls.inject(Fault::lost_reply().on(config_maps("create").name("a")));
    assert!(api.post(CONFIG_MAPS, named("a")).send().await.into_body().chunk().await.is_err());
    assert!(api.exists(config_map("a")).await);
    assert_eq!(controls.requests(&config_maps("create"))[0].code, Some(201));
}

#[tokio::test(start_paused = true)]
async fn a_delay_lasts_its_time_or_until_it_is_removed() {
    let (api, controls) = controlled().await;
    let delay = controls.inject(Fault::delay(Duration::from_secs(30)).on(config_maps("create")));
    let started = Instant::now();
    let mut create = pin!(api.create(CONFIG_MAPS, named("a")));
    tokio::select! { _ = &mut create => panic!("it was not delayed"), () = delay.hit() => {} }
    assert!(!api.exists(config_map("a")).await);
    delay.remove();
    create.await;
    assert_eq!(started.elapsed().as_secs(), 0);
    (1..=2).for_each(|seconds| drop(controls.inject(Fault::delay(Duration::from_secs(seconds)))));
    api.create(CONFIG_MAPS, named("b")).await;
    assert_eq!(started.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_hold_keeps_back_open_and_new_watches_and_loses_nothing() {
    let (api, controls) = controlled().await;
    let (mut open, mut other) = (api.watch_changes(CONFIG_MAPS).await, api.watch_changes(NAMESPACES).await);
    assert!(open.is_quiet().await);
    let hold = controls.inject(Fault::held_watches().on(config_maps("watch")));
    let mut new = api.watch_changes(CONFIG_MAPS).await;
    for name in ["a", "b"] {
        api.create(CONFIG_MAPS, named(name)).await;
        api.create(NAMESPACES, named(name)).await;
    }
    other.sees(&["ADDED a", "ADDED b"]).await;
    assert!(open.is_quiet().await && new.is_quiet().await);
    assert_eq!(hold.hits(), 2);
    hold.remove();
    open.sees(&["ADDED a", "ADDED b"]).await;
    new.sees(&["ADDED a", "ADDED b"]).await;
}

#[tokio::test]
async fn a_cut_breaks_the_open_watches_that_match() {
    let (api, controls) = controlled().await;
    let (mut cut, mut other) = (api.watch_changes(CONFIG_MAPS).await, api.watch_changes(NAMESPACES).await);
    drop(api.watch_changes(CONFIG_MAPS).await);
    assert_eq!(controls.cut_watches(&config_maps("watch")), 1);
    assert!(cut.is_broken().await);
    api.create(NAMESPACES, named("a")).await;
    other.sees(&["ADDED a"]).await;
}

#[tokio::test]
async fn expired_history_refuses_every_earlier_version_and_spares_watches_that_are_up_to_date() {
    let (api, controls) = controlled().await;
    let (mut behind, mut current) = (api.watch_changes(CONFIG_MAPS).await, api.watch_changes(CONFIG_MAPS).await);
    api.create(CONFIG_MAPS, named("a")).await;
    api.create(CONFIG_MAPS, named("b")).await;
    current.sees(&["ADDED a", "ADDED b"]).await;
    let page = api.get(CONFIG_MAPS).query("limit", 1).await.ok();
    controls.expire_history().await;

    let mut resumed = api.get(CONFIG_MAPS).query("resourceVersion", version(&page)).watch().await;
    for watch in [&mut resumed, &mut behind] {
        assert_has(&watch.expect("ERROR").await, json!({"code": 410, "reason": "Expired"}));
    }
    api.get(CONFIG_MAPS)
        .query("continue", page["metadata"]["continue"].as_str().unwrap())
        .await
        .refused(410, "Expired");
    let mut relisted = api.watch_changes(CONFIG_MAPS).await;
    api.create(CONFIG_MAPS, named("c")).await;
    current.sees(&["ADDED c"]).await;
    relisted.sees(&["ADDED c"]).await;

    // The server's own watches have survived too.
    api.create(DEFINITIONS, widget_definition()).await;
    api.get(WIDGETS).await.ok();
}
