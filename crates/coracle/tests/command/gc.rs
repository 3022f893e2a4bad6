//! `coracle gc` as a process of its own, on a cluster whose collector is off.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
    time::Duration,
};

use coracle_client::{Api, Propagation, ResourceType};
use coracle_cluster::{
    Options,
    testing::{
        TestCluster,
        controls::{Fault, Requests},
        wait_for,
    },
};
use rustix::process::Signal;
use serde_json::Value;
use tokio::task::block_in_place;

use crate::{
    deletion::{create, widgets},
    support::{Process, coracle, eventually, exists, refusal},
};

/// The account of the example manifest, so that every test also shows that its RBAC is enough.
const ACCOUNT: &str = "system:serviceaccount:kube-system:coracle-gc";

struct Lab {
    cluster: TestCluster,
    maps: Api<Value>,
    secrets: Api<Value>,
}

/// A collector, and the address of its probes.
struct Running(Process, String);

impl Lab {
    async fn start() -> Self {
        let mut options = Options::default();
        options.controllers = "".parse().unwrap();
        let cluster = TestCluster::with(options).await.unwrap();
        cluster.load(include_str!("../../../../examples/manifests/gc.yaml")).await.unwrap();
        let [maps, secrets] = [("ConfigMap", "configmaps"), ("Secret", "secrets")]
            .map(|(kind, plural)| cluster.client().dynamic(&ResourceType::namespaced("v1", kind, plural)))
            .map(|api| api.within("default").reading());
        Self { cluster, maps, secrets }
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = coracle(&["gc", "--as", ACCOUNT, "--health-listen", "127.0.0.1:0"]);
        command.args(flags).env("KUBECONFIG", self.cluster.kubeconfig_file().unwrap());
        command
    }

