//! Calling a webhook, for admission or for conversion.

use std::{collections::HashMap, str::FromStr, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_schema::{json, names, text::printable};
use coracle_transport::{Body, ClientTls, Dialer, Pool, Trust};
use http::{
    Request, Uri,
    header::{ACCEPT, CONTENT_TYPE, USER_AGENT},
    uri::Authority,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;

use crate::{Server, object::Json};

const MAX_REPLY_BYTES: usize = 256 << 20;
const MAX_POOLS: usize = 200;

/// Where a Service that serves webhooks can be reached, since no Pod runs here: `NAMESPACE/NAME=HOST:PORT`.
#[derive(Clone, Debug)]
pub struct ServiceRoute {
    namespace: String,
    name: String,
    address: Authority,
}

/// Text that is not a [`ServiceRoute`].
#[derive(Debug, thiserror::Error)]
#[error("a route must look like NAMESPACE/NAME=HOST:PORT, such as system/webhook=127.0.0.1:9443")]
#[non_exhaustive]
pub struct InvalidRoute;

impl FromStr for ServiceRoute {
    type Err = InvalidRoute;

    fn from_str(text: &str) -> Result<Self, InvalidRoute> {
        let (service, address) = text.split_once('=').ok_or(InvalidRoute)?;
        let (namespace, name) = service.split_once('/').ok_or(InvalidRoute)?;
        let address: Authority = address.parse().map_err(|_| InvalidRoute)?;
        let is_named = [namespace, name].iter().all(|label| names::dns_label(label).is_empty());
        let is_address = address.port().is_some() && !address.host().is_empty() && !address.as_str().contains('@');
        (is_named && is_address)
            .then(|| Self { namespace: namespace.into(), name: name.into(), address })
            .ok_or(InvalidRoute)
    }
}

#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<Peer, Pool>>);

/// An address, a server name and a `caBundle`.
type Peer = (Authority, Option<String>, String);

/// Posts `body` to where a `WebhookClientConfig` says, and returns the JSON of the reply.
pub(crate) async fn call(server: &Server, config: &Value, body: &Value, limit: Duration) -> Result<Value, String> {
    let (address, server_name, path) = locate(server, config)?;
    let url = format!("https://{address}{}?timeout={}s", cleaned(&path), limit.as_secs());
    let pool = server.webhooks.pool(address, server_name, config["caBundle"].text())?;
    let exchange = async {
        let request =
            Request::post(&url).header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json, */*");
        let request = request.header(USER_AGENT, "kube-apiserver-admission").body(Body::from(body.to_string()))?;
        let (head, mut body) = pool.send(request).await?.into_parts();
        let bytes = body.read(MAX_REPLY_BYTES).await?.ok_or("the reply exceeds 256 MiB")?;
        if !head.status.is_success() {
            let text = String::from_utf8_lossy(&bytes[..bytes.len().min(512)]);
            return Err(format!("it answered {}: {}", head.status, printable(text.trim())).into());
        }
        Ok::<_, coracle_transport::BoxError>(
            json::parse(&bytes).map_err(|cause| format!("the reply is not JSON: {cause}"))?.value,
        )
    };
    let outcome = timeout(limit, exchange).await.unwrap_or_else(|_| Err("context deadline exceeded".into()));
    outcome.map_err(|cause| format!("Post {url:?}: {cause}"))
}

/// The address, the name that its certificate must have, and the path. A Service's cluster IP is never dialled.
fn locate(server: &Server, config: &Value) -> Result<(Authority, Option<String>, String), String> {
    if let Some(url) = config["url"].as_str() {
        let parsed = url.parse::<Uri>().ok().filter(|parsed| parsed.scheme_str() == Some("https"));
        let found = parsed.and_then(|parsed| Some((parsed.authority()?.clone(), None, parsed.path().into())));
        return found.ok_or_else(|| format!("{url:?} is not an https URL"));
    }
    let [namespace, name, path] = ["namespace", "name", "path"].map(|field| config["service"][field].text());
    let route = server.options.service_routes.iter().rfind(|route| route.namespace == namespace && route.name == name);
    let route = route.ok_or_else(|| {
        format!("no Pod runs here to serve the Service {namespace}/{name}; say where it is with --service-route {namespace}/{name}=HOST:PORT")
    })?;
    Ok((route.address.clone(), Some(format!("{name}.{namespace}.svc")), path.into()))
}

/// Kubernetes calls a path without its empty, `.` and `..` segments. envtest relies on that: its paths start with `//`.
fn cleaned(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    format!("/{}", segments.join("/"))
}

impl Connections {
    fn pool(&self, address: Authority, server_name: Option<String>, bundle: &str) -> Result<Pool, String> {
        let key = (address, server_name, bundle.to_owned());
        if let Some(pool) = self.0.lock().get(&key) {
            return Ok(pool.clone());
        }
        let pem = BASE64_STANDARD.decode(bundle).map_err(|cause| format!("the caBundle is not base64: {cause}"))?;
        let tls = ClientTls::new(if pem.is_empty() { Trust::System } else { Trust::Authorities(&pem) }, None);
        let tls = tls.map_err(|cause| format!("unable to load root certificates: {cause}"))?;
        let mut dialer =
            Dialer::new(format!("https://{}", key.0).parse().map_err(|_| "the address is malformed")?, tls);
        dialer.server_name.clone_from(&key.1);
        let mut pools = self.0.lock();
        if pools.len() >= MAX_POOLS {
            pools.clear();
        }
        Ok(pools.entry(key).or_insert_with(|| Pool::new(dialer)).clone())
    }
}
