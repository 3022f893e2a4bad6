//! The stored roles and bindings, indexed by whom they are for.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    BINDINGS, CLUSTER_BINDINGS, CLUSTER_ROLES, GROUP, ROLES,
    rule::{Rule, list},
};
use crate::{
    Server,
    auth::{Access, User, user::account_name},
    stored::Stored,
};

/// By the key in the store.
type Objects<T> = HashMap<Arc<str>, Arc<Parsed<T>>>;

#[derive(Default)]
pub(in crate::auth) struct Policy {
    roles: Objects<Role>,
    cluster_roles: Objects<Role>,
    /// The two kinds share a map: only the key of a RoleBinding has a slash.
    bindings: Objects<Binding>,
    /// By namespace, which is `""` for the whole cluster.
    scopes: HashMap<Box<str>, Scope>,
}

#[derive(Default)]
struct Scope {
    users: HashMap<Box<str>, Vec<Grant>>,
    groups: HashMap<Box<str>, Vec<Grant>>,
}

/// An object that is read when first needed, and once for all the policies that have it.
struct Parsed<T> {
    stored: Arc<Stored>,
    content: OnceLock<T>,
}

impl<T: DeserializeOwned + Default> Parsed<T> {
    fn get(&self) -> &T {
        self.content.get_or_init(|| serde_json::from_slice(self.stored.json()).unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
struct Role {
    #[serde(default, deserialize_with = "list")]
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
struct Binding {
    metadata: Named,
    #[serde(rename = "roleRef")]
    role: Named,
    #[serde(default)]
    subjects: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    kind: Box<str>,
    namespace: Box<str>,
    name: Box<str>,
}

/// One subject of one binding.
pub(in crate::auth) struct Grant {
    binding: Arc<Parsed<Binding>>,
    subject: usize,
}

impl Policy {
    pub(in crate::auth) fn of(server: &Server) -> Arc<Self> {
        server.auth.policy.get(&server.store, &[ROLES, CLUSTER_ROLES, BINDINGS, CLUSTER_BINDINGS], |earlier| {
            let none = Self::default();
            let earlier = earlier.unwrap_or(&none);
            let mut policy = Self {
                roles: read(server, &[ROLES], &earlier.roles),
                cluster_roles: read(server, &[CLUSTER_ROLES], &earlier.cluster_roles),
                bindings: read(server, &[CLUSTER_BINDINGS, BINDINGS], &earlier.bindings),
                scopes: HashMap::new(),
            };
            // The order of the bindings shows in reviews.
            let mut bindings: Vec<_> = policy.bindings.iter().collect();
            bindings.sort_unstable_by_key(|(key, _)| *key);
            for (_, binding) in bindings {
                policy.scopes.entry(binding.get().metadata.namespace.clone()).or_default().add(binding);
            }
            policy
        })
    }

    /// The first grant that allows it.
    pub(in crate::auth) fn grant<'a>(&'a self, user: &'a User, access: &Access<'_>) -> Option<&'a Grant> {
        let allows = |rules: &[Rule]| rules.iter().any(|rule| rule.allows(access));
        self.grants(user, access.namespace).find(|grant| self.bound_rules(grant.binding.get()).is_some_and(allows))
    }

    /// What a user may do in a namespace or, given `""`, in all.
    pub(in crate::auth) fn rules<'a>(&'a self, user: &'a User, namespace: &str) -> impl Iterator<Item = &'a Rule> {
        let mut seen = HashSet::new();
        let roles = self.grants(user, namespace).filter_map(|grant| self.bound_rules(grant.binding.get()));
        roles.filter(move |rules| seen.insert(rules.as_ptr())).flatten()
    }

    /// Names the roles that a user is bound to and that do not exist, if there are any.
    pub(in crate::auth) fn missing_roles(&self, user: &User, namespace: &str) -> Option<String> {
        let bindings = self.grants(user, namespace).map(|grant| grant.binding.get());
        let missing = bindings.filter(|binding| self.bound_rules(binding).is_none());
        let describe =
            |Binding { role, .. }: &_| format!("{}.{GROUP} {:?} not found", role.kind.to_lowercase(), role.name);
        match &Vec::from_iter(missing.map(describe).collect::<BTreeSet<_>>())[..] {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(format!("[{}]", several.join(", "))),
        }
    }

    /// The rules of the role that a binding in `namespace` refers to by this kind and name.
    pub(super) fn role(&self, kind: &str, namespace: &str, name: &str) -> Option<&[Rule]> {
        let role = match kind {
            "ClusterRole" => self.cluster_roles.get(name),
            _ => self.roles.get(&*format!("{namespace}/{name}")),
        };
        Some(&role?.get().rules)
    }

    fn bound_rules(&self, binding: &Binding) -> Option<&[Rule]> {
        self.role(&binding.role.kind, &binding.metadata.namespace, &binding.role.name)
    }

    fn grants<'a>(&'a self, user: &'a User, namespace: &str) -> impl Iterator<Item = &'a Grant> + use<'a> {
        let scopes = [self.scopes.get(""), self.scopes.get(namespace).filter(|_| !namespace.is_empty())];
        scopes.into_iter().flatten().flat_map(|scope| {
            let of_groups = user.groups.iter().filter_map(|group| scope.groups.get(group.as_str()));
            scope.users.get(user.name.as_str()).into_iter().chain(of_groups).flatten()
        })
    }
}

fn read<T>(server: &Server, collections: &[&str], earlier: &Objects<T>) -> Objects<T> {
    let mut objects = HashMap::with_capacity(earlier.len() + 1);
    for collection in collections {
        for (key, stored) in server.store.snapshot(collection).range("") {
            let unchanged = earlier.get(key).filter(|parsed| Arc::ptr_eq(&parsed.stored, stored)).cloned();
            let new = || Arc::new(Parsed { stored: stored.clone(), content: OnceLock::new() });
            objects.insert(key.clone(), unchanged.unwrap_or_else(new));
        }
    }
    objects
}

impl Scope {
    fn add(&mut self, binding: &Arc<Parsed<Binding>>) {
        let Binding { metadata, subjects, .. } = binding.get();
        for (index, subject) in subjects.iter().enumerate() {
            let (holders, name) = match &*subject.kind {
                "User" => (&mut self.users, subject.name.clone()),
                "Group" => (&mut self.groups, subject.name.clone()),
                "ServiceAccount" => (&mut self.users, account_name(subject.home(metadata), &subject.name).into()),
                _ => continue,
            };
            let grants = holders.entry(name).or_default();
            if grants.last().is_none_or(|last| !Arc::ptr_eq(&last.binding, binding)) {
                grants.push(Grant { binding: binding.clone(), subject: index });
            }
        }
    }
}

impl Named {
    /// A service account is in the namespace of its binding, unless it names another.
    fn home<'a>(&'a self, binding: &'a Self) -> &'a str {
        if self.namespace.is_empty() { &binding.namespace } else { &self.namespace }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Binding { metadata, role, subjects } = self.binding.get();
        match &*metadata.namespace {
            "" => write!(f, "ClusterRoleBinding {:?}", metadata.name)?,
            namespace => write!(f, "RoleBinding {:?}", format!("{}/{namespace}", metadata.name))?,
        }
        let subject = &subjects[self.subject];
        let name = match &*subject.kind {
            "ServiceAccount" => format!("{}/{}", subject.name, subject.home(metadata)),
            _ => subject.name.to_string(),
        };
        write!(f, " of {} {:?} to {} {name:?}", role.kind, role.name, subject.kind)
    }
}
