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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Name, Read, flag};

    /// One record of a private type, with this much data.
    fn entry(number: usize, bytes: u16) -> (Question, Arc<Answer>) {
        let name = Name::parse(&format!("n{number}.test")).unwrap();
        let question = Question { name, kind: 65280, dnssec_ok: false, checking_disabled: false };
        let mut packet = question.write(0, false);
        packet[2..8].copy_from_slice([flag::RESPONSE, 1, 1].map(u16::to_be_bytes).as_flattened());
        packet.extend([0xc00c, question.kind, 1, 0, 3600, bytes].map(u16::to_be_bytes).as_flattened());
        packet.extend(vec![0; bytes.into()]);
        let Some(Read::Whole(answer)) = question.read_reply(0, &packet, 3600) else { panic!("unreadable") };
        (question, answer.into())
    }

    #[test]
    fn the_least_used_answers_make_room() {
        for (bytes, most) in [(1, MAX_ENTRIES), (60_000, MAX_BYTES / entry(100, 60_000).1.size())] {
            let (mut cache, popular) = (Cache::default(), entry(0, bytes).0);
            for (question, answer) in (0..most + 10).map(|number| entry(number, bytes)) {
                cache.put(&question, &answer);
                assert!(cache.get(&popular).is_some());
            }
            assert_eq!(cache.len(), most);
            assert!(cache.get(&entry(1, bytes).0).is_none());
        }
    }
}
