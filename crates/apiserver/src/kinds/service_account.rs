use serde_json::{Value, json};

use super::{Rules, Write};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME},
};

const ENFORCE_SECRETS: &str = "kubernetes.io/enforce-mountable-secrets";

pub(super) struct ServiceAccount;

impl Rules for ServiceAccount {
    fn prepare(&self, account: &mut Value, _: &Write<'_>) {
        for secret in account.items_mut("secrets") {
            let submitted = std::mem::replace(secret, json!({}));
            secret.copy_from(&submitted, "name");
        }
    }

    fn warn(&self, account: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        let enforces = |account: &Value| !account.meta()["annotations"][ENFORCE_SECRETS].is_null();
        if enforces(account) && !write.old.is_some_and(enforces) {
            let advice = "prefer separate namespaces to isolate access to mounted secrets";
            warnings.push(format!("metadata.annotations[{ENFORCE_SECRETS}]: deprecated in v1.32+; {advice}"));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Secrets", |account, _| account["secrets"].items().len().into()), AGE] }
    }
}
