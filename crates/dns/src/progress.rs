//! How far the server is with starting. Queries read it, so it has no lock.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Listed,
    Configured,
}

#[derive(Default)]
pub(crate) struct Progress {
    steps: [AtomicBool; 2],
    advanced: Notify,
}

impl Progress {
    pub(crate) fn complete(&self, step: Step) {
        self.steps[step as usize].store(true, Ordering::Release);
        self.advanced.notify_waiters();
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.has(Step::Listed) && self.has(Step::Configured)
    }

    pub(crate) async fn wait_for(&self, step: Step) {
        loop {
            let advanced = self.advanced.notified();
            if self.has(step) {
                return;
            }
            advanced.await;
        }
    }

    fn has(&self, step: Step) -> bool {
        self.steps[step as usize].load(Ordering::Acquire)
    }
}
