//! Who may renew and listen.

use std::time::Duration;

use coracle_bootstrap::{
    JoinToken,
    hosts::{HostStream, StreamError},
};
use coracle_client::{Api, Patch, ResourceType};
use coracle_cluster::testing::wait_for;
use coracle_pki::{Credentials, PrivateKey};
use coracle_transport::{Authenticator, CallError, Identity, Pool};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::support::{Replica, Site};

pub const PATIENCE: Duration = Duration::from_secs(20);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The holder of a kubelet's certificate.
pub struct Kubelet(Identity);

impl Kubelet {
    pub fn holding(credentials: &Credentials) -> Self {
        Self(Identity::from_pem(credentials.certificate.as_bytes(), credentials.key.as_bytes()).unwrap())
    }

    pub async fn join(site: &Site, node: &str) -> Self {
        Self::join_with(&site.server, &site.token(node).await, &PrivateKey::generate().unwrap()).await.unwrap()
    }

    async fn join_with(server: &Replica, token: &JoinToken, key: &PrivateKey) -> Result<Self, u16> {
        Self::ask(server.pool(None), "/bootstrap", Some(token), key).await
    }

    async fn renew(&self, server: &Replica) -> Result<Self, u16> {
        Self::ask(self.pool(server), "/renew", None, &PrivateKey::generate().unwrap()).await
    }

