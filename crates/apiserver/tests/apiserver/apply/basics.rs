use serde_json::json;

use super::*;

#[tokio::test]
async fn an_apply_creates_and_a_repeat_writes_nothing() {
    let api = Api::start().await;
    let mut config = typed("apps/v1", "Deployment", deployment("a"));
    // It is stored as "1", so each apply looks like a change until it is normalized.
    config["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "1000m"}});
    let path = format!("{DEPLOYMENTS}/a");
    apply(&api, &path, "ada", config.clone()).dry_run().await.expect(201);
    assert!(!api.exists(&path).await);
    let mut record = apply(&api, &path, "ada", config.clone()).await.expect(201)["metadata"]["managedFields"].take();
    record[0]["time"] = json!("2020-01-01T00:00:00Z");
    let aged = api.patch(&path, json!({"metadata": {"managedFields": record}})).await.ok();
    assert_eq!(aged, api.get(&path).await.ok());
    assert_eq!(apply(&api, &path, "ada", config).await.ok(), aged);
}

#[tokio::test]
async fn conflicts_name_each_owner_and_field() {
    let api = Api::start().await;
    apply(&api, config_map("a"), "ada", data(json!({"x": "1", "y": "1"}))).await.expect(201);
    api.patch(config_map("a"), json!({"data": {"z": "1"}})).query("fieldManager", "editor").await.ok();
    let rival = || apply(&api, config_map("a"), "bob", data(json!({"x": "2", "y": "2", "z": "2"})));
    let status = rival().await.refused(409, "Conflict");
    let message = "Apply failed with 3 conflicts: conflicts with \"ada\":\n- .data.x\n- .data.y\n\
                   conflicts with \"editor\" using v1:\n- .data.z";
    assert_eq!(status["message"], message);
    let cause = json!({"reason": "FieldManagerConflict", "message": "conflict with \"ada\"", "field": ".data.x"});
    assert_eq!(status["details"]["causes"][0], cause);
    assert_eq!(
        owners(&rival().query("force", true).await.ok()),
        json!({"bob": {"f:data": {"f:x": {}, "f:y": {}, "f:z": {}}}})
    );
}

#[tokio::test]
async fn a_dropped_item_takes_its_defaults_with_it() {
    let api = Api::start().await;
    let (path, config) = (format!("{DEPLOYMENTS}/a"), typed("apps/v1", "Deployment", deployment("a")));
    let ports = |ports| json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:1", "ports": ports}]}}}});
    let both = config.with(ports(json!([{"containerPort": 80}, {"containerPort": 80, "protocol": "UDP"}])));
    apply(&api, &path, "ada", both).await.expect(201);
    let one =
        apply(&api, &path, "ada", config.with(ports(json!([{"containerPort": 80, "protocol": "UDP"}])))).await.ok();
    assert_has(&one, ports(json!([{"protocol": "UDP"}])));
}

#[tokio::test]
async fn bad_options_and_configurations_are_refused() {
    let api = Api::start().await;
    let send = |config| apply(&api, config_map("a"), "ada", config);
    let empty = data(json!({}));
    apply(&api, config_map("a"), "", empty.clone()).await.invalid(&["fieldManager"]);
    apply(&api, config_map("a"), "a\tb", empty.clone()).await.invalid(&["fieldManager"]);
    api.patch(config_map("a"), json!({})).query("force", false).await.invalid(&["force"]);
    for config in [
        json!([1]),
        named("a"),
        empty.with_metadata(json!({"name": "b"})),
        empty.with_metadata(json!({"managedFields": []})),
    ] {
        send(config).await.refused(400, "BadRequest");
    }
    send(empty.with_metadata(json!({"uid": "u"}))).await.refused(409, "Conflict");
    for (change, problem) in [
        (json!({"dta": {}}), ".dta: field not declared in schema"),
        (json!({"immutable": "x"}), ".immutable: expected boolean, got &{x}"),
        (
            json!({"metadata": {"finalizers": ["a/b", "a/b"]}}),
            r#".metadata.finalizers: duplicate entries for key [="a/b"]"#,
        ),
    ] {
        let status = send(empty.with(change)).query("fieldValidation", "Ignore").await.expect(500);
        assert_eq!(
            status["message"],
            format!("failed to create typed patch object (/a; /v1, Kind=ConfigMap): {problem}")
        );
    }
    assert!(!api.exists(config_map("a")).await);
}

#[tokio::test]
async fn field_validation_decides_about_repeated_keys_in_yaml() {
    let api = Api::start().await;
    let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: first\n  k: last\n";
    let send = || api.request(Method::PATCH, config_map("a")).body(APPLY, yaml.to_owned()).query("fieldManager", "ada");
    send().query("fieldValidation", "Strict").await.refused(400, "BadRequest");
    let reply = send().await;
    assert_eq!((&reply.expect(201)["data"], reply.warnings().len()), (&json!({"k": "last"}), 1));
}

#[tokio::test]
async fn kubectl_takes_over_what_client_side_apply_still_holds() {
    const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let api = Api::start().await;
    let first = data(json!({"x": "1", "y": "1"}));
    api.create(CONFIG_MAPS, first.with_metadata(json!({"annotations": {ANNOTATION: first.to_string()}}))).await;
    api.patch(config_map("a"), json!({"data": {"y": "edited"}})).await.ok();
    let send = |manager, entries| apply(&api, config_map("a"), manager, data(entries));
    assert_eq!(contested(send("kubectl", json!({"x": "2", "y": "2"})).await), [".data.y"]);
    assert_eq!(contested(send("ada", json!({"x": "2"})).await), [".data.x"]);
    let moved = send("kubectl", json!({"x": "<"})).await.ok();
    let recorded = r#"{"apiVersion":"v1","data":{"x":"\u003c"},"kind":"ConfigMap","metadata":{"name":"a"}}"#;
    assert_eq!(moved["metadata"]["annotations"][ANNOTATION], format!("{recorded}\n"));
}

#[tokio::test]
async fn the_status_and_the_rest_have_separate_owners() {
    let api = Api::start().await;
    let config = typed("apps/v1", "Deployment", deployment("a")).with(json!({"status": {"replicas": 1}}));
    apply(&api, format!("{DEPLOYMENTS}/a/status"), "operator", config.clone()).await.refused(404, "NotFound");
    apply(&api, format!("{DEPLOYMENTS}/a"), "ada", config.clone()).await.expect(201);
    let labelled = config.with_metadata(json!({"labels": {"k": "v"}}));
    let owners = owners(&apply(&api, format!("{DEPLOYMENTS}/a/status"), "operator", labelled).await.ok());
    assert_has(&owners, json!({"ada": {"f:status": null}}));
    assert_eq!(owners["operator/status"], json!({"f:status": {"f:replicas": {}}}));
}

#[tokio::test]
async fn the_scale_shares_the_owners_of_the_replicas() {
    let api = Api::start().await;
    let (path, scale) = (format!("{DEPLOYMENTS}/a"), format!("{DEPLOYMENTS}/a/scale"));
    let replicas = |count| json!({"metadata": {"name": "a"}, "spec": {"replicas": count}});
    let config = typed("apps/v1", "Deployment", deployment("a")).with(replicas(2));
    apply(&api, &path, "ada", config.clone()).await.expect(201);
    let autoscale = || apply(&api, &scale, "autoscaler", typed("autoscaling/v1", "Scale", replicas(3)));
    assert_eq!(contested(autoscale().await), [".spec.replicas"]);
    assert_has(&autoscale().query("force", true).await.ok(), replicas(3));
    assert_has(
        &owners(&api.get(&path).await.ok()),
        json!({"ada": {"f:spec": {"f:replicas": null}}, "autoscaler/scale": {"f:spec": {"f:replicas": {}}}}),
    );
    api.patch(&scale, replicas(4)).query("fieldManager", "editor").await.ok();
    let status = apply(&api, &path, "ada", config).await.refused(409, "Conflict");
    let message = r#"Apply failed with 1 conflict: conflict with "editor" with subresource "scale" using apps/v1: .spec.replicas"#;
    assert_eq!(status["message"], message);
}

#[tokio::test]
async fn each_manager_is_judged_in_its_own_version() {
    let api = Api::start().await;
    let send = |version: &str, manager, spec| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"});
        let common = json!({"metadata": {"name": "a"}, "spec": {"scaleTargetRef": target, "maxReplicas": 3}});
        let config =
            typed(&format!("autoscaling/{version}"), "HorizontalPodAutoscaler", common.with(json!({"spec": spec})));
        apply(
            &api,
            format!("/apis/autoscaling/{version}/namespaces/default/horizontalpodautoscalers/a"),
            manager,
            config,
        )
    };
    let target = json!({"type": "Utilization", "averageUtilization": 70});
    let metrics = json!({"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]});
    send("v1", "ada", json!({"minReplicas": 2, "targetCPUUtilizationPercentage": 50})).await.expect(201);
    assert_eq!(contested(send("v2", "bob", metrics).await), [".spec.targetCPUUtilizationPercentage"]);
    assert_eq!(send("v2", "ada", json!({})).await.ok()["spec"]["minReplicas"], 1);
}
