//! A webhook, served in HTTPS on loopback.

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::Authority;
use coracle_transport::{Body, Identity, ServerTls};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

/// It stops when dropped. Its certificate is also good for the Service `hooks/hook`.
pub struct Hook {
    pub address: SocketAddr,
    pub ca_bundle: String,
    /// A bundle of only the certificate that it presents.
    pub own_bundle: String,
    heard: Arc<Mutex<Vec<Value>>>,
    paths: Arc<Mutex<Vec<String>>>,
    _stop: DropGuard,
}

impl Hook {
    /// `answer` gets the body of each request. If it returns a string, that text is sent as it is.
    pub async fn start<F>(answer: impl Fn(Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Value> + Send,
    {
        let authority = Authority::generate("hooks").unwrap();
        let issued = authority.issue_server("hook", &["127.0.0.1".into(), "hook.hooks.svc".into()]).unwrap();
        let (identity, pem) = (
            Identity::from_pem(issued.certificate.as_bytes(), issued.key.as_bytes()),
            &authority.credentials().certificate,
        );
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, heard, stop) =
            (listener.local_addr().unwrap(), Arc::<Mutex<Vec<Value>>>::default(), CancellationToken::new());
        let paths = Arc::<Mutex<Vec<String>>>::default();
        let shared = Arc::new((answer, heard.clone(), paths.clone()));
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let shared = shared.clone();
            async move {
                shared.2.lock().push(request.uri().path().into());
                let body: Value =
                    serde_json::from_slice(&request.into_body().read(usize::MAX).await.unwrap().unwrap()).unwrap();
                shared.1.lock().push(body["request"].clone());
                let reply = shared.0(body).await;
                Ok::<_, Infallible>(http::Response::new(Body::from(
                    reply.as_str().map_or_else(|| reply.to_string(), String::from),
                )))
            }
        });
        let tls = ServerTls::new(identity.unwrap(), pem.as_bytes()).unwrap();
        tokio::spawn(coracle_transport::serve(listener, tls, move |_| service.clone(), stop.clone()));
        let [ca_bundle, own_bundle] = [pem, &issued.certificate].map(|pem| BASE64_STANDARD.encode(pem));
        Self { address, ca_bundle, own_bundle, heard, paths, _stop: stop.drop_guard() }
    }

    pub fn client_config(&self) -> Value {
        json!({"url": format!("https://{}/hook", self.address), "caBundle": self.ca_bundle})
    }

    /// The path of each call so far.
    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().clone()
    }

    /// The `request` of each review so far.
    pub fn heard(&self) -> Vec<Value> {
        self.heard.lock().clone()
    }
}
