use std::collections::{HashMap, HashSet};

use coracle_schema::names;
use serde_json::Value;

use super::sources::validate_driver_name;
use crate::{
    kinds::{Rules, Write, cells},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct CsiNode;

impl Rules for CsiNode {
    fn validate(&self, node: &Value, write: &Write<'_>, problems: &mut Problems) {
        let old = write.old.map_or(&[][..], |old| old.at("spec.drivers").items());
        let old: HashMap<_, _> = old.iter().map(|driver| (driver["name"].text(), driver)).collect();
        problems.of(node, |node| {
            let (drivers, mut names) = (node.get("spec.drivers"), HashSet::new());
            for driver in drivers.each() {
                validate_driver(driver);
                driver.get("name").unique(&mut names);
                if let Some(old) = old.get(driver["name"].text()) {
                    drivers.holding(&driver).immutable(old);
                }
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Drivers", |node, _| cells::count(node, "spec.drivers")).typed("integer"), AGE] }
    }
}

fn validate_driver(driver: Field<'_>) {
    validate_driver_name(driver.get("name"));
    if let Some(id) = driver.get("nodeID").required().filter(|id| id.text().len() > 256) {
        id.invalid("must be 256 characters or less");
    }
    driver.get("allocatable.count").non_negative();
    let mut keys = HashSet::new();
    for key in driver["topologyKeys"].items().iter().map(|key| driver.holding(key)) {
        key.required();
        key.unique(&mut keys);
        key.format(names::qualified_name);
    }
}
