use std::collections::{BTreeSet, HashSet};

use coracle_schema::names;
use serde_json::Value;

use super::{Rules, Write};
use crate::{
    object::{Json, Object},
    validation::{Field, Problems, resources},
};

const LISTS: [&str; 5] = ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"];
/// Pairs of lists that must be in order: the lower, the higher and the one that is blamed, then the names of both.
const ORDER: [([&str; 3], [&str; 2]); 6] = [
    (["min", "max", "min"], ["min", "max"]),
    (["min", "defaultRequest", "defaultRequest"], ["min", "default request"]),
    (["defaultRequest", "max", "defaultRequest"], ["default request", "max"]),
    (["defaultRequest", "default", "defaultRequest"], ["default request", "default limit"]),
    (["min", "default", "default"], ["min", "default"]),
    (["default", "max", "default"], ["default", "max"]),
];

/// Alone among the kinds, it needs no name.
pub(super) fn default_name(range: &mut Value) {
    if range.meta()["generateName"].is_null() {
        range.meta_mut().set_default("name", uuid::Uuid::new_v4().to_string());
    }
}

pub(super) fn default_item(item: &mut Value) {
    if item["type"] == "Container" {
        for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
            for (name, amount) in item[from].clone().entries() {
                item.child(to).set_default(name, amount.clone());
            }
        }
    }
}

pub(super) struct LimitRange;

impl Rules for LimitRange {
    fn validate(&self, range: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.of(range, |range| {
            let mut types = HashSet::new();
            for item in range.get("spec.limits").each() {
                item.get("type").format(limit_type);
                item.get("type").unique(&mut types);
                validate_item(item);
            }
        });
    }
}

fn limit_type(text: &str) -> Vec<String> {
    let mut complaints = names::qualified_name(text);
    if complaints.is_empty() && !text.contains('/') && !matches!(text, "Container" | "PersistentVolumeClaim" | "Pod") {
        complaints.push("must be a standard limit type or fully qualified".into());
    }
    complaints
}

fn validate_item(item: Field<'_>) {
    let (mut counted, is_pod) = (item.value.clone(), item["type"] == "Pod");
    for list in ["default", "defaultRequest"].into_iter().filter(|_| is_pod) {
        item.get(list).must_be_unset("may not be specified when `type` is 'Pod'");
        counted.unset(list);
    }
    let item = item.holding(&counted);
    let format = if is_pod || item["type"] == "Container" { resources::container_name } else { resources::any_name };
    for list in LISTS {
        item.get(list).each_entry().for_each(|(name, amount)| amount.format_of(name, format));
    }
    if item["type"] == "PersistentVolumeClaim" && item.at("min.storage").is_null() && item.at("max.storage").is_null() {
        item.get("limits").missing("either minimum or maximum storage value is required, but neither was provided");
    }
    let names: BTreeSet<_> = LISTS.iter().flat_map(|list| counted[list].entries()).map(|(name, _)| name).collect();
    names.into_iter().for_each(|name| validate_amounts(item, name));
}

fn validate_amounts(item: Field<'_>, name: &str) {
    let amount = |list: &str| item.get(list).key(name).quantity();
    for ([lower, higher, blamed], [low_name, high_name]) in ORDER {
        if let Some((low, high)) = amount(lower).zip(amount(higher)).filter(|(low, high)| low > high) {
            let detail = format_args!("{low_name} value {low} is greater than {high_name} value {high}");
            item.get(blamed).key(name).invalid(detail);
        }
    }
    if let Some(ratio) = amount("maxLimitRequestRatio") {
        let refuse =
            |detail: &str| item.get("maxLimitRequestRatio").key(name).invalid(format_args!("ratio {ratio} {detail}"));
        if ratio.as_millis() < 1000 {
            refuse("is less than 1");
        }
        let span = amount("max").zip(amount("min")).map(|(max, min)| max.as_millis() as f64 / min.as_millis() as f64);
        if let Some(span) = span.filter(|span| ratio.as_millis() as f64 / 1e3 > *span) {
            refuse(&format!("is greater than max/min = {span:.6}"));
        }
    }
    if let Some((limit, request)) = amount("default").zip(amount("defaultRequest"))
        && limit != request
        && !resources::can_be_overcommitted(name)
    {
        let detail = format_args!("default value {limit} must equal to defaultRequest value {request} in {name}");
        item.get("defaultRequest").key(name).invalid(detail);
    }
}
