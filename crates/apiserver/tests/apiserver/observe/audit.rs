use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use coracle_apiserver::{AuditLog, AuditOptions};
use futures_util::FutureExt;

use super::*;

const HEADER: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\n";

struct Audited {
    api: Api,
    folder: tempfile::TempDir,
}

async fn audited(configure: impl FnOnce(&mut AuditOptions)) -> Audited {
    let folder = tempfile::tempdir().unwrap();
    let mut options = AuditOptions::new(folder.path().join("audit.log"));
    configure(&mut options);
    let log = AuditLog::open(options).unwrap();
    Audited { api: Api::start_with(|options| options.audit = Some(log)).await, folder }
}

fn events_in(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A server that stops writes out what is left. This waits for the last event even if that takes it too long.
async fn stop(api: Api, path: &Path) -> Vec<Value> {
    api.get(config_map("last")).header("audit-id", "the-end").await;
    drop(api);
    let is_last = |line: &str| line.contains("the-end") && line.contains("ResponseComplete");
    while !fs::read_to_string(path).unwrap_or_default().lines().any(is_last) {
        tokio::task::yield_now().await;
    }
    events_in(path).into_iter().filter(|event| event["auditID"] != "the-end").collect()
}

impl Audited {
    async fn events(self) -> Vec<Value> {
        stop(self.api, &self.folder.path().join("audit.log")).await
    }
}

#[tokio::test]
async fn by_default_it_says_who_did_what_and_keeps_no_content() {
    let audited = audited(|_| {}).await;
    let api = &audited.api;
    let created = api.post(CONFIG_MAPS, named("a").with(json!({"data": {"key": "private"}}))).await;
    api.get("/readyz").await;
    api.get(config_map("a")).header("impersonate-user", "bob").header("x-forwarded-for", "192.0.2.1, x").await;
    api.get(PODS).by(Peer::Untrusted).await.expect(401);
    api.get("/version").by(Peer::Anonymous).await.ok();
    drop(api.get(PODS).watch().await);
    let endless = coracle_transport::Body::from_stream(futures_util::stream::pending());
    assert!(api.request(http::Method::POST, PODS).body("application/json", endless).send().now_or_never().is_none());
    assert_eq!(audited.folder.path().join("audit.log").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let events = audited.events().await;
    let expected = [
        json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Event", "level": "Metadata", "stage": "ResponseComplete",
            "auditID": created.header("audit-id"), "requestURI": CONFIG_MAPS, "verb": "create",
            "user": {"username": "test"}, "responseStatus": {"code": 201},
            "objectRef": {"resource": "configmaps", "namespace": "default", "name": "a", "apiVersion": "v1"},
            "annotations": {"authorization.k8s.io/decision": "allow"},
        }),
        json!({
            "user": {"username": "test"}, "impersonatedUser": {"username": "bob"}, "sourceIPs": ["192.0.2.1"],
            "responseStatus": {"code": 403, "reason": "Forbidden"},
            "annotations": {"authorization.k8s.io/decision": "forbid"},
        }),
        json!({"stage": "ResponseStarted", "verb": "list", "responseStatus": {"code": 401}}),
        json!({"verb": "get", "user": {"username": "system:anonymous"}}),
        json!({"stage": "ResponseStarted", "verb": "watch", "responseStatus": {"code": 200}}),
        json!({"stage": "ResponseComplete", "verb": "watch", "auditID": events[4]["auditID"]}),
        json!({"stage": "ResponseComplete", "verb": "create", "responseStatus": {"code": 504}}),
    ];
    assert_eq!(events.len(), expected.len(), "{events:#?}");
    events.iter().zip(expected).for_each(|(event, expected)| assert_has(event, expected));
    let reason = events[3]["annotations"]["authorization.k8s.io/reason"].as_str().unwrap();
    assert!(reason.starts_with("RBAC: allowed by ClusterRoleBinding \"system:public-info-viewer\""), "{reason}");
    assert!(!json!(events).to_string().contains("private"));
}

#[tokio::test]
async fn the_first_rule_that_matches_decides_in_a_policy_written_on_windows() {
    let rules = "omitManagedFields: true
rules:
- {level: None, userGroups: ['system:unauthenticated']}
- {level: None, verbs: [delete], resources: [{resources: [configmaps], resourceNames: [a]}]}
- {level: RequestResponse, namespaces: [default], resources: [{resources: [configmaps]}], omitStages: [RequestReceived]}
- {level: Request, resources: [{group: apps, resources: ['*/scale']}], omitStages: [ResponseComplete]}
- {level: Metadata, nonResourceURLs: ['/openapi/*']}";
    let policy = format!("\u{feff}{HEADER}{rules}").replace('\n', "\r\n");
    let policy: Vec<_> = policy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let audited = audited(|options| options.set_policy(&policy).unwrap()).await;
    let api = &audited.api;
    api.create(CONFIG_MAPS, named("a")).await;
    api.patch(config_map("a"), json!({"data": {"k": "v"}})).accept("application/vnd.kubernetes.protobuf").await;
    assert_eq!(api.get(CONFIG_MAPS).await.names(), ["a"]);
    api.get(CONFIG_MAPS).by(Peer::Anonymous).await;
    api.delete(config_map("a")).await.ok();
    for path in [
        "/api/v1/configmaps",
        "/version",
        &format!("{DEPLOYMENTS}/a"),
        &format!("{DEPLOYMENTS}/a/scale"),
        "/openapi/v3",
    ] {
        api.get(path).await;
    }
    let events = audited.events().await;
    let expected = [
        json!({"requestObject": {"metadata": {"name": "a"}}, "responseObject": {"kind": "ConfigMap"}}),
        json!({"requestObject": {"data": {"k": "v"}}, "responseObject": {"kind": "ConfigMap", "data": {"k": "v"}}}),
        json!({"level": "RequestResponse", "responseObject": {"kind": "ConfigMapList"}}),
        json!({"level": "Request", "stage": "RequestReceived", "objectRef": {"apiGroup": "apps", "subresource": "scale"}}),
        json!({"level": "Metadata", "stage": "RequestReceived"}),
        json!({"level": "Metadata", "stage": "ResponseComplete"}),
    ];
    assert_eq!(events.len(), expected.len(), "{events:#?}");
    events.iter().zip(expected).for_each(|(event, expected)| assert_has(event, expected));
    assert!(!json!(events).to_string().contains("managedFields"));
}

