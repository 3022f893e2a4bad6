use std::collections::BTreeSet;

use super::*;

async fn outcome(api: &Api, name: &str, case: &Value) -> Reply {
    let changes = ["metadata", "spec"].into_iter().filter_map(|part| Some((part, case.get(part)?.clone())));
    let (collection, mut object) = sample(case["of"].as_str().unwrap_or("pods"), name, changes.collect());
    if let Some(container) = case.get("container") {
        object["spec"]["containers"][0] = object["spec"]["containers"][0].with(container.clone());
    }
    if let Some(volume) = case.get("volume") {
        object["spec"]["volumes"] = json!([volume.with(json!({"name": "v"}))]);
    }
    let Some(patch) = case.get("then") else { return api.post(collection, object).await };
    api.create(&collection, object).await;
    let subresource = case["through"].as_str().map(|name| format!("/{name}")).unwrap_or_default();
    api.patch(format!("{collection}/{name}{subresource}"), patch.clone()).await
}

#[tokio::test]
async fn writes_are_refused_for_the_fields_that_kubernetes_blames() {
    let api = start().await;
    for (index, case) in parse(include_str!("cases.yaml")).as_array().unwrap().iter().enumerate() {
        let reply = outcome(&api, &format!("c{index}"), case).await;
        let status = if reply.code < 300 { Value::Null } else { reply.refused(422, "Invalid") };
        let blamed = status["details"]["causes"].as_array().into_iter().flatten().map(|cause| {
            let reason = cause["reason"].as_str().unwrap().trim_start_matches("FieldValue");
            format!("{reason} {}", cause["field"].as_str().unwrap())
        });
        assert_eq!(json!(blamed.collect::<BTreeSet<_>>()), case["blames"], "{case}");
    }
}

#[tokio::test]
async fn what_has_ended_stays_ended() {
    let api = start().await;
    let (pod, _) = create(&api, "pods", "a", "spec: {restartPolicy: Never}").await;
    report(&api, &pod, "containerStatuses: [{name: app, state: {terminated: {exitCode: 1}}}]").await;
    let revived = parse("status: {containerStatuses: [{name: app, state: {running: {}}}]}");
    api.patch(format!("{pod}/status"), revived).await.invalid(&["status.containerStatuses[0].state"]);

    let (job, _) = create(&api, "jobs", "a", "{}").await;
    report(&api, &job, "{failed: 2, conditions: [{type: FailureTarget, status: 'True'}]}").await;
    let revived = parse("status: {failed: 1, conditions: null}");
    api.patch(format!("{job}/status"), revived).await.invalid(&["status.failed", "status.conditions"]);
}

#[tokio::test]
async fn a_revision_keeps_its_data() {
    let (api, revisions) = (start().await, "/apis/apps/v1/namespaces/default/controllerrevisions");
    api.post(revisions, named("a").with(json!({"revision": -1}))).await.invalid(&["revision", "data"]);
    api.create(revisions, named("a").with(json!({"revision": 1, "data": {"a": 1}}))).await;
    api.patch(format!("{revisions}/a"), json!({"revision": 2})).await.ok();
    api.patch(format!("{revisions}/a"), json!({"data": {"a": 2}})).await.invalid(&["data"]);
}

#[tokio::test]
async fn a_doubtful_template_is_warned_of_when_the_spec_changes() {
    let api = start().await;
    let doubtful = "spec: {template: {spec: {nodeSelector: {beta.kubernetes.io/os: linux}, containers: [
                    {name: a, image: a, env: [{name: A}, {name: A}], resources: {limits: {memory: 1m}}}]}}}";
    let (collection, deployment) = sample("deployments", "a", parse(doubtful));
    let expected = [
        r#"nodeSelector[beta.kubernetes.io/os]: deprecated since v1.14; use "kubernetes.io/os" instead"#,
        r#"containers[0].resources.limits[memory]: fractional byte value "1m" is invalid, must be an integer"#,
        r#"containers[0].env[1]: hides previous definition of "A", which may be dropped when using apply"#,
    ]
    .map(|warning| format!("spec.template.spec.{warning}"));
    assert_eq!(api.post(&collection, deployment).await.warnings(), expected);
    let path = format!("{collection}/a");
    assert_eq!(api.patch(&path, parse("metadata: {labels: {a: b}}")).await.warnings(), [""; 0]);
    assert_eq!(api.patch(&path, parse("spec: {replicas: 2}")).await.warnings(), expected);
}
