//! Prometheus's text format.

use std::{
    fmt::{Display, Write},
    time::Duration,
};

pub(super) type Label<'a> = (&'static str, &'a str);

/// In seconds. Kubernetes's bounds for requests, and below them three for the answers that take far less than 5 ms.
const BOUNDS: [f64; 26] = [
    0.0001, 0.0005, 0.001, 0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0,
    10.0, 15.0, 20.0, 30.0, 45.0, 60.0,
];

#[derive(Clone, Default)]
pub(super) struct Histogram {
    /// Each counts only what the one before does not. The last has no bound.
    buckets: [u64; BOUNDS.len() + 1],
    seconds: f64,
}

impl Histogram {
    pub(super) fn add(&mut self, took: Duration) {
        let seconds = took.as_secs_f64();
        self.buckets[BOUNDS.iter().take_while(|bound| seconds > **bound).count()] += 1;
        self.seconds += seconds;
    }

    pub(super) fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }
}

#[derive(Default)]
pub(super) struct Page {
    pub(super) text: String,
    family: &'static str,
}

impl Page {
    pub(super) fn counter(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "counter", help)
    }

    pub(super) fn gauge(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "gauge", help)
    }

    pub(super) fn histogram(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "histogram", help)
    }

    fn begin(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.family = name;
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        self
    }

    /// Adds a sample to the family that was begun last.
    pub(super) fn value(&mut self, labels: &[Label<'_>], value: impl Display) -> &mut Self {
        self.sample("", &joined(labels), &value);
        self
    }

    pub(super) fn durations(&mut self, labels: &[Label<'_>], histogram: &Histogram) {
        let (labels, mut total) = (joined(labels), 0);
        let bounds = BOUNDS.iter().map(f64::to_string).chain(["+Inf".into()]);
        for (bound, count) in bounds.zip(histogram.buckets) {
            total += count;
            self.sample("_bucket", &format!("{labels},le=\"{bound}\""), &total);
        }
        self.sample("_sum", &labels, &histogram.seconds);
        self.sample("_count", &labels, &total);
    }

    fn sample(&mut self, suffix: &str, labels: &str, value: &dyn Display) {
        let _ = match labels {
            "" => writeln!(self.text, "{}{suffix} {value}", self.family),
            _ => writeln!(self.text, "{}{suffix}{{{labels}}} {value}", self.family),
        };
    }
}

fn joined(labels: &[Label<'_>]) -> String {
    let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let mut labels = labels.to_vec();
    labels.sort_unstable();
    labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect::<Vec<_>>().join(",")
}
