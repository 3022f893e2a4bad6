//! Kubernetes's own way in, taken by `xtask/go/kubelet` with only what the example manifest grants.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{
    api::Api,
    command::Run,
    kubeconfig::Kubeconfig,
    programs::Program,
    server::{Reference, Side, Store},
    wait::{self, PATIENCE},
    workspace,
};

const MANIFEST: &str = "examples/manifests/bootstrap-tokens.yaml";
const CONTROLLERS: &[&str] = &["bootstrapsigner", "tokencleaner", "csrapproving", "csrsigning"];
const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
const SECRET: &str = "0123456789abcdef";
const IDENTITIES: &str = "\
system:bootstrap:abc123 system:bootstrappers,system:bootstrappers:kubeadm:default-node-token,system:authenticated
system:node:worker-1 system:nodes,system:authenticated
system:node:worker-1 system:nodes,system:authenticated
";

pub async fn run(lab: &Lab, side: Side) -> Result<Outcome> {
    let server = match side {
        Side::Coracle => lab.binary().await?.start(Store::Memory).await?,
        Side::Reference => Reference::install().await?.start_with(CONTROLLERS).await?,
    };
    let (api, config, home) = (&server.api, Kubeconfig::read(&server.kubeconfig())?, workspace::scratch("kubectl")?);
    let mut kubectl = Command::new(Program::Kubectl.path().await?);
    kubectl.env_clear().env("HOME", home.path()).env("KUBECONFIG", server.kubeconfig());
    kubectl.args(["apply", "--filename"]).arg(workspace::root().join(MANIFEST)).read().await?;
    if side == Side::Reference {
        let data = json!({"data": {"kubeconfig": config.to_cluster_info()}});
        api.patch::<Value>(CLUSTER_INFO, "application/merge-patch+json", &data).await?;
    }
    create_token(api, "abc123", "2999-01-01T00:00:00Z").await?;
    create_token(api, "old123", "2001-01-01T00:00:00Z").await?;
    wait::until("the live token signs and the expired one is deleted", PATIENCE, async || {
        let signs = api.get::<Value>(CLUSTER_INFO).await?["data"]["jws-kubeconfig-abc123"].is_string();
        Ok(signs && !api.exists(&format!("{SECRETS}/bootstrap-token-old123")).await?)
    })
    .await?;

    let token = format!("abc123.{SECRET}");
    let printed = workspace::go().args(["run", "./kubelet", &config.server, &token, "worker-1"]).read().await?;
    ensure!(printed == IDENTITIES, "the server took the program for:\n{printed}and not for:\n{IDENTITIES}");
    Ok(Outcome::Passed { summary: "verified cluster-info, got a certificate and renewed it".into() })
}

async fn create_token(api: &Api, id: &str, expiration: &str) -> Result<Value> {
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token",
        "metadata": {"name": format!("bootstrap-token-{id}")},
        "stringData": {
            "token-id": id, "token-secret": SECRET, "expiration": expiration,
            "usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    });
    api.create(SECRETS, &secret).await
}
