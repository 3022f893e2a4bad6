//! Requests made by hand, and the server's log.

use std::{cell::RefCell, io, sync::Once};

use base64::{Engine, engine::general_purpose::STANDARD};
use coracle_bootstrap::MachineKey;
use coracle_client::{Api, Patch, ResourceType};
use coracle_pki::PrivateKey;
use coracle_transport::{Authenticator, Pool};
use http::{HeaderMap, Request};
use serde_json::{Value, json};

use crate::support::{Replica, Site};

pub const API_VERSION: &str = "bootstrap.kops.k8s.io/v1alpha1";

thread_local! {
    /// A test's servers all run on its thread.
    static LOG: RefCell<String> = RefCell::default();
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.push_str(&String::from_utf8_lossy(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What has been logged since the last call.
pub fn take_log() -> String {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| tracing_subscriber::fmt().with_writer(|| ThreadLog).init());
    LOG.take()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// What was logged meanwhile.
    pub log: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn certificate(&self, name: &str) -> String {
        self.json()["Certs"][name].as_str().unwrap().into()
    }

    /// The client is told nothing, and the log has the reason.
    #[track_caller]
    pub fn is_denied(&self, reason: &str) {
        assert_eq!((self.status, self.text.as_str()), (403, "Forbidden\n"), "{self:?}");
        assert!(self.log.contains(reason), "{reason:?} is not in {:?}", self.log);
    }
}

pub async fn send(pool: &Pool, method: &str, path: &str, header: Option<&str>, body: &str) -> Answer {
    take_log();
    let request = header.into_iter().fold(Request::builder(), |request, text| request.header("authorization", text));
    let request = request.method(method).uri(path).body(body.to_owned().into()).unwrap();
    let (head, mut body) = pool.send(request).await.unwrap().into_parts();
    let text = String::from_utf8(body.read(1 << 20).await.unwrap().unwrap().into()).unwrap();
    Answer { status: head.status.as_u16(), headers: head.headers, text, log: take_log() }
}

pub async fn post(server: &Replica, header: &str, body: &str) -> Answer {
    send(&server.pool(None), "POST", "/bootstrap", Some(header), body).await
}

pub async fn join(server: &Replica, proof: &dyn Authenticator, body: &str) -> Answer {
    post(server, &header(proof, body).await, body).await
}

pub async fn header(proof: &dyn Authenticator, body: &str) -> String {
    proof.authorization(body.as_bytes()).await.unwrap()
}

pub fn new_key() -> PrivateKey {
    PrivateKey::generate().unwrap()
}

/// A request for these certificates, all for one key.
pub fn asking(key: &PrivateKey, names: &[&str]) -> Value {
    let certs: serde_json::Map<_, _> =
        names.iter().map(|name| ((*name).into(), key.public().to_pem().into())).collect();
    json!({"apiVersion": API_VERSION, "certs": certs, "keypairIDs": null})
}

/// A request for a new key's kubelet certificate.
pub fn fresh_body() -> String {
    asking(&new_key(), &["kubelet"]).to_string()
}

pub fn signer(site: &Site, node: &str, key: &PrivateKey) -> MachineKey {
    MachineKey::new(node.parse().unwrap(), PrivateKey::from_pem(key.to_pem().as_bytes()).unwrap(), site.clock.clone())
}

pub async fn enroll(site: &Site, node: &str) -> PrivateKey {
    let key = new_key();
    MachineKey::enroll(site.client(), &node.parse().unwrap(), &key.public(), &[], false).await.unwrap();
    key
}

pub fn secrets(site: &Site) -> Api<Value> {
    site.client().dynamic(&ResourceType::namespaced("v1", "Secret", "secrets")).within("kube-system").reading()
}

/// Sets or removes an entry of a token's Secret.
pub async fn edit_token(site: &Site, id: &str, key: &str, text: Option<&str>) {
    let patch = Patch::merge(json!({"data": {key: text.map(|text| STANDARD.encode(text))}}));
    secrets(site).patch(&format!("bootstrap-token-{id}"), patch).await.unwrap();
}
