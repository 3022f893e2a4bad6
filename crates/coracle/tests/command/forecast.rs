//! `coracle tree --if-deleted`: what it says, and that a real delete then does the same.

use std::collections::BTreeSet;

use coracle_client::{Api, Propagation};
use coracle_cluster::{
    Options,
    testing::{TestCluster, controls::Requests},
};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::{
    deletion::widgets,
    support::{coracle, eventually},
};

const HOLD: &str = "example.com/hold";
const POLICIES: [(&str, Propagation); 3] =
    [("background", Propagation::Background), ("foreground", Propagation::Foreground), ("orphan", Propagation::Orphan)];

struct Lab {
    cluster: TestCluster,
    namespace: &'static str,
    objects: Vec<(Api<Value>, Value)>,
}

impl Lab {
    async fn start(controllers: &str) -> Self {
        let mut options = Options::default();
        options.controllers = controllers.parse().unwrap();
        let cluster = TestCluster::with(options).await.unwrap();
        cluster.load(&widgets().to_string()).await.unwrap();
        cluster.load("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await.unwrap();
        cluster
            .load("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}")
            .await
            .unwrap();
        Self { cluster, namespace: "shop", objects: Vec::new() }
    }

    async fn working() -> Self {
        Self::start("garbage-collector-controller,namespace-controller").await
    }

    async fn api<'a>(&self, object: &'a str) -> (Api<Value>, &'a str) {
        let (spelling, name) = object.split_once('/').unwrap();
        let discovery = self.cluster.client().discovery().await.unwrap();
        let discovery = match discovery.by_name(spelling) {
            Some(_) => discovery,
            None => self.cluster.client().rediscover().await.unwrap(),
        };
        let resource = &discovery.by_name(spelling).unwrap().resource;
        let namespace = if resource.namespaced { self.namespace } else { "" };
        (self.cluster.client().dynamic(resource).within(namespace).reading(), name)
    }

    /// An owner's name that ends in `!` makes a blocking reference.
    async fn add(&mut self, object: &str, owners: &[&str], finalizers: &[&str]) {
        let owners = Vec::from_iter(owners.iter().map(|owner| {
            let name = owner.trim_end_matches('!');
            let (_, found) = self.objects.iter().find(|(_, object)| object["metadata"]["name"] == name).unwrap();
            json!({
                "apiVersion": found["apiVersion"], "kind": found["kind"], "name": name,
                "uid": found["metadata"]["uid"], "blockOwnerDeletion": owner.ends_with('!'),
            })
        }));
        let (api, name) = self.api(object).await;
        let mut new = json!({"metadata": {"name": name, "ownerReferences": owners, "finalizers": finalizers}});
        if object.starts_with("pod/") {
            new["spec"] = json!({"containers": [{"name": "main", "image": "main:1"}]});
        } else if object.starts_with("pvc/") {
            new["spec"] = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        }
        let created = api.create(&new).await.unwrap();
        self.objects.push((api, created));
    }

