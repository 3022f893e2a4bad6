use std::collections::HashSet;

use serde_json::Value;

use crate::{
    kinds::{Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) fn defaults(spec: &mut Value) {
    spec.set_default("attachRequired", true);
    for field in ["podInfoOnMount", "requiresRepublish", "seLinuxMount", "storageCapacity"] {
        spec.set_default(field, false);
    }
    spec.set_default("fsGroupPolicy", "ReadWriteOnceWithFSType");
    spec.set_default("volumeLifecycleModes", ["Persistent"]);
}

pub(super) struct CsiDriver;

impl Rules for CsiDriver {
    fn prepare(&self, driver: &mut Value, write: &Write<'_>) {
        // It is behind a feature gate.
        driver.set_at("spec.nodeAllocatableUpdatePeriodSeconds", Value::Null);
        if write.old.is_some_and(|old| old["spec"] != driver["spec"]) {
            driver.bump_generation();
        }
    }

    fn validate(&self, driver: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of_part("spec", &driver["spec"], |spec| {
            spec.get("fsGroupPolicy").one_of(&["File", "None", "ReadWriteOnceWithFSType"]);
            let mut audiences = HashSet::new();
            for request in
                spec.get("tokenRequests").each().filter(|request| request.get("audience").unique(&mut audiences))
            {
                let seconds = request.get("expirationSeconds");
                seconds.within(600..=i64::MAX, "may not specify a duration less than 10 minutes");
                seconds.within(i64::MIN..=1 << 32, "may not specify a duration larger than 2^32 seconds");
            }
            let modes = spec.get("volumeLifecycleModes");
            modes.items().iter().for_each(|mode| modes.holding(mode).one_of(&["Persistent", "Ephemeral"]));
            if let Some(old) = write.old {
                spec.get("attachedRequired").holding(&spec["attachRequired"]).immutable(old.at("spec.attachRequired"));
                modes.immutable(old.at("spec.volumeLifecycleModes"));
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("AttachRequired", |driver, _| cells::flag(driver, "spec.attachRequired")).typed("boolean"),
                Column::text("PodInfoOnMount", |driver, _| cells::flag(driver, "spec.podInfoOnMount")).typed("boolean"),
                Column::text("StorageCapacity", |driver, _| cells::flag(driver, "spec.storageCapacity"))
                    .typed("boolean"),
                Column::text("TokenRequests", |driver, _| match driver.at("spec.tokenRequests").items() {
                    [] => "<unset>".into(),
                    requests => cells::joined(requests.iter().map(|request| request["audience"].text())).into(),
                }),
                Column::text("RequiresRepublish", |driver, _| cells::flag(driver, "spec.requiresRepublish"))
                    .typed("boolean"),
                Column::text("Modes", |driver, _| cells::list(driver.at("spec.volumeLifecycleModes")).into()),
                AGE,
            ]
        }
    }
}
