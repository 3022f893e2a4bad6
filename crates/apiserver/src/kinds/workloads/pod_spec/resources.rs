//! Requests and limits, of containers and of whole Pods.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use coracle_schema::{Quantity, names};
use serde_json::{Value, json};

use super::{is_sidecar, regular_containers};
use crate::{
    object::Json,
    validation::{Field, resources},
};

pub(super) const HUGE_PAGES: &str = "hugepages-";
pub(crate) const COMPUTE: [&str; 2] = ["cpu", "memory"];

const MAX_LISTED_CLAIMS: usize = 16;

pub(crate) fn amount(value: &Value) -> Option<Quantity> {
    value.as_str()?.parse().ok()
}

pub(crate) fn qos_class(pod: &Value) -> &'static str {
    let positive = |value: &Value| amount(value).filter(|amount| value != "0" && !amount.is_negative());
    let budgets: Vec<_> = match pod.at("spec.resources") {
        Value::Null => regular_containers(&pod["spec"]).map(|container| &container["resources"]).collect(),
        own => vec![own],
    };
    let pairs = budgets.iter().flat_map(|budget| {
        COMPUTE.map(|name| (positive(&budget["requests"][name]), positive(&budget["limits"][name])))
    });
    let (any, all) = pairs.fold((false, true), |(any, all), (request, limit)| {
        (any || request.is_some() || limit.is_some(), all && limit.is_some() && request == limit)
    });
    match (any, all) {
        (false, _) => "BestEffort",
        (true, true) => "Guaranteed",
        (true, false) => "Burstable",
    }
}

/// The most of each resource that the containers need at one time. `list` is `requests` or `limits`.
pub(super) fn peak(spec: &Value, list: &str) -> BTreeMap<String, Quantity> {
    type Totals = BTreeMap<String, Quantity>;
    let plus = |totals: &Totals, name: &str, more: Quantity| match totals.get(name) {
        Some(total) => total.clone() + more,
        None => more,
    };
    let (mut running, mut starting) = (Totals::new(), Vec::new());
    for kind in ["initContainers", "containers"] {
        for container in spec[kind].items() {
            for (name, value) in container["resources"][list].entries() {
                let Some(total) = amount(value).map(|more| plus(&running, name, more)) else { continue };
                if kind == "containers" || is_sidecar(container) {
                    running.insert(name.clone(), total);
                } else {
                    starting.push((name, total));
                }
            }
        }
    }
    for (name, total) in starting {
        if running.get(name).is_none_or(|most| total > *most) {
            running.insert(name.clone(), total);
        }
    }
    running
}

pub(super) fn is_pod_level(name: &str) -> bool {
    COMPUTE.contains(&name) || name.starts_with(HUGE_PAGES)
}

pub(super) fn validate_container(budget: Field<'_>, claims: &BTreeSet<&str>) {
    validate_budget(budget, claims, |amount, name| amount.format_of(name, resources::container_name));
}

pub(crate) fn validate_overhead(overhead: Field<'_>) {
    if overhead.is_set() {
        validate_container(overhead.holding(&json!({"limits": *overhead})), &BTreeSet::new());
    }
}

pub(super) fn validate_pod_level(spec: Field<'_>, claims: &BTreeSet<&str>) {
    let Some(budget) = spec.get("resources").if_set() else { return };
    if spec.at("os.name") == "windows" {
        return budget.forbidden("may not be set for a windows pod");
    }
    budget.get("claims").must_be_unset("claims may not be set for Resources at pod-level");
    validate_budget(budget, claims, |amount, name| {
        if !resources::any_name(name).is_empty() {
            amount.format_of(name, resources::any_name);
        } else if !is_pod_level(name) {
            amount.holding(&name.into()).unsupported(&["cpu", HUGE_PAGES, "memory"]);
        }
    });
    for list in ["requests", "limits"] {
        let shared = budget.get(list);
        for (name, total) in peak(&spec, list) {
            let own = shared.key(&name);
            if (list == "requests" || name.starts_with(HUGE_PAGES)) && own.quantity().is_some_and(|own| own < total) {
                own.invalid(format_args!("must be greater than or equal to aggregate container {list} of {total}"));
            }
        }
    }
    for container in budget.get("containers").holding(&spec["containers"]).each() {
        for (name, limit) in container.at("resources.limits").entries() {
            if let Some(shared) = amount(&budget["limits"][name]).filter(|shared| amount(limit).as_ref() > Some(shared))
            {
                let detail = format_args!("must be less than or equal to pod limits of {shared}");
                container.key(name).get("limits").holding(limit).invalid(detail);
            }
        }
    }
}

