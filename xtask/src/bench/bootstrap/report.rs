//! The samples of a run, their targets, and the Markdown tables that compare them.

use std::num::NonZeroUsize;

use crate::bench::{
    figures::{median, seconds, verdict},
    meter::Cost,
};

const JOIN_TARGET: f64 = 5.0;
const CHANGE_TARGET: f64 = 0.25;
/// Two costs count as the same up to this ratio, which leaves room for noise.
const SAME_COST: f64 = 1.2;

/// What each round's joins cost in a cluster that held this many tokens.
pub struct Joins {
    pub tokens: NonZeroUsize,
    pub costs: Vec<Cost>,
}

/// The seconds that changes took to reach the last stream.
pub struct Delays {
    pub all_reading: Vec<f64>,
    pub one_stalled: Vec<f64>,
}

pub fn joins(nodes: usize, [few, many]: &[Joins; 2]) -> String {
    let typical = |joins: &Joins, figure: fn(&Cost) -> f64| median(&Vec::from_iter(joins.costs.iter().map(figure)));
    let ratio = typical(many, Cost::cpu_seconds_each) / typical(few, Cost::cpu_seconds_each);
    let comparison = format!("{ratio:.2} | {SAME_COST}, {}", verdict(ratio <= SAME_COST));
    let mut table = format!("| {nodes} joins at once | All done in | Target | CPU a join | Ratio | Target |\n");
    table += "|---|--:|---|--:|--:|---|\n";
    for (joins, comparison) in [(few, "|"), (many, &comparison)] {
        let elapsed = against(nodes as f64 / typical(joins, Cost::per_second), JOIN_TARGET);
        let cpu = seconds(typical(joins, Cost::cpu_seconds_each));
        table += &format!("| {} tokens stored | {elapsed} | {cpu} | {comparison} |\n", joins.tokens);
    }
    table
}

pub fn delays(streams: usize, Delays { all_reading, one_stalled }: &Delays) -> String {
    let mut table = format!("| From a write to the last of {streams} streams | Median | Slowest | Target |\n");
    table += "|---|--:|--:|---|\n";
    for (name, samples) in [("All reading", all_reading), ("Beside a stalled one", one_stalled)] {
        let slowest = against(samples.iter().copied().fold(0.0, f64::max), CHANGE_TARGET);
        table += &format!("| {name} | {} | {slowest} |\n", seconds(median(samples)));
    }
    table
}

fn against(time: f64, target: f64) -> String {
    format!("{} | {}, {}", seconds(time), seconds(target), verdict(time <= target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_change_misses_the_target() {
        let table = delays(9, &Delays { all_reading: vec![0.01, 0.02, 0.25], one_stalled: vec![0.01, 0.3, 0.02] });
        let expected = [
            "| All reading | 20.0 ms | 250 ms | 250 ms, met |",
            "| Beside a stalled one | 20.0 ms | 300 ms | 250 ms, **missed** |",
        ];
        assert_eq!(Vec::from_iter(table.lines().skip(2)), expected);
    }
}
