//! When to give space back. The engine reuses free pages, so churn needs nothing; only a mass delete does.

/// Less than this is not worth holding up writes for, unless the disk is full.
const WORTHWHILE: u64 = 1 << 20;
const WORTHWHILE_WHEN_FULL: u64 = 128 << 10;

/// Sizes of all the values together.
pub(super) struct Usage {
    now: u64,
    /// The most since the last compaction.
    peak: u64,
    at_last_look: u64,
}

impl Usage {
    /// The peak is not stored. Pages are part full and the file grows by doubling, so a guess from its length is low.
    pub(super) fn new(values: u64, file_length: u64) -> Self {
        Self { now: values, peak: values.max(file_length / 2), at_last_look: values }
    }

    pub(super) fn add(&mut self, growth: i64) {
        self.now = self.now.saturating_add_signed(growth);
        self.peak = self.peak.max(self.now);
        self.at_last_look = self.at_last_look.max(self.now);
    }

    pub(super) fn is_wasteful(&self, disk_is_full: bool) -> bool {
        self.peak - self.now > if disk_is_full { WORTHWHILE_WHEN_FULL } else { WORTHWHILE.max(2 * self.now) }
    }

    /// Whether deleting has about stopped since the last call. Until then, compacting would move what is about to go.
    pub(super) fn has_settled(&mut self) -> bool {
        std::mem::replace(&mut self.at_last_look, self.now) - self.now <= self.now / 100
    }

    pub(super) fn compacted(&mut self) {
        self.peak = self.now;
    }
}
