use serde_json::Value;

use crate::{
    kinds::{Part, Rules, Write, cells},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems, addresses::parse_cidr},
};

pub(super) const COLLECTION: &str = "servicecidrs.networking.k8s.io";

pub(super) struct ServiceCidr;

impl Rules for ServiceCidr {
    fn validate(&self, ranges: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Status {
            return;
        }
        problems.of(ranges, |ranges| {
            let cidrs = ranges.get("spec.cidrs");
            validate(cidrs);
            // A range of the other family may be added.
            match write.old.map(|old| old.at("spec.cidrs").items()) {
                Some(old) if (old.len()..=2).contains(&cidrs.len()) => {
                    cidrs.each().zip(old).for_each(|(cidr, old)| cidr.immutable(old));
                }
                Some(_) => cidrs.invalid("field is immutable"),
                None => {}
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("CIDRs", |ranges, _| cells::list(ranges.at("spec.cidrs")).into()), AGE] }
    }
}

fn validate(cidrs: Field<'_>) {
    match cidrs.len() {
        0 => return cidrs.missing("at least one CIDR required"),
        3.. => return cidrs.invalid("may only hold up to 2 values"),
        _ => cidrs.each().for_each(|cidr| cidr.canonical_cidr()),
    }
    let is_ipv4 = |index: usize| parse_cidr(cidrs[index].text()).map(|network| network.addr().is_ipv4());
    if is_ipv4(0).is_some() && is_ipv4(0) == is_ipv4(1) {
        cidrs.invalid("may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64");
    }
}
