//! What happens to a namespace at its beginning and at its end.

mod conditions;
pub(crate) mod deletion;
pub(crate) mod furnishing;

use coracle_client::{Api, Client, ResourceType};
use coracle_runtime::{Informer, Manager};
use serde_json::Value;

fn api(client: &Client) -> Api<Value> {
    client.dynamic(&ResourceType::cluster_scoped("v1", "Namespace", "namespaces")).reading()
}

/// Whole objects, since they are written back and a newer server's fields must survive that. Namespaces are few.
fn informer(manager: &Manager) -> Informer<Value> {
    manager.informers().watch(&api(manager.informers().client())).start()
}

fn name_of(namespace: &Value) -> &str {
    namespace["metadata"]["name"].as_str().unwrap_or_default()
}

fn marked_at(namespace: &Value) -> Option<&str> {
    namespace["metadata"]["deletionTimestamp"].as_str()
}