    fn run(&self, target: &str, flags: &[&str]) -> String {
        let mut command = coracle(&["tree", target, "-n", self.namespace, "--if-deleted"]);
        command.args(flags).env("KUBECONFIG", self.cluster.kubeconfig_file().unwrap());
        let output = block_in_place(|| command.output()).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Each named object's line has its outcome. Returns the summary.
    fn says(&self, target: &str, policy: &str, outcomes: &[(&str, &str)]) -> String {
        let text = self.run(target, &["--cascade", policy]);
        for (object, outcome) in outcomes {
            let has_it = |line: &str| line.split("  ").flat_map(|part| part.split("; ")).any(|note| note == *outcome);
            let is_about = |line: &&str| line.split(' ').find(|word| word.contains('/')) == Some(object);
            assert!(text.lines().filter(is_about).any(has_it), "{object} {outcome}:\n{text}");
        }
        text.lines().last().unwrap().into()
    }

    async fn comes_true(&mut self, target: &str, policy: &str) {
        let forecast: Value = serde_json::from_str(&self.run(target, &["--cascade", policy, "-o", "json"])).unwrap();
        let (api, name) = self.api(target).await;
        api.delete(name).propagation(POLICIES.iter().find(|(name, _)| *name == policy).unwrap().1).await.unwrap();
        let entries = forecast["forecast"]["objects"].as_array().unwrap();
        eventually(&format!("this came true: {:#}", forecast["forecast"]), async || {
            for (api, created) in &self.objects {
                let found = api.get(created["metadata"]["name"].as_str().unwrap()).await;
                assert!(found.as_ref().err().is_none_or(|error| error.is_not_found()), "{found:?}");
                let actual = found.map_or(Value::Null, |object| remains(&object));
                let is_foreseen = match entries.iter().find(|entry| entry["uid"] == created["metadata"]["uid"]) {
                    Some(entry) => {
                        entry["remains"] == actual
                            || entry["otherwise"].as_array().is_some_and(|all| all.contains(&actual))
                    }
                    None => actual == remains(created),
                };
                if !is_foreseen {
                    return false;
                }
            }
            true
        })
        .await;
        self.objects.clear();
    }
}

fn remains(object: &Value) -> Value {
    let list = |field: &str| object["metadata"][field].as_array().into_iter().flatten();
    json!({
        "terminating": object["metadata"]["deletionTimestamp"].is_string(),
        "finalizers": BTreeSet::from_iter(list("finalizers").map(Value::as_str)),
        "owners": BTreeSet::from_iter(list("ownerReferences").map(|owner| owner["uid"].as_str())),
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn each_policy_has_its_outcomes_and_nothing_is_written() {
    let mut lab = Lab::start("").await;
    lab.add("widget/app", &[], &[]).await;
    lab.add("widget/other", &[], &[]).await;
    lab.add("cm/shared", &["app!", "other"], &[]).await;
    lab.add("cm/held", &["app!"], &[HOLD]).await;
    lab.add("secret/behind", &["held"], &[]).await;
    lab.add("pod/web", &["app"], &[]).await;
    lab.add("pvc/data", &["app"], &[]).await;
    lab.cluster.controls().clear_requests();

    let background = [
        ("Widget/app", "deleted"),
        ("ConfigMap/shared", "kept by Widget/other"),
        ("ConfigMap/held", "left waiting on finalizer example.com/hold"),
        ("Secret/behind", "deleted later, with ConfigMap/held"),
        ("Pod/web", "deleted after any grace period"),
        ("PersistentVolumeClaim/data", "deleted once no Pod uses it"),
    ];
    assert_eq!(
        lab.says("widget/app", "background", &background),
        "With --cascade=background: 3 deleted, 1 left waiting, 1 deleted later, 1 kept. Nothing was changed."
    );
    let shown = format!("--if-deleted\n{}```", lab.run("widget/app", &[]));
    assert!(include_str!("../../../../docs/deletion.md").contains(&shown), "{shown}");
    lab.says("widget/app", "foreground", &[("Widget/app", "left waiting on blocking dependent ConfigMap/held")]);
    assert_eq!(
        lab.says("widget/app", "orphan", &[("ConfigMap/held", "orphaned"), ("ConfigMap/shared", "orphaned")]),
        "With --cascade=orphan: 1 deleted, 4 orphaned. Nothing was changed."
    );
    assert_eq!(lab.run("widget/app", &[]), lab.run("widget/app", &["--cascade", "background"]));

    let requests = lab.cluster.controls().requests(&Requests::all());
    assert_eq!(BTreeSet::from_iter(requests.iter().map(|request| &*request.verb)), ["get", "list"].into());
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_already_going_is_told_apart() {
    let mut lab = Lab::start("").await;
    lab.add("cm/gone", &[], &[]).await;
    lab.add("cm/garbage", &["gone"], &[]).await;
    lab.add("cm/stuck", &[], &["foregroundDeletion"]).await;
    lab.add("cm/held", &["stuck!"], &[HOLD]).await;
    let (maps, _) = lab.api("cm/").await;
    maps.delete("gone").await.unwrap();
    maps.delete("stuck").await.unwrap();
    lab.says("cm/garbage", "orphan", &[("ConfigMap/garbage", "going anyway")]);
    lab.says("cm/stuck", "foreground", &[("ConfigMap/stuck", "left waiting on blocking dependent ConfigMap/held")]);
    // A second delete changes the policy.
    lab.says("cm/stuck", "background", &[("ConfigMap/stuck", "deleted")]);
    assert_eq!(lab.says("ns/default", "background", &[]), "With --cascade=background: 1 refused. Nothing was changed.");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_race_is_named_and_not_guessed() {
    let mut lab = Lab::start("").await;
    lab.add("cm/top", &[], &[]).await;
    lab.add("cm/left", &["top"], &["orphan"]).await;
    lab.add("cm/right", &["top"], &[]).await;
    lab.add("cm/bottom", &["left", "right"], &[]).await;
    let forecast: Value = serde_json::from_str(&lab.run("cm/top", &["-o", "json"])).unwrap();
    let bottom = forecast["forecast"]["objects"].as_array().unwrap().iter().find(|entry| entry["name"] == "bottom");
    let results = [&bottom.unwrap()["remains"], &bottom.unwrap()["otherwise"][0]];
    assert!(results.contains(&&Value::Null), "{results:?}");
    assert!(results.contains(&&json!({"terminating": false, "finalizers": [], "owners": []})), "{results:?}");
    assert!(lab.says("cm/top", "background", &[]).contains("Timing decides for 1 object."));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namespace_takes_its_contents_and_its_pods_go_first() {
    let mut lab = Lab::working().await;
    lab.add("pod/held", &[], &[HOLD]).await;
    lab.add("cm/settings", &[], &[]).await;
    let outcomes = [
        ("Namespace/shop", "left waiting on remaining Pod/held"),
        ("ConfigMap/settings", "deleted later, with Namespace/shop"),
    ];
    lab.says("ns/shop", "orphan", &outcomes);
    lab.comes_true("ns/shop", "orphan").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_definition_takes_its_instances_and_what_they_own_whatever_the_policy() {
    let mut lab = Lab::working().await;
    lab.add("widget/plain", &[], &[]).await;
    lab.add("widget/held", &[], &[HOLD]).await;
    lab.add("secret/owned", &["plain"], &[]).await;
    let outcomes = [
        ("CustomResourceDefinition/widgets.example.com", "left waiting on remaining Widget/held"),
        ("Widget/plain", "deleted"),
        ("Secret/owned", "deleted"),
    ];
    lab.says("crd/widgets.example.com", "orphan", &outcomes);
    lab.comes_true("crd/widgets.example.com", "orphan").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cycle_ends() {
    let mut lab = Lab::working().await;
    lab.add("cm/one", &[], &[]).await;
    lab.add("cm/two", &["one!"], &[]).await;
    let uid = &lab.objects[1].1["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "two", "uid": uid, "blockOwnerDeletion": true});
    let patch = coracle_client::Patch::merge(json!({"metadata": {"ownerReferences": [owner]}}));
    lab.objects[0].0.patch("one", patch).await.unwrap();
    lab.says("cm/one", "foreground", &[("ConfigMap/one", "deleted"), ("ConfigMap/two", "deleted")]);
    lab.comes_true("cm/one", "foreground").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn forecasts_for_random_graphs_come_true() {
    let mut lab = Lab::working().await;
    for seed in 0..5 {
        for (policy, _) in POLICIES {
            let mut rng = fastrand::Rng::with_seed(seed);
            let name = |place: usize| format!("{policy}-{seed}-{place}");
            lab.add(&format!("widget/{}", name(0)), &[], &[]).await;
            for place in 1..8 {
                let owners = BTreeSet::from_iter((0..[1, 1, 2][rng.usize(..3)]).map(|_| rng.usize(..place)));
                let owners =
                    Vec::from_iter(owners.into_iter().map(|owner| name(owner) + ["", "!", "!"][rng.usize(..3)]));
                let object = format!("{}/{}", ["cm", "secret", "widget", "pod"][rng.usize(..4)], name(place));
                let finalizers = Vec::from_iter([HOLD, "orphan"].get(rng.usize(..8)).copied());
                lab.add(&object, &Vec::from_iter(owners.iter().map(String::as_str)), &finalizers).await;
            }
            lab.comes_true(&format!("widget/{}", name(0)), policy).await;
        }
    }
}

#[test]
fn each_flag_needs_what_gives_it_meaning() {
    for (arguments, missing) in
        [(&["tree", "cm/a", "--cascade=orphan"][..], "--if-deleted"), (&["tree", "--if-deleted"], "TYPE")]
    {
        let output = coracle(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(missing), "{output:?}");
    }
}
