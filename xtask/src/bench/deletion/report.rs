//! The samples of a run, their targets, and the Markdown table that compares them.

use std::collections::BTreeMap;

use crate::{
    bench::figures::{mebibytes, median, seconds, verdict},
    server::Side,
};

/// In the order of the table's rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Tree,
    Why,
    SyncedMemory,
    FinalMemory,
    TotalCpu,
    SyncCpu,
    BackgroundCpu,
    ReleaseCpu,
    TimeToSync,
    TimeToRelease,
    NewKind,
}

/// The most that Coracle may take.
enum Target {
    /// One part in this many of what the peer takes.
    Share(u8),
    Seconds(f64),
}

impl Measure {
    fn row(self) -> (&'static str, fn(f64) -> String, Option<Target>) {
        match self {
            Self::Tree => ("`tree` of the namespace, beside `kubectl get`", seconds, Some(Target::Share(3))),
            Self::Why => ("`why` of a stuck ReplicaSet, beside `kubectl get`", seconds, Some(Target::Share(3))),
            Self::SyncedMemory => ("Collector's memory, once synced", mebibytes, Some(Target::Share(4))),
            Self::FinalMemory => ("Collector's memory, after its work", mebibytes, Some(Target::Share(4))),
            Self::TotalCpu => ("Collector's CPU, in all", seconds, Some(Target::Share(2))),
            Self::SyncCpu => ("Its CPU to start and sync", seconds, None),
            Self::BackgroundCpu => ("Its CPU for the background deletions", seconds, None),
            Self::ReleaseCpu => ("Its CPU for a foreground and an orphaning deletion", seconds, None),
            Self::TimeToSync => ("Time from its start to its first collected Pod", seconds, None),
            Self::TimeToRelease => ("Time for the foreground and the orphaning deletion", seconds, None),
            Self::NewKind => ("Time to collect an object of a new CRD", seconds, Some(Target::Seconds(1.0))),
        }
    }
}

/// In seconds and bytes.
#[derive(Default)]
pub struct Report(BTreeMap<Measure, BTreeMap<Side, Vec<f64>>>);

impl Report {
    pub fn record(&mut self, side: Side, measure: Measure, sample: f64) {
        self.0.entry(measure).or_default().entry(side).or_default().push(sample);
    }

    pub fn table(&self) -> String {
        let rows = self.0.iter().filter_map(|(measure, samples)| {
            let (peer, ours) = (median(samples.get(&Side::Reference)?), median(samples.get(&Side::Coracle)?));
            let (label, show, target) = measure.row();
            let verdict = |limit| verdict(ours <= limit);
            let target = match target {
                None => String::new(),
                Some(Target::Share(parts)) => format!("1/{parts}, {}", verdict(peer / f64::from(parts))),
                Some(Target::Seconds(limit)) => format!("{}, {}", seconds(limit), verdict(limit)),
            };
            Some(format!("| {label} | {} | {} | {:.3} | {target} |\n", show(peer), show(ours), ours / peer))
        });
        format!(
            "| Measure | Kubernetes | Coracle | Share | Target |\n|---|--:|--:|--:|---|\n{}",
            String::from_iter(rows)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_judged_against_the_peer_and_a_time_alone() {
        let mut report = Report::default();
        for measure in [Measure::TotalCpu, Measure::NewKind] {
            report.record(Side::Reference, measure, 20.0);
            [2.0, 30.0, 1.0].into_iter().for_each(|sample| report.record(Side::Coracle, measure, sample));
        }
        let expected = [
            "| Collector's CPU, in all | 20.0 s | 2.00 s | 0.100 | 1/2, met |",
            "| Time to collect an object of a new CRD | 20.0 s | 2.00 s | 0.100 | 1.00 s, **missed** |",
        ];
        assert_eq!(Vec::from_iter(report.table().lines().skip(2)), expected);
    }
}