    async fn ask(pool: Pool, path: &str, proof: Option<&dyn Authenticator>, key: &PrivateKey) -> Result<Self, u16> {
        let certs = json!({"kubelet": key.public().to_pem()});
        let request = json!({"apiVersion": "bootstrap.kops.k8s.io/v1alpha1", "certs": certs});
        match pool.call::<_, Value>(path, &request, proof, PATIENCE).await {
            Ok(reply) => {
                let certificate = reply["Certs"]["kubelet"].as_str().unwrap().into();
                Ok(Self::holding(&Credentials { certificate, key: key.to_pem() }))
            }
            Err(CallError::Status { code, .. }) => Err(code.as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub fn pool(&self, server: &Replica) -> Pool {
        server.pool(Some(self.0.clone()))
    }

    async fn listen(&self, server: &Replica) -> HostStream {
        let mut stream = HostStream::open(&self.pool(server), "").await.unwrap();
        assert!(stream.next().await.unwrap().is_snapshot);
        stream
    }

    async fn assert_shut_out(&self, server: &Replica) {
        assert_eq!(self.renew(server).await.err(), Some(403));
        // A replica whose caches are behind opens it, and ends it as they catch up.
        match HostStream::open(&self.pool(server), "").await {
            Ok(stream) => assert_revoked(stream).await,
            Err(error) => assert!(matches!(error, StreamError::Refused(_)), "{error}"),
        }
    }
}

pub async fn end_of(mut stream: HostStream) -> StreamError {
    let end = async {
        loop {
            if let Err(error) = stream.next().await {
                return error;
            }
        }
    };
    timeout(PATIENCE, end).await.expect("the stream should end")
}

async fn assert_revoked(stream: HostStream) {
    let error = end_of(stream).await;
    assert!(matches!(error, StreamError::Refused(_)), "{error}");
}

fn config_maps(site: &Site) -> Api<Value> {
    let maps = ResourceType::namespaced("v1", "ConfigMap", "configmaps");
    site.client().dynamic(&maps).within("kube-system").reading()
}

/// The only record, once it has `field`.
pub async fn record_with(site: &Site, field: &str) -> Value {
    let records = config_maps(site).list().labels("coracle.dev/member").await.unwrap();
    let [record] = &records.items[..] else { panic!("{records:?}") };
    let has_field = |record: &Value| record["data"]["member"].as_str().unwrap().contains(&format!("\"{field}\":"));
    wait_for(&config_maps(site), record["metadata"]["name"].as_str().unwrap()).until(has_field).await.unwrap()
}

#[tokio::test]
async fn a_node_renews_and_listens_before_its_node_exists_and_not_after_it_is_deleted() {
    let site = Site::start().await;
    let other = site.replica().await;
    let (kubelet, bystander) = (Kubelet::join(&site, "one").await, Kubelet::join(&site, "two").await);
    let kubelet = kubelet.renew(&other).await.unwrap();
    let streams = [kubelet.listen(&site.server).await, kubelet.listen(&other).await];

    site.register("one", true).await;
    site.nodes().delete("one").await.unwrap();
    join_all(streams.map(assert_revoked)).await;
    for server in [&site.server, &other] {
        kubelet.assert_shut_out(server).await;
    }
    bystander.renew(&other).await.unwrap().listen(&site.server).await;
}

#[tokio::test]
async fn a_revocation_outlasts_a_restart_and_a_new_node_of_that_name_until_the_next_join() {
    let site = Site::start().await;
    let kubelet = Kubelet::join(&site, "one").await;
    site.register("one", true).await;
    site.nodes().delete("one").await.unwrap();
    record_with(&site, "revokedAt").await;
    site.register("one", false).await;
    let restarted = site.replica().await;
    kubelet.assert_shut_out(&restarted).await;

    let successor = Kubelet::join(&site, "one").await;
    successor.renew(&restarted).await.unwrap().listen(&restarted).await;
    kubelet.assert_shut_out(&restarted).await;
}

#[tokio::test]
async fn a_node_that_is_deleted_while_no_server_runs_is_revoked() {
    for is_made_again in [false, true] {
        let mut site = Site::start().await;
        let kubelet = Kubelet::join(&site, "one").await;
        site.register("one", true).await;
        record_with(&site, "nodeUID").await;
        // Standing in for no server at all: one that serves another cluster.
        let elsewhere = Site::start().await;
        std::mem::replace(&mut site.server, elsewhere.server).stop().await;

        site.nodes().delete("one").await.unwrap();
        if is_made_again {
            site.register("one", true).await;
        }
        kubelet.assert_shut_out(&site.replica().await).await;
    }
}

#[tokio::test]
async fn a_finalizer_does_not_put_off_revocation() {
    let site = Site::start().await;
    let kubelet = Kubelet::join(&site, "one").await;
    site.register("one", false).await;
    site.nodes().patch("one", Patch::merge(json!({"metadata": {"finalizers": ["example.com/stay"]}}))).await.unwrap();
    let stream = kubelet.listen(&site.server).await;
    site.nodes().delete("one").await.unwrap();
    assert_revoked(stream).await;
    kubelet.assert_shut_out(&site.server).await;

    let again = Kubelet::join_with(&site.server, &site.token("one").await, &PrivateKey::generate().unwrap()).await;
    assert_eq!(again.err(), Some(409));
}

#[tokio::test]
async fn a_new_join_shuts_out_the_earlier_one() {
    let site = Site::start().await;
    let earlier = Kubelet::join(&site, "one").await;
    let stream = earlier.listen(&site.server).await;
    let later = Kubelet::join(&site, "one").await;
    assert_revoked(stream).await;
    earlier.assert_shut_out(&site.server).await;
    later.listen(&site.server).await;
}

#[tokio::test]
async fn an_old_key_lasts_until_the_new_one_is_first_used() {
    let site = Site::start().await;
    let other = site.replica().await;
    let old = Kubelet::join(&site, "one").await;
    let lost = old.renew(&site.server).await.unwrap();
    let new = old.renew(&other).await.unwrap();
    lost.assert_shut_out(&other).await;
    let stream = old.listen(&site.server).await;

    new.listen(&other).await;
    assert_revoked(stream).await;
    old.assert_shut_out(&site.server).await;
}

#[tokio::test]
async fn sending_a_join_again_undoes_no_revocation_but_a_new_token_does() {
    let site = Site::start().await;
    let (token, key) = (site.token("one").await, PrivateKey::generate().unwrap());
    site.register("one", false).await;
    Kubelet::join_with(&site.server, &token, &key).await.unwrap();
    let kubelet = Kubelet::join_with(&site.server, &token, &key).await.unwrap();
    site.nodes().delete("one").await.unwrap();
    assert_eq!(Kubelet::join_with(&site.server, &token, &key).await.err(), Some(403));
    kubelet.assert_shut_out(&site.server).await;

    let again = Kubelet::join_with(&site.server, &site.token("one").await, &key).await.unwrap();
    again.renew(&site.server).await.unwrap();
}

#[tokio::test]
async fn sending_a_join_again_undoes_no_later_join() {
    let site = Site::start().await;
    let (token, key) = (site.token("one").await, PrivateKey::generate().unwrap());
    let first = Kubelet::join_with(&site.server, &token, &key).await.unwrap();
    for _ in 0..2 {
        let later = Kubelet::join(&site, "one").await;
        assert_eq!(Kubelet::join_with(&site.server, &token, &key).await.err(), Some(403));
        assert_eq!(first.renew(&site.server).await.err(), Some(403));
        later.renew(&site.server).await.unwrap();
    }
}

#[tokio::test]
async fn a_stream_ends_when_its_certificate_expires() {
    let site = Site::with(|options| options.lifetime = DAY).await;
    let kubelet = Kubelet::join(&site, "one").await;
    let stream = kubelet.listen(&site.server).await;
    site.clock.advance(2 * DAY);
    assert_revoked(stream).await;
    kubelet.assert_shut_out(&site.server).await;
}

#[tokio::test]
async fn a_revoked_record_is_removed_after_a_month() {
    let site = Site::start().await;
    let kubelet = Kubelet::join(&site, "one").await;
    site.register("one", true).await;
    site.nodes().delete("one").await.unwrap();
    let record = record_with(&site, "revokedAt").await;
    site.clock.advance(31 * DAY);
    let restarted = site.replica().await;
    wait_for(&config_maps(&site), record["metadata"]["name"].as_str().unwrap()).gone().await.unwrap();
    kubelet.assert_shut_out(&restarted).await;
}

#[tokio::test]
async fn a_record_of_a_later_version_is_neither_believed_nor_overwritten() {
    let site = Site::start().await;
    let kubelet = Kubelet::join(&site, "one").await;
    let record = record_with(&site, "key").await;
    let later = Patch::merge(json!({"data": {"version": "2"}}));
    config_maps(&site).patch(record["metadata"]["name"].as_str().unwrap(), later).await.unwrap();
    assert_eq!(kubelet.renew(&site.server).await.err(), Some(503));
    let again = Kubelet::join_with(&site.server, &site.token("one").await, &PrivateKey::generate().unwrap()).await;
    assert_eq!(again.err(), Some(503));
}

#[tokio::test]
async fn the_longest_name_has_a_record() {
    let site = Site::start().await;
    let name = ["a".repeat(63), "b".repeat(63), "c".repeat(63), "d".repeat(61)].join(".");
    Kubelet::join(&site, &name).await.renew(&site.server).await.unwrap().listen(&site.server).await;
}
