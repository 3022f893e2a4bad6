//! Who a request is from. Only this module makes a [`Proven`], and nothing is signed without one.

use std::{net::SocketAddr, sync::Arc, time::SystemTime};

use coracle_client::Client;
use futures_util::future::BoxFuture;
use http::{HeaderMap, header::AUTHORIZATION};

use crate::{
    Attempt, Error, NodeName, Refusal, Verified, Verifier,
    membership::Member,
    proofs::{MachineVerifier, TokenVerifier, check_hosts},
};

/// A node's identity, from a verifier or from its current certificate.
pub(super) struct Proven {
    node: NodeName,
    hosts: Vec<String>,
}

impl Proven {
    pub(super) fn member(member: &Member) -> Self {
        Self { node: member.node.clone(), hosts: member.hosts.clone() }
    }

    pub(super) fn node(&self) -> &NodeName {
        &self.node
    }

    pub(super) fn hosts(&self) -> &[String] {
        &self.hosts
    }
}

/// A proof that holds, and has not been used up yet.
pub(super) struct Accepted<'a> {
    pub(super) identity: Proven,
    pub(super) scheme: &'a str,
    pub(super) proof: &'a str,
    pub(super) spend: Option<BoxFuture<'static, Result<(), Refusal>>>,
}

pub(super) struct Verifiers(Vec<Arc<dyn Verifier>>);

impl Verifiers {
    pub(super) fn new(client: &Client, others: &[Arc<dyn Verifier>]) -> Result<Self, Error> {
        let mut all = Self(vec![Arc::new(TokenVerifier::new(client)), Arc::new(MachineVerifier::new(client))]);
        for verifier in others {
            let scheme = verifier.scheme();
            if scheme.is_empty() || !scheme.bytes().all(|byte| byte.is_ascii_graphic()) || all.find(scheme).is_some() {
                return Err(Error::Invalid(format!("a verifier's scheme must be one word of its own, not {scheme:?}")));
            }
            all.0.push(verifier.clone());
        }
        Ok(all)
    }

    fn find(&self, scheme: &str) -> Option<&dyn Verifier> {
        self.0.iter().map(Arc::as_ref).find(|verifier| verifier.scheme().eq_ignore_ascii_case(scheme))
    }

    pub(super) async fn verify<'a>(
        &'a self,
        headers: &'a HeaderMap,
        body: &[u8],
        client: SocketAddr,
        now: SystemTime,
    ) -> Result<Accepted<'a>, Refusal> {
        let denied = |reason: &str| Refusal::Denied(reason.into());
        let header = headers.get(AUTHORIZATION).ok_or_else(|| denied("there is no Authorization header"))?;
        // No part of an unknown header is logged: its first word may be the secret.
        let (scheme, proof) = header.to_str().ok().and_then(|text| text.split_once(' ')).unwrap_or_default();
        let verifier =
            self.find(scheme).ok_or_else(|| denied("no verifier knows the Authorization header's scheme"))?;
        let Verified { node, hosts, spend } = verifier.verify(&Attempt { proof, body, client, now }).await?;
        check_hosts(&node, &hosts)
            .map_err(|cause| Refusal::Denied(format!("the hosts of {node} cannot be used: {cause}")))?;
        Ok(Accepted { identity: Proven { node, hosts }, scheme: verifier.scheme(), proof, spend })
    }
}
