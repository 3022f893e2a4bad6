//! Health, metrics and the audit log.

mod audit;
mod metrics;

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::{Authority, Holder, PrivateKey};
use coracle_transport::Peer;
use serde_json::{Value, json};

use crate::support::{hook::Hook, *};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

async fn text(api: &Api, path: &str) -> (u16, String) {
    let reply = api.get(path).await;
    (reply.code, String::from_utf8(reply.body.into()).unwrap())
}

/// Registers `hook.example.com`, which gives this response about every ConfigMap.
async fn webhook(api: &Api, response: Value) -> Hook {
    let hook = Hook::start(move |review| {
        let response = response.clone().with(json!({"uid": review["request"]["uid"]}));
        std::future::ready(json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response}))
    })
    .await;
    let webhook = json!({
        "name": "hook.example.com", "clientConfig": hook.client_config(), "rules": config_map_rules(),
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    api.create(WEBHOOKS, named("hook").with(json!({"webhooks": [webhook]}))).await;
    hook
}

fn config_map_rules() -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}])
}

#[tokio::test]
async fn health_names_its_checks_and_gives_a_reason_only_for_one_that_is_asked_for() {
    let api = Api::start().await;
    assert_eq!(text(&api, "/healthz?verbose").await, (200, "[+]ping ok\n[+]etcd ok\nhealthz check passed\n".into()));
    assert_eq!(text(&api, "/readyz/etcd").await, (200, "ok".into()));
    assert_eq!(text(&api, "/livez/shutdown").await.0, 404);
    api.server.end_watches();
    let failed = "[+]ping ok\n[+]etcd ok\n[-]shutdown failed: reason withheld\nreadyz check failed\n";
    assert_eq!(text(&api, "/readyz").await, (500, failed.into()));
    assert_eq!(text(&api, "/readyz/shutdown").await, (500, "internal server error: process is shutting down\n".into()));
    let excused = "[+]ping ok\n[+]etcd ok\n[+]shutdown excluded: ok\n\
        warn: some health checks cannot be excluded: no matches for \"a\\nb\"\nreadyz check passed\n";
    assert_eq!(text(&api, "/readyz?verbose&exclude=shutdown&exclude=a%0Ab").await, (200, excused.into()));
}

#[tokio::test]
async fn a_certificate_that_was_good_at_the_handshake_stops_working_at_its_end() {
    let (api, authority, key) =
        (Api::start().await, Authority::generate("ca").unwrap(), PrivateKey::generate().unwrap());
    let (now, hour) = (SystemTime::now(), Duration::from_hours(1));
    for (end, code) in [(now + hour, 200), (now - hour, 401)] {
        let pem = authority.certify(&key.public(), Holder::Client("ada", Some("system:masters")), now - hour * 2..end);
        let encoded: String = pem.unwrap().lines().filter(|line| !line.starts_with('-')).collect();
        assert_eq!(api.get(PODS).by(Peer::Trusted(BASE64_STANDARD.decode(encoded).unwrap())).await.code, code);
    }
}
