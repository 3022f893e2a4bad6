//! The samples of a run, their targets, and the Markdown table that compares them.

use std::collections::BTreeMap;

use super::{definitions::LARGE_DEFINITIONS, workloads::Work};
use crate::{
    bench::figures::{mebibytes, median, seconds, three_digits},
    server::Side,
};

/// In the order of the table's rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    /// In seconds.
    Ready,
    /// In bytes.
    IdleMemory,
    /// In bytes, for all the large definitions.
    DefinitionMemory,
    /// In seconds per operation.
    Cpu(Work),
    /// In operations per second.
    Throughput(Work),
}

impl Metric {
    /// How many times better than the reference Coracle must be.
    fn target(self) -> Option<f64> {
        match self {
            Self::Ready => Some(100.0),
            Self::IdleMemory => Some(15.0),
            Self::Cpu(_) | Self::DefinitionMemory => Some(5.0),
            Self::Throughput(_) => None,
        }
    }

    fn advantage(self, coracle: f64, reference: f64) -> f64 {
        if matches!(self, Self::Throughput(_)) { coracle / reference } else { reference / coracle }
    }

    fn label(self, pods: usize) -> String {
        match self {
            Self::Ready => "Start to ready".into(),
            Self::IdleMemory => "Idle memory".into(),
            Self::Cpu(Work::Create) => "CPU per create".into(),
            Self::DefinitionMemory => format!("Memory for {LARGE_DEFINITIONS} large CRDs"),
            Self::Cpu(Work::Patch) => "CPU per strategic patch".into(),
            Self::Cpu(Work::Apply) => "CPU per apply".into(),
            Self::Cpu(Work::CreateCustom) => "CPU per custom-resource create".into(),
            Self::Throughput(Work::Patch) => "Strategic patches a second".into(),
            Self::Throughput(Work::Apply) => "Applies a second".into(),
            Self::Throughput(Work::CreateCustom) => "Custom-resource creates a second".into(),
            Self::Cpu(Work::Get) => "CPU per get".into(),
            Self::Cpu(Work::List) => format!("CPU per list of {pods} Pods"),
            Self::Cpu(Work::Collect) => "CPU per collected dependent".into(),
            Self::Throughput(Work::Create) => "Creates a second".into(),
            Self::Throughput(Work::Get) => "Gets a second".into(),
            Self::Throughput(Work::List) => "Lists a second".into(),
            Self::Throughput(Work::Collect) => "Dependents collected a second".into(),
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::Ready | Self::Cpu(_) => seconds(value),
            Self::IdleMemory | Self::DefinitionMemory => mebibytes(value),
            Self::Throughput(_) => three_digits(value),
        }
    }
}

#[derive(Default)]
pub struct Report(BTreeMap<Metric, BTreeMap<Side, Vec<f64>>>);

impl Report {
    pub fn record(&mut self, side: Side, metric: Metric, sample: f64) {
        self.0.entry(metric).or_default().entry(side).or_default().push(sample);
    }

    /// A row of medians for each metric. The cells of a side that was not measured are empty.
    pub fn table(&self, pods: usize) -> String {
        let mut table = "| Measure | Reference | Coracle | Better by | Target |\n|---|--:|--:|--:|---|\n".to_owned();
        for (metric, samples) in &self.0 {
            let [reference, coracle] =
                [Side::Reference, Side::Coracle].map(|side| samples.get(&side).map(|all| median(all)));
            let advantage = coracle.zip(reference).map(|(coracle, reference)| metric.advantage(coracle, reference));
            let target = metric.target().map(|target| match advantage {
                Some(advantage) if advantage >= target => format!("{target}×, met"),
                Some(_) => format!("{target}×, **missed**"),
                None => format!("{target}×"),
            });
            let cells = [
                Some(metric.label(pods)),
                reference.map(|value| metric.show(value)),
                coracle.map(|value| metric.show(value)),
                advantage.map(|advantage| format!("{}×", three_digits(advantage))),
                target,
            ];
            table += &format!("| {} |\n", cells.map(Option::unwrap_or_default).join(" | "));
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_compare_medians_in_the_direction_that_is_better() {
        let mut report = Report::default();
        for (side, metric, samples) in [
            (Side::Reference, Metric::Throughput(Work::Get), &[1000.0][..]),
            (Side::Coracle, Metric::Throughput(Work::Get), &[12_000.0]),
            (Side::Reference, Metric::Ready, &[9.0, 2.0, 3.0]),
            (Side::Coracle, Metric::Ready, &[0.01, 0.03]),
            (Side::Reference, Metric::Cpu(Work::List), &[0.002]),
            (Side::Coracle, Metric::Cpu(Work::List), &[0.0005]),
            (Side::Coracle, Metric::IdleMemory, &[20_971_520.0]),
        ] {
            samples.iter().for_each(|&sample| report.record(side, metric, sample));
        }
        let expected = [
            "| Start to ready | 3.00 s | 20.0 ms | 150× | 100×, met |",
            "| Idle memory |  | 20.0 MiB |  | 15× |",
            "| CPU per list of 10 Pods | 2.00 ms | 500 µs | 4.00× | 5×, **missed** |",
            "| Gets a second | 1000 | 12000 | 12.0× |  |",
        ];
        assert_eq!(report.table(10).lines().skip(2).collect::<Vec<_>>(), expected);
    }
}
