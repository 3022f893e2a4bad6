//! The status that Services and Ingresses share.

use std::collections::BTreeSet;

use coracle_schema::names;
use serde_json::Value;

use crate::{object::Json, validation::Field};

pub(super) const POINTS: &str = "status.loadBalancer.ingress";

pub(super) fn validate(object: Field<'_>) {
    for point in object.get(POINTS).each() {
        point.get("ip").ip();
        point.get("hostname").format(names::dns_subdomain);
        point.get("hostname").not_an_ip();
    }
}

pub(super) fn warn(object: &Value, warnings: &mut Vec<String>) {
    Field::read(object, |object| {
        warnings.extend(object.get(POINTS).each().filter_map(|point| point.holding(&point["ip"]).ip_warning()));
    });
}

pub(super) fn addresses(object: &Value) -> BTreeSet<&str> {
    object.at(POINTS).items().iter().filter_map(|point| point["ip"].as_str().or(point["hostname"].as_str())).collect()
}
