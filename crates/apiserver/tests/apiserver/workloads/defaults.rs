//! What the server adds to a workload, and what it drops.

use super::*;

#[tokio::test]
async fn each_kind_is_completed() {
    let api = start().await;
    for (index, case) in parse(include_str!("defaults.yaml")).as_array().unwrap().iter().enumerate() {
        let (collection, object) = sample(case["of"].as_str().unwrap(), &format!("c{index}"), case["given"].clone());
        assert_has(&api.create(collection, object).await, case["has"].clone());
    }
}

#[tokio::test]
async fn only_a_well_formed_image_that_can_change_is_always_pulled() {
    let (api, digest) = (start().await, format!("@sha256:{}", "a".repeat(64)));
    let moving =
        ["a", "a:latest", "Host:5000/a__b", &format!("a:latest{digest}")].map(|image| (image.to_owned(), "Always"));
    let fixed = ["a:1", "A", "a..b", &format!("a{digest}")].map(|image| (image.to_owned(), "IfNotPresent"));
    for (image, policy) in moving.into_iter().chain(fixed) {
        let (pods, pod) = sample("pods", "a", json!({"spec": {"containers": [{"name": "a", "image": image}]}}));
        assert_eq!(
            api.post(pods, pod).dry_run().await.expect(201)["spec"]["containers"][0]["imagePullPolicy"],
            policy,
            "{image}"
        );
    }
}

#[tokio::test]
async fn a_daemon_set_counts_its_templates() {
    let api = start().await;
    let (path, _) = create(&api, "daemonsets", "a", "{}").await;
    for (patch, count) in [
        ("{metadata: {annotations: null}, spec: {minReadySeconds: 1}}", "1"),
        ("spec: {template: {spec: {hostPID: true}}}", "2"),
    ] {
        let set = api.patch(&path, parse(patch)).await.ok();
        assert_eq!(set["metadata"]["annotations"]["deprecated.daemonset.template.generation"], count);
    }
}

#[tokio::test]
async fn a_pods_addresses_follow_each_other() {
    let api = start().await;
    let (path, _) = create(&api, "pods", "a", "{}").await;
    assert_eq!(report(&api, &path, "podIPs: [{ip: 192.0.2.1}]").await["status"]["podIP"], "192.0.2.1");
    assert_eq!(report(&api, &path, "podIP: 192.0.2.2").await["status"]["podIPs"], json!([{"ip": "192.0.2.2"}]));
}

#[tokio::test]
async fn an_autoscaler_loses_nothing_in_its_first_version() {
    let api = start().await;
    let metric =
        "spec: {metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: 2}}}]}";
    let (path, created) = create(&api, "horizontalpodautoscalers", "a", metric).await;
    let first = api.get(path.replace("v2", "v1")).await.ok();
    assert_eq!(
        first["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/metrics"],
        r#"[{"type":"Pods","pods":{"metricName":"load","targetAverageValue":"2"}}]"#
    );
    api.put(path.replace("v2", "v1"), first).await.ok();
    assert_eq!(api.get(&path).await.ok(), created);
}
