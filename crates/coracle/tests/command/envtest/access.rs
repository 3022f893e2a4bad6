use coracle_client::Client;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::plane::{Plane, api, who_is};
use crate::support::{document, status_of};

const SECRETS: &str = "/api/v1/secrets";

#[tokio::test]
async fn the_most_generous_mode_decides_and_always_allow_shuts_out_the_anonymous() {
    let plane = Plane::new();
    let _etcd = plane.start_etcd().await;
    for (modes, expected) in [
        ("RBAC", [200, 200, 403]),
        ("AlwaysDeny,RBAC", [200, 200, 403]),
        ("AlwaysDeny", [403, 403, 403]),
        ("RBAC,AlwaysAllow", [401, 200, 200]),
        ("", [401, 200, 200]),
    ] {
        let _server = plane.start_api_server(&[&format!("--authorization-mode={modes}")]).await;
        let (anonymous, user) = (plane.client(|_| {}), plane.user("ada", "testers"));
        let found =
            [status_of(&anonymous, "/healthz").await, status_of(&user, "/api").await, status_of(&user, SECRETS).await];
        assert_eq!((found, status_of(&plane.admin(), SECRETS).await), (expected, 200), "{modes}");
    }
}

#[tokio::test]
async fn nodes_are_authorized_and_restricted_only_as_the_flags_say() {
    let plane = Plane::new();
    let _etcd = plane.start_etcd().await;
    for (flags, expected) in [
        (&["--authorization-mode=RBAC"][..], [403, 403]),
        (&["--authorization-mode=Node,RBAC"], [200, 201]),
        (&["--authorization-mode=Node", "--enable-admission-plugins=NodeRestriction"], [200, 403]),
    ] {
        let _server = plane.start_api_server(flags).await;
        let node = plane.user("system:node:a", "system:nodes");
        let other = hyper::Request::post("/api/v1/nodes?dryRun=All").header("Content-Type", "application/json");
        let other = other.body(json!({"metadata": {"name": "b"}}).to_string().into_bytes()).unwrap();
        let created = match node.send(other).await {
            Ok(response) => response.status().as_u16(),
            Err(error) => error.status().unwrap().code,
        };
        assert_eq!([status_of(&node, "/api/v1/services").await, created], expected, "{flags:?}");
    }
}

async fn token(admin: &Client) -> String {
    let request = hyper::Request::post("/api/v1/namespaces/default/serviceaccounts/robot/token");
    let request = request.header("Content-Type", "application/json").body(b"{}".to_vec()).unwrap();
    document(admin, request).await["status"]["token"].as_str().unwrap().into()
}

#[tokio::test]
async fn tokens_are_signed_with_the_given_key_and_last_while_their_key_and_issuer_are_listed() {
    let plane = Plane::new();
    plane.write("rsa.key", &format!("\u{feff}{}", include_str!("keys/rsa.key").replace('\n', "\r\n")));
    plane.write("p384.key", include_str!("keys/p384.key"));
    plane.write("public.pem", concat!(include_str!("keys/rsa.crt"), include_str!("keys/p384.pub")));
    let (_etcd, mut tokens) = (plane.start_etcd().await, Vec::new());
    for (key, algorithm) in [("sa-signer.key", "ES256"), ("rsa.key", "RS256"), ("p384.key", "ES384")] {
        let flags = ["signing-key-file", "key-file"].map(|flag| format!("--service-account-{flag}={key}"));
        let _server = plane.start_api_server(&[&flags[0], &flags[1], "--service-account-issuer=https://old"]).await;
        let admin = plane.admin();
        if tokens.is_empty() {
            api(&admin, "serviceaccounts", "default")
                .await
                .create(&json!({"metadata": {"name": "robot"}}))
                .await
                .unwrap();
        }
        let keys = document(&admin, hyper::Request::get("/openid/v1/jwks").body(Vec::new()).unwrap()).await;
        assert_eq!(Vec::from_iter(keys["keys"].as_array().unwrap().iter().map(|key| &key["alg"])), [algorithm]);
        tokens.push(token(&admin).await);
    }
    let issuers = ["--service-account-issuer=https://new", "--service-account-issuer=https://old"];
    for (flags, expected) in [
        (&[issuers[0], issuers[1], "--service-account-key-file=public.pem"][..], [200, 200, 200]),
        (&issuers, [200, 401, 401]),
        (&issuers[..1], [401, 401, 401]),
    ] {
        let _server = plane.start_api_server(flags).await;
        for (token, expected) in tokens.iter().zip(expected) {
            assert_eq!(status_of(&plane.bearer(token), "/api").await, expected, "{flags:?}");
        }
    }
}

#[tokio::test]
async fn a_serving_certificate_is_made_once_if_absent_and_flags_can_name_another() {
    let mut plane = Plane::new();
    plane.write("tokens.csv", "secret,grace,7,\"a,b\"\r\n");
    let [_etcd, mut server] = plane.start(&["--cert-dir=made", "--token-auth-file=tokens.csv"]).await;
    plane.server_authority = std::fs::read_to_string(plane.path("made/apiserver.crt")).unwrap();
    assert_eq!(who_is(&plane.bearer("secret")).await.unwrap()["username"], Value::from("grace"));
    for flags in
        [&["--cert-dir=made"][..], &["--tls-cert-file=made/apiserver.crt", "--tls-private-key-file=made/apiserver.key"]]
    {
        server.end_with(Signal::TERM);
        server = plane.start_api_server(flags).await;
        assert_eq!(status_of(&plane.admin(), SECRETS).await, 200);
    }
    plane.clients = coracle_pki::Authority::generate("clients").unwrap();
    assert_eq!(status_of(&plane.admin(), SECRETS).await, 401);
}
