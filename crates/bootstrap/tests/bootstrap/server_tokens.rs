//! Join tokens.

use std::time::Duration;

use coracle_bootstrap::JoinToken;
use coracle_cluster::testing::controls::{Fault, Injected, Requests};
use coracle_pki::Certificate;
use serde_json::json;

use crate::{server_support::*, support::Site};

#[tokio::test]
async fn a_wrong_expired_or_spent_token_is_refused_and_only_the_log_says_why() {
    let site = Site::start().await;
    let (token, late, body) = (site.token("one").await, site.token("two").await, fresh_body());
    let secret = token.reveal().split_off(7);
    let refused = async |header: String, reason: &str| {
        let answer = post(&site.server, &header, &fresh_body()).await;
        answer.is_denied(reason);
        assert!(!answer.log.contains(&secret[1..]), "{}", answer.log);
    };
    let other = if secret.starts_with('a') { 'b' } else { 'a' };
    refused(format!("x-coracle-join-token {}.{other}{}", token.id(), &secret[1..]), "the wrong secret").await;
    refused(format!("x-coracle-join-token 000000.{secret}"), "the token 000000 does not exist").await;
    refused(format!("x-coracle-join-token {secret}.{}", token.id()), "is malformed").await;
    refused(format!("Bearer {}", token.reveal()), "no verifier knows").await;
    refused(format!("{} x", token.reveal()), "no verifier knows").await;
    send(&site.server.pool(None), "POST", "/bootstrap", None, &body).await.is_denied("no Authorization header");

    let granted = join(&site.server, &token, &body).await;
    assert!(granted.log.contains("join granted") && granted.log.contains(r#"node="one""#), "{granted:?}");
    assert!(!granted.log.contains(&secret) && !format!("{token:?}").contains(&secret));
    refused(header(&token, "").await, "is spent").await;
    site.clock.advance(Duration::from_secs(3600));
    join(&site.server, &late, &body).await.is_denied("has expired");
    join(&site.server, &token, &body).await.is_denied("has expired");
}

#[tokio::test]
async fn only_a_secret_that_was_made_for_a_join_will_do() {
    let site = Site::start().await;
    for (key, text, reason) in [
        ("coracle-join-version", None, "is a general bootstrap token"),
        ("usage-bootstrap-authentication", Some("true"), "is a general bootstrap token"),
        ("coracle-join-version", Some("2"), "does not know"),
        ("coracle-join-node", Some("a\nb"), "names no node"),
        ("coracle-join-hosts", Some("*.example.com"), "cannot be used"),
        ("coracle-join-spent-by", Some(""), "is spent"),
        ("expiration", None, "has expired"),
        ("expiration", Some("tomorrow"), "has expired"),
        ("token-secret", None, "the wrong secret"),
        ("token-id", Some("000000"), "another type or id"),
    ] {
        let token = site.token("one").await;
        edit_token(&site, token.id(), key, text).await;
        join(&site.server, &token, &fresh_body()).await.is_denied(reason);
    }
}

#[tokio::test]
async fn a_retry_succeeds_with_exactly_the_same_keys() {
    let site = Site::start().await;
    let (token, key) = (site.token("one").await, new_key());
    let configuration = json!({"apiVersion": API_VERSION, "certs": null, "includeNodeConfig": true}).to_string();
    assert!(join(&site.server, &token, &configuration).await.json().get("Certs").is_none());

    // The token is spent, but the server never hears so.
    let body = asking(&key, &["kubelet"]).to_string();
    site.cluster.controls().inject(Fault::lost_reply().on(Requests::all().verb("patch").resource("secrets")).times(1));
    assert_eq!(join(&site.server, &token, &body).await.status, 503);
    for server in [&site.server, &site.replica().await] {
        let certificate = join(server, &token, &body).await.certificate("kubelet");
        assert_eq!(Certificate::from_pem(certificate.as_bytes()).unwrap().key, key.public());
    }
    let mut more = asking(&key, &["kubelet"]);
    more["certs"]["kubelet-server"] = new_key().public().to_pem().into();
    join(&site.server, &token, &more.to_string()).await.is_denied("is spent");
    join(&site.server, &token, &configuration).await.is_denied("is spent");
}

/// Holds back the next write to a Secret until the fault is removed.
pub fn hold_spending(site: &Site) -> Injected {
    let spending = Requests::all().verb("patch").resource("secrets");
    site.cluster.controls().inject(Fault::delay(Duration::from_secs(60)).on(spending).times(1))
}

#[tokio::test]
async fn two_joins_with_one_token_at_two_replicas_yield_one_identity() {
    let site = Site::start().await;
    let (other, token, bodies) = (site.replica().await, site.token("one").await, [fresh_body(), fresh_body()]);
    let held = hold_spending(&site);
    let overtake = async {
        held.hit().await;
        let answer = join(&other, &token, &bodies[1]).await;
        held.remove();
        answer
    };
    let (slow, quick) = tokio::join!(join(&site.server, &token, &bodies[0]), overtake);
    assert_eq!(quick.status, 200);
    slow.is_denied("is spent");
}

#[tokio::test]
async fn a_token_that_is_withdrawn_during_a_join_yields_nothing() {
    let site = Site::start().await;
    let (token, body, held) = (site.token("one").await, fresh_body(), hold_spending(&site));
    let withdraw = async {
        held.hit().await;
        secrets(&site).delete(&format!("bootstrap-token-{}", token.id())).await.unwrap();
        held.remove();
    };
    tokio::join!(join(&site.server, &token, &body), withdraw).0.is_denied("was deleted during the join");
}

#[tokio::test]
async fn a_join_takes_four_requests_and_finds_its_token_without_a_list() {
    let site = Site::start().await;
    let (token, controls) = (site.token("one").await, site.cluster.controls());
    controls.clear_requests();
    join(&site.server, &token, &fresh_body()).await.json();
    let requests = controls.requests(&Requests::all().user("admin"));
    let made: Vec<_> = (requests.iter().filter(|request| request.verb != "watch"))
        .map(|request| format!("{} {}", request.verb, request.resource))
        .collect();
    assert_eq!(made, ["get secrets", "list nodes", "patch secrets", "create configmaps"]);
    let lookups = controls.requests(&Requests::all().user("admin").resource("secrets"));
    assert!(lookups.iter().all(|request| request.name == format!("bootstrap-token-{}", token.id())));
}

#[tokio::test]
async fn no_token_outlasts_the_record_of_a_revocation() {
    let (site, node) = (Site::start().await, "one".parse().unwrap());
    let after = |hours: u64| site.clock.now() + Duration::from_secs(hours * 3600);
    JoinToken::create(site.client(), &node, &[], after(720)).await.unwrap();
    let made = JoinToken::create(site.client(), &node, &[], after(721)).await;
    assert!(made.unwrap_err().to_string().contains("up to 720h"));
}

#[tokio::test]
async fn no_node_gets_a_name_of_the_api_server() {
    let site = Site::start().await;
    for name in ["control-plane.internal", "kubernetes.default", "kubernetes.default.svc.cluster.local"] {
        for (node, host, entry) in [(name, "one", "coracle-join-node"), ("one", name, "coracle-join-hosts")] {
            let made = JoinToken::create(site.client(), &node.parse().unwrap(), &[host.into()], site.clock.now()).await;
            assert!(made.unwrap_err().to_string().contains("names the API server"));
            let token = site.token("one").await;
            edit_token(&site, token.id(), entry, Some(name)).await;
            join(&site.server, &token, &fresh_body()).await.is_denied("names the API server");
        }
    }
}

#[tokio::test]
async fn a_token_is_not_made_for_hosts_that_no_certificate_should_have() {
    let site = Site::start().await;
    for host in ["*.example.com", "a,b", "a b", ""] {
        let made = JoinToken::create(site.client(), &"one".parse().unwrap(), &[host.into()], site.clock.now()).await;
        assert!(made.unwrap_err().to_string().contains("neither an IP address"));
    }
}
