use coracle_schema::names;
use serde_json::Value;

use crate::{
    auth::rbac::GROUP,
    kinds::{Rules, Write},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

/// A RoleBinding or a ClusterRoleBinding.
pub(super) struct Binding {
    pub(super) namespaced: bool,
}

impl Rules for Binding {
    fn validate(&self, binding: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(binding, |binding| {
            let role = binding.get("roleRef");
            role.get("apiGroup").one_of(&[GROUP]);
            role.get("kind").one_of(if self.namespaced { &["Role", "ClusterRole"] } else { &["ClusterRole"] });
            role.get("name").required_format(names::path_segment);
            binding.get("subjects").each().for_each(|subject| self.validate_subject(&subject));
            if write.old.is_some_and(|old| old["roleRef"] != *role) {
                role.invalid("cannot change roleRef");
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const ROLE: Column = Column::text("Role", |binding, _| {
            format!("{}/{}", binding.at("roleRef.kind").text(), binding.at("roleRef.name").text()).into()
        });
        const USERS: Column = Column::text("Users", |binding, _| subjects(binding, "User")).wide();
        const GROUPS: Column = Column::text("Groups", |binding, _| subjects(binding, "Group")).wide();
        const ACCOUNTS: Column =
            Column::text("ServiceAccounts", |binding, _| subjects(binding, "ServiceAccount")).wide();
        &[NAME, ROLE, AGE, USERS, GROUPS, ACCOUNTS]
    }
}

impl Binding {
    fn validate_subject(&self, subject: &Field<'_>) {
        let name = subject.get("name").required();
        match subject["kind"].text() {
            "ServiceAccount" => {
                if let Some(name) = name {
                    name.format(names::dns_subdomain);
                }
                subject.get("apiGroup").one_of(&[""]);
                if !self.namespaced {
                    subject.get("namespace").required();
                }
            }
            "User" | "Group" => subject.get("apiGroup").one_of(&[GROUP]),
            _ => subject.get("kind").unsupported(&["ServiceAccount", "User", "Group"]),
        }
    }
}

fn subjects(binding: &Value, kind: &str) -> Value {
    let names =
        binding["subjects"].items().iter().filter(|subject| subject["kind"] == kind).map(|subject| match kind {
            "ServiceAccount" => format!("{}/{}", subject["namespace"].text(), subject["name"].text()),
            _ => subject["name"].text().into(),
        });
    names.collect::<Vec<_>>().join(", ").into()
}
