//! Binding, eviction, resizing and ephemeral containers.

use futures_util::future::join_all;

use super::*;

const READY: &str = "{phase: Running, conditions: [{type: Ready, status: 'True'}]}";

fn binding(pod: &str) -> Value {
    named(pod).with(json!({"metadata": {"annotations": {"by": "test"}}, "target": {"kind": "Node", "name": "node"}}))
}

async fn evict(api: &Api, pod: &str, options: Value) -> Reply {
    let eviction = named(pod).with(json!({"apiVersion": "policy/v1", "kind": "Eviction", "deleteOptions": options}));
    api.post(format!("{PODS}/{pod}/eviction"), eviction).await
}

async fn running_pod(api: &Api, name: &str, status: &str) -> String {
    let (path, _) = create(api, "pods", name, "{metadata: {labels: {app: a}}, spec: {nodeName: node}}").await;
    report(api, &path, status).await;
    path
}

async fn budget(api: &Api, name: &str) -> String {
    create(api, "poddisruptionbudgets", name, "spec: {minAvailable: 1, selector: {matchLabels: {app: a}}}").await.0
}

#[tokio::test]
async fn a_pod_is_bound_once_by_either_path() {
    let api = start().await;
    for (name, target) in [("a", format!("{PODS}/a/binding")), ("b", "/api/v1/namespaces/default/bindings".into())] {
        let (path, created) = create(&api, "pods", name, "{}").await;
        api.post(&target, binding(name)).dry_run().await.expect(201);
        // Only the subresource takes a UID as a precondition. A create drops it.
        let stale = api.post(&target, binding(name).with_metadata(json!({"uid": "other"}))).dry_run().await;
        stale.expect(if target.ends_with("/binding") { 409 } else { 201 });
        assert_eq!(api.get(&path).await.ok(), created);

        assert_has(&api.post(&target, binding(name)).await.expect(201), json!({"kind": "Status", "status": "Success"}));
        let bound = "{metadata: {annotations: {by: test}, generation: 1}, spec: {nodeName: node},
                      status: {conditions: [{type: PodScheduled, status: 'True'}]}}";
        assert_has(&api.get(&path).await.ok(), parse(bound));
        api.post(&target, binding(name)).await.refused(409, "Conflict");
    }
}

#[tokio::test]
async fn a_binding_needs_a_pod_that_can_be_scheduled() {
    let (api, target) = (start().await, format!("{PODS}/a/binding"));
    api.post(&target, binding("a")).await.refused(404, "NotFound");
    create(&api, "pods", "a", "spec: {schedulingGates: [{name: wait}]}").await;
    api.post(&target, binding("b")).await.refused(400, "BadRequest");
    api.post(&target, binding("a")).await.refused(409, "Conflict");
}

#[tokio::test]
async fn an_eviction_says_why_the_pod_goes() {
    let api = start().await;
    let path = running_pod(&api, "a", "phase: Running").await;
    let before = api.get(&path).await.ok();
    evict(&api, "a", json!({"dryRun": ["All"]})).await.expect(201);
    evict(&api, "a", json!({"preconditions": {"uid": "other"}})).await.refused(409, "Conflict");
    assert_eq!(api.get(&path).await.ok(), before);

    let unchanged = json!({"resourceVersion": before["metadata"]["resourceVersion"]});
    evict(&api, "a", json!({"gracePeriodSeconds": 7, "preconditions": unchanged})).await.expect(201);
    let evicted = "{metadata: {deletionGracePeriodSeconds: 7},
                    status: {conditions: [{type: DisruptionTarget, reason: EvictionByEvictionAPI}]}}";
    assert_has(&api.get(&path).await.ok(), parse(evicted));
}

#[tokio::test]
async fn evictions_together_spend_no_more_than_the_budget() {
    let (api, names) = (start().await, ["a", "b", "c", "d"]);
    for name in names {
        running_pod(&api, name, READY).await;
    }
    let budget = budget(&api, "budget").await;
    let unobserved = evict(&api, "a", json!({})).await.refused(429, "TooManyRequests");
    assert_has(&unobserved["details"], parse("{retryAfterSeconds: 10, causes: [{reason: DisruptionBudget}]}"));

    report(&api, &budget, "{observedGeneration: 1, disruptionsAllowed: 2}").await;
    let replies = join_all(names.map(|name| evict(&api, name, json!({})))).await;
    let mut codes: Vec<_> = replies.iter().map(|reply| reply.code).collect();
    codes.sort_unstable();
    assert_eq!(codes, [201, 201, 429, 429]);
    let status = &api.get(&budget).await.ok()["status"];
    assert_has(status, parse("{disruptionsAllowed: 0, conditions: [{type: DisruptionAllowed, status: 'False'}]}"));
    assert_eq!(status["disruptedPods"].as_object().unwrap().len(), 2);
}

#[tokio::test]
async fn a_budget_guards_only_pods_that_count() {
    let api = start().await;
    let guard = budget(&api, "budget").await;
    for (name, pod, healthy, code) in [
        ("pending", "phase: Pending", 0, 201),
        ("finished", "phase: Failed", 0, 201),
        ("spare", "phase: Running", 1, 201),
        ("needed", "phase: Running", 0, 429),
        ("ready", READY, 1, 429),
    ] {
        running_pod(&api, name, pod).await;
        report(&api, &guard, &format!("{{observedGeneration: 1, desiredHealthy: 1, currentHealthy: {healthy}}}")).await;
        evict(&api, name, json!({})).await.expect(code);
    }
    budget(&api, "second").await;
    evict(&api, "ready", json!({})).await.expect(500);
}

#[tokio::test]
async fn a_subresource_changes_only_its_own_part() {
    let api = start().await;
    let (path, _) =
        create(&api, "pods", "a", "spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]}").await;
    let everything = parse(
        "{metadata: {labels: {a: b}}, spec: {ephemeralContainers: [{name: debug, image: d}],
          containers: [{name: a, image: b, resources: {requests: {cpu: 2}}}]}}",
    );
    let resized = "{metadata: {labels: null, generation: 2},
                    spec: {ephemeralContainers: null, containers: [{image: a, resources: {requests: {cpu: '2'}}}]}}";
    assert_has(&api.patch(format!("{path}/resize"), everything.clone()).await.ok(), parse(resized));
    let debugged = "{metadata: {labels: null, generation: 3},
                     spec: {ephemeralContainers: [{name: debug}], containers: [{image: a}]}}";
    let ephemeral = format!("{path}/ephemeralcontainers");
    assert_has(&api.patch(&ephemeral, everything).await.ok(), parse(debugged));
    api.patch(&ephemeral, parse("spec: {ephemeralContainers: null}")).await.invalid(&["spec.ephemeralContainers"]);
}
