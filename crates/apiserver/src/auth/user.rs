use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use coracle_schema::names;
use serde::{Deserialize, Serialize};

use super::fence::Fence;

pub(super) const MASTERS: &str = "system:masters";
const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";
const ANONYMOUS: &str = "system:anonymous";
const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
const ACCOUNTS: &str = "system:serviceaccounts";

/// Whom a request is made as, after any impersonation.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct User {
    #[serde(rename = "username", alias = "user")]
    pub(crate) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) uid: String,
    pub(crate) groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) extra: BTreeMap<String, Vec<String>>,
    #[serde(skip)]
    pub(super) fence: Option<Arc<Fence>>,
}

impl User {
    /// The server, when it writes for itself.
    pub(crate) fn server() -> &'static Self {
        static SERVER: LazyLock<User> =
            LazyLock::new(|| User { name: "system:apiserver".into(), groups: vec![MASTERS.into()], ..User::default() });
        &SERVER
    }

    /// A user in `groups`, and in the one that says whether they are known.
    pub(super) fn new(name: &str, mut groups: Vec<String>) -> Self {
        let implied = if name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED };
        if !groups.iter().any(|group| group == implied || group == UNAUTHENTICATED) {
            groups.push(implied.into());
        }
        Self { name: name.into(), groups, ..Self::default() }
    }

    pub(super) fn anonymous() -> Self {
        Self::new(ANONYMOUS, Vec::new())
    }

    pub(crate) fn service_account(namespace: &str, name: &str) -> Self {
        Self::new(&account_name(namespace, name), vec![ACCOUNTS.into(), format!("{ACCOUNTS}:{namespace}")])
    }

    /// Records something about the credential, such as its `credential-id`, unless it is empty.
    pub(super) fn note(&mut self, fact: &str, value: &str) {
        if !value.is_empty() {
            self.extra.insert(format!("authentication.kubernetes.io/{fact}"), vec![value.into()]);
        }
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        self.name == ANONYMOUS
    }

    pub(super) fn is_master(&self) -> bool {
        self.groups.iter().any(|group| group == MASTERS)
    }
}

/// The name of a service account as a user.
pub(super) fn account_name(namespace: &str, name: &str) -> String {
    format!("{ACCOUNT_PREFIX}{namespace}:{name}")
}

/// The namespace and the name of the service account that a user is, if any.
pub(super) fn split_account_name(user: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user.strip_prefix(ACCOUNT_PREFIX)?.split_once(':')?;
    (names::dns_label(namespace).is_empty() && names::dns_subdomain(name).is_empty()).then_some((namespace, name))
}
