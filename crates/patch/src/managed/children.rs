//! The places under one place of a set of fields.

use super::set::FieldSet;

/// A step, and what lies at its end.
pub(super) type Child = (String, FieldSet);

/// Sorted by step. Every write builds hundreds of these, most with a few entries, for which a tree would allocate a
/// whole node. There is no way to insert one entry, so that building cannot take quadratic time.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Children(Vec<Child>);

impl Children {
    /// Where a step repeats, `combine` makes one of its sets, which come in the order given.
    pub(super) fn combining(mut all: Vec<Child>, combine: impl Fn(Vec<FieldSet>) -> FieldSet) -> Self {
        if !all.is_sorted_by(|(a, _), (b, _)| a < b) {
            all.sort_by(|(a, _), (b, _)| a.cmp(b));
            for alike in all.chunk_by_mut(|(a, _), (b, _)| a == b).filter(|alike| alike.len() > 1) {
                alike[0].1 = combine(alike.iter_mut().map(|(_, child)| std::mem::take(child)).collect());
            }
            all.dedup_by(|(a, _), (b, _)| a == b);
        }
        Self(all)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn get(&self, step: &str) -> Option<&FieldSet> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(step)).ok().map(|index| &self.0[index].1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Child> {
        self.0.iter()
    }

    /// Changes each child, and drops those that this leaves empty.
    pub(super) fn edit(&mut self, mut change: impl FnMut(&str, &mut FieldSet)) {
        self.0.retain_mut(|(step, child)| {
            change(step, child);
            !child.is_empty()
        });
    }
}

/// Where a step repeats, the last wins.
impl From<Vec<Child>> for Children {
    fn from(all: Vec<Child>) -> Self {
        Self::combining(all, |mut repeated| repeated.pop().unwrap_or_default())
    }
}

impl IntoIterator for Children {
    type Item = Child;
    type IntoIter = std::vec::IntoIter<Child>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Adds `child` unless it is empty, in which case its step is never spelt.
pub(super) fn attach(children: &mut Vec<Child>, step: impl FnOnce() -> String, child: FieldSet) {
    if !child.is_empty() {
        children.push((step(), child));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_union_is_sorted_and_has_each_path_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut path =
                || Vec::from_iter((0..random.usize(1..4)).map(|_| random.char('a'..='d').to_string())).join(".");
            let paths = Vec::from_iter(std::iter::repeat_with(&mut path).take(20));
            let halves =
                paths.chunks(10).map(|half| FieldSet::union(half.iter().map(|path| FieldSet::at(path)).collect()));
            let union = FieldSet::union(halves.collect());
            assert!(paths.iter().all(|path| union.has(path)), "{paths:?}");
            assert_eq!(union.len(), BTreeSet::from_iter(&paths).len());
            assert_eq!(union.to_text(), union.encode().to_string());
        }
    }
}
