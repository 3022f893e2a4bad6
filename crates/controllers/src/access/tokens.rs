//! Fills the Secrets of the type `kubernetes.io/service-account-token`, and deletes those whose account is gone.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_client::{Client, Patch, ResourceType, Result};
use coracle_runtime::{Manager, Next};
use serde_json::{Value, json};

use super::{secrets, text, unless_stale};

const ACCOUNT_NAME: &str = "/metadata/annotations/kubernetes.io~1service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";
/// The most that a TokenRequest allows, 136 years. The token ends with its Secret.
const LIFETIME_SECONDS: u64 = 1 << 32;

fn accounts() -> ResourceType {
    ResourceType::namespaced("v1", "ServiceAccount", "serviceaccounts")
}

pub(crate) fn register(manager: &mut Manager, name: &str, authority: &str) {
    let (informers, authority) = (manager.informers(), Arc::<str>::from(BASE64_STANDARD.encode(authority)));
    let secrets = informers.watch(&informers.client().dynamic(&secrets()).reading::<Value>());
    let secrets = secrets.fields("type=kubernetes.io/service-account-token").start();
    let accounts = informers.watch(&informers.client().dynamic(&accounts()).metadata().reading::<Value>());
    let accounts = accounts.transform(|account| account_key(&account, "/metadata/name")).start();
    let by_account = secrets.index(|secret| [account_key(secret, ACCOUNT_NAME)]);
    let controller = manager.controller_of(name, &secrets).watches(&accounts, move |account| by_account.keys(account));
    controller.reconcile(move |secret, context| {
        let authority = authority.clone();
        async move {
            unless_stale(fill(context.client(), &secret, &authority).await)?;
            Ok(Next::Done)
        }
    });
}

fn account_key(object: &Value, name: &str) -> String {
    [text(object, "/metadata/namespace"), text(object, name)].join("/")
}

async fn fill(client: &Client, secret: &Value, authority: &str) -> Result<()> {
    let [namespace, name, uid, version] = ["namespace", "name", "uid", "resourceVersion"]
        .map(|field| secret["metadata"][field].as_str().unwrap_or_default());
    let [accounts, secrets] =
        [accounts(), secrets()].map(|it| client.dynamic(&it).within(namespace).reading::<Value>());
    let (account_name, recorded) = (text(secret, ACCOUNT_NAME), &secret["metadata"]["annotations"][ACCOUNT_UID]);
    // The server is asked, since a cache may not have an account that was created just before its Secret.
    let account = accounts.get(account_name).optional().await?;
    let account_uid = account.as_ref().map(|account| &account["metadata"]["uid"]);
    let Some(account_uid) = account_uid.filter(|uid| recorded.as_str().is_none_or(str::is_empty) || *uid == recorded)
    else {
        return secrets.delete(name).if_uid(uid).if_resource_version(version).await.map(drop);
    };

    let mut data = json!({});
    if text(secret, "/data/ca.crt") != authority {
        data["ca.crt"] = authority.into();
    }
    if text(secret, "/data/namespace").is_empty() {
        data["namespace"] = BASE64_STANDARD.encode(namespace).into();
    }
    if text(secret, "/data/token").is_empty() {
        let bound = json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": uid});
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
            "metadata": {"name": account_name, "uid": account_uid},
            "spec": {"expirationSeconds": LIFETIME_SECONDS, "boundObjectRef": bound},
        });
        let issued = accounts.subresource::<Value>("token").create(&request).await?;
        data["token"] = BASE64_STANDARD.encode(text(&issued, "/status/token")).into();
    }
    if data == json!({}) {
        return Ok(());
    }
    let metadata = json!({"resourceVersion": version, "annotations": {ACCOUNT_UID: account_uid}});
    secrets.patch(name, Patch::merge(json!({"metadata": metadata, "data": data}))).await.map(drop)
}
