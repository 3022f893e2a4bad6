//! Join tokens in bulk: copies of one that the command made, since running it for each would take minutes.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use crate::{bench::load::concurrently, server::Bootstrap};

const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";

pub struct Invitation {
    pub node: String,
    pub id: String,
    pub secret: String,
}

pub async fn store(server: &Bootstrap, count: NonZeroUsize) -> Result<Vec<Invitation>> {
    let (api, node) = (&server.cluster.api, "original-node");
    let line = server.administer(&["token", "--node", node]).await?;
    let token = line.split_whitespace().skip_while(|&word| word != "--token").nth(1);
    let (id, secret) = token.and_then(|token| token.split_once('.')).context("the printed line has no token")?;
    let path = format!("{SECRETS}/bootstrap-token-{id}");
    let original: Value = api.get(&path).await?;
    api.delete(&path).await?;
    let mut entries = Vec::new();
    for (key, value) in original["data"].as_object().context("the token's Secret has no data")? {
        entries.push((key, String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap_or_default())?)?));
    }

    let invitations = Vec::from_iter((0..count.get()).map(|index| Invitation {
        node: format!("node-{index:06}"),
        id: format!("{index:06x}"),
        secret: format!("{:016x}", fastrand::u64(..)),
    }));
    concurrently(count, async |index| {
        let copy = &invitations[index];
        let adapt = |text: &str| match text {
            _ if text == id => copy.id.clone(),
            _ if text == secret => copy.secret.clone(),
            _ => text.replace(node, &copy.node),
        };
        let data = Map::from_iter(entries.iter().map(|(key, text)| (key.to_string(), adapt(text).into())));
        let metadata =
            json!({"name": format!("bootstrap-token-{}", copy.id), "labels": original["metadata"]["labels"]});
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": original["type"], "metadata": metadata, "stringData": data,
        });
        api.create::<Value>(SECRETS, &secret).await.map(drop)
    })
    .await?;
    Ok(invitations)
}
