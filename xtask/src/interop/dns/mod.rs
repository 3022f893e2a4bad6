//! `coracle dns` on real Kubernetes: beside CoreDNS, and as its example manifest runs it.

mod differences;
pub mod in_pod;
mod population;
mod reply;
mod upstream;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use hickory_proto::rr::RecordType::{self, A, AAAA, CNAME, MX, NS, PTR, SOA, SRV, TXT};

use self::{
    differences::{Case, DIFFERENCES},
    population::{Population, Role},
    reply::Reply,
    upstream::Upstream,
};
use super::{Lab, Outcome};
use crate::{
    dns::ask,
    server::{Cache, NameServer, Reference},
};

const SEED: u64 = 1;
const SERVICES: usize = 120;
const KINDS: [RecordType; 9] = [A, AAAA, SRV, PTR, CNAME, TXT, SOA, NS, MX];

pub async fn compare(lab: &Lab) -> Result<Outcome> {
    let coracle = lab.binary().await?;
    let cluster = Reference::install().await?.dual_stack().start_with(&[]).await?;
    let names = Population::create(&cluster.api, SEED, SERVICES).await?.names;
    let upstream = Upstream::start().await?;
    let ours = NameServer::coracle(coracle, &cluster, Some(upstream.address)).await?;
    let theirs = NameServer::coredns(&cluster, Some(upstream.address), Cache::On).await?;

    let (mut same, mut uses, mut faults) = (0, [0; DIFFERENCES.len()], BTreeMap::<_, Vec<_>>::new());
    for (index, (name, &role)) in names.iter().enumerate() {
        let name = if index % 5 == 0 { &name.to_uppercase() } else { name };
        let may_be_cached = matches!(role, Role::Foreign | Role::OuterAlias | Role::BrokenAlias);
        for kind in KINDS {
            let (ours, theirs) = tokio::try_join!(ask(ours.address, name, kind), ask(theirs.address, name, kind))?;
            let [ours, theirs] = [ours, theirs].map(|message| Reply::new(&message, may_be_cached));
            let case = Case { role, kind, ours, theirs };
            if case.ours == case.theirs {
                same += 1;
            } else if let Some(known) = DIFFERENCES.iter().position(|known| (known.explains)(&case)) {
                uses[known] += 1;
            } else {
                let fault = format!("{kind} {name}\n  Coracle: {}\n  CoreDNS: {}", case.ours, case.theirs);
                faults.entry((role, kind)).or_default().push(fault);
            }
        }
    }

    let describe =
        |((role, _), alike): (&(Role, _), &Vec<String>)| format!("{} of {role:?}, as {}", alike.len(), alike[0]);
    ensure!(faults.is_empty(), "replies differ:\n{}", Vec::from_iter(faults.iter().map(describe)).join("\n"));
    let unused =
        Vec::from_iter(DIFFERENCES.iter().zip(uses).filter(|(_, uses)| *uses == 0).map(|(known, _)| known.row));
    ensure!(unused.is_empty(), "these differences are listed, but were not seen: {unused:?}");
    let (version, listed) = (NameServer::coredns_version().await?, uses.iter().sum::<usize>());
    Ok(Outcome::Passed {
        summary: format!("{} names: {same} replies as from {version}, {listed} differ as listed", names.len()),
    })
}
