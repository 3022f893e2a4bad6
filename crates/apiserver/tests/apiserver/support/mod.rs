//! A server for each test, and a short way to talk to it.
//!
//! ```ignore
//! let api = Api::start().await;
//! api.post(CONFIG_MAPS, named("a")).await.expect(201);
//! api.post(CONFIG_MAPS, named("a")).await.refused(409, "AlreadyExists");
//! assert_has(&api.get(config_map("a")).await.ok(), json!({"metadata": {"name": "a"}}));
//! ```

pub mod hook;
mod objects;
mod reply;
mod request;

use std::{fmt::Display, time::Duration};

use coracle_apiserver::{ApiServer, Caller, Options};
use http::Method;
pub use objects::*;
pub use reply::{Reply, Watch, assert_has};
pub use request::Request;
use serde_json::{Value, json};

pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

pub struct Api {
    pub server: ApiServer,
}

impl Api {
    pub async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    pub async fn start_with(configure: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        configure(&mut options);
        Self { server: ApiServer::start(options).await.unwrap() }
    }

    /// A request from an administrator. Awaiting it sends it.
    pub fn request(&self, method: Method, path: impl Display) -> Request<'_> {
        Request::new(&self.server, Caller::administrator("test"), method, &path.to_string())
    }

    pub fn get(&self, path: impl Display) -> Request<'_> {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: impl Display, object: Value) -> Request<'_> {
        self.request(Method::POST, path).json(object)
    }

    pub fn put(&self, path: impl Display, object: Value) -> Request<'_> {
        self.request(Method::PUT, path).json(object)
    }

    /// A merge patch.
    pub fn patch(&self, path: impl Display, patch: Value) -> Request<'_> {
        self.patch_as(MERGE_PATCH, path, patch)
    }

    pub fn patch_as(&self, media_type: &str, path: impl Display, patch: Value) -> Request<'_> {
        self.request(Method::PATCH, path).body(media_type, patch.to_string())
    }

    pub fn delete(&self, path: impl Display) -> Request<'_> {
        self.request(Method::DELETE, path)
    }

    pub async fn create(&self, path: impl Display, object: Value) -> Value {
        self.post(path, object).await.expect(201)
    }

    pub async fn exists(&self, path: impl Display) -> bool {
        let reply = self.get(path).await;
        assert!(matches!(reply.code, 200 | 404), "{reply:?}");
        reply.code == 200
    }

    /// Clears `metadata.finalizers`.
    pub async fn release(&self, path: impl Display) -> Value {
        self.patch(path, json!({"metadata": {"finalizers": null}})).await.ok()
    }

    /// Watches a collection from now on, without events for what is already there.
    pub async fn watch_changes(&self, collection: &str) -> Watch {
        let list = self.get(collection).await.ok();
        self.get(collection).query("resourceVersion", version(&list)).watch().await
    }
}

/// Fails a test that would otherwise hang.
async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("the server kept the test waiting")
}
