//! Upstream answers, for as long as their records live.

use std::{sync::Arc, time::Duration};

use lru::LruCache;

use crate::wire::{Answer, Question, Section, code, kind};

const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;

pub(super) struct Cache {
    answers: LruCache<Question, (Arc<Answer>, Duration)>,
    bytes: usize,
}

impl Default for Cache {
    fn default() -> Self {
        // Made bounded, it would allocate for its limit at once.
        Self { answers: LruCache::unbounded(), bytes: 0 }
    }
}

impl Cache {
    pub(super) fn get(&mut self, question: &Question) -> Option<Arc<Answer>> {
        let (answer, lifetime) = self.answers.get(question)?;
        (answer.received.elapsed() < *lifetime).then(|| answer.clone())
    }

    pub(super) fn put(&mut self, question: &Question, answer: &Arc<Answer>) {
        let Some(lifetime) = lifetime(question, answer) else { return };
        self.bytes += answer.size();
        self.bytes -= self.answers.put(question.clone(), (answer.clone(), lifetime)).map_or(0, |(old, _)| old.size());
        while (self.answers.len() > MAX_ENTRIES || self.bytes > MAX_BYTES)
            && let Some((_, (oldest, _))) = self.answers.pop_lru()
        {
            self.bytes -= oldest.size();
        }
    }

    pub(super) fn len(&self) -> usize {
        self.answers.len()
    }
}

/// A failure is not kept, nor is a denial that has no SOA to say for how long it holds.
fn lifetime(question: &Question, answer: &Answer) -> Option<Duration> {
    let has = |section, kind| answer.records.iter().any(|record| (record.section, record.kind) == (section, kind));
    let is_kept = match answer.code {
        code::NO_ERROR => has(Section::Answer, question.kind) || has(Section::Authority, kind::SOA),
        code::NO_SUCH_NAME => has(Section::Authority, kind::SOA),
        _ => false,
    };
    let seconds = answer.records.iter().map(|record| record.ttl).min().filter(|seconds| is_kept && *seconds > 0)?;
    Some(Duration::from_secs(seconds.into()))
}
