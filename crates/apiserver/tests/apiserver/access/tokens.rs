//! The tokens of service accounts.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use coracle_apiserver::{ApiServer, Options};
use coracle_store::Folder;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};

use super::*;

const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
const TOKEN: &str = "/api/v1/namespaces/default/serviceaccounts/robot/token";
const REVIEWS: &str = "/apis/authentication.k8s.io/v1/tokenreviews";

async fn with_robot(configure: impl FnOnce(&mut Options)) -> Api {
    let api = Api::start_with(configure).await;
    api.create(ACCOUNTS, named("robot")).await;
    api
}

async fn issue(api: &Api, spec: Value) -> String {
    api.create(TOKEN, json!({"spec": spec})).await["status"]["token"].as_str().unwrap().into()
}

async fn works(api: &Api, token: &str) -> bool {
    let reply = api.get("/api").with_token(token).await;
    assert!(matches!(reply.code, 200 | 401), "{reply:?}");
    reply.code == 200
}

fn claims(token: &str) -> Value {
    serde_json::from_slice(&BASE64.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

fn lifetime(token: &str) -> i64 {
    claims(token)["exp"].as_i64().unwrap() - claims(token)["iat"].as_i64().unwrap()
}

fn robots_pod() -> Value {
    pod("a").with(json!({"spec": {"serviceAccountName": "robot", "nodeName": "one"}}))
}

#[tokio::test]
async fn a_token_ends_with_its_account_and_with_what_it_is_bound_to() {
    let api = with_robot(|_| {}).await;
    let secrets = "/api/v1/namespaces/default/secrets";
    for (kind, path, object) in
        [("Pod", PODS, robots_pod()), ("Secret", secrets, named("a")), ("Node", "/api/v1/nodes", named("a"))]
    {
        api.create(path, object.clone()).await;
        let token = issue(&api, json!({"boundObjectRef": {"kind": kind, "name": "a"}})).await;
        assert!(works(&api, &token).await, "{kind}");
        api.delete(format!("{path}/a")).query("gracePeriodSeconds", 0).await.ok();
        assert!(!works(&api, &token).await, "{kind}");
        api.create(path, object).await;
        assert!(!works(&api, &token).await, "{kind}");
    }
    let token = issue(&api, json!({})).await;
    assert!(works(&api, &token).await);
    api.delete(format!("{ACCOUNTS}/robot")).await.ok();
    api.create(ACCOUNTS, named("robot")).await;
    assert!(!works(&api, &token).await);
}

#[tokio::test]
async fn the_token_of_a_pod_says_where_it_runs() {
    let api = with_robot(|_| {}).await;
    api.create(PODS, robots_pod()).await;
    let token = issue(&api, json!({"expirationSeconds": 3607, "boundObjectRef": {"kind": "Pod", "name": "a"}})).await;
    let extra =
        json!({"authentication.kubernetes.io/pod-name": ["a"], "authentication.kubernetes.io/node-name": ["one"]});
    let user = user_of(api.post(WHO_AM_I, json!({})).with_token(&token).await);
    assert_has(&user, json!({"username": "system:serviceaccount:default:robot", "extra": extra}));
    assert_eq!([lifetime(&token), lifetime(&issue(&api, json!({})).await)], [365 * 24 * 3600, 3600]);
}

#[tokio::test]
async fn a_request_for_an_impossible_token_is_refused() {
    let api = with_robot(|_| {}).await;
    api.create(PODS, pod("a").with(json!({"spec": {"serviceAccountName": "default"}}))).await;
    api.create("/api/v1/nodes", named("a")).await;
    for seconds in [599, (1 << 32) + 1, i64::MAX] {
        api.post(TOKEN, json!({"spec": {"expirationSeconds": seconds}})).await.invalid(&["spec.expirationSeconds"]);
    }
    for (kind, uid, code) in [("Pod", "", 400), ("ConfigMap", "", 400), ("Secret", "", 404), ("Node", "other", 409)] {
        api.post(TOKEN, json!({"spec": {"boundObjectRef": {"kind": kind, "name": "a", "uid": uid}}}))
            .await
            .expect(code);
    }
    api.post(TOKEN, named("other")).await.invalid(&["metadata.name"]);
    api.post(format!("{ACCOUNTS}/absent/token"), json!({})).await.refused(404, "NotFound");
}

#[tokio::test]
async fn a_token_is_good_for_its_audiences_only() {
    let api = with_robot(|options| options.authentication.audiences = vec!["api".into()]).await;
    let (own, foreign) = (issue(&api, json!({})).await, issue(&api, json!({"audiences": ["vault"]})).await);
    assert!(works(&api, &own).await && !works(&api, &foreign).await);
    for (token, asked, granted) in [
        (&own, json!([]), json!(["api"])),
        (&own, json!(["vault"]), Value::Null),
        (&foreign, json!(["other", "vault"]), json!(["vault"])),
        (&foreign, json!([]), Value::Null),
    ] {
        let status = api.create(REVIEWS, json!({"spec": {"token": token, "audiences": asked}})).await["status"].take();
        assert_eq!(
            (status["authenticated"] == true, status["error"].is_null()),
            (granted.is_array(), granted.is_array())
        );
        assert_eq!(status["audiences"], granted);
    }
}

#[tokio::test]
async fn the_published_key_verifies_a_token() {
    let api = with_robot(|options| options.authentication.issuer = "https://id.example".into()).await;
    let token = issue(&api, json!({})).await;
    let configuration = api.get("/.well-known/openid-configuration").with_token(&token).await.ok();
    assert_has(
        &configuration,
        json!({"issuer": claims(&token)["iss"], "jwks_uri": "https://id.example/openid/v1/jwks"}),
    );
    let key = api.get("/openid/v1/jwks").with_token(&token).await.ok()["keys"][0].take();
    let [x, y] = ["x", "y"].map(|coordinate| BASE64.decode(key[coordinate].as_str().unwrap()).unwrap());
    let (signed, signature) = token.rsplit_once('.').unwrap();
    let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, [vec![4], x, y].concat());
    key.verify(signed.as_bytes(), &BASE64.decode(signature).unwrap()).unwrap();
}

#[tokio::test]
async fn the_key_in_the_folder_keeps_tokens_good_until_they_expire() {
    let directory = tempfile::tempdir().unwrap();
    let (folder, path) = (Folder::lock(directory.path()).unwrap(), directory.path().join("sa.key"));
    let configure = |options: &mut Options| options.folder = Some(folder.clone());
    let token = issue(&with_robot(configure).await, json!({})).await;
    let api = Api::start_with(configure).await;
    assert!(works(&api, &token).await);

    let resign =
        |key: &coracle_pki::TokenKey, change| key.sign(claims(&token).with(change).to_string().as_bytes()).unwrap();
    let key = coracle_pki::TokenKey::from_pem(&std::fs::read_to_string(&path).unwrap()).unwrap();
    assert!(works(&api, &resign(&key, json!({}))).await);
    assert!(!works(&api, &resign(&coracle_pki::TokenKey::generate().unwrap(), json!({}))).await);
    for change in [json!({"exp": 1}), json!({"nbf": 1_i64 << 40}), json!({"iss": "other"})] {
        assert!(!works(&api, &resign(&key, change.clone())).await, "{change}");
    }

    drop(api);
    std::fs::write(&path, "damaged").unwrap();
    let mut options = Options::default();
    configure(&mut options);
    assert!(ApiServer::start(options).await.err().unwrap().to_string().contains("sa.key"));
}
