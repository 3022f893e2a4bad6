//! The samples of a run, their targets, and the Markdown tables that compare them.

use std::{collections::BTreeMap, fmt};

use super::{
    chart::Bar,
    definitions::LARGE_DEFINITIONS,
    workloads::{WATCHERS, Work},
};
use crate::{
    bench::{
        figures::{mebibytes, median, seconds, three_digits, verdict},
        pods::Encoding::{self, Json, Protobuf},
    },
    server::Side::{self, Coracle, Reference},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Of(Side, Encoding),
    TunedReference,
}

impl Column {
    /// The first two are the ones that have targets.
    pub const ALL: [Self; 5] = [
        Self::Of(Coracle, Json),
        Self::Of(Reference, Json),
        Self::Of(Coracle, Protobuf),
        Self::Of(Reference, Protobuf),
        Self::TunedReference,
    ];

    pub fn side(self) -> Side {
        if let Self::Of(side, _) = self { side } else { Reference }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(side, Json) => f.write_str(side.name()),
            Self::Of(side, Protobuf) => write!(f, "{}, protobuf", side.name()),
            Self::TunedReference => f.write_str("reference, tuned"),
        }
    }
}

/// In the order of the tables' rows. Times are in seconds, and memory in bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    Ready,
    IdleMemory,
    /// With the Pods stored.
    FullMemory,
    /// For all the large definitions.
    DefinitionMemory,
    Cpu(Work),
    Throughput(Work),
    /// The 99th percentile.
    Latency(Work),
}

impl Metric {
    /// How many times better than the reference Coracle must be.
    fn target(self) -> Option<f64> {
        Some(match self {
            Self::Ready => 100.0,
            Self::IdleMemory | Self::Cpu(Work::Get) => 15.0,
            Self::Cpu(Work::List | Work::Collect) => 12.0,
            Self::Cpu(Work::Event) => 6.0,
            Self::FullMemory | Self::Cpu(_) => 10.0,
            Self::DefinitionMemory => 5.0,
            Self::Throughput(_) | Self::Latency(_) => return None,
        })
    }

    fn label(self, pods: usize) -> String {
        let name = |work| match work {
            Work::Create => "Pod create".into(),
            Work::CreateCustom => "custom-resource create".into(),
            Work::Get => "get".into(),
            Work::List => format!("list of {pods} Pods"),
            Work::Patch => "strategic patch".into(),
            Work::Apply => "apply".into(),
            Work::Event => format!("event, {WATCHERS} watchers"),
            Work::Collect => "collected dependent".into(),
        };
        match self {
            Self::Ready => "Start to ready".into(),
            Self::IdleMemory => "Memory, idle".into(),
            Self::FullMemory => format!("Memory with {pods} Pods"),
            Self::DefinitionMemory => format!("Memory for {LARGE_DEFINITIONS} large CRDs"),
            Self::Cpu(work) => format!("CPU per {}", name(work)),
            Self::Throughput(work) => format!("Per second: {}", name(work)),
            Self::Latency(work) => format!("p99: {}", name(work)),
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::Ready | Self::Cpu(_) | Self::Latency(_) => seconds(value),
            Self::IdleMemory | Self::FullMemory | Self::DefinitionMemory => mebibytes(value),
            Self::Throughput(_) => three_digits(value),
        }
    }
}

#[derive(Default)]
pub struct Report(BTreeMap<Metric, BTreeMap<Column, Vec<f64>>>);

/// One metric on two sides, either of which may not have been measured.
struct Comparison {
    shown: [String; 2],
    advantage: Option<f64>,
}

impl Comparison {
    fn ratio(&self) -> String {
        self.advantage.map(|advantage| format!("{}×", three_digits(advantage))).unwrap_or_default()
    }
}

impl Report {
    pub fn record(&mut self, column: Column, metric: Metric, sample: f64) {
        self.0.entry(metric).or_default().entry(column).or_default().push(sample);
    }

