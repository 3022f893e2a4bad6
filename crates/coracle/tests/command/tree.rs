//! `coracle tree`, on a cluster whose controllers are off, so that what is broken stays broken.

mod outages;

use std::{
    fs,
    process::{Command, Stdio},
};

use coracle_client::{Api, Patch, Propagation};
use coracle_cluster::{
    Options,
    testing::{
        TestCluster,
        controls::{Fault, Requests},
    },
};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::{
    deletion::widgets,
    support::{coracle, folder, refusal},
};

struct Lab(TestCluster);

impl Lab {
    async fn start() -> Self {
        let mut options = Options::default();
        options.controllers = "".parse().unwrap();
        Self(TestCluster::with(options).await.unwrap())
    }

    async fn api(&self, resource: &str, namespace: &str) -> Api<Value> {
        let discovery = self.0.client().discovery().await.unwrap();
        let resource = &discovery.by_name(resource).unwrap().resource;
        self.0.client().dynamic(resource).within(if resource.namespaced { namespace } else { "" }).reading()
    }

    async fn define(&self, kind: &str, group: &str) {
        let (mut definition, plural) = (widgets(), kind.to_lowercase() + "s");
        definition["metadata"]["name"] = format!("{plural}.{group}").into();
        definition["spec"]["group"] = group.into();
        definition["spec"]["names"] = json!({"plural": plural, "kind": kind});
        self.0.load(&definition.to_string()).await.unwrap();
        self.0.client().rediscover().await.unwrap();
    }

    /// Creates `[NAMESPACE:]TYPE/NAME`, and returns a reference to it.
    async fn add(&self, object: &str, owners: &[&Value]) -> Value {
        self.add_with(object, owners, json!({})).await
    }

    async fn add_with(&self, object: &str, owners: &[&Value], mut body: Value) -> Value {
        let (namespace, object) = object.split_once(':').unwrap_or(("default", object));
        let (resource, name) = object.split_once('/').unwrap();
        body["metadata"]["name"] = name.into();
        body["metadata"]["ownerReferences"] = json!(owners);
        let made = self.api(resource, namespace).await.create(&body).await.unwrap();
        json!({"apiVersion": made["apiVersion"], "kind": made["kind"], "name": name, "uid": made["metadata"]["uid"]})
    }

    async fn own(&self, map: &str, owner: &Value) {
        let patch = Patch::merge(json!({"metadata": {"ownerReferences": [owner]}}));
        self.api("cm", "default").await.patch(map, patch).await.unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = coracle(&["tree"]);
        command.args(words.split_whitespace()).env("KUBECONFIG", self.0.kubeconfig_file().unwrap());
        command
    }

    fn run(&self, words: &str) -> (Option<i32>, String, String) {
        let output = block_in_place(|| self.command(words).output()).unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn tree(&self, words: &str) -> String {
        let (status, output, errors) = self.run(words);
        assert_eq!((status, errors.as_str()), (Some(0), ""));
        output
    }

    #[track_caller]
    fn shows(&self, words: &str, lines: &[&str]) {
        let output = self.tree(words);
        assert!(output.lines().eq(lines.iter().copied()), "{output}");
    }

    /// An operator's application, in the middle of a rollout.
    async fn shop() -> Self {
        let lab = Self::start().await;
        lab.define("Storefront", "example.com").await;
        lab.add("serviceaccount/default", &[]).await;
        let pod =
            json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
        let workload = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod}});
        let shop = lab.add_with("storefront/shop", &[], held_by("example.com/dns-record")).await;
        let web = lab.add_with("deploy/web", &[&controls(&shop)], workload.clone()).await;
        let old = lab.add_with("rs/web-5d4f8", &[&controls(&web)], workload.clone()).await;
        let new = lab.add_with("rs/web-7c9b6", &[&controls(&web)], workload).await;
        for suffix in ["2xkqp", "8hw4n", "c7zrt", "m5vbd", "q9lfs", "w6jgx"] {
            lab.add_with(&format!("pod/web-7c9b6-{suffix}"), &[&controls(&new)], pod.clone()).await;
        }
        let stuck = with(&pod, "metadata", json!({"finalizers": ["example.com/drain"]}));
        lab.add_with("pod/web-5d4f8-t4n2k", &[&controls(&old)], stuck).await;
        lab.api("pods", "default").await.delete("web-5d4f8-t4n2k").await.unwrap();
        lab.api("rs", "default").await.delete("web-5d4f8").propagation(Propagation::Foreground).await.unwrap();
        let blog = lab.add("storefront/blog", &[]).await;
        lab.add("secret/tls", &[&shop, &blog]).await;
        lab
    }
}

