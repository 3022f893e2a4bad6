//! Where Coracle and CoreDNS may differ. Each rule says what both must reply, and has a row in the manual.

use hickory_proto::{
    op::ResponseCode::{NXDomain, NoError, ServFail},
    rr::RecordType::{self, A, AAAA, CNAME, NS, PTR, SOA, SRV, TXT},
};

use super::{
    population::Role::{self, *},
    reply::Reply,
};
use crate::dns::ZONE;

pub struct Case {
    pub role: Role,
    pub kind: RecordType,
    pub ours: Reply,
    pub theirs: Reply,
}

pub struct Difference {
    /// The first cell of its row.
    pub row: &'static str,
    pub explains: fn(&Case) -> bool,
}

/// Fewer SRV records than this leave room in a datagram for their targets' addresses.
const CROWDED: usize = 5;

pub const DIFFERENCES: &[Difference] = &[
    Difference {
        row: "A name with no record of the type, or only with names below it",
        explains: |Case { role, kind, ours, theirs }| {
            matches!(role, Version | InnerParent | Reverse | ReverseParent)
                && !matches!((role, kind), (Version, TXT) | (Reverse, PTR))
                && ours.is_no_data()
                && theirs.is_no_name()
        },
    },
    Difference {
        row: "SOA or TXT for a name that does not exist",
        explains: |Case { role, kind, ours, theirs }| {
            matches!(role, Absent | BarePort | Wildcard | BelowAlias | Foreign)
                && matches!(kind, SOA | TXT)
                && ours.is_no_name()
                && theirs.is_no_data()
        },
    },
    Difference {
        row: "The SOA of a reverse zone",
        explains: |Case { role, ours, theirs, .. }| {
            let mut renamed = theirs.clone();
            for soa in renamed.answers.iter_mut().chain(&mut renamed.authorities).filter(|entry| entry.kind == SOA) {
                soa.data = soa.data.replace(&soa.owner, ZONE);
            }
            matches!(role, Reverse | ReverseParent | ReverseApex) && renamed == *ours
        },
    },
    Difference {
        row: "A or AAAA for a port's name",
        explains: |Case { role, kind, ours, theirs }| {
            *role == Port && matches!(kind, A | AAAA) && ours.is_no_data() && theirs.has_only(*kind)
        },
    },
    Difference {
        row: "SRV for a host's or a Pod's name",
        explains: |Case { role, kind, ours, theirs }| {
            matches!(role, Host | Pod) && *kind == SRV && ours.is_no_data() && theirs.has_only(SRV)
        },
    },
    Difference {
        row: "A port's name without underscores",
        explains: |Case { role, ours, theirs, .. }| *role == BarePort && ours.is_no_name() && theirs.code == NoError,
    },
    Difference {
        row: "`*` or `any` as a label",
        explains: |Case { role, ours, theirs, .. }| *role == Wildcard && ours.is_no_name() && theirs.code == NoError,
    },
    Difference {
        row: "A name below an ExternalName",
        explains: |Case { role, ours, theirs, .. }| *role == BelowAlias && ours.is_no_name() && theirs.code == NoError,
    },
    Difference {
        row: "An ExternalName whose target has no record of the type",
        explains: |Case { role, kind, ours, theirs }| {
            matches!(role, InnerAlias | OuterAlias)
                && *kind != CNAME
                && ours.code == NoError
                && ours.has_only(CNAME)
                && (theirs.is_no_data() || theirs.code == NoError && theirs.answers == ours.answers)
        },
    },
    Difference {
        row: "SRV for an ExternalName that names a Service",
        explains: |Case { role, kind, ours, theirs }| {
            *role == InnerAlias
                && *kind == SRV
                && ours.code == NoError
                && ours.has(CNAME)
                && ours.has(SRV)
                && theirs.is_no_data()
        },
    },
    Difference {
        row: "An ExternalName whose target does not exist",
        explains: |Case { role, kind, ours, theirs }| {
            *role == BrokenAlias
                && *kind != CNAME
                && ours.code == NXDomain
                && ours.has_only(CNAME)
                && (theirs.is_no_data() || theirs.answers == ours.answers)
        },
    },
    Difference {
        row: "A loop of ExternalNames",
        explains: |Case { role, kind, ours, theirs }| {
            *role == LoopingAlias && *kind != CNAME && ours.code == ServFail && theirs.is_no_data()
        },
    },
    Difference {
        row: "SRV records that fit in a datagram, with addresses that do not",
        explains: |Case { role, kind, ours, theirs }| {
            *kind == SRV
                && matches!(role, Service | Port)
                && ours.answers.len() >= CROWDED
                && (ours.code, &ours.answers) == (theirs.code, &theirs.answers)
                && ours.additionals.iter().all(|address| theirs.additionals.contains(address))
        },
    },
    Difference {
        row: "The TTL of `dns-version`",
        explains: |Case { role, kind, ours, theirs }| {
            (*role, *kind) == (Version, TXT)
                && ours.has_only(TXT)
                && ours.answers.iter().map(|text| &text.data).eq(theirs.answers.iter().map(|text| &text.data))
        },
    },
    Difference {
        row: "NS and `ns.dns`, when listening on loopback",
        explains: |Case { role, kind, ours, theirs }| match (role, kind) {
            (Apex | ReverseApex, NS) => ours.has_only(NS) && theirs.is_no_data(),
            (NameServer, A) => ours.has_only(A) && (theirs.is_no_data() || theirs.is_no_name()),
            (NameServer, _) => ours.is_no_data() && theirs.is_no_name(),
            _ => false,
        },
    },
];

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::workspace;

    #[test]
    fn the_manual_has_a_row_for_each_rule_and_no_other() {
        let manual = fs::read_to_string(workspace::root().join("docs/dns.md")).unwrap();
        let lines = manual.lines().skip_while(|line| !line.ends_with("# Differences from CoreDNS"));
        let table = lines.skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
        let rows = Vec::from_iter(table.skip(2).filter_map(|line| line.split('|').nth(1)).map(str::trim));
        assert_eq!(rows, Vec::from_iter(DIFFERENCES.iter().map(|known| known.row)));
    }
}
