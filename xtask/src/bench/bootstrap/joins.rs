//! Joins that all start at the same moment. Keys are made before the clock starts, and replies checked after it stops.

use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use coracle_pki::{Certificate, PrivateKey};
use coracle_transport::{Authenticator, BoxError, ClientTls, Dialer, Identity, Pool, Trust};
use futures_util::future::{BoxFuture, try_join_all};
use serde_json::{Value, json};

use super::tokens::Invitation;
use crate::{
    bench::meter::{self, Cost},
    kubeconfig::Kubeconfig,
    server::Bootstrap,
    wait::PATIENCE,
};

/// The nodes that have joined.
pub struct Fleet(pub Vec<Node>);

pub struct Node {
    pub name: String,
    /// Dials the bootstrap server with the kubelet's certificate.
    pub dialer: Dialer,
}

impl Fleet {
    pub async fn join(server: &Bootstrap, invitations: &[Invitation]) -> Result<(Self, Cost)> {
        let authority = Kubeconfig::read(&server.cluster.kubeconfig())?.authority;
        // Each has TLS settings of its own, so that none resumes another's session.
        let dialer = |identity| {
            let tls = ClientTls::new(Trust::Authorities(authority.as_bytes()), identity)?;
            anyhow::Ok(Dialer::new(server.url.parse()?, tls))
        };
        let machines = invitations.iter().map(|invitation| Machine::new(invitation, dialer(None)?));
        let (machines, mut replies) = (machines.collect::<Result<Vec<_>>>()?, Vec::new());
        let burst = async {
            replies = try_join_all(machines.iter().map(Machine::ask)).await?;
            Ok(())
        };
        let cost = meter::measure(&server.cluster, machines.len(), burst).await?;

        let nodes = machines.iter().zip(replies).map(|(machine, reply)| {
            let name = machine.invitation.node.clone();
            let identity = machine.accept(&reply).with_context(|| format!("{name} got a wrong reply"))?;
            Ok(Node { name, dialer: dialer(Some(identity))? })
        });
        Ok((Self(nodes.collect::<Result<_>>()?), cost))
    }
}

struct Machine<'a> {
    invitation: &'a Invitation,
    dialer: Dialer,
    client_key: PrivateKey,
    serving_key: PrivateKey,
}

impl<'a> Machine<'a> {
    fn new(invitation: &'a Invitation, dialer: Dialer) -> Result<Self> {
        Ok(Self { invitation, dialer, client_key: PrivateKey::generate()?, serving_key: PrivateKey::generate()? })
    }

    async fn ask(&self) -> Result<Value> {
        let request = json!({
            "apiVersion": "bootstrap.kops.k8s.io/v1alpha1",
            "certs": {"kubelet": self.client_key.public().to_pem(), "kubelet-server": self.serving_key.public().to_pem()},
            "includeNodeConfig": true,
        });
        let reply = Pool::new(self.dialer.clone()).call("/bootstrap", &request, Some(self.invitation), PATIENCE).await;
        reply.map_err(|cause| anyhow!("{} did not join: {cause}", self.invitation.node))
    }

    fn accept(&self, reply: &Value) -> Result<Identity> {
        let node = &self.invitation.node;
        let config = reply["nodeConfig"]["nodeupConfig"].as_str().context("it has no configuration")?;
        ensure!(serde_json::from_str::<Value>(config)?["nodeName"] == *node, "the configuration is {config}");
        let checked = |name: &str, user: &str, groups: &[&str], key: &PrivateKey| {
            let pem = reply["Certs"][name].as_str().with_context(|| format!("it has no certificate for {name}"))?;
            let Certificate { subject, key: certified, validity, .. } = Certificate::from_pem(pem.as_bytes())?;
            ensure!(subject.user == user && subject.groups == groups, "{name}'s certificate names {subject:?}");
            ensure!(certified == key.public(), "{name}'s certificate is for another key");
            ensure!(validity.contains(&SystemTime::now()), "{name}'s certificate is not good now");
            Ok(pem)
        };
        checked("kubelet-server", node, &[], &self.serving_key)?;
        let certificate = checked("kubelet", &format!("system:node:{node}"), &["system:nodes"], &self.client_key)?;
        Ok(Identity::from_pem(certificate.as_bytes(), self.client_key.to_pem().as_bytes())?)
    }
}

impl Authenticator for Invitation {
    fn authorization<'a>(&'a self, _body: &'a [u8]) -> BoxFuture<'a, Result<String, BoxError>> {
        Box::pin(async { Ok(format!("x-coracle-join-token {}.{}", self.id, self.secret)) })
    }
}
