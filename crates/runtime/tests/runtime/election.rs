use std::{sync::Arc, time::Duration};

use coracle_client::{Api, Client, Patch};
use coracle_runtime::{Election, RunError};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use serde_json::json;
use tokio::sync::{Notify, Semaphore};

use crate::{
    controllers::{controller, manager, probe, reporting, serve_probes, start},
    support::{Lab, Relay, Tap, eventually, soon},
};

const SECOND: Duration = Duration::from_secs(1);

/// With a lease so long that only a release can let another lead.
fn candidate(lab: &Lab, client: &Client, identity: &str) -> Election {
    Election::new(client, &lab.namespace, "crown").identity(identity).timing(SECOND * 600, SECOND * 300, SECOND / 20)
}

fn leases(lab: &Lab) -> Api<Lease> {
    lab.client.namespaced(&lab.namespace)
}

async fn record(lab: &Lab) -> LeaseSpec {
    leases(lab).get("crown").await.unwrap().spec.unwrap()
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_before_another_starts() {
    let lab = Lab::new().await;
    let relay = Relay::to(&lab.config).await;
    let (work, started) = (Arc::new(Semaphore::new(1)), Arc::new(Notify::new()));
    let hasty =
        |client: &Client, identity| candidate(&lab, client, identity).timing(SECOND * 4, SECOND * 2, SECOND / 10);
    lab.put("a", "").await;
    let client = Client::new(relay.config.clone()).unwrap();
    let (mut first, held, signal) = (manager(&lab, client.clone()), work.clone(), started.clone());
    controller(&lab, &mut first).reconcile(move |_, _| {
        let (held, signal) = (held.clone(), signal.clone());
        async move {
            let _working = held.acquire().await?;
            signal.notify_one();
            std::future::pending().await
        }
    });
    first.elect(hasty(&client, "first"));
    let (_stop, first) = start(first);
    soon(started.notified()).await;

    relay.stall_for_ever();
    let first_had_stopped = soon(hasty(&lab.client, "second").lead(async { work.available_permits() == 1 })).await;
    assert!(first_had_stopped.unwrap());
    assert!(matches!(soon(first).await.unwrap(), Err(RunError::LostLeadership(_))));
    assert_eq!(record(&lab).await.lease_transitions, Some(1));
}

#[tokio::test]
async fn a_follower_is_ready_but_idle_until_the_leader_shuts_down() {
    let lab = Lab::new().await;
    lab.put("a", "").await;
    let run = async |client: Client, identity| {
        let mut manager = manager(&lab, client.clone());
        let reports = reporting(controller(&lab, &mut manager));
        manager.elect(candidate(&lab, &client, identity));
        (reports, serve_probes(&mut manager).await, start(manager))
    };
    let (mut first_reports, _, (stop_first, first)) = run(lab.client.clone(), "first").await;
    soon(first_reports.recv()).await.unwrap();
    let won = record(&lab).await;
    eventually("the leader renews", async || record(&lab).await.renew_time != won.renew_time).await;
    assert_eq!(LeaseSpec { renew_time: won.renew_time.clone(), ..record(&lab).await }, won);

    let tap = Tap::new(&lab);
    let (mut reports, probes, _running) = run(tap.client(), "second").await;
    eventually("it has stood twice", async || {
        tap.seen("leases").len() > 1 && probe(probes, "/readyz").await == "200 ok"
    })
    .await;
    assert!(reports.is_empty());
    assert!(probe(probes, "/metrics").await.contains("leader_election_master_status{name=\"crown\"} 0"));

    stop_first.cancel();
    soon(first).await.unwrap().unwrap();
    assert_eq!(soon(reports.recv()).await.unwrap(), "a");
    assert!(probe(probes, "/metrics").await.contains("leader_election_master_status{name=\"crown\"} 1"));
    let taken = record(&lab).await;
    assert_eq!((taken.holder_identity.as_deref(), taken.lease_transitions), (Some("second"), Some(1)));
}

#[tokio::test]
async fn a_leader_whose_lease_is_taken_or_deleted_stops_and_leaves_it_alone() {
    let lab = Lab::new().await;
    for usurper in [None, Some("usurper")] {
        let work = async {
            match usurper {
                None => drop(leases(&lab).delete("crown").await.unwrap()),
                Some(name) => {
                    leases(&lab).patch("crown", Patch::merge(json!({"spec": {"holderIdentity": name}}))).await.unwrap();
                }
            }
            std::future::pending::<()>().await
        };
        let outcome = soon(candidate(&lab, &lab.client, "first").lead(work)).await;
        assert!(matches!(outcome, Err(RunError::LostLeadership(_))), "{outcome:?}");
        let left = leases(&lab).get("crown").optional().await.unwrap();
        assert_eq!(left.and_then(|lease| lease.spec?.holder_identity).as_deref(), usurper);
    }
}

#[tokio::test]
async fn a_record_that_looks_ancient_is_still_respected() {
    let lab = Lab::new().await;
    let spec = json!({"holderIdentity": "slow-clock", "leaseDurationSeconds": 600, "renewTime": "2000-01-01T00:00:00.000000Z"});
    leases(&lab).reading().create(&json!({"metadata": {"name": "crown"}, "spec": spec})).await.unwrap();
    let tap = Tap::new(&lab);
    tokio::select! {
        outcome = candidate(&lab, &tap.client(), "second").lead(async {}) => panic!("it led: {outcome:?}"),
        () = eventually("it has looked three times", async || tap.seen("GET").len() >= 3) => {}
    }
    assert_eq!(tap.seen("PUT").len(), 0);
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused() {
    let lab = Lab::new().await;
    for election in [
        candidate(&lab, &lab.client, ""),
        candidate(&lab, &lab.client, "a").timing(SECOND, SECOND, SECOND / 2),
        candidate(&lab, &lab.client, "a").timing(SECOND * 2, SECOND, Duration::ZERO),
        Election::new(&lab.client, "", "crown"),
        Election::new(&lab.client, &lab.namespace, "Not A Name"),
    ] {
        assert!(matches!(soon(election.lead(async {})).await, Err(RunError::Setup(_))));
    }
}
