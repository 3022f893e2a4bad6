use super::{Changes, rules};
use crate::torture::history::{
    Disturbance, Event, EventKind, Expiry, History, List, Operation, Outcome, Request, Span, State, Version, Watch,
};

fn span(call: u64) -> Span {
    Span { client: 0, replica: 0, call, end: call + 1 }
}

/// A key is created at revision 10, changed at 20 and deleted at 30, each at that time. A watch and a list see it.
fn true_history() -> History {
    let steps = [
        (Request::Create { write: 1 }, EventKind::Added, 1, 10),
        (Request::Update { write: 2, expected: Some(10) }, EventKind::Modified, 2, 20),
        (Request::Delete { expected: None }, EventKind::Deleted, 2, 30),
    ];
    let (mut history, mut events) = (History::default(), Vec::new());
    for (request, kind, write, revision) in steps {
        let outcome = Outcome::Done(Version { write, revision });
        history.operations.push(Operation { span: span(revision), key: "a".into(), request, outcome });
        events.push(Event { at: revision + 2, replica: 0, revision, change: Some((kind, "a".into(), write)) });
    }
    history.watches.push(Watch { from: 5, state: State::new(), events });
    history.lists.push(List { span: span(25), is_current: true, revision: 25, items: item(2, 20) });
    history.faults.push(Disturbance { what: "kill".into(), start: 13, end: 15 });
    history.expiries.push(Expiry { at: 27, replica: 0, revision: 10 });
    history
}

fn item(write: u64, revision: u64) -> State {
    [("a".into(), Version { write, revision })].into()
}

fn anomaly(history: &History) -> String {
    let verdict = Changes::of(history).and_then(|changes| rules::check(history, &changes));
    verdict.map_or_else(|anomaly| anomaly.to_string(), |()| "none".into())
}

#[test]
fn each_rule_catches_its_anomaly() {
    assert_eq!(anomaly(&true_history()), "none");
    type Spoil = fn(&mut History);
    let cases: &[(&str, Spoil)] = &[
        ("skipped revision 20,", |history| drop(history.watches[0].events.remove(1))),
        ("skipped revision 30,", |history| history.watches[0].events[2].change = None),
        ("went back", |history| history.watches[0].events.extend_from_within(2..)),
        ("went back", |history| history.watches[0].from = 10),
        ("was sent", |history| history.watches[0].state = item(9, 1)),
        ("is both", |history| history.lists[0].items = item(1, 20)),
        ("took effect twice", |history| history.lists[0].items = item(2, 21)),
        ("not shown by", |history| history.lists[0].items = item(1, 10)),
        ("not shown by", |history| history.lists[0].items.clear()),
        ("newer than", |history| (history.lists[0].is_current, history.lists[0].revision) = (false, 15)),
        ("had been seen before List", |history| history.lists[0].span = span(40)),
        ("had been seen before Operation", |history| history.lists[0].revision = 30),
        ("had been seen before Operation", |history| history.floor = 10),
        ("explains revision 20", |history| history.operations[1].outcome = Outcome::Conflict),
        ("explains revision 30", |history| history.operations[2].outcome = Outcome::Refused(String::new())),
        ("no fault came before", |history| history.faults.clear()),
        ("was written after", |history| history.expiries[0].revision = 20),
    ];
    for (expected, spoil) in cases {
        let mut history = true_history();
        spoil(&mut history);
        let found = anomaly(&history);
        assert!(found.contains(expected), "expected {expected:?}, but found: {found}");
    }
}

#[test]
fn an_unknown_delete_excuses_an_absence_only_if_no_watch_saw_otherwise() {
    let mut history = true_history();
    history.operations[2].outcome = Outcome::Unknown(String::new());
    history.operations[2].span = span(22);
    history.lists[0].items.clear();
    assert!(anomaly(&history).contains("not shown by"));
    history.watches.clear();
    assert_eq!(anomaly(&history), "none");
}
