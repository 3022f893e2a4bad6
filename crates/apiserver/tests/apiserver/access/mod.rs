//! Who a caller is taken for, and what they may do.

mod defaults;
mod escalation;
mod identity;
mod kinds;
mod nodes;
mod reviews;
mod roles;
mod routes;
mod signing_requests;
mod tokens;

use coracle_transport::Peer;
use serde_json::{Value, json};

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings";
const CLUSTER_ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const CLUSTER_BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
const WHO_AM_I: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

trait Credentials {
    /// Made by the user `ann`, who starts with no roles.
    fn by_ann(self) -> Self;
    fn with_token(self, token: &str) -> Self;
}

impl Credentials for Request<'_> {
    fn by_ann(self) -> Self {
        self.header("impersonate-user", "ann")
    }

    fn with_token(self, token: &str) -> Self {
        self.by(Peer::Anonymous).header("authorization", &format!("Bearer {token}"))
    }
}

/// `verbs` and `resources` are separated by spaces.
fn rule(verbs: &str, group: &str, resources: &str) -> Value {
    let [verbs, resources] = [verbs, resources].map(|list| Vec::from_iter(list.split(' ')));
    json!({"verbs": verbs, "apiGroups": [group], "resources": resources})
}

fn role(name: &str, rules: &[Value]) -> Value {
    named(name).with(json!({"rules": rules}))
}

/// Binds `ann`.
fn binding(name: &str, kind: &str, role: &str) -> Value {
    named(name).with(json!({"roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "User", "name": "ann"}]}))
}

/// Gives `ann` these rules through a new ClusterRole, in the scope of `bindings`.
async fn grant(api: &Api, bindings: &str, rules: &[Value]) {
    let role = api.create(CLUSTER_ROLES, json!({"metadata": {"generateName": "granted-"}, "rules": rules})).await;
    api.create(bindings, binding(name(&role), "ClusterRole", name(&role))).await;
}

#[track_caller]
fn denial(reply: Reply) -> String {
    reply.refused(403, "Forbidden")["message"].as_str().unwrap().into()
}

fn user_of(reply: Reply) -> Value {
    reply.expect(201)["status"]["userInfo"].take()
}
