//! What a join and a renewal give.

use std::{collections::BTreeSet, time::Duration};

use coracle_bootstrap::JoinToken;
use coracle_pki::{Certificate, PrivateKey};
use coracle_transport::Identity;
use serde_json::{Value, json};
use x509_parser::{extensions::GeneralName, pem::parse_x509_pem};

use crate::{server_support::*, support::Site};

const HOUR: Duration = Duration::from_secs(3600);

/// The subject, the use and the alternative names.
fn describe(certificate: &str) -> String {
    let block = parse_x509_pem(certificate.as_bytes()).unwrap().1;
    let parsed = block.parse_x509().unwrap();
    let usage = parsed.extended_key_usage().unwrap().unwrap().value;
    assert!(!parsed.is_ca() && usage.client_auth != usage.server_auth);
    let names = parsed.subject_alternative_name().unwrap().into_iter().flat_map(|names| &names.value.general_names);
    let names = names.map(|name| match name {
        GeneralName::DNSName(name) => format!(" {name}"),
        GeneralName::IPAddress(bytes) => format!(" {bytes:?}"),
        other => panic!("{other}"),
    });
    format!("{}: {}{}", parsed.subject(), if usage.client_auth { "client" } else { "server" }, String::from_iter(names))
}

async fn renew(site: &Site, certificate: &str, key: &PrivateKey, body: &str) -> Answer {
    let identity = Identity::from_pem(certificate.as_bytes(), key.to_pem().as_bytes()).unwrap();
    send(&site.server.pool(Some(identity)), "POST", "/renew", None, body).await
}

#[tokio::test]
async fn names_come_from_the_proof_and_never_from_the_request() {
    let site =
        Site::with(|options| (options.kube_proxy, options.node_config) = (true, Some("maxPods: 9".into()))).await;
    let hosts = ["one.example.com".into(), "192.0.2.1".into()];
    let token = JoinToken::create(site.client(), &"one".parse().unwrap(), &hosts, site.clock.now() + HOUR).await;
    let key = new_key();
    let mut request = asking(&key, &["kubelet", "kube-proxy"]);
    // A certificate serves as a key, and brings a subject and names with it.
    let foreign = site.authority.issue_server("two", &["two.example.com".into()]).unwrap();
    request["certs"]["kubelet-server"] = foreign.certificate.into();
    request["certs"]["kube-proxy"] = key.public().to_pem().replace("PUBLIC", "RSA PUBLIC").into();
    request["keypairIDs"] = json!({"kubernetes-ca": site.server.published.pin});
    (request["nodeName"], request["hosts"], request["includeNodeConfig"]) = (json!("two"), json!(["two"]), json!(true));

    let joined = join(&site.server, &token.unwrap(), &request.to_string()).await;
    let renewed = renew(&site, &joined.certificate("kubelet"), &key, &request.to_string()).await;
    for answer in [joined, renewed] {
        assert_eq!(describe(&answer.certificate("kubelet")), "CN=system:node:one, O=system:nodes: client");
        assert_eq!(describe(&answer.certificate("kube-proxy")), "CN=system:kube-proxy: client");
        assert_eq!(
            describe(&answer.certificate("kubelet-server")),
            "CN=one: server one one.example.com [192, 0, 2, 1]"
        );
        let config: Value =
            serde_json::from_str(answer.json()["nodeConfig"]["nodeupConfig"].as_str().unwrap()).unwrap();
        let expected = json!({
            "version": 1, "nodeName": "one", "server": site.cluster.url(), "extra": "maxPods: 9",
            "certificateAuthority": site.server.published.authority,
        });
        assert_eq!(config, expected);
    }
}

#[tokio::test]
async fn lifetimes_are_spread_by_name() {
    let site = Site::start().await;
    let mut extra_hours = Vec::new();
    for node in ["a", "b", "c", "node-1", "node-2", "node-3"] {
        let certificate = join(&site.server, &site.token(node).await, &fresh_body()).await.certificate("kubelet");
        let validity = Certificate::from_pem(certificate.as_bytes()).unwrap().validity;
        assert!(validity.start + 48 * HOUR <= site.clock.now() && site.clock.now() < validity.start + 49 * HOUR);
        extra_hours.push(validity.end.duration_since(validity.start).unwrap().as_secs() / 3600 - 48 - 455 * 24);
    }
    // The published FNV-1 hash of "a".
    assert_eq!(extra_hours[0], 0x050c_5d7e % 720);
    assert!(extra_hours.iter().all(|hours| *hours < 720) && BTreeSet::from_iter(&extra_hours).len() == 6);
}

#[tokio::test]
async fn a_ready_node_or_a_bad_request_gets_nothing_and_spends_nothing() {
    let site = Site::start().await;
    let (token, key) = (site.token("one").await, new_key());
    site.register("one", true).await;
    let taken = join(&site.server, &token, &fresh_body()).await;
    assert_eq!((taken.status, taken.text.as_str()), (409, "Conflict\n"));
    assert!(taken.log.contains("its Node is Ready"));

    site.register("one", false).await;
    let with = |field: &str, value: Value| {
        let mut request = asking(&key, &["kubelet"]);
        request[field] = value;
        request.to_string()
    };
    for (body, reason) in [
        ("{".into(), "not a request in JSON"),
        (with("apiVersion", json!("v1")), "apiVersion must be"),
        (with("certs", json!({"kubelet": "key"})), "cannot use kubelet's key"),
        (with("keypairIDs", json!({"kubernetes-ca": "1"})), "keypairIDs must be"),
        (asking(&key, &["kubelet", "kube-proxy"]).to_string(), "does not issue kube-proxy's"),
        (asking(&key, &["kubelet", "admin"]).to_string(), "a certificate is kubelet"),
        (asking(&key, &["kubelet-server"]).to_string(), "must include kubelet"),
    ] {
        let answer = join(&site.server, &token, &body).await;
        assert!(answer.status == 400 && answer.text.contains(reason) && answer.log.contains(reason), "{answer:?}");
    }
    join(&site.server, &token, &fresh_body()).await.certificate("kubelet");
}

#[tokio::test]
async fn only_a_nodes_current_certificate_renews() {
    let site = Site::with(|options| options.lifetime = HOUR).await;
    let (token, old, new, body) = (site.token("one").await, new_key(), new_key(), fresh_body());
    let joined = join(&site.server, &token, &asking(&old, &["kubelet", "kubelet-server"]).to_string()).await;
    let anonymous = send(&site.server.pool(None), "POST", "/renew", Some(&header(&token, "").await), &body).await;
    anonymous.is_denied("no certificate");
    renew(&site, &joined.certificate("kubelet-server"), &old, &body).await.is_denied("renewal refused");
    for (user, reason) in [("admin", "is not a node"), ("system:node:one", "another key")] {
        let other = site.authority.issue_client(user, Some("system:nodes")).unwrap();
        let key = PrivateKey::from_pem(other.key.as_bytes()).unwrap();
        renew(&site, &other.certificate, &key, &body).await.is_denied(reason);
    }

    site.register("one", true).await;
    let again = asking(&new, &["kubelet"]).to_string();
    let renewed = renew(&site, &joined.certificate("kubelet"), &old, &again).await.certificate("kubelet");
    assert!(renew(&site, &renewed, &new, &again).await.log.contains("renewal granted"));
    renew(&site, &joined.certificate("kubelet"), &old, &body).await.is_denied("another key");
    site.clock.advance(2 * HOUR);
    renew(&site, &renewed, &new, &body).await.is_denied("has expired");
}
