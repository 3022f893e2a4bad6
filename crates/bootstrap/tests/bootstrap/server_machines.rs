//! Machine keys.

use std::time::{Duration, UNIX_EPOCH};

use base64::{Engine, engine::general_purpose::STANDARD};
use coracle_bootstrap::{Error, MachineKey};
use coracle_pki::{PrivateKey, PublicKey};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::{server_support::*, server_tokens::hold_spending, support::Site};

/// As kOps has them, with no nonce.
fn claims(site: &Site, key: &PrivateKey, body: &str) -> Value {
    json!({
        "instance": "one",
        "keyID": key.public().to_pem(),
        "requestHash": STANDARD.encode(digest(&SHA256, body.as_bytes())),
        "timestamp": site.clock.now().duration_since(UNIX_EPOCH).unwrap().as_secs(),
        "audience": "kops.k8s.io/node-bootstrap",
    })
}

fn signed(key: &PrivateKey, claims: &Value) -> String {
    let data = claims.to_string();
    let token =
        json!({"signature": STANDARD.encode(key.sign(data.as_bytes()).unwrap()), "data": STANDARD.encode(data)});
    format!("x-pki-tpm {}", STANDARD.encode(token.to_string()))
}

#[tokio::test]
async fn a_proof_binds_the_machine_the_body_the_audience_and_the_time() {
    let site = Site::start().await;
    let (key, neighbour, body) = (enroll(&site, "one").await, enroll(&site, "two").await, fresh_body());
    let good = claims(&site, &key, &body);
    let now = good["timestamp"].as_i64().unwrap();
    for (field, value, reason) in [
        ("audience", json!("another"), "is for another audience"),
        ("timestamp", json!(now - 301), "from the server's clock"),
        ("timestamp", json!(now + 400), "from the server's clock"),
        ("timestamp", json!(i64::MIN), "from the server's clock"),
        ("instance", json!("stranger"), "is from no enrolled machine"),
        ("instance", json!("two"), "is not signed by the enrolled key"),
        ("instance", json!("../one"), "is malformed"),
    ] {
        let mut changed = good.clone();
        changed[field] = value;
        post(&site.server, &signed(&key, &changed), &body).await.is_denied(reason);
    }
    post(&site.server, &signed(&key, &good), &format!("{body} ")).await.is_denied("is for another body");
    let borrowed = signed(&neighbour, &claims(&site, &neighbour, &body));
    post(&site.server, &borrowed, &body).await.is_denied("is not signed by the enrolled key");
    post(&site.server, "x-pki-tpm !", &body).await.is_denied("is malformed");
    post(&site.server, &signed(&key, &good), &body).await.certificate("kubelet");
}

#[tokio::test]
async fn a_replay_is_refused_at_every_replica_but_a_retry_is_not() {
    let site = Site::start().await;
    let (other, key, body) = (site.replica().await, enroll(&site, "one").await, fresh_body());
    let claims = claims(&site, &key, &body);
    let first = signed(&key, &claims);
    post(&site.server, &first, &body).await.json();
    MachineKey::enroll(site.client(), &"one".parse().unwrap(), &key.public(), &[], false).await.unwrap();
    for server in [&site.server, &other] {
        post(server, &first, &body).await.is_denied("is a replay");
        // Another signature of the same data.
        post(server, &signed(&key, &claims), &body).await.is_denied("is a replay");
        join(server, &signer(&site, "one", &key), &body).await.json();
    }
    site.clock.advance(Duration::from_secs(301));
    post(&other, &first, &body).await.is_denied("from the server's clock");
}

#[tokio::test]
async fn of_one_request_at_two_replicas_at_once_only_one_is_answered() {
    let site = Site::start().await;
    let (other, key, body) = (site.replica().await, enroll(&site, "one").await, fresh_body());
    let (proof, held) = (header(&signer(&site, "one", &key), &body).await, hold_spending(&site));
    let overtake = async {
        held.hit().await;
        let answer = post(&other, &proof, &body).await;
        held.remove();
        answer
    };
    let (slow, quick) = tokio::join!(post(&site.server, &proof, &body), overtake);
    assert_eq!(quick.status, 200);
    slow.is_denied("is a replay");
}

#[tokio::test]
async fn an_enrolment_is_replaced_only_on_purpose_and_can_be_removed() {
    let site = Site::start().await;
    let name = [&*"a".repeat(63); 3].join(".") + "." + &"a".repeat(61);
    let (old, new, node) = (enroll(&site, &name).await, new_key(), name.parse().unwrap());
    let enroll = async |key: PublicKey, replace| MachineKey::enroll(site.client(), &node, &key, &[], replace).await;
    assert!(matches!(enroll(new.public(), false).await, Err(Error::AlreadyEnrolled(_))));
    let ed25519 =
        format!("-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA{}=\n-----END PUBLIC KEY-----\n", "A".repeat(43));
    let unusable = enroll(PublicKey::from_pem(ed25519.as_bytes()).unwrap(), true).await;
    assert!(unusable.unwrap_err().to_string().contains("must be ECDSA"));

    enroll(new.public(), true).await.unwrap();
    join(&site.server, &signer(&site, &name, &old), &fresh_body()).await.is_denied("is not signed by");
    join(&site.server, &signer(&site, &name, &new), &fresh_body()).await.json();
    assert!(MachineKey::remove(site.client(), &node).await.unwrap());
    assert!(!MachineKey::remove(site.client(), &node).await.unwrap());
    join(&site.server, &signer(&site, &name, &new), &fresh_body()).await.is_denied("no enrolled machine");
}
