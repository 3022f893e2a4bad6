//! Who the server takes a client for.

use coracle_client::{
    Client,
    config::{Impersonation, Material},
};
use k8s_openapi::api::{authentication::v1::SelfSubjectReview, core::v1::ServiceAccount};
use serde_json::{Value, json};

use crate::support::{Lab, value};

async fn who_is(client: &Client) -> Value {
    client.all::<SelfSubjectReview>().reading().create(&json!({})).await.unwrap()["status"]["userInfo"].take()
}

#[tokio::test]
async fn apply_tracks_who_owns_a_field() {
    let lab = Lab::new().await;
    let intent = |value: &str| json!({"metadata": {"name": "shared"}, "data": {"value": value}});
    assert_eq!(value(&lab.maps.apply("first", &intent("1")).await.unwrap()), "1");
    let error = lab.maps.apply("second", &intent("2")).await.unwrap_err();
    assert!(error.is_conflict() && error.has_cause("FieldManagerConflict"), "{error:?}");
    let taken = lab.maps.apply("second", &intent("2")).force().await.unwrap();
    assert_eq!(value(&taken), "2");
    assert_eq!(
        Vec::from_iter(taken.metadata.managed_fields.unwrap().into_iter().flat_map(|it| it.manager)),
        ["second"]
    );
}

#[tokio::test]
async fn a_token_signs_in_its_service_account() {
    let lab = Lab::new().await;
    let accounts = lab.client.namespaced::<ServiceAccount>(&lab.namespace).reading::<Value>();
    accounts.create(&json!({"metadata": {"name": "robot"}})).await.unwrap();
    let request =
        json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": {"name": "robot"}});
    let issued = accounts.subresource("token").create(&request).await.unwrap();

    let (mut config, path) = (lab.config.clone(), lab.folder().join("token"));
    (config.certificate, config.token) = (None, Some(Material::File(path.clone())));
    std::fs::write(&path, "stale").unwrap();
    let client = Client::new(config).unwrap();
    assert!(client.all::<ServiceAccount>().list().await.unwrap_err().is_unauthorized());
    std::fs::write(&path, issued["status"]["token"].as_str().unwrap()).unwrap();
    assert_eq!(who_is(&client).await["username"], format!("system:serviceaccount:{}:robot", lab.namespace));
    assert!(client.all::<ServiceAccount>().list().await.unwrap_err().is_forbidden());
}

#[tokio::test]
async fn impersonation_changes_the_user() {
    let lab = Lab::new().await;
    let (mut config, mut ada) = (lab.config.clone(), Impersonation::new("ada", &["poets", "engineers"]));
    ada.uid = Some("1815".into());
    ada.extra.insert("example.com/scopes".into(), vec!["read".into(), "write".into()]);
    config.impersonate = Some(ada);
    let expected = json!({
        "username": "ada", "uid": "1815", "groups": ["poets", "engineers", "system:authenticated"],
        "extra": {"example.com/scopes": ["read", "write"]},
    });
    assert_eq!(who_is(&Client::new(config).unwrap()).await, expected);
}
