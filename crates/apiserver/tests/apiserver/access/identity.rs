//! Certificates, static tokens, anonymity and impersonation.

use coracle_apiserver::Authentication;

use super::*;

#[tokio::test]
async fn a_certificate_names_its_user_and_outranks_a_token() {
    let (api, mut params) = (Api::start().await, rcgen::CertificateParams::default());
    params.distinguished_name.push(rcgen::DnType::CommonName, "ada");
    params.distinguished_name.push(rcgen::DnType::OrganizationName, "poets");
    let certificate = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
    let request = api.post(WHO_AM_I, json!({})).with_token("guess").by(Peer::Trusted(certificate.der().to_vec()));
    let user = user_of(request.await);
    assert_has(&user, json!({"username": "ada", "groups": ["poets", "system:authenticated"]}));
    let id = user["extra"]["authentication.kubernetes.io/credential-id"][0].as_str().unwrap();
    assert_eq!(id.strip_prefix("X509SHA256=").map(str::len), Some(64));
}

#[tokio::test]
async fn anonymous_access_can_be_turned_off() {
    for (anonymous, code) in [(true, 200), (false, 401)] {
        let api = Api::start_with(|options| options.authentication.anonymous = anonymous).await;
        api.get("/version").by(Peer::Anonymous).await.expect(code);
        api.get("/version").by(Peer::Anonymous).header("authorization", "Basic eDp5").await.expect(code);
    }
}

#[tokio::test]
async fn a_token_file_is_read_however_an_editor_saved_it() {
    let text = "first,ada,1,\"poets,engineers\"\r\n\r\n\"se,\"\"cond\",bob,2\r\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.as_bytes().to_vec(), format!("\u{feff}{text}").into_bytes(), utf16] {
        let api = Api::start_with(|options| options.authentication.set_token_file(&content).unwrap()).await;
        let who_has = async |token| user_of(api.post(WHO_AM_I, json!({})).with_token(token).await);
        let groups = ["poets", "engineers", "system:authenticated"];
        assert_eq!(who_has("first").await, json!({"username": "ada", "uid": "1", "groups": groups}));
        assert_eq!(who_has("se,\"cond").await["username"], "bob");
        api.get("/version").with_token("firs").await.refused(401, "Unauthorized");
    }
}

#[test]
fn a_token_shows_in_neither_errors_nor_debug_output() {
    let mut authentication = Authentication::default();
    for line in ["hidden,ada", "hidden,ada,1,\"open", "hid\"den,ada,1", "\"hidden\"x,ada,1"] {
        let error = authentication.set_token_file(format!("a,b,c\n{line}\nhidden,c,3").as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with("line 2 ") && !format!("{error:?}").contains("hid"), "{error}");
    }
    authentication.set_token_file(b"hidden,ada,1").unwrap();
    assert!(!format!("{authentication:?}").contains("hidden"));
}

#[tokio::test]
async fn an_impersonated_user_has_only_their_own_rights() {
    let api = Api::start().await;
    denial(api.get(CONFIG_MAPS).by_ann().await);
    api.get(CONFIG_MAPS).by_ann().header("impersonate-group", "system:masters").await.ok();
    api.get(CONFIG_MAPS).header("impersonate-group", "system:masters").await.expect(500);
    let robot = api.post(WHO_AM_I, json!({})).header("impersonate-user", "system:serviceaccount:shop:robot");
    let groups = ["system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"];
    assert_eq!(user_of(robot.await)["groups"], json!(groups));
    denial(api.get("/api").header("impersonate-user", "system:anonymous").await);
}

#[tokio::test]
async fn each_part_of_an_impersonation_needs_its_own_permission() {
    let api = Api::start_with(|options| options.authentication.set_token_file(b"secret,ann,1").unwrap()).await;
    let as_bob = || {
        let request = api.post(WHO_AM_I, json!({})).with_token("secret").header("impersonate-user", "bob");
        request.header("impersonate-group", "ops").header("impersonate-extra-a%2fb", "c").header("impersonate-uid", "7")
    };
    let other = "authentication.k8s.io";
    for (group, resource, name) in
        [("", "users", "bob"), ("", "groups", "ops"), (other, "userextras/a/b", "c"), (other, "uids", "7")]
    {
        assert!(denial(as_bob().await).contains(&format!("cannot impersonate resource {resource:?}")));
        grant(&api, CLUSTER_BINDINGS, &[rule("impersonate", group, resource).with(json!({"resourceNames": [name]}))])
            .await;
    }
    let bob =
        json!({"username": "bob", "uid": "7", "groups": ["ops", "system:authenticated"], "extra": {"a/b": ["c"]}});
    assert_eq!(user_of(as_bob().await), bob);
    denial(as_bob().header("impersonate-group", "system:masters").await);
}
