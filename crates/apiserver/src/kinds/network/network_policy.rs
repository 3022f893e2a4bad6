use serde_json::Value;

use crate::{
    kinds::{Rules, Write},
    object::Json,
    scale::selector_text,
    table::{AGE, Column, NAME, or_none},
    validation::{Field, Problems},
};

/// Each list of rules, and what a rule there calls its peers.
const DIRECTIONS: [(&str, &str); 2] = [("spec.ingress", "from"), ("spec.egress", "to")];

pub(super) struct NetworkPolicy;

impl Rules for NetworkPolicy {
    fn validate(&self, policy: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.of(policy, |policy| {
            policy.get("spec.podSelector").label_selector();
            for (rules, peers) in DIRECTIONS {
                for rule in policy.get(rules).each() {
                    rule.get("ports").each().for_each(validate_port);
                    rule.get(peers).each().for_each(validate_peer);
                }
            }
            let types = policy.get("spec.policyTypes");
            match types.len() {
                ..=2 => types.each().for_each(|direction| direction.one_of(&["Ingress", "Egress"])),
                _ => types.invalid("may not specify more than two policyTypes"),
            }
        });
    }

    fn warn(&self, policy: &Value, _: &Write<'_>, warnings: &mut Vec<String>) {
        Field::read(policy, |policy| {
            for (rules, peers) in DIRECTIONS {
                for rule in policy.get(rules).each() {
                    for peer in rule.get(peers).each() {
                        peer.get("ipBlock.cidr").warn_of_cidr(warnings);
                        peer.get("ipBlock.except").each().for_each(|cidr| cidr.warn_of_cidr(warnings));
                    }
                }
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const SELECTOR: Column =
            Column::text("Pod-Selector", |policy, _| or_none(&selector_text(policy.at("spec.podSelector"))));
        &[NAME, SELECTOR, AGE]
    }
}

fn validate_port(port: Field<'_>) {
    port.get("protocol").one_of(&["TCP", "UDP", "SCTP"]);
    port.get("port").port();
    let Some(end) = port.get("endPort").if_set() else { return };
    match &port["port"] {
        Value::Null => end.invalid("may not be specified when `port` is not specified"),
        Value::String(_) => end.invalid("may not be specified when `port` is non-numeric"),
        start => {
            if end.int() < start.int() {
                end.holding(start).invalid("must be greater than or equal to `port`");
            }
            end.port();
        }
    }
}

fn validate_peer(peer: Field<'_>) {
    let (selectors, block) = ([peer.get("podSelector"), peer.get("namespaceSelector")], peer.get("ipBlock"));
    selectors.iter().for_each(Field::label_selector);
    if block.is_set()
        && let Some(network) = block.get("cidr").required().and_then(|cidr| cidr.cidr())
    {
        for exception in block.get("except").each() {
            if exception
                .cidr()
                .is_some_and(|part| !network.contains(&part) || part.prefix_len() == network.prefix_len())
            {
                exception.invalid("must be a strict subset of `cidr`");
            }
        }
    }
    match (selectors.iter().any(Field::is_set), block.is_set()) {
        (false, false) => peer.missing("must specify a peer"),
        (true, true) => peer.forbidden("may not specify both ipBlock and another peer"),
        _ => {}
    }
}
