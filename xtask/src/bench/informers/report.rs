//! The samples of a run, their targets, and the Markdown tables that compare them.

use std::collections::BTreeMap;

use super::sides::Side;
use crate::bench::figures::{mebibytes, median, seconds, verdict};

/// In seconds and bytes.
#[derive(Clone, Copy)]
pub struct Sample {
    pub cpu: f64,
    pub memory: f64,
    pub read: f64,
    pub elapsed: f64,
    pub server_cpu: f64,
}

type Metric = fn(&Sample) -> f64;

/// The most that a cache may use, as a share of what kube-rs does.
const TARGETS: &[(Side, &str, Metric, f64)] = &[
    (Side::Compact, "CPU", |sample| sample.cpu, 0.5),
    (Side::Compact, "memory", |sample| sample.memory, 0.25),
    (Side::Typed, "CPU", |sample| sample.cpu, 1.0),
    (Side::Typed, "memory", |sample| sample.memory, 1.0),
];

#[derive(Default)]
pub struct Report(BTreeMap<Side, Vec<Sample>>);

impl Report {
    pub fn record(&mut self, side: Side, sample: Sample) {
        self.0.entry(side).or_default().push(sample);
    }

    /// The medians of each side, and then each target for which both sides were measured.
    pub fn tables(&self) -> String {
        let mut text = "| Cache | CPU to sync | Memory | One read | Time to sync | Server's CPU |\n".to_owned();
        text += "|---|--:|--:|--:|--:|--:|\n";
        for (side, samples) in &self.0 {
            let cells = [
                seconds(median_of(samples, |sample| sample.cpu)),
                mebibytes(median_of(samples, |sample| sample.memory)),
                seconds(median_of(samples, |sample| sample.read)),
                seconds(median_of(samples, |sample| sample.elapsed)),
                seconds(median_of(samples, |sample| sample.server_cpu)),
            ];
            text += &format!("| {} | {} |\n", side.label(), cells.join(" | "));
        }
        let verdicts: String = self.verdicts().collect();
        if !verdicts.is_empty() {
            text += &format!("\n| Cache | Measure | Share of kube-rs's | Target |\n|---|---|--:|---|\n{verdicts}");
        }
        text
    }

    /// kube-rs is taken at its best, with whichever kind of list that is.
    fn verdicts(&self) -> impl Iterator<Item = String> {
        TARGETS.iter().filter_map(|&(side, measure, metric, limit)| {
            let of = |side| self.0.get(&side).map(|samples| median_of(samples, metric));
            let share =
                of(side)? / [Side::KubeRs, Side::KubeRsStreaming].into_iter().filter_map(of).reduce(f64::min)?;
            let verdict = verdict(share <= limit);
            Some(format!("| {} | {measure} | {share:.2} | {limit:.2}, {verdict} |\n", side.label()))
        })
    }
}

fn median_of(samples: &[Sample], metric: Metric) -> f64 {
    median(&samples.iter().map(metric).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_judged_against_the_better_kube_rs_for_each_measure() {
        let mut report = Report::default();
        for (side, cpu, mebibytes) in [
            (Side::KubeRs, 2.0, 400.0),
            (Side::KubeRsStreaming, 4.0, 200.0),
            (Side::Compact, 0.4, 60.0),
            (Side::Compact, 9.0, 60.0),
            (Side::Compact, 0.5, 60.0),
        ] {
            let memory = mebibytes * f64::from(1 << 20);
            report.record(side, Sample { cpu, memory, read: 2.5e-7, elapsed: 3.0, server_cpu: 1.0 });
        }
        let tables = report.tables();
        let rows: Vec<_> = tables.lines().filter(|row| row.contains("Coracle")).collect();
        let expected = [
            "| Coracle, compact | 500 ms | 60.0 MiB | 250 ns | 3.00 s | 1.00 s |",
            "| Coracle, compact | CPU | 0.25 | 0.50, met |",
            "| Coracle, compact | memory | 0.30 | 0.25, **missed** |",
        ];
        assert_eq!(rows, expected);
    }
}
