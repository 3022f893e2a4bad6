//! Plain JSON requests to an API server. Coracle's own client is left out, so that its faults cannot hide the server's.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use coracle_transport::{Body, BoxError, ClientTls, Dialer, Identity, Pool, Trust};
use http::{
    Method, Request, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kubeconfig::Kubeconfig;

pub const JSON: &str = "application/json";

pub struct Api(Pool);

impl Api {
    pub fn new(config: &Kubeconfig) -> Result<Self> {
        let identity = Identity::from_pem(config.user.certificate.as_bytes(), config.user.key.as_bytes())?;
        let tls = ClientTls::new(Trust::Authorities(config.authority.as_bytes()), Some(identity))?;
        Ok(Self(Pool::new(Dialer::new(config.server.parse()?, tls))))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, JSON, Vec::new()).await?.json(StatusCode::OK)
    }

    /// The body as it was sent, in the given media type.
    pub async fn download(&self, path: &str, media_type: &str) -> Result<Bytes> {
        self.send(Method::GET, path, media_type, Vec::new()).await?.body(StatusCode::OK)
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        let reply = self.send(Method::GET, path, JSON, Vec::new()).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(false) } else { reply.body(StatusCode::OK).map(|_| true) }
    }

    pub async fn create<T: DeserializeOwned>(&self, collection: &str, object: &Value) -> Result<T> {
        self.send(Method::POST, collection, JSON, serde_json::to_vec(object)?).await?.json(StatusCode::CREATED)
    }

    pub async fn patch<T: DeserializeOwned>(&self, path: &str, media_type: &str, patch: &Value) -> Result<T> {
        self.exchange(Method::PATCH, path, [JSON, media_type], serde_json::to_vec(patch)?).await?.json(StatusCode::OK)
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.send(Method::DELETE, path, JSON, Vec::new()).await?.body(StatusCode::OK).map(drop)
    }

    /// The body of a success, given the media types to accept and to send.
    pub async fn call(&self, method: Method, path: &str, media_types: [&str; 2], body: Vec<u8>) -> Result<Bytes> {
        let expected = if method == Method::POST { StatusCode::CREATED } else { StatusCode::OK };
        self.exchange(method, path, media_types, body).await?.body(expected)
    }

    /// The body of a watch, still to be read.
    pub async fn open(&self, path: &str, media_type: &str) -> Result<Body> {
        let request = Request::get(path).header(ACCEPT, media_type).body(Body::default())?;
        let response = self.0.send(request).await.map_err(|cause| anyhow!("GET {path}: {cause}"))?;
        ensure!(response.status() == StatusCode::OK, "GET {path}: {}", response.status());
        Ok(response.into_body())
    }

    /// The status and the body, whatever they are. A `PATCH` is a merge patch.
    pub async fn attempt(&self, method: Method, path: &str, body: String) -> Result<(StatusCode, Value)> {
        let reply = self.send(method, path, JSON, body.into()).await?;
        Ok((reply.status, reply.json(reply.status)?))
    }

    async fn send(&self, method: Method, path: &str, accept: &str, body: Vec<u8>) -> Result<Reply> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        self.exchange(method, path, [accept, content_type], body).await
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        [accept, content_type]: [&str; 2],
        body: Vec<u8>,
    ) -> Result<Reply> {
        let request = format!("{method} {path}");
        let mut head = Request::builder().method(method).uri(path).header(ACCEPT, accept);
        if !body.is_empty() {
            head = head.header(CONTENT_TYPE, content_type);
        }
        let exchange = async {
            let mut response = self.0.send(head.body(body.into())?).await?;
            let body = response.body_mut().read(usize::MAX).await?.ok_or("the reply is too long")?;
            Ok::<_, BoxError>((response.status(), body))
        };
        let (status, body) = exchange.await.map_err(|cause| anyhow!("{request}: {cause}"))?;
        Ok(Reply { request, status, body })
    }
}

struct Reply {
    request: String,
    status: StatusCode,
    body: Bytes,
}

impl Reply {
    fn body(&self, expected: StatusCode) -> Result<Bytes> {
        let Self { request, status, body } = self;
        ensure!(*status == expected, "{request}: {status}, not {expected}: {:.500}", String::from_utf8_lossy(body));
        Ok(body.clone())
    }

    fn json<T: DeserializeOwned>(&self, expected: StatusCode) -> Result<T> {
        serde_json::from_slice(&self.body(expected)?).with_context(|| format!("{}: unexpected reply", self.request))
    }
}
