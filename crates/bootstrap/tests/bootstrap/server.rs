//! The server's start, its routes, its limits, and verifiers from outside.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use coracle_bootstrap::{Attempt, Options, Published, Refusal, Server, Verified, Verifier};
use coracle_cluster::testing::{
    TestCluster,
    controls::{Fault, Requests},
};
use coracle_pki::{Authority, Certificate, Credentials};
use coracle_transport::Identity;
use futures_util::future::{BoxFuture, join_all};

use crate::{server_support::*, support::Site};

/// Knows one instance, whose document is good once.
struct Cloud(&'static str, Arc<AtomicBool>);

impl Verifier for Cloud {
    fn scheme(&self) -> &str {
        self.0
    }

    fn verify<'a>(&'a self, attempt: &'a Attempt<'a>) -> BoxFuture<'a, Result<Verified, Refusal>> {
        let used = self.1.clone();
        let spend = async move {
            if used.swap(true, Ordering::Relaxed) { Err(Refusal::Denied("used before".into())) } else { Ok(()) }
        };
        Box::pin(async move {
            match attempt.proof {
                "i-1" if attempt.client.ip().is_loopback() => Ok(Verified::new("vm".parse().unwrap()).spent_by(spend)),
                "outage" => Err(Refusal::Unavailable("the cloud is down".into())),
                _ => Err(Refusal::Denied("no such\ninstance".into())),
            }
        })
    }
}

#[tokio::test]
async fn a_verifier_can_be_added_from_outside() {
    let site = Site::with(|options| options.verifiers.push(Arc::new(Cloud("x-cloud", Arc::default())))).await;
    let body = fresh_body();
    post(&site.server, "x-cloud i-2", &body).await.is_denied(r"no such\ninstance");
    let outage = post(&site.server, "x-cloud outage", &body).await;
    assert_eq!((outage.status, outage.text.as_str()), (503, "Service Unavailable\n"));
    assert!(outage.log.contains("the cloud is down"));
    assert_eq!(post(&site.server, "x-cloud i-1", "{}").await.status, 400);
    let certificate = post(&site.server, "x-cloud i-1", &body).await.certificate("kubelet");
    assert_eq!(Certificate::from_pem(certificate.as_bytes()).unwrap().subject.user, "system:node:vm");
    post(&site.server, "x-cloud i-1", &body).await.is_denied("used before");
}

#[tokio::test]
async fn the_last_server_to_start_publishes_its_addresses_and_never_a_private_key() {
    let cluster = TestCluster::start().await.unwrap();
    assert_eq!(Published::read(cluster.client()).await.unwrap(), None);
    let Credentials { certificate, key } = Authority::generate("test").unwrap().credentials().clone();
    let combined = Arc::new(Authority::load(Credentials { certificate: format!("{key}{certificate}"), key }).unwrap());
    for (address, kube_proxy) in [("a.test:1", true), ("[::1]:2", false)] {
        let mut options = Options::new(([127, 0, 0, 1], 0).into(), cluster.url());
        (options.addresses, options.kube_proxy) = (vec![address.into()], kube_proxy);
        let server = Server::bind(cluster.client().clone(), combined.clone(), options).await.unwrap();
        let read = Published::read(cluster.client()).await.unwrap().unwrap();
        assert_eq!(&read, server.published());
        assert_eq!((read.addresses, read.kube_proxy), (vec![address.to_owned()], kube_proxy));
        assert_eq!(read.authority, certificate);
        assert_eq!(read.pin, Certificate::from_pem(certificate.as_bytes()).unwrap().key.pin());
    }
}

#[tokio::test]
async fn options_that_cannot_work_are_refused_before_anything_is_published() {
    let site = Site::start().await;
    let refused = async |adjust: &dyn Fn(&mut Options), reason: &str| {
        let mut options = Options::new(([127, 0, 0, 1], 0).into(), site.cluster.url());
        adjust(&mut options);
        let error = Server::bind(site.client().clone(), site.authority.clone(), options).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    };
    refused(&|options| options.listen = site.server.address, "cannot listen on").await;
    refused(&|options| options.addresses = vec!["0.0.0.0".into()], "nodes cannot dial").await;
    refused(&|options| options.api_server = "http://localhost".into(), "must look like https://").await;
    refused(&|options| options.api_authority = Some("text".into()), "not a certificate").await;
    refused(&|options| options.lifetime = Duration::MAX, "lifetime must be").await;
    refused(&|options| options.control_plane_names = vec!["a b".into()], "cannot name the control plane").await;
    refused(&|options| options.verifiers = vec![Arc::new(Cloud("X-PKI-TPM", Arc::default()))], "of its own").await;
    assert_eq!(Published::read(site.client()).await.unwrap().unwrap(), site.server.published);
}

#[tokio::test]
async fn anyone_may_ask_for_the_authority_and_the_health() {
    let site = Site::start().await;
    let pool = site.server.pool(None);
    assert_eq!(send(&pool, "GET", "/ca.crt", None, "").await.text, site.authority.credentials().certificate);
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/bootstrap", 405), ("/renew", 405), ("/", 404)] {
        assert_eq!(send(&pool, "GET", path, None, "").await.status, status, "{path}");
    }
}

#[tokio::test]
async fn bodies_and_failed_attempts_are_limited_but_a_joined_node_still_renews() {
    let site = Site::start().await;
    let (key, token) = (new_key(), site.token("two").await);
    let body = asking(&key, &["kubelet"]).to_string();
    let certificate = join(&site.server, &site.token("one").await, &body).await.certificate("kubelet");
    assert_eq!(join(&site.server, &token, &(body.clone() + &" ".repeat(32 << 10))).await.status, 413);

    let pool = site.server.pool(None);
    let mut answers = Vec::new();
    for _ in 0..60 {
        answers.push(send(&pool, "POST", "/bootstrap", Some("wrong"), &body).await);
    }
    assert!(answers[..29].iter().all(|answer| answer.status == 403));
    assert_eq!(answers.iter().find(|answer| answer.status == 429).unwrap().headers["retry-after"], "2");
    let node = site.server.pool(Some(Identity::from_pem(certificate.as_bytes(), key.to_pem().as_bytes()).unwrap()));
    send(&node, "POST", "/renew", None, &body).await.json();
    site.clock.advance(Duration::from_secs(2));
    join(&site.server, &token, &body).await.json();
}

#[tokio::test]
async fn neither_good_joins_nor_an_outage_count_against_an_address() {
    let site = Site::start().await;
    let mut nodes = Vec::new();
    for index in 0..100 {
        nodes.push((header(&site.token(&format!("node-{index}")).await, "").await, fresh_body()));
    }
    let pool = site.server.pool(None);
    let all = async |status| {
        let answers = join_all(nodes.iter().map(|(proof, body)| send(&pool, "POST", "/bootstrap", Some(proof), body)));
        answers.await.iter().for_each(|answer| assert_eq!(answer.status, status));
    };
    let outage = site.cluster.controls().inject(Fault::error(403).on(Requests::all().verb("get").resource("secrets")));
    all(503).await;
    outage.remove();
    all(200).await;
}
