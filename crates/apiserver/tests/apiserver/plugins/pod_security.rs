use serde_json::{Value, json};

use super::{cause, pod_with};
use crate::support::*;

async fn label(api: &Api, mode: &str, value: &str) -> Reply {
    api.patch(
        format!("{NAMESPACES}/default"),
        json!({"metadata": {"labels": {format!("pod-security.kubernetes.io/{mode}"): value}}}),
    )
    .await
}

fn context(settings: Value) -> Value {
    json!({"securityContext": settings})
}

#[tokio::test]
async fn the_baseline_names_each_thing_that_it_forbids() {
    let api = Api::start().await;
    label(&api, "enforce", "baseline").await.ok();
    api.create(PODS, pod("plain")).await;
    for (container, spec, expected) in [
        (json!({}), json!({"hostPID": true, "hostIPC": true}), "host namespaces (hostPID=true, hostIPC=true)"),
        (json!({}), json!({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}), r#"hostPath volumes (volume "v")"#),
        (
            json!({"ports": [{"containerPort": 1, "hostPort": 80}]}),
            json!({}),
            r#"hostPort (container "main" uses hostPort 80)"#,
        ),
        (
            context(json!({"privileged": true})),
            json!({}),
            r#"privileged (container "main" must not set securityContext.privileged=true)"#,
        ),
        (
            context(json!({"capabilities": {"add": ["KILL", "SYS_ADMIN"]}})),
            json!({}),
            r#"non-default capabilities (container "main" must not include "SYS_ADMIN" in securityContext.capabilities.add)"#,
        ),
        (
            json!({}),
            context(json!({"sysctls": [{"name": "kernel.msgmax", "value": "1"}]})),
            "forbidden sysctls (kernel.msgmax)",
        ),
        (
            context(json!({"seLinuxOptions": {"user": "root"}})),
            context(json!({"seLinuxOptions": {"type": "spc_t"}})),
            r#"seLinuxOptions (pod and container "main" set forbidden securityContext.seLinuxOptions: type "spc_t"; user may not be set)"#,
        ),
    ] {
        assert_eq!(
            cause(&api.post(PODS, pod_with("p", container, spec)).await),
            format!(r#"violates PodSecurity "baseline:latest": {expected}"#)
        );
    }
}

#[tokio::test]
async fn the_restricted_standard_asks_for_what_its_version_did() {
    let api = Api::start().await;
    label(&api, "enforce", "restricted").await.ok();
    let lax = json!({"allowPrivilegeEscalation": false, "runAsNonRoot": true});
    assert!(
        cause(&api.post(PODS, pod_with("p", context(lax.clone()), json!({}))).await)
            .contains("unrestricted capabilities")
    );
    let mut strict = lax.clone();
    (strict["capabilities"], strict["seccompProfile"]) = (json!({"drop": ["ALL"]}), json!({"type": "RuntimeDefault"}));
    api.create(PODS, pod_with("strict", context(strict), json!({}))).await;
    label(&api, "enforce-version", "v1.18").await.ok();
    api.create(PODS, pod_with("old", context(lax), json!({}))).await;
}

#[tokio::test]
async fn what_is_not_refused_is_warned_of() {
    let api = Api::start().await;
    label(&api, "enforce", "strict").await.invalid(&["metadata.labels[pod-security.kubernetes.io/enforce]"]);
    for name in ["a", "b"] {
        api.create(PODS, pod_with(name, json!({}), json!({"hostPID": true}))).await;
    }
    assert!(label(&api, "enforce", "baseline").await.warnings()[1].contains("a (and 1 other pod): host namespaces"));
    api.patch(format!("{PODS}/a"), json!({"metadata": {"labels": {"still": "writable"}}})).await.ok();
    label(&api, "warn", "restricted").await.ok();
    for reply in [api.post(PODS, pod("c")).await, api.post(DEPLOYMENTS, deployment("d")).await] {
        reply.expect(201);
        assert!(reply.warnings()[0].contains("would violate PodSecurity"));
    }
}