fn validate_budget(budget: Field<'_>, claims: &BTreeSet<&str>, check_name: fn(Field<'_>, &str)) {
    let (limits, requests) = (budget.get("limits"), budget.get("requests"));
    let (mut has_compute, mut has_huge_pages) = (false, false);
    for (name, amount) in limits.each_entry().chain(requests.each_entry()) {
        check_name(amount, name);
        amount.amount_of(name);
        has_compute |= COMPUTE.contains(&name);
        if let Some(page_size) = name.strip_prefix(HUGE_PAGES) {
            has_huge_pages = true;
            if !is_multiple(amount.text(), page_size) {
                amount.invalid(format_args!("{} is not positive integer multiple of {name}", amount.text()));
            }
        }
    }
    for (name, request) in requests.entries() {
        let (limit, blamed) = (limits[name].text(), requests.holding(request));
        let may_differ = resources::can_be_overcommitted(name);
        match amount(&limits[name]).map(|limit| amount(request).cmp(&Some(limit))) {
            None if !may_differ => limits.missing("Limit must be set for non overcommitable resources"),
            Some(order) if order.is_ne() && !may_differ => {
                blamed.invalid(format_args!("must be equal to {name} limit of {limit}"));
            }
            Some(order) if order.is_gt() => {
                blamed.invalid(format_args!("must be less than or equal to {name} limit of {limit}"));
            }
            _ => {}
        }
    }
    if has_huge_pages && !has_compute {
        budget.forbidden("HugePages require cpu or memory");
    }
    validate_claim_uses(budget.get("claims"), claims);
}

fn is_multiple(total: &str, page_size: &str) -> bool {
    let millis = |text: &str| text.parse::<Quantity>().ok().map(|amount| amount.as_millis());
    let bytes = |text: &str| Some(millis(text)?.saturating_add(999).div_euclid(1000));
    let size = millis(page_size).filter(|size| *size > 0 && size % 1000 == 0);
    size.zip(bytes(total)).is_some_and(|(size, total)| total % (size / 1000) == 0)
}

/// A claim is used whole, or by distinct requests.
fn validate_claim_uses(uses: Field<'_>, claims: &BTreeSet<&str>) {
    let (mut seen, mut in_part) = (HashSet::new(), HashSet::new());
    for usage in uses.each() {
        let (name, request) = (usage.value["name"].text(), usage.value["request"].text());
        let Some(blamed) = usage.holding(&usage.value["name"]).required() else { continue };
        if seen.contains(&(name, "")) {
            blamed.duplicate();
        } else {
            usage.get("request").format(names::dns_label);
            if !seen.insert((name, request)) || request.is_empty() && in_part.contains(name) {
                blamed.duplicate();
            }
            in_part.insert(name);
        }
        if !claims.contains(name) {
            let known: Vec<_> = claims.iter().take(MAX_LISTED_CLAIMS).map(|name| format!("{name:.63}")).collect();
            let known = if known.is_empty() { " which is empty".into() } else { format!(": {}", known.join(", ")) };
            blamed.report(|path, _, problems| {
                let detail = format_args!("must be one of the names in pod.spec.resourceClaims{known}");
                problems.add("FieldValueNotFound", path, format_args!("Not found: {name:?}"), detail);
            });
        }
    }
}
