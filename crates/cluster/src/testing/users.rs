//! Users who have only the permissions that they are given.

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, Weak},
};

use coracle_client::{Api, Client, ResourceType};
use coracle_transport::Peer;
use serde_json::{Value, json};

use super::{Error, Files, Result, TestCluster};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Someone with a client certificate for one cluster. See [`TestCluster::user`].
#[derive(Clone)]
pub struct User {
    name: String,
    client: Client,
    kubeconfig: String,
    files: Weak<Files>,
}

impl User {
    /// The name that RBAC, faults and the record know.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// This user's client, whose requests need no socket.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// This user's kubeconfig, with the credentials inline.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// A temporary file that holds [`Self::kubeconfig`] until the cluster is dropped.
    pub fn kubeconfig_file(&self) -> Result<PathBuf> {
        let files = self.files.upgrade().ok_or_else(|| Error::new("the cluster was dropped; keep it in a variable"))?;
        files.holding(&self.kubeconfig)
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name).finish_non_exhaustive()
    }
}

impl TestCluster {
    /// A user in these groups and in `system:authenticated`, who may do what RBAC allows.
    ///
    /// A fork keeps what was granted, so ask it for a user of the same name.
    pub fn user(&self, name: &str, groups: &[&str]) -> Result<User> {
        if name.is_empty() || groups.contains(&"") {
            return Err(Error::new("a user and each of its groups need a name"));
        }
        let credentials = &self.cluster.credentials;
        let proof = credentials.authority.issue_user(name, groups).map_err(Error::new)?;
        let certificate = pem::parse(&proof.certificate).map_err(Error::new)?.into_contents();
        Ok(User {
            name: name.into(),
            client: Client::from_service(self.cluster.server.service(Peer::Trusted(certificate).into())),
            kubeconfig: credentials.kubeconfig_of(self.url(), name, &proof),
            files: Arc::downgrade(&self.files),
        })
    }

    /// Binds a ClusterRole, such as `view`, `edit` or one that was loaded, to a user in the whole cluster.
    pub async fn grant(&self, user: &User, role: &str) -> Result {
        if !self.has_role("ClusterRole", "", role).await? {
            return Err(Error::new(format_args!("there is no ClusterRole {role:?}; load it first")));
        }
        self.bind(user, "ClusterRole", role, self.rbac("ClusterRoleBinding", "")).await
    }

    /// Binds a role to a user in one namespace: its Role of that name, or else the ClusterRole.
    pub async fn grant_in(&self, user: &User, role: &str, namespace: &str) -> Result {
        if namespace.is_empty() {
            return Err(Error::new("the namespace is empty; to grant a role everywhere, use `grant`"));
        }
        for (kind, home) in [("Role", namespace), ("ClusterRole", "")] {
            if self.has_role(kind, home, role).await? {
                return self.bind(user, kind, role, self.rbac("RoleBinding", namespace)).await;
            }
        }
        Err(Error::new(format_args!(
            "there is no Role {role:?} in {namespace:?}, nor such a ClusterRole; load it first"
        )))
    }

    async fn has_role(&self, kind: &str, namespace: &str, name: &str) -> Result<bool> {
        Ok(self.rbac(kind, namespace).get(name).optional().await?.is_some())
    }

    async fn bind(&self, user: &User, kind: &str, role: &str, bindings: Api<Value>) -> Result {
        let binding = json!({
            "metadata": {"generateName": "granted-"},
            "roleRef": {"kind": kind, "name": role},
            "subjects": [{"kind": "User", "name": user.name}],
        });
        Ok(bindings.create(&binding).await.map(drop)?)
    }

    fn rbac(&self, kind: &str, namespace: &str) -> Api<Value> {
        let resource = if namespace.is_empty() { ResourceType::cluster_scoped } else { ResourceType::namespaced };
        self.client().dynamic(&resource(RBAC, kind, &format!("{}s", kind.to_lowercase()))).within(namespace).reading()
    }
}