#[tokio::test]
async fn a_list_that_is_too_long_to_record_still_reaches_its_client() {
    let policy =
        format!("{HEADER}omitStages: [RequestReceived]\nrules: [{{level: RequestResponse, verbs: [list, get]}}]");
    let audited = audited(|options| options.set_policy(policy.as_bytes()).unwrap()).await;
    let names = ["a", "b", "c", "d", "e", "f"];
    for name in names {
        audited.api.create(CONFIG_MAPS, named(name).with(json!({"data": {"k": "v".repeat(1_000_000)}}))).await;
    }
    assert_eq!(audited.api.get(CONFIG_MAPS).await.names(), names);
    let events = audited.events().await;
    assert_eq!(events[0]["annotations"]["audit.k8s.io/truncated"], "true");
    assert!(events[0]["responseObject"].is_null());
}

#[test]
fn a_policy_that_would_not_do_what_it_says_is_refused() {
    for (rest, complaint) in [
        ("rules: []", "no rules"),
        ("rules: [{users: [a]}]", "rules[0]: it needs a level"),
        ("rules: [{level: All}]", "unknown variant `All`"),
        ("rules: [{level: None, user: [a]}]", "unknown field `user`"),
        ("rules: [{level: None, level: Request}]", "twice"),
        ("rules: [{level: None, namespaces: [a], nonResourceURLs: [/a]}]", "write two rules"),
        ("rules: [{level: None, nonResourceURLs: ['/*/a']}]", "only at its end"),
        ("rules: [{level: None, resources: [{group: apps/v1}]}]", "no version"),
        ("rules: [{level: None, resources: [{resourceNames: [a]}]}]", "needs resources"),
    ] {
        let error = AuditOptions::new("-").set_policy(format!("{HEADER}{rest}").as_bytes()).unwrap_err();
        assert!(error.to_string().contains(complaint), "{rest}: {error}");
    }
}

#[tokio::test]
async fn admission_annotates_the_event() {
    const GROUP: &str = "/apis/admissionregistration.k8s.io/v1";
    let audited = audited(|_| {}).await;
    let api = &audited.api;
    let _hook = webhook(api, json!({"allowed": true, "auditAnnotations": {"seen": "yes"}})).await;
    let policy = json!({"spec": {
        "matchConstraints": {"resourceRules": config_map_rules()},
        "validations": [{"expression": "true"}, {"expression": "false", "message": "no"}],
        "auditAnnotations": [{"key": "name", "valueExpression": "string(object.metadata.name)"}],
    }});
    api.create(format!("{GROUP}/validatingadmissionpolicies"), named("p").with(policy)).await;
    let binding = named("b").with(json!({"spec": {"policyName": "p", "validationActions": ["Audit"]}}));
    api.create(format!("{GROUP}/validatingadmissionpolicybindings"), binding).await;
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/audit": "restricted"}}});
    api.patch(format!("{NAMESPACES}/default"), labels).await.ok();
    api.create(CONFIG_MAPS, named("a")).await;
    api.create(DEPLOYMENTS, deployment("a")).await;

    let events = audited.events().await;
    let [.., config_map, deployment] = &events[..] else { panic!("{events:?}") };
    assert_has(&config_map["annotations"], json!({"hook.example.com/seen": "yes", "p/name": "a"}));
    let failures = config_map["annotations"]["validation.policy.admission.k8s.io/validation_failure"].as_str().unwrap();
    let failure =
        json!({"policy": "p", "binding": "b", "message": "no", "expressionIndex": 1, "validationActions": ["Audit"]});
    assert_eq!(serde_json::from_str::<Value>(failures).unwrap(), json!([failure]));
    let violations = deployment["annotations"]["pod-security.kubernetes.io/audit-violations"].as_str().unwrap();
    assert!(violations.starts_with("would violate PodSecurity \"restricted:latest\""), "{violations}");
}

#[tokio::test]
async fn the_log_is_set_aside_between_lines_and_only_its_newest_backups_stay() {
    let Audited { api, folder } = audited(|options| {
        (options.max_bytes, options.max_backups, options.max_age) = (2000, Some(3), Some(Duration::from_hours(24)));
        let [stale, foreign] =
            ["audit-2001-01-01T00-00-00.000.log", "audit-notes.log"].map(|name| options.path.with_file_name(name));
        [stale, foreign].iter().for_each(|path| fs::write(path, "").unwrap());
    })
    .await;
    let files = || {
        let mut files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    };
    assert_eq!(files(), ["audit-notes.log", "audit.log"].map(|name| folder.path().join(name)));
    for number in 0..100 {
        api.get("/version").header("audit-id", &number.to_string()).await.ok();
    }
    stop(api, &folder.path().join("audit.log")).await;
    assert_eq!(files().len(), 5);
    assert!(files().iter().all(|path| path.metadata().unwrap().len() <= 2000));
    let events = files().into_iter().flat_map(|path| events_in(&path));
    let numbers: Vec<u32> = events.filter_map(|event| event["auditID"].as_str()?.parse().ok()).collect();
    assert_eq!(numbers, Vec::from_iter(numbers[0]..100));
}
