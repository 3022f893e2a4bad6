//! Sets of a Job's indexes, written as `1,3-5`.

use std::ops::RangeInclusive;

/// The intervals, which rise and stay below `completions`.
pub(super) fn parse(text: &str, completions: i64) -> Result<Vec<RangeInclusive<i64>>, String> {
    let index = |text: &str| match text.parse() {
        Ok(index) if index < completions => Ok(index),
        Ok(_) => Err(format!("too large index: {text:?}")),
        Err(_) => Err(format!("cannot convert string to integer for index: {text:?}")),
    };
    let rising = |previous: i64, current: i64| match previous < current {
        true => Ok(current),
        false => Err(format!("non-increasing order, previous: {previous}, current: {current}")),
    };
    let mut intervals: Vec<RangeInclusive<i64>> = Vec::new();
    for fragment in text.split(',').filter(|_| !text.is_empty()) {
        let interval = match fragment.split_once('-') {
            None => index(fragment)?..=index(fragment)?,
            Some((_, last)) if last.contains('-') => {
                return Err(format!(
                    "the fragment {fragment:?} violates the requirement that an index interval can have at most two \
                     parts separated by '-'"
                ));
            }
            Some((first, last)) => index(first)?..=rising(index(first)?, index(last)?)?,
        };
        if let Some(previous) = intervals.last() {
            rising(*previous.end(), *interval.start())?;
        }
        intervals.push(interval);
    }
    Ok(intervals)
}

/// The first index that is in both.
pub(super) fn overlap(one: &[RangeInclusive<i64>], other: &[RangeInclusive<i64>]) -> Option<i64> {
    one.iter().find_map(|interval| {
        let next = other.get(other.partition_point(|candidate| candidate.end() < interval.start()))?;
        (next.start() <= interval.end()).then_some(*next.start().max(interval.start()))
    })
}
