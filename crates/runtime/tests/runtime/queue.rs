use std::{collections::BTreeSet, time::Duration};

use coracle_runtime::{Ticket, WorkQueue};
use futures_util::FutureExt;
use tokio::time::{Instant, advance};

const SECOND: Duration = Duration::from_secs(1);

fn take<T: Clone + Eq + std::hash::Hash>(queue: &WorkQueue<T>) -> Option<Ticket<T>> {
    tokio::task::unconstrained(queue.next()).now_or_never().flatten()
}

fn drain(queue: &WorkQueue<char>) -> String {
    std::iter::from_fn(|| take(queue)).map(|ticket| *ticket.key()).collect()
}

#[tokio::test(start_paused = true)]
async fn keys_wait_once_by_priority_and_then_by_age() {
    let queue = WorkQueue::new();
    for (key, priority) in [('a', 0), ('b', -1), ('c', 0), ('a', 0), ('d', 5), ('e', -1), ('e', 9), ('d', -9)] {
        queue.add_with_priority(key, priority);
    }
    assert_eq!(queue.len(), 5);
    assert_eq!(drain(&queue), "edacb");
}

#[tokio::test(start_paused = true)]
async fn a_delayed_key_keeps_its_earliest_deadline() {
    let (queue, started) = (WorkQueue::new(), Instant::now());
    for (key, seconds) in [('a', 9), ('a', 2), ('a', 5), ('b', 3), ('c', 0)] {
        queue.add_after(key, SECOND * seconds);
    }
    queue.add_after('d', Duration::MAX);
    assert_eq!(queue.len(), 1);
    for expected in [('c', 0), ('a', 2), ('b', 3)] {
        assert_eq!((*queue.next().await.unwrap().key(), started.elapsed().as_secs()), expected);
    }
    advance(SECOND * 100).await;
    assert_eq!(drain(&queue), "");
}

#[tokio::test(start_paused = true)]
async fn each_key_backs_off_by_itself_until_it_succeeds() {
    let queue = WorkQueue::with_backoff(SECOND, SECOND * 5);
    let delays = async |key, failures| {
        queue.add(key);
        let (mut ticket, mut delays) = (queue.next().await.unwrap(), Vec::new());
        for _ in 0..failures {
            let failed = Instant::now();
            ticket.fail();
            ticket = queue.next().await.unwrap();
            delays.push(failed.elapsed().as_secs());
        }
        (delays, ticket)
    };
    let (first, ticket) = delays('a', 5).await;
    assert_eq!(first, [1, 2, 4, 5, 5]);
    assert_eq!(delays('b', 2).await.0, [1, 2]);
    drop(ticket);
    assert_eq!(delays('a', 2).await.0, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_panics_fails_its_key() {
    let queue = WorkQueue::with_backoff(SECOND, SECOND);
    queue.add('a');
    let ticket = take(&queue).unwrap();
    std::thread::scope(|scope| {
        let runtime = tokio::runtime::Handle::current();
        let work = move || {
            let _clock = runtime.enter();
            let _held = ticket;
            panic!("on purpose");
        };
        assert!(scope.spawn(work).join().is_err());
    });
    assert_eq!(drain(&queue), "");
    advance(SECOND).await;
    assert_eq!(drain(&queue), "a");
}

#[tokio::test(start_paused = true)]
async fn adding_wakes_a_worker_and_closing_wakes_all() {
    let queue = WorkQueue::new();
    let workers =
        [(); 3].map(|()| queue.clone()).map(|queue| tokio::spawn(async move { queue.next().await.is_some() }));
    tokio::time::sleep(SECOND).await;
    queue.add('a');
    tokio::time::sleep(SECOND).await;
    queue.close();
    queue.add('b');
    let served = futures_util::future::try_join_all(workers).await.unwrap();
    assert_eq!(served.into_iter().filter(|served| *served).count(), 1);
    assert!(queue.next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn no_key_is_lost_or_with_two_workers() {
    let (mut random, queue) = (fastrand::Rng::with_seed(3), WorkQueue::new());
    let (mut wanted, mut held) = (BTreeSet::new(), Vec::<Ticket<u8>>::new());
    for _ in 0..20_000 {
        match random.u8(..3) {
            0 => {
                let key = random.u8(..6);
                queue.add_with_priority(key, random.i32(-2..2));
                wanted.insert(key);
            }
            1 => {
                let free = Vec::from_iter(wanted.iter().copied().filter(|key| held.iter().all(|it| it.key() != key)));
                assert_eq!(queue.len(), free.len());
                let ticket = take(&queue);
                assert!(ticket.as_ref().map_or(free.is_empty(), |ticket| free.contains(ticket.key())));
                held.extend(ticket.inspect(|ticket| assert!(wanted.remove(ticket.key()))));
            }
            _ if held.is_empty() => {}
            _ => drop(held.swap_remove(random.usize(..held.len()))),
        }
    }
}
