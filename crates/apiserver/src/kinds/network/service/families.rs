//! Which IP families a Service has. Each step is judged before the next, so only the first to fail is reported.

use std::collections::HashSet;

use serde_json::Value;

use super::{HEADLESS, Spec};
use crate::{
    kinds::network::pool::family,
    object::Json,
    validation::{Field, Problems, addresses::parse_ip},
};

const FAMILIES: [&str; 2] = ["IPv4", "IPv6"];
const LISTS: [(&str, &str); 2] = [("clusterIPs", "cluster IP"), ("ipFamilies", "IP family")];

/// Completes `ipFamilyPolicy` and `ipFamilies` for a cluster that has the families in `configured`.
pub(super) fn choose(spec: &mut Value, old: &Value, configured: &[&str]) -> Result<(), Problems> {
    let is_unchanged =
        ["type", "ipFamilyPolicy", "clusterIP", "clusterIPs", "ipFamilies"].map(|key| spec[key] == old[key]);
    // It does not gain a family just because the cluster has.
    if spec.is("ExternalName") || spec["ipFamilyPolicy"] == "PreferDualStack" && !is_unchanged.contains(&false) {
        return Ok(());
    }
    // Its endpoints are written by hand, and may be of any family.
    let is_unrestricted = spec["clusterIP"] == HEADLESS && spec["selector"].is_null();
    spec.set_default("ipFamilyPolicy", old["ipFamilyPolicy"].clone());
    spec.set_default("ipFamilyPolicy", if is_unrestricted { "RequireDualStack" } else { "SingleStack" });
    judge(spec, validate)?;

    let is_single = spec["ipFamilyPolicy"] == "SingleStack";
    for (list, _) in LISTS {
        if is_single && spec[list].items().len() > 1 && spec[list] == old[list] {
            spec.set(list, &old[list].items()[..1]);
        }
    }
    let mut families = spec["ipFamilies"].items().to_vec();
    judge(spec, |spec| {
        validate_policy(spec, old);
        let addresses = spec.get("clusterIPs");
        for address in addresses.each().skip(families.len()) {
            match parse_ip(address.text()).map(family) {
                Some(family) if configured.contains(&family) => families.push(family.into()),
                Some(family) => {
                    address.holding(&addresses).invalid(format_args!("{family} is not configured on this cluster"))
                }
                None => {}
            }
        }
    })?;

    if !is_unrestricted {
        judge(spec, |spec| {
            if spec["ipFamilyPolicy"] == "RequireDualStack" && configured.len() < 2 {
                spec.get("ipFamilyPolicy").invalid("this cluster is not configured for dual-stack services");
            }
            for family in spec.get("ipFamilies").each().filter(|family| !configured.contains(&family.text())) {
                family.invalid("not configured on this cluster");
            }
        })?;
    }
    if families.is_empty() {
        families.push(configured[0].into());
    }
    if !is_single && families.len() == 1 && (is_unrestricted || configured.len() == 2) {
        families.push(if families[0] == "IPv4" { "IPv6" } else { "IPv4" }.into());
    }
    spec.set("ipFamilies", families);
    Ok(())
}

fn judge(spec: &Value, rules: impl FnOnce(Field<'_>)) -> Result<(), Problems> {
    let mut problems = Problems::default();
    problems.of_part("spec", spec, rules);
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

fn validate_policy(spec: Field<'_>, old: &Value) {
    let policy = spec.get("ipFamilyPolicy");
    for ((list, one), several) in LISTS.into_iter().zip(["cluster IPs", "IP families"]) {
        match (policy.text(), spec.get(list).len()) {
            ("SingleStack", 2) => policy.invalid(format_args!(
                "must be 'RequireDualStack' or 'PreferDualStack' when multiple {several} are specified"
            )),
            ("PreferDualStack" | "RequireDualStack", 1) if old[list].items().len() == 2 => {
                policy.invalid(format_args!("must be 'SingleStack' to release the secondary {one}"));
            }
            _ => {}
        }
    }
}

fn validate(spec: Field<'_>) {
    let (addresses, families) = (spec.get("clusterIPs"), spec.get("ipFamilies"));
    match (spec.get("clusterIP").is_set(), addresses.is_set()) {
        (true, false) => addresses.missing(""),
        (true, true) if addresses[0] != spec["clusterIP"] => addresses.invalid("first value must match `clusterIP`"),
        (false, true) => addresses.invalid("must be empty when `clusterIP` is not specified"),
        _ => {}
    }
    let mut seen = HashSet::new();
    for family in families.each() {
        family.one_of(&FAMILIES);
        family.unique(&mut seen);
    }
    spec.get("ipFamilyPolicy").one_of(&["PreferDualStack", "RequireDualStack", "SingleStack"]);
    let is_headless = addresses[0] == HEADLESS;
    if is_headless && addresses.len() > 1 {
        addresses.invalid("'None' must be the first and only value");
    }
    let given: Vec<_> = addresses.each().skip(is_headless.into()).map(|address| address.ip().map(family)).collect();
    if addresses.len() > 2 {
        addresses.invalid("may only hold up to 2 values");
    }
    if is_headless || given.contains(&None) {
        return;
    }
    if given.len() > 1 && given.iter().all(|family| *family == given[0]) {
        addresses.invalid("may specify no more than one IP for each IP family");
    }
    for (index, wanted) in families.items().iter().map(Value::text).enumerate().take(given.len()) {
        if FAMILIES.contains(&wanted) && given[index] != Some(wanted) {
            let detail = format_args!("expected an {wanted} value as indicated by `ipFamilies[{index}]`");
            addresses.item(index).invalid(detail);
        }
    }
}

/// A Service may gain or lose its second address, and no more.
pub(super) fn validate_update(spec: Field<'_>, old: &Value) {
    if spec.is("ExternalName") || old.is("ExternalName") {
        return;
    }
    let (addresses, families) = (spec.get("clusterIPs"), spec.get("ipFamilies"));
    let compared = if addresses.len() == old["clusterIPs"].items().len() { 2 } else { 1 };
    for (address, earlier) in addresses.each().zip(old["clusterIPs"].items()).take(compared) {
        if address.value != earlier {
            address.holding(&addresses).invalid("may not change once set");
        }
    }
    let is_changed = families.items().iter().zip(old["ipFamilies"].items()).any(|(now, earlier)| now != earlier);
    if is_changed && !spec.is_headless() && !old.is_headless() {
        families.item(0).holding(&families).invalid("may not change once set");
    }
}
