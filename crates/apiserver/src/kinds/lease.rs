use serde_json::Value;

use super::{Rules, Write};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct Lease;

impl Rules for Lease {
    fn prepare(&self, lease: &mut Value, _: &Write<'_>) {
        // They are behind a feature gate.
        lease.set_at("spec.strategy", Value::Null);
        lease.set_at("spec.preferredHolder", Value::Null);
    }

    fn validate(&self, lease: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.positive("spec.leaseDurationSeconds", lease.at("spec.leaseDurationSeconds"));
        problems.non_negative("spec.leaseTransitions", lease.at("spec.leaseTransitions"));
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Holder", |lease, _| lease.at("spec.holderIdentity").text().into()), AGE] }
    }
}
