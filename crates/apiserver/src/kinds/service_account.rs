use serde_json::{Value, json};

use super::{Rules, Write};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
};

pub(super) struct ServiceAccount;

impl Rules for ServiceAccount {
    fn prepare(&self, account: &mut Value, _: &Write<'_>) {
        for secret in account.items_mut("secrets") {
            let submitted = std::mem::replace(secret, json!({}));
            secret.copy_from(&submitted, "name");
        }
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Secrets", |account, _| account["secrets"].items().len().into()), AGE] }
    }
}
