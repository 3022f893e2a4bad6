//! The samples of a run, their targets, and the Markdown tables that compare them.

use crate::bench::figures::{mebibytes, median, seconds, verdict};

const CHANGE_TARGET: f64 = 0.010;

/// One server's samples, in seconds and bytes.
#[derive(Default)]
pub struct Costs {
    pub cpu: Vec<f64>,
    pub memory: Vec<f64>,
}

/// The seconds that changes took to be answered.
pub struct Delays {
    pub services: usize,
    pub coracle: Vec<f64>,
    pub coredns: Vec<f64>,
}

pub fn costs([ours, cached, uncached, knot]: &[Costs; 4], coredns_version: &str, knot_version: &str) -> String {
    let (cpu, memory) = (median(&ours.cpu), median(&ours.memory));
    let mut table =
        "| Server | CPU a query | Coracle's share | Target | Memory | Coracle's share | Target |\n".to_owned();
    table += "|---|--:|--:|---|--:|--:|---|\n";
    table += &format!("| Coracle | {} | | | {} | | |\n", seconds(cpu), mebibytes(memory));
    let third = Some(("1/3", 1.0 / 3.0));
    for (name, peer, cpu_target, memory_target) in [
        (format!("{coredns_version}, with its cache"), cached, Some(("1/2", 0.5)), third),
        (format!("{coredns_version}, without"), uncached, None, third),
        (format!("{knot_version}, static zone"), knot, Some(("1.3", 1.3)), None),
    ] {
        let cpu = beside(cpu, median(&peer.cpu), seconds, cpu_target);
        table += &format!("| {name} | {cpu} | {} |\n", beside(memory, median(&peer.memory), mebibytes, memory_target));
    }
    table
}

fn beside(ours: f64, peer: f64, show: fn(f64) -> String, target: Option<(&str, f64)>) -> String {
    let target = target.map(|(label, share)| format!("{label}, {}", verdict(ours <= peer * share)));
    format!("{} | {:.3} | {}", show(peer), ours / peer, target.unwrap_or_default())
}

pub fn delays(rows: &[Delays]) -> String {
    let mut table = "| From a write to its answer | CoreDNS, median | 99th percentile ".to_owned();
    table += "| Coracle, median | 99th percentile | Target |\n|---|--:|--:|--:|--:|---|\n";
    for Delays { services, coracle, coredns } in rows {
        let cells = |samples| format!("{} | {}", seconds(median(samples)), seconds(percentile_99(samples)));
        let target = format!("{}, {}", seconds(CHANGE_TARGET), verdict(percentile_99(coracle) <= CHANGE_TARGET));
        table += &format!("| {services} Services | {} | {} | {target} |\n", cells(coredns), cells(coracle));
    }
    table
}

fn percentile_99(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * 99).div_ceil(100) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_peer_has_its_own_target() {
        let samples = [(10.0, 20.0), (21.0, 50.0), (40.0, 70.0), (7.0, 10.0)];
        let samples = samples.map(|(cpu, memory)| Costs { cpu: vec![cpu / 1e6], memory: vec![memory * 1_048_576.0] });
        let expected = [
            "| C, with its cache | 21.0 µs | 0.476 | 1/2, met | 50.0 MiB | 0.400 | 1/3, **missed** |",
            "| C, without | 40.0 µs | 0.250 |  | 70.0 MiB | 0.286 | 1/3, met |",
            "| K, static zone | 7.00 µs | 1.429 | 1.3, **missed** | 10.0 MiB | 2.000 |  |",
        ];
        assert_eq!(Vec::from_iter(costs(&samples, "C", "K").lines().skip(3)), expected);
    }

    #[test]
    fn slow_changes_miss_the_target_whatever_the_median() {
        let coracle = [vec![0.001; 98], vec![0.02; 2]].concat();
        let table = delays(&[Delays { services: 1, coracle, coredns: vec![0.001] }]);
        assert!(table.ends_with("| 1.00 ms | 20.0 ms | 10.0 ms, **missed** |\n"), "{table}");
    }
}