fn with(object: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut changed = object.clone();
    changed[field] = value.into();
    changed
}

fn controls(owner: &Value) -> Value {
    with(&with(owner, "controller", true), "blockOwnerDeletion", true)
}

fn held_by(finalizer: &str) -> Value {
    json!({"metadata": {"finalizers": [finalizer]}})
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_is_shown_between_its_owners_and_its_dependents() {
    let lab = Lab::shop().await;
    let all = [
        "Storefront/shop  finalizers: example.com/dns-record",
        "├─ Deployment/web [controller, blocks]",
        "│  ├─ ReplicaSet/web-5d4f8 [controller, blocks]  terminating; finalizers: foregroundDeletion",
        "│  │  └─ Pod/web-5d4f8-t4n2k [controller, blocks]  terminating; finalizers: example.com/drain",
        "│  └─ ReplicaSet/web-7c9b6 [controller, blocks]",
        "│     └─ 6 × Pod: web-7c9b6-2xkqp, web-7c9b6-8hw4n, … [controller, blocks]",
        "└─ Secret/tls  also owned by Storefront/blog",
    ];
    lab.shows("storefront/shop", &all);
    assert!(include_str!("../../../../docs/deletion.md").contains(&all.join("\n")));
    assert_eq!(lab.tree("storefront/shop --unfold").matches("─ Pod/web-7c9b6-").count(), 6);
    let middle = [
        all[0],
        "└─ Deployment/web [controller, blocks]",
        "   └─ ReplicaSet/web-7c9b6 [controller, blocks]",
        "      └─ 6 × Pod: web-7c9b6-2xkqp, web-7c9b6-8hw4n, … [controller, blocks]",
    ];
    for kind in ["rs/", "ReplicaSet ", "replicasets.apps/", "replicasets.v1.apps/", "rs.app/"] {
        lab.shows(&format!("{kind}web-7c9b6"), &middle);
    }
    let shared = ["Storefront/blog", "└─ Secret/tls  also owned by Storefront/shop", all[0]];
    lab.shows("secret/tls", &[&shared[..], &["└─ Secret/tls  shown under Storefront/blog"]].concat());
    let dot = [
        "digraph owners {",
        "  rankdir=LR;",
        r#"  node [shape=box, style=rounded, fontname="monospace"];"#,
        r#"  n0 [label="Storefront\lblog\l"];"#,
        r#"  n1 [label="Secret\ltls\lalso owned by Storefront/shop\l", penwidth=2];"#,
        r#"  n2 [label="Storefront\lshop\lfinalizers: example.com/dns-record\l"];"#,
        "  n0 -> n1;",
        "  n2 -> n1;",
        "}",
    ];
    lab.shows("secret/tls -o dot", &dot);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_picture_in_the_manual_is_what_the_command_draws() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tree.svg");
    let drawn = Lab::shop().await.tree("storefront/shop -o svg");
    if std::env::var_os("CORACLE_REDRAW").is_some() {
        fs::write(path, &drawn).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == drawn,
        "run this test with CORACLE_REDRAW=1, and look at docs/tree.svg"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn broken_references_say_what_is_wrong() {
    let lab = Lab::start().await;
    lab.add("ns/lab", &[]).await;
    let (owner, far) = (lab.add("lab:cm/owner", &[]).await, lab.add("cm/far", &[]).await);
    let role = lab.add("clusterrole/role", &[]).await;
    lab.add("lab:secret/a", &[&with(&with(&owner, "name", "gone"), "uid", "1")]).await;
    lab.add("lab:secret/b", &[&with(&owner, "uid", "2")]).await;
    lab.add("lab:secret/c", &[&with(&owner, "apiVersion", "example.com/v1")]).await;
    lab.add("lab:secret/d", &[&far]).await;
    lab.add("lab:secret/e", &[&role]).await;
    lab.add("clusterrole/stray", &[&owner]).await;
    let whole = [
        "ClusterRole/role",
        "└─ Secret/e",
        "ConfigMap/owner",
        "ConfigMap/owner  invalid: the reference crosses namespaces",
        "└─ ClusterRole/stray",
        "ConfigMap/gone  missing",
        "└─ Secret/a",
        "ConfigMap/owner  wrong UID: another object has this name",
        "└─ Secret/b",
        "ConfigMap/owner  the server has no such kind in this version",
        "└─ Secret/c",
        // Only a look at the other namespace tells more.
        "ConfigMap/far  missing",
        "└─ Secret/d",
    ];
    lab.shows("-n lab", &whole);
    lab.shows(
        "cm/far -A",
        &[
            "ConfigMap/far  in default",
            "ConfigMap/far  in lab; invalid: the reference crosses namespaces",
            "└─ Secret/d",
        ],
    );
    lab.shows("clusterrole/role", &["ClusterRole/role", "└─ Secret/e  in lab"]);
    assert!(lab.tree("-A").contains("ClusterRole/role\n└─ Secret/e  in lab\n"));
    let document: Value = serde_json::from_str(&lab.tree("-n lab -o json")).unwrap();
    let statuses = document["objects"].as_array().unwrap().iter().filter_map(|one| one["owners"][0]["status"].as_str());
    assert!(statuses.eq(["crossNamespace", "missing", "wrongUid", "unknownKind", "missing", "found"]), "{document}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kind_that_cannot_be_listed_is_named_and_its_owners_are_unknown() {
    let lab = Lab::start().await;
    let owner = lab.add("secret/owner", &[]).await;
    let map = lab.add_with("cm/map", &[&controls(&owner)], held_by("example.com/hold")).await;
    lab.0.controls().inject(Fault::error(403).on(Requests::all().verb("list").resource("secrets")));
    let complaint = "coracle: the answer is incomplete: could not read secrets (forbidden)\n";
    let below = "└─ ConfigMap/map [controller, blocks]  finalizers: example.com/hold\n";
    let unknown = format!("Secret/owner  unknown: its kind was not read\n{below}");
    assert_eq!(lab.run("cm/map"), (Some(3), unknown, complaint.into()));
    assert_eq!(lab.run("secret/owner"), (Some(3), format!("Secret/owner\n{below}"), complaint.into()));
    for format in ["dot", "svg"] {
        assert!(lab.run(&format!("cm/map -o {format}")).1.contains("Incomplete: could not read secrets (forbidden)"));
    }
    let expected = json!({
        "complete": false,
        "unread": [{"what": "secrets", "reason": "forbidden"}],
        "target": map["uid"],
        "objects": [{
            "apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "map", "uid": map["uid"],
            "terminating": false,
            "finalizers": ["example.com/hold"],
            "owners": [with(&controls(&owner), "status", "unknown")],
        }],
    });
    assert_eq!(serde_json::from_str::<Value>(&lab.run("cm/map -o json").1).unwrap(), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn cycles_end_and_long_chains_stay_narrow() {
    const LENGTH: usize = 400;
    let lab = Lab::start().await;
    let first = lab.add("cm/a", &[]).await;
    let second = lab.add("cm/b", &[&first]).await;
    lab.own("a", &second).await;
    lab.add("secret/leaf", &[&second, &with(&second, "blockOwnerDeletion", true)]).await;
    lab.shows(
        "cm/a",
        &[
            "ConfigMap/a  owned by ConfigMap/b",
            "└─ ConfigMap/b",
            "   ├─ ConfigMap/a  cycle",
            "   └─ Secret/leaf [blocks]",
        ],
    );
    let mut last = lab.add("cm/link-0", &[]).await;
    lab.own("link-0", &last).await;
    lab.shows("cm/link-0", &["ConfigMap/link-0  owned by ConfigMap/link-0", "└─ ConfigMap/link-0  cycle"]);
    for number in 1..LENGTH {
        last = lab.add(&format!("cm/link-{number}"), &[&last]).await;
    }
    lab.own("link-0", &last).await;
    let chain = lab.tree("cm/link-0");
    assert!(chain.contains("link-16  continued below\nConfigMap/link-16  owned by ConfigMap/link-15; continued\n"));
    assert!(chain.ends_with("└─ ConfigMap/link-0  cycle\n"), "{chain}");
    assert!(chain.lines().all(|line| line.chars().count() < 100));
    assert_eq!(lab.tree("cm/link-0 -o dot").matches(" -> ").count(), LENGTH);
}

#[tokio::test(flavor = "multi_thread")]
async fn text_from_the_cluster_stays_text() {
    let lab = Lab::start().await;
    let name = "\x1b[2J\n\u{9b}\u{202e}\"<b>&\\";
    lab.add("cm/map", &[&json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": "1"})]).await;
    lab.shows("cm/map", &[r#"Secret/\u{1b}[2J\n\u{9b}\u{202e}"<b>&\  missing"#, "└─ ConfigMap/map"]);
    assert!(lab.tree("cm/map -o dot").contains(r#"\l\\u{1b}[2J\\n\\u{9b}\\u{202e}\"<b>&amp;\\\l"#));
    assert!(lab.tree("cm/map -o svg").contains(r#">\u{1b}[2J\n\u{9b}\u{202e}"&lt;b&gt;&amp;\</text>"#));
    let document = lab.tree("cm/map -o json");
    assert!(document.is_ascii());
    assert_eq!(serde_json::from_str::<Value>(&document).unwrap()["objects"][0]["owners"][0]["name"], name);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_type_or_name_gets_advice() {
    let lab = Lab::start().await;
    for (kind, group) in [("Widget", "a.example.com"), ("Widget", "b.example.com"), ("Secret", "a.example.com")] {
        lab.define(kind, group).await;
    }
    for (words, advice) in [
        ("deploymnet/web", r#"the server has no type "deploymnet"; did you mean deployments.apps?"#),
        ("jobs.apps/web", r#"the server has no type "jobs.apps"; did you mean jobs.batch?"#),
        ("zzzzzz/web", r#"the server has no type "zzzzzz"; `kubectl api-resources` lists those that it has"#),
        ("widget/web", r#""widget" is ambiguous; write widgets.a.example.com or widgets.b.example.com"#),
        ("deploy/web", r#"there is no Deployment "web" in the namespace "default"; -n names another"#),
        ("-n nowhere", r#"there is no Namespace "nowhere""#),
        ("deploy", "name an object as TYPE/NAME, such as deployment/web"),
        ("deploy/web pod/web", "name one object, as TYPE/NAME or as TYPE NAME"),
    ] {
        assert_eq!(block_in_place(|| refusal(&mut lab.command(words))), format!("coracle: {advice}\n"));
    }
    let core = lab.add("secret/one", &[]).await;
    lab.add("widget.b.example.com/two", &[]).await;
    lab.add("secret.a.example.com/one", &[&core]).await;
    lab.shows("secret/one", &["Secret/one", "└─ Secret.a.example.com/one"]);
    lab.shows("widget.b two", &["Widget.b.example.com/two"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_has_gone_is_no_error() {
    let lab = Lab::start().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = block_in_place(|| lab.command("-A").stdout(writer).stderr(Stdio::piped()).output()).unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn as_a_plugin_its_help_says_kubectl_coracle() {
    let folder = folder();
    let link = folder.path().join("kubectl-coracle");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_coracle"), &link).unwrap();
    let help = String::from_utf8(Command::new(link).args(["tree", "--help"]).output().unwrap().stdout).unwrap();
    assert!(help.contains("Usage: kubectl coracle tree [OPTIONS] [TYPE/NAME] [NAME]"), "{help}");
    assert!(help.contains("\n  kubectl coracle tree deployment/web\n"), "{help}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn dot_has_no_text_too_long_for_graphviz() {
    let lab = Lab::start().await;
    lab.add("cm/a", &[&json!({"apiVersion": "v1", "kind": "Secret", "name": "é".repeat(20_000), "uid": "1"})]).await;
    let dot = lab.tree("cm/a -o dot");
    assert!(dot.len() < 16_384 && dot.contains("é…"), "{}", dot.len());
}
