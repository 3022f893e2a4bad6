//! Admission webhooks.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::support::{hook::Hook, *};

const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

fn reviewed(review: &Value, mut response: Value) -> Value {
    response["uid"] = review["request"]["uid"].clone();
    json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response})
}

/// `respond` gets the review's request, and gives its response.
async fn hook(respond: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Hook {
    Hook::start(move |review| std::future::ready(reviewed(&review, respond(&review["request"])))).await
}

fn allow(_: &Value) -> Value {
    json!({"allowed": true})
}

fn patching(operations: Value) -> Value {
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(operations.to_string())})
}

/// Appends a letter to the annotation `trail`.
async fn signing(letter: char) -> Hook {
    hook(move |request| {
        let trail =
            format!("{}{letter}", request["object"]["metadata"]["annotations"]["trail"].as_str().unwrap_or_default());
        patching(json!([{"op": "add", "path": "/metadata/annotations", "value": {"trail": trail}}]))
    })
    .await
}

fn rule(group: &str, version: &str, resource: &str) -> Value {
    json!([{"apiGroups": [group], "apiVersions": [version], "resources": [resource], "operations": ["*"]}])
}

async fn register(api: &Api, collection: &str, name: &str, hook: &Hook, settings: Value) {
    let mut webhook = json!({
        "name": format!("{name}.example.com"),
        "clientConfig": hook.client_config(),
        "rules": rule("", "v1", "configmaps"),
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    webhook.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    api.create(collection, json!({"metadata": {"name": name}, "webhooks": [webhook]})).await;
}

fn message(status: &Value) -> &str {
    status["message"].as_str().unwrap()
}

#[tokio::test]
async fn a_path_is_cleaned_before_it_is_called() {
    for (given, called) in [("//check", "/check"), ("/a//b/", "/a/b"), ("/../a/./b/../c", "/a/c"), ("", "/")] {
        let (api, hook) = (Api::start().await, hook(allow).await);
        let config = json!({"url": format!("https://{}{given}", hook.address), "caBundle": hook.ca_bundle});
        register(&api, VALIDATING, "a", &hook, json!({"clientConfig": config})).await;
        api.create(CONFIG_MAPS, named("m")).await;
        assert_eq!(hook.paths(), [called]);
    }
}

#[tokio::test]
async fn a_bundle_may_hold_only_the_certificate_of_the_webhook() {
    let (api, hook) = (Api::start().await, hook(allow).await);
    let mut config = hook.client_config();
    config["caBundle"] = hook.own_bundle.clone().into();
    register(&api, VALIDATING, "a", &hook, json!({"clientConfig": config})).await;
    api.create(CONFIG_MAPS, named("m")).await;
    assert_eq!(hook.heard().len(), 1);
}

#[tokio::test]
async fn each_operation_is_heard_with_its_objects_and_options() {
    let (api, hook) = (Api::start().await, hook(allow).await);
    register(&api, VALIDATING, "a", &hook, json!({})).await;
    api.post(CONFIG_MAPS, named("m")).dry_run().await.expect(201);
    api.create(CONFIG_MAPS, named("m")).await;
    api.patch(config_map("m"), json!({"data": {"k": "v"}})).await.ok();
    api.delete(config_map("m")).query("propagationPolicy", "Background").await.ok();
    let [dry, create, update, delete] = hook.heard().try_into().unwrap();
    assert_has(&dry, json!({"dryRun": true, "options": {"kind": "CreateOptions", "dryRun": ["All"]}}));
    assert_has(
        &create,
        json!({"operation": "CREATE", "name": "m", "namespace": "default", "userInfo": {"username": "test"}}),
    );
    assert_has(
        &update,
        json!({"operation": "UPDATE", "object": {"data": {"k": "v"}}, "options": {"kind": "UpdateOptions"}}),
    );
    assert_has(&delete, json!({"oldObject": {"data": {"k": "v"}}, "options": {"propagationPolicy": "Background"}}));
    assert!(create["oldObject"].is_null() && update["oldObject"]["data"].is_null() && delete["object"].is_null());
}

#[tokio::test]
async fn mutating_webhooks_run_by_name_and_again_if_a_later_one_changes_the_object() {
    let (api, [a, b, c]) = (Api::start().await, [signing('a').await, signing('b').await, signing('c').await]);
    register(&api, MUTATING, "c", &c, json!({"reinvocationPolicy": "IfNeeded"})).await;
    register(&api, MUTATING, "b", &b, json!({})).await;
    assert_eq!(api.create(CONFIG_MAPS, named("one")).await["metadata"]["annotations"]["trail"], "bc");
    register(&api, MUTATING, "a", &a, json!({"reinvocationPolicy": "IfNeeded"})).await;
    assert_eq!(api.create(CONFIG_MAPS, named("two")).await["metadata"]["annotations"]["trail"], "abcac");
}

#[tokio::test]
async fn what_a_webhook_adds_is_defaulted_and_validated() {
    let api = Api::start().await;
    let injector = hook(|request| {
        let name = if request["name"] == "bad" { "Not A Name" } else { "sidecar" };
        patching(
            json!([{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": name, "image": "x", "odd": 1}}]),
        )
    });
    let injector = injector.await;
    register(&api, MUTATING, "a", &injector, json!({"rules": rule("apps", "v1", "deployments")})).await;
    let sidecar = &api.create(DEPLOYMENTS, deployment("good")).await["spec"]["template"]["spec"]["containers"][1];
    assert_eq!((&sidecar["imagePullPolicy"], sidecar.get("odd")), (&json!("Always"), None));
    api.post(DEPLOYMENTS, deployment("bad")).await.invalid(&["spec.template.spec.containers[1].name"]);
}

#[tokio::test]
async fn a_denial_keeps_its_code_and_its_warnings() {
    let api = Api::start().await;
    let hook = hook(|request| match request["name"].as_str().unwrap() {
        "coded" => {
            json!({"allowed": false, "status": {"code": 403, "reason": "Forbidden", "message": "no"}, "warnings": ["why\r\n"]})
        }
        "low" => json!({"allowed": false, "status": {"code": 200, "reason": "Because"}}),
        _ => json!({"allowed": false}),
    });
    let hook = hook.await;
    register(&api, VALIDATING, "a", &hook, json!({"failurePolicy": "Ignore"})).await;
    let coded = api.post(CONFIG_MAPS, named("coded")).await;
    assert_eq!(
        message(&coded.refused(403, "Forbidden")),
        r#"admission webhook "a.example.com" denied the request: no"#
    );
    assert_eq!(coded.warnings().len(), 1);
    assert!(message(&api.post(CONFIG_MAPS, named("low")).await.refused(400, "Because")).ends_with("request: Because"));
    assert!(message(&api.post(CONFIG_MAPS, named("bare")).await.expect(400)).ends_with("without explanation"));
}

#[tokio::test]
async fn a_broken_webhook_fails_or_is_skipped_as_its_policy_says() {
    let nonsense: [fn(&Value) -> Value; 6] = [
        |_| "not JSON".into(),
        |_| json!([]),
        |review| json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview"}),
        |review| json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": {"uid": "other", "allowed": true}}),
        |review| json!({"response": {"uid": review["request"]["uid"], "allowed": true}}),
        |review| reviewed(review, json!({"allowed": true, "patch": "W10="})),
    ];
    let mut hooks = Vec::new();
    for answer in nonsense {
        hooks.push(Hook::start(move |review| std::future::ready(answer(&review))).await);
    }
    hooks.push(Hook::start(|_| async { panic!("this closes the stream") }).await);
    hooks.push(Hook::start(|_| std::future::pending()).await);
    for hook in &hooks {
        let api = Api::start().await;
        register(&api, MUTATING, "skipped", hook, json!({"failurePolicy": "Ignore", "timeoutSeconds": 1})).await;
        api.create(CONFIG_MAPS, named("a")).await;
        register(&api, VALIDATING, "needed", hook, json!({"timeoutSeconds": 1})).await;
        api.delete(format!("{MUTATING}/skipped")).await.ok();
        let refusal = api.post(CONFIG_MAPS, named("b")).await.refused(500, "InternalError");
        assert!(message(&refusal).contains(r#"failed calling webhook "needed.example.com""#), "{refusal}");
        assert!(!api.exists(config_map("b")).await);
    }
}

#[tokio::test]
async fn a_webhook_that_is_waiting_blocks_no_other_write_even_to_the_same_object() {
    let (api, gates) = (Api::start().await, Arc::new([Notify::new(), Notify::new()]));
    let (inner, [arrived, released]) = (gates.clone(), &*gates);
    let hook = Hook::start(move |review| {
        let gates = inner.clone();
        async move {
            if review["request"]["object"]["data"] == json!({"slow": "1"}) {
                gates[0].notify_one();
                gates[1].notified().await;
            }
            reviewed(&review, json!({"allowed": true}))
        }
    });
    let hook = hook.await;
    register(&api, VALIDATING, "a", &hook, json!({"timeoutSeconds": 30})).await;
    api.create(CONFIG_MAPS, named("m")).await;
    let overtake = async {
        arrived.notified().await;
        api.patch(config_map("m"), json!({"data": {"fast": "1"}})).await.ok();
        released.notify_one();
    };
    let (slow, ()) = tokio::join!(api.patch(config_map("m"), json!({"data": {"slow": "1"}})).into_future(), overtake);
    assert_eq!(slow.ok()["data"], json!({"fast": "1", "slow": "1"}));
}

#[tokio::test]
async fn a_service_is_reached_only_by_its_route() {
    let hook = hook(allow).await;
    let config = json!({"clientConfig": {"service": {"namespace": "hooks", "name": "hook", "path": "/v"}, "caBundle": hook.ca_bundle}});
    let unrouted = Api::start().await;
    register(&unrouted, VALIDATING, "a", &hook, config.clone()).await;
    let refusal = unrouted.post(CONFIG_MAPS, named("m")).await.refused(500, "InternalError");
    assert!(message(&refusal).contains("--service-route hooks/hook=HOST:PORT"), "{refusal}");

    let routed =
        Api::start_with(|options| options.service_routes.push(format!("hooks/hook={}", hook.address).parse().unwrap()))
            .await;
    register(&routed, VALIDATING, "a", &hook, config).await;
    routed.create(CONFIG_MAPS, named("m")).await;
    assert_eq!(hook.heard().len(), 1);
}

#[tokio::test]
async fn a_webhook_is_sent_the_version_that_it_asked_for() {
    let api = Api::start().await;
    let equivalent =
        hook(|_| patching(json!([{"op": "add", "path": "/spec/targetCPUUtilizationPercentage", "value": 55}]))).await;
    let (exact, rules) = (hook(allow).await, rule("autoscaling", "v1", "horizontalpodautoscalers"));
    register(&api, MUTATING, "a", &equivalent, json!({"rules": rules})).await;
    register(&api, VALIDATING, "b", &exact, json!({"rules": rules, "matchPolicy": "Exact"})).await;
    let spec =
        json!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}});
    let path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers";
    let created = api.create(path, json!({"metadata": {"name": "h"}, "spec": spec})).await;
    assert_eq!(created["spec"]["metrics"][0]["resource"]["target"]["averageUtilization"], 55);
    assert_has(&equivalent.heard()[0], json!({"kind": {"version": "v1"}, "requestKind": {"version": "v2"}}));
    assert!(exact.heard().is_empty());
}

#[tokio::test]
async fn a_subresource_is_heard_only_if_named_and_as_its_own_kind() {
    let (api, whole) = (Api::start().await, hook(allow).await);
    let capping = hook(|_| patching(json!([{"op": "replace", "path": "/spec/replicas", "value": 4}]))).await;
    api.create(DEPLOYMENTS, deployment("d")).await;
    register(&api, VALIDATING, "a", &whole, json!({"rules": rule("*", "*", "*")})).await;
    register(&api, MUTATING, "b", &capping, json!({"rules": rule("apps", "v1", "*/scale")})).await;
    api.patch(format!("{DEPLOYMENTS}/d/scale"), json!({"spec": {"replicas": 9}})).await.ok();
    assert_eq!(api.get(format!("{DEPLOYMENTS}/d")).await.ok()["spec"]["replicas"], 4);
    assert_has(
        &capping.heard()[0],
        json!({"subResource": "scale", "kind": {"kind": "Scale"}, "oldObject": {"kind": "Scale"}}),
    );
    assert_eq!(whole.heard(), [] as [Value; 0]);
}

#[tokio::test]
async fn selectors_limit_what_is_heard_and_plugins_can_be_turned_off() {
    let (api, hook) = (Api::start().await, hook(allow).await);
    let in_default =
        json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["default"]}]});
    let selectors = json!({"namespaceSelector": in_default, "objectSelector": {"matchLabels": {"heard": "yes"}}});
    register(&api, MUTATING, "a", &hook, selectors).await;
    let labelled = json!({"metadata": {"name": "labelled", "labels": {"heard": "yes"}}});
    api.create(CONFIG_MAPS, named("plain")).await;
    api.create("/api/v1/namespaces/kube-public/configmaps", labelled.clone()).await;
    api.create(CONFIG_MAPS, labelled).await;
    api.patch(config_map("labelled"), json!({"metadata": {"labels": null}})).await.ok();
    assert_eq!(Vec::from_iter(hook.heard().iter().map(|request| request["operation"].clone())), ["CREATE", "UPDATE"]);

    let off = Api::start_with(|options| options.admission.disable("MutatingAdmissionWebhook").unwrap()).await;
    register(&off, MUTATING, "a", &hook, json!({})).await;
    off.create(CONFIG_MAPS, named("unheard")).await;
    assert_eq!(hook.heard().len(), 2);
}

#[tokio::test]
async fn a_repeated_deletion_is_heard_and_a_collection_passes_on_warnings() {
    let (api, hook) = (Api::start().await, hook(|_| json!({"allowed": true, "warnings": ["careful"]})).await);
    api.create(CONFIG_MAPS, named("m").held()).await;
    api.delete(config_map("m")).await.ok();
    register(&api, VALIDATING, "a", &hook, json!({})).await;
    assert_eq!(api.delete(CONFIG_MAPS).await.warnings().len(), 1);
    assert_has(&hook.heard()[0], json!({"operation": "DELETE", "name": "m"}));
}
