//! CertificateSigningRequests, and who may answer them.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

const GROUP: &str = "certificates.k8s.io";
const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

fn request(signer: &str, group: &str) -> Value {
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::OrganizationName, group);
    let pem = params.serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    let spec = json!({"request": BASE64_STANDARD.encode(pem), "signerName": signer, "usages": ["client auth"]});
    named("a").with(json!({"spec": spec}))
}

fn write<'a>(api: &'a Api, part: &str, status: Value) -> Request<'a> {
    api.patch(format!("{REQUESTS}/a/{part}"), json!({"status": status}))
}

fn conditions(types: &[&str]) -> Value {
    json!({"conditions": Vec::from_iter(types.iter().map(|name| json!({"type": name, "status": "True"})))})
}

fn certificate() -> Value {
    let authority = coracle_pki::Authority::generate("ca").unwrap();
    json!({"certificate": BASE64_STANDARD.encode(&authority.credentials().certificate)})
}

#[tokio::test]
async fn a_request_is_checked_and_then_never_changes() {
    let (api, valid) = (Api::start().await, request("example.com/a", "poets"));
    api.post(REQUESTS, named("a")).await.invalid(&["spec.request", "spec.usages", "spec.signerName"]);
    let bad = json!({"spec": {"usages": ["x", "any", "any"], "expirationSeconds": 599}});
    api.post(REQUESTS, valid.with(bad)).await.invalid(&["spec.usages[0]", "spec.usages[2]", "spec.expirationSeconds"]);
    for signer in ["a", "a/b", "A.b/c", "a.b/", "a.b/c/d", "kubernetes.io/legacy-unknown"] {
        api.post(REQUESTS, request(signer, "poets")).await.invalid(&["spec.signerName"]);
    }
    denial(api.post(REQUESTS, request("kubernetes.io/kube-apiserver-client", "system:masters")).await);

    let claims = json!({"spec": {"username": "other", "uid": "1", "expirationSeconds": 4000}, "status": conditions(&["Approved"])});
    let created = api.create(REQUESTS, valid.with(claims)).await;
    assert_has(&created, json!({"spec": {"username": "test", "uid": null}, "status": {"conditions": null}}));
    let patched = api.patch(format!("{REQUESTS}/a"), json!({"spec": {"signerName": "example.com/b"}})).await.ok();
    assert_eq!(patched["spec"], created["spec"]);
    assert_eq!(api.get(REQUESTS).query("fieldSelector", "spec.signerName=example.com/a").await.names(), ["a"]);
    let row = api.get(REQUESTS).view("Table").await.ok()["rows"][0]["cells"].take();
    assert_eq!(row.as_array().unwrap()[2..], ["example.com/a", "test", "66m", "Pending"]);
}

#[tokio::test]
async fn a_verdict_and_a_certificate_are_each_written_once_through_their_own_path() {
    let api = Api::start().await;
    api.create(REQUESTS, request("example.com/a", "poets")).await;
    write(&api, "status", conditions(&["Approved"])).await.invalid(&["status.conditions"]);
    write(&api, "approval", conditions(&["Approved", "Denied"])).await.invalid(&["status.conditions"]);
    let approved = write(&api, "approval", conditions(&["Approved"]).with(certificate())).await.ok()["status"].take();
    assert!(approved["certificate"].is_null() && approved["conditions"][0]["lastTransitionTime"].is_string());
    write(&api, "approval", conditions(&[])).await.invalid(&["status.conditions"]);
    let reworded = json!({"conditions": [{"type": "Approved", "status": "False"}]});
    assert_eq!(write(&api, "status", reworded).await.ok()["status"], approved);
    write(&api, "status", json!({"certificate": "eA=="})).await.invalid(&["status.certificate"]);
    write(&api, "status", certificate()).await.ok();
    write(&api, "status", certificate()).await.invalid(&["status.certificate"]);
}

#[tokio::test]
async fn approving_and_signing_need_a_right_to_the_signer() {
    let api = Api::start().await;
    api.create(REQUESTS, request("example.com/a", "poets")).await;
    let for_signer = |verb, name| rule(verb, GROUP, "signers").with(json!({"resourceNames": [name]}));
    grant(&api, CLUSTER_BINDINGS, &[rule("patch", GROUP, "*/approval */status"), for_signer("*", "example.com/b")])
        .await;
    for (verb, signer, part, status) in [
        ("approve", "example.com/a", "approval", conditions(&["Approved"])),
        ("sign", "example.com/*", "status", certificate()),
    ] {
        assert!(denial(write(&api, part, status.clone()).by_ann().await).contains(&format!("not permitted to {verb}")));
        grant(&api, CLUSTER_BINDINGS, &[for_signer(verb, signer)]).await;
        write(&api, part, status).by_ann().await.ok();
    }
}