    /// Returns once it is ready, as a leader or not.
    async fn run(&self, flags: &[&str]) -> Running {
        let mut process = Process(self.command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = block_in_place(|| log.next()).unwrap();
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        let running = Running(process, first.split_once("http://").expect(&first).1.into());
        eventually("it is ready", async || running.get("/readyz").ends_with("ok")).await;
        running
    }

    /// Returns once the collector follows both kinds.
    async fn lead(&self, flags: &[&str]) -> Running {
        let running = self.run(flags).await;
        self.collects("first").await;
        running
    }

    async fn collects(&self, name: &str) {
        let owner = create(&self.maps, name, None).await;
        create(&self.secrets, name, Some(&owner)).await;
        self.maps.delete(name).await.unwrap();
        gone(&self.secrets, name).await;
    }

    async fn api(&self, resource: &str) -> Api<Value> {
        let discovery = self.cluster.client().rediscover().await.unwrap();
        let resource = &discovery.by_name(resource).unwrap().resource;
        self.cluster.client().dynamic(resource).within(if resource.namespaced { "default" } else { "" }).reading()
    }

    async fn has_event(&self, reason: &str, about: &str) -> bool {
        let events = self.api("events").await.list().fields(&format!("reason={reason}")).await.unwrap().items;
        events.iter().any(|event| event["message"].as_str().unwrap().contains(about))
    }

    fn count(&self, verb: &str, resource: &str) -> usize {
        self.cluster.controls().requests(&own().verb(verb).resource(resource)).len()
    }
}

impl Running {
    fn get(&self, path: &str) -> String {
        let (mut socket, mut reply) = (TcpStream::connect(&self.1).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut reply).unwrap();
        reply
    }
}

fn own() -> Requests {
    Requests::all().user(ACCOUNT)
}

async fn gone(api: &Api<Value>, name: &str) {
    wait_for(api, name).timeout(Duration::from_secs(120)).gone().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_owner_is_not_let_go_while_the_watch_of_its_dependents_is_held_back() {
    for policy in [Propagation::Orphan, Propagation::Foreground] {
        let lab = Lab::start().await;
        let _collector = lab.lead(&[]).await;
        let hold = lab.cluster.controls().inject(Fault::held_watches().on(own().resource("secrets")));
        let owner = create(&lab.maps, "owner", None).await;
        create(&lab.secrets, "dependent", Some(&owner)).await;
        lab.maps.delete("owner").propagation(policy).await.unwrap();

        // An owner that nothing holds goes meanwhile.
        create(&lab.maps, "childless", None).await;
        lab.maps.delete("childless").propagation(policy).await.unwrap();
        gone(&lab.maps, "childless").await;
        eventually("it has looked again", async || {
            lab.count("list", "secrets") >= 3 || !exists(&lab.maps, "owner").await
        })
        .await;
        assert!(exists(&lab.maps, "owner").await, "{policy:?}");

        hold.remove();
        gone(&lab.maps, "owner").await;
        lab.collects("later").await;
        let left = lab.secrets.get("dependent").optional().await.unwrap();
        let owners = left.map(|dependent| dependent["metadata"]["ownerReferences"].clone());
        assert_eq!(owners, (policy == Propagation::Orphan).then_some(Value::Null));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_write_to_a_kind_whose_watch_is_held_back_does_not_vouch_for_it() {
    let lab = Lab::start().await;
    let _collector = lab.lead(&[]).await;
    let (owner, other) = (create(&lab.maps, "owner", None).await, create(&lab.maps, "other", None).await);
    create(&lab.secrets, "known", Some(&other)).await;
    lab.collects("later").await;
    let controls = lab.cluster.controls();
    let hold = controls.inject(Fault::held_watches().on(own().resource("secrets")));
    create(&lab.secrets, "unseen", Some(&owner)).await;
    lab.maps.delete("owner").propagation(Propagation::Orphan).await.unwrap();
    lab.maps.delete("other").await.unwrap();
    gone(&lab.secrets, "known").await;

    controls.clear_requests();
    eventually("it has looked again", async || lab.count("list", "secrets") >= 2 || !exists(&lab.maps, "owner").await)
        .await;
    assert!(exists(&lab.maps, "owner").await);
    hold.remove();
    gone(&lab.maps, "owner").await;
    assert!(lab.secrets.get("unseen").await.unwrap()["metadata"]["ownerReferences"].is_null());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_kind_whose_watch_has_shown_a_later_write_is_not_listed() {
    let lab = Lab::start().await;
    let _collector = lab.lead(&[]).await;
    // A census that overtakes the reply to the write, or the watch, does list.
    eventually("a census leaves the kind out", async || {
        let owner = create(&lab.maps, "owner", None).await;
        create(&lab.secrets, "dependent", Some(&owner)).await;
        lab.cluster.controls().clear_requests();
        lab.maps.delete("owner").propagation(Propagation::Foreground).await.unwrap();
        gone(&lab.maps, "owner").await;
        assert!(!exists(&lab.secrets, "dependent").await && lab.count("list", "jobs") > 0);
        lab.count("list", "secrets") == 0
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_kind_that_cannot_be_listed_holds_only_the_owners_that_wait() {
    let lab = Lab::start().await;
    let broken = lab.cluster.controls().inject(Fault::error(403).on(own().resource("jobs")));
    let _collector = lab.lead(&["--unlisted-kind-wait", "1h"]).await;
    create(&lab.maps, "owner", None).await;
    lab.maps.delete("owner").propagation(Propagation::Orphan).await.unwrap();
    eventually("an event says why", async || lab.has_event("WaitingForUnlistedKinds", "jobs.batch").await).await;
    lab.collects("meanwhile").await;
    assert!(exists(&lab.maps, "owner").await);
    broken.remove();
    gone(&lab.maps, "owner").await;
    assert!(!lab.has_event("SkippedUnlistedKinds", "").await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_wait_for_such_a_kind_is_bounded() {
    let lab = Lab::start().await;
    lab.cluster.controls().inject(Fault::error(500).on(own().resource("jobs")));
    let collector = lab.lead(&["--unlisted-kind-wait", "300ms"]).await;
    create(&lab.maps, "owner", None).await;
    lab.maps.delete("owner").propagation(Propagation::Foreground).await.unwrap();
    gone(&lab.maps, "owner").await;
    assert!(lab.has_event("SkippedUnlistedKinds", "jobs.batch").await);
    let metrics = collector.get("/metrics");
    for line in
        ["coracle_gc_unverified_releases_total 1", r#"coracle_gc_writes_total{action="delete",result="success"} 1"#]
    {
        assert!(metrics.contains(line), "{metrics}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_outage_of_the_whole_server_does_not_use_up_that_wait() {
    let lab = Lab::start().await;
    let _collector = lab.lead(&["--unlisted-kind-wait", "0", "--leader-elect=false"]).await;
    let controls = lab.cluster.controls();
    let hold = controls.inject(Fault::held_watches().on(own().resource("secrets")));
    let outage = controls.inject(Fault::error(500).on(own()));
    let owner = create(&lab.maps, "owner", None).await;
    create(&lab.secrets, "dependent", Some(&owner)).await;
    lab.maps.delete("owner").propagation(Propagation::Orphan).await.unwrap();
    eventually("it has tried a few times", async || outage.hits() >= 8).await;
    assert_eq!(lab.count("patch", "configmaps"), 0);
    outage.remove();
    hold.remove();
    gone(&lab.maps, "owner").await;
    assert!(lab.secrets.get("dependent").await.unwrap()["metadata"]["ownerReferences"].is_null());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_standby_takes_over_and_collects_a_new_kind() {
    let lab = Lab::start().await;
    let mut leader = lab.lead(&[]).await;
    let standby = lab.run(&[]).await;
    let follows = r#"leader_election_master_status{name="coracle-gc"} 0"#;
    eventually("it stands by", async || standby.get("/metrics").contains(follows)).await;
    assert!(block_in_place(|| leader.0.end_with(Signal::TERM)).success());
    lab.collects("second").await;

    lab.api("crd").await.create(&widgets()).await.unwrap();
    let (owner, widgets) = (create(&lab.maps, "owner", None).await, lab.api("widgets").await);
    create(&widgets, "dependent", Some(&owner)).await;
    lab.maps.delete("owner").await.unwrap();
    gone(&widgets, "dependent").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_dry_run_says_what_it_would_do_and_writes_nothing() {
    let lab = Lab::start().await;
    for (name, policy) in [("a", Propagation::Background), ("b", Propagation::Orphan)] {
        let owner = create(&lab.maps, name, None).await;
        create(&lab.secrets, name, Some(&owner)).await;
        lab.maps.delete(name).propagation(policy).await.unwrap();
    }
    let (_process, mut lines) = block_in_place(|| Process::start::<2>(&mut lab.command(&["--dry-run"])));
    lines.sort();
    let expected = [
        "would delete secrets default/a (Background), which has no living owner",
        "would remove the reference to ConfigMap b from secrets default/b",
    ];
    assert_eq!(lines, expected);
    let requests = lab.cluster.controls().requests(&own());
    assert!(requests.iter().all(|request| ["get", "list", "watch"].contains(&&*request.verb)), "{requests:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_dry_run_ends_when_its_reader_has_gone() {
    let lab = Lab::start().await;
    let owner = create(&lab.maps, "owner", None).await;
    create(&lab.secrets, "a", Some(&owner)).await;
    let mut process = Process(lab.command(&["--dry-run"]).stdout(std::process::Stdio::piped()).spawn().unwrap());
    drop(process.0.stdout.take());
    lab.maps.delete("owner").await.unwrap();
    crate::support::eventually("it ended", async || process.0.try_wait().unwrap().is_some()).await;
    assert!(process.0.wait().unwrap().success());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_rate_limit_spaces_writes_out() {
    let lab = Lab::start().await;
    let owner = create(&lab.maps, "owner", None).await;
    for name in ["a", "b", "c"] {
        create(&lab.secrets, name, Some(&owner)).await;
    }
    let _collector = lab.run(&["--qps", "2", "--burst", "1"]).await;
    let started = std::time::Instant::now();
    lab.maps.delete("owner").await.unwrap();
    for name in ["a", "b", "c"] {
        gone(&lab.secrets, name).await;
    }
    // A slow machine can only make this truer.
    assert!(started.elapsed() >= Duration::from_secs(1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_mistake_ends_it_with_one_line() {
    let lab = Lab::start().await;
    let fails_with = |flags: &[&str], cause: &str| {
        let message = block_in_place(|| refusal(&mut lab.command(flags)));
        assert!(message.contains(cause), "{message}");
    };
    fails_with(&["--dry-run", "-n", "shop"], "covers every namespace");
    fails_with(&["--context", "other"], "other");
    lab.cluster.controls().inject(Fault::error(401));
    fails_with(&[], "cannot reach the cluster");
}
