//! An amount that users share, none of whom may take it all. Taking and giving back cost two atomics each.

use std::{
    pin::pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::sync::Notify;

use crate::auth::User;

/// Users whose names hash alike share an account, which keeps the memory fixed however many there are.
const ACCOUNTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Account(usize);

impl Account {
    pub(super) const ANONYMOUS: Self = Self(0);

    pub(super) fn of(user: &User) -> Self {
        if user.is_anonymous() {
            return Self::ANONYMOUS;
        }
        let fnv =
            user.name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x100_0193));
        Self(1 + fnv as usize % (ACCOUNTS - 1))
    }
}

#[derive(Default)]
struct Counter {
    used: AtomicUsize,
    waiting: AtomicUsize,
    freed: Notify,
}

impl Counter {
    fn try_add(&self, amount: usize, limit: usize) -> bool {
        let mut used = self.used.load(SeqCst);
        while amount <= limit.saturating_sub(used) {
            match self.used.compare_exchange_weak(used, used + amount, SeqCst, SeqCst) {
                Ok(_) => return true,
                Err(actual) => used = actual,
            }
        }
        false
    }

    async fn add_one(&self, limit: usize) {
        struct Waiting<'a>(&'a AtomicUsize);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }
        self.waiting.fetch_add(1, SeqCst);
        let _waiting = Waiting(&self.waiting);
        loop {
            let mut freed = pin!(self.freed.notified());
            freed.as_mut().enable();
            if self.try_add(1, limit) {
                return;
            }
            freed.await;
        }
    }

    fn subtract(&self, amount: usize) {
        if amount > 0 {
            self.used.fetch_sub(amount, SeqCst);
            if self.waiting.load(SeqCst) > 0 {
                self.freed.notify_one();
            }
        }
    }
}

pub(super) struct Quota {
    limit: usize,
    total: Counter,
    accounts: OnceLock<Box<[Counter]>>,
}

impl Quota {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, total: Counter::default(), accounts: OnceLock::new() })
    }

    pub(super) fn used(&self) -> usize {
        self.total.used.load(SeqCst)
    }

    /// A share of nothing yet.
    pub(super) fn share(self: &Arc<Self>, account: Account) -> Share {
        Share { quota: self.clone(), account, of_account: 0, of_total: 0 }
    }

    pub(super) fn try_one(self: &Arc<Self>, account: Account) -> Option<Share> {
        let mut share = self.share(account);
        share.grow_to(1).then_some(share)
    }

    /// Waits for the user's own turn first, so that one user's backlog is never ahead of another user.
    pub(super) async fn one(self: &Arc<Self>, account: Account) -> Share {
        let (mut share, (counter, limit)) = (self.share(account), self.account(account));
        counter.add_one(limit).await;
        share.of_account = 1;
        self.total.add_one(self.limit).await;
        share.of_total = 1;
        share
    }

    /// A user may have three quarters, and all anonymous callers together one.
    fn account(&self, account: Account) -> (&Counter, usize) {
        let accounts = self.accounts.get_or_init(|| (0..ACCOUNTS).map(|_| Counter::default()).collect());
        let quarter = self.limit.div_ceil(4);
        let limit = if account == Account::ANONYMOUS { quarter } else { quarter.max(self.limit - quarter) };
        (&accounts[account.0], limit)
    }
}

/// A part of a quota, which is given back when this is dropped.
pub(crate) struct Share {
    quota: Arc<Quota>,
    account: Account,
    of_account: usize,
    of_total: usize,
}

impl Share {
    /// After a refusal, it is good only for dropping.
    pub(crate) fn grow_to(&mut self, amount: usize) -> bool {
        let (more, (counter, limit)) = (amount.saturating_sub(self.of_total), self.quota.account(self.account));
        if !counter.try_add(more, limit) {
            return false;
        }
        self.of_account += more;
        if !self.quota.total.try_add(more, self.quota.limit) {
            return false;
        }
        self.of_total += more;
        true
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.quota.total.subtract(self.of_total);
        self.quota.account(self.account).0.subtract(self.of_account);
    }
}