    fn compare(&self, metric: Metric, reference: Column, encoding: Encoding) -> Comparison {
        let medians =
            [reference, Column::Of(Coracle, encoding)].map(|column| Some(median(self.0[&metric].get(&column)?)));
        let ratio = medians[0].zip(medians[1]).map(|(reference, coracle)| reference / coracle);
        Comparison {
            shown: medians.map(|value| value.map(|value| metric.show(value)).unwrap_or_default()),
            advantage: ratio.map(|ratio| if matches!(metric, Metric::Throughput(_)) { ratio.recip() } else { ratio }),
        }
    }

    /// JSON clients, and the reference as it comes.
    pub fn targets(&self, pods: usize) -> String {
        let mut table = "| Measure | Reference | Coracle | Better by | Target |\n|---|--:|--:|--:|---|\n".to_owned();
        for &metric in self.0.keys() {
            let row = self.compare(metric, Column::Of(Reference, Json), Json);
            let target = metric.target().map(|target| match row.advantage {
                Some(advantage) => format!("{target}×, {}", verdict(advantage >= target)),
                None => format!("{target}×"),
            });
            let (label, shown, target) = (metric.label(pods), row.shown.join(" | "), target.unwrap_or_default());
            table += &format!("| {label} | {shown} | {} | {target} |\n", row.ratio());
        }
        table
    }

    /// The costs with protobuf clients, and with the reference tuned.
    pub fn variants(&self, pods: usize) -> String {
        let mut table =
            "| Measure | Reference, protobuf | Coracle, protobuf | Better by | Reference, tuned | Better by |\n\
                         |---|--:|--:|--:|--:|--:|\n"
                .to_owned();
        for &metric in self.0.keys().filter(|metric| matches!(metric, Metric::FullMemory | Metric::Cpu(_))) {
            let protobuf = self.compare(metric, Column::Of(Reference, Protobuf), Protobuf);
            let tuned = self.compare(metric, Column::TunedReference, Json);
            let cells =
                [&metric.label(pods), &protobuf.shown.join(" | "), &protobuf.ratio(), &tuned.shown[0], &tuned.ratio()];
            table += &format!("| {} |\n", cells.map(String::as_str).join(" | "));
        }
        table
    }

    /// What has a target and was measured on both sides.
    pub fn headlines(&self, pods: usize) -> Vec<Bar> {
        let bar = |&metric: &Metric| {
            let Comparison { shown, advantage } = self.compare(metric, Column::Of(Reference, Json), Json);
            metric.target().and(advantage).map(|advantage| Bar { label: metric.label(pods), shown, advantage })
        };
        self.0.keys().filter_map(bar).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_compare_medians_in_the_direction_that_is_better() {
        let ([coracle, reference, coracle_protobuf, reference_protobuf, tuned], list) =
            (Column::ALL, Metric::Cpu(Work::List));
        let mut report = Report::default();
        for (column, metric, samples) in [
            (reference, Metric::Throughput(Work::Get), &[1000.0][..]),
            (coracle, Metric::Throughput(Work::Get), &[12_000.0]),
            (reference, Metric::Ready, &[9.0, 2.0, 3.0]),
            (coracle, Metric::Ready, &[0.01, 0.03]),
            (reference, list, &[0.002]),
            (coracle, list, &[0.0005]),
            (reference_protobuf, list, &[0.0008]),
            (coracle_protobuf, list, &[0.0004]),
            (tuned, list, &[0.0015]),
            (coracle, Metric::IdleMemory, &[20_971_520.0]),
        ] {
            samples.iter().for_each(|&sample| report.record(column, metric, sample));
        }
        let expected = [
            "| Start to ready | 3.00 s | 20.0 ms | 150× | 100×, met |",
            "| Memory, idle |  | 20.0 MiB |  | 15× |",
            "| CPU per list of 10 Pods | 2.00 ms | 500 µs | 4.00× | 12×, **missed** |",
            "| Per second: get | 1000 | 12000 | 12.0× |  |",
        ];
        assert_eq!(report.targets(10).lines().skip(2).collect::<Vec<_>>(), expected);
        let variant = "| CPU per list of 10 Pods | 800 µs | 400 µs | 2.00× | 1.50 ms | 3.00× |";
        assert_eq!(report.variants(10).lines().skip(2).collect::<Vec<_>>(), [variant]);
        assert_eq!(report.headlines(10).iter().map(|bar| bar.advantage).collect::<Vec<_>>(), [150.0, 4.0]);
    }
}
