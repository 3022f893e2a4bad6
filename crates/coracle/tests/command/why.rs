//! `coracle why`: each cause, and that the commands it prints do release the object.

mod contents;
mod lab;
mod workloads;

use std::time::Duration;

use coracle_client::Propagation::{Background, Foreground, Orphan};
use coracle_cluster::testing::controls::{Fault, Requests};
use lab::Lab;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::support::refusal;

const GONE: i32 = 0;
const INCOMPLETE: i32 = 3;
const HELD: i32 = 4;
const NOT_DELETED: i32 = 5;
const GOING: i32 = 6;

fn finalized() -> Value {
    json!({"metadata": {"finalizers": ["example.com/backup"]}})
}

fn owned(owners: &[&Value], mut body: Value) -> Value {
    let reference = |owner: &&Value| {
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "blockOwnerDeletion": true})
    };
    body["metadata"]["ownerReferences"] = owners.iter().map(reference).collect();
    body
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_readme_shows_a_real_answer() {
    let lab = Lab::start("deletion").await;
    let owner = lab.create("cm/database", json!({})).await;
    lab.create("cm/settings", owned(&[&owner], json!({}))).await;
    let secret = lab.create("secret/keys", owned(&[&owner], finalized())).await;
    lab.delete("ns/shop", Background).await;
    lab.marked("secret/keys").await;
    for object in ["cm/database", "cm/settings", "sa/default"] {
        lab.gone(object).await;
    }
    let text = lab.ask(&["namespace/shop"]).text.replace(secret["metadata"]["uid"].as_str().unwrap(), "0b6f3c1e-…");
    let shown = format!("$ coracle why namespace/shop\n{text}```");
    assert!(include_str!("../../../../README.md").contains(&shown), "{text}");
    lab.releases("ns/shop").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_finalizer_has_its_manager_and_a_command_that_spares_a_namesake() {
    let lab = Lab::start("").await;
    let body = json!({"metadata": {"finalizers": ["example.com/backup", "example.com/dns"]}});
    lab.create("cm/a", body.clone()).await;
    lab.delete("cm/a", Background).await;
    lab.says(
        "cm/a",
        HELD,
        "
ConfigMap/a in shop is held (deleted 3h ago)
├─ finalizer example.com/dns, set by shop-operator, has waited 3h [1]
└─ finalizer example.com/backup, set by shop-operator, has waited 3h [2]
[1] skips the cleanup that example.com/dns stands for
[2] skips the cleanup that example.com/backup stands for",
    );
    assert!(lab.cluster.controls().requests(&Requests::all().user("asker").verb("list")).is_empty());
    let document = lab.document(&["cm/a"]);
    let cause = &document["object"]["causes"][0];
    let facts =
        json!([document["verdict"], document["complete"], cause["reason"], cause["finalizer"], cause["managers"]]);
    assert_eq!(facts, json!(["Held", true, "Finalizer", "example.com/dns", ["shop-operator"]]));
    lab.releases("cm/a").await;

    lab.create("cm/a", body).await;
    assert!(!lab.run(&cause["release"]).await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_chain_has_only_blocking_dependents_and_like_ones_fold() {
    let lab = Lab::start("deletion").await;
    let top = lab.create("cm/top", json!({})).await;
    let middle = lab.create("cm/middle", owned(&[&top], json!({}))).await;
    let mut bystander = owned(&[&top], finalized());
    bystander["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = false.into();
    lab.create("secret/bystander", bystander).await;
    let leaves = Vec::from_iter((10..30).map(|number| format!("secret/s{number}")));
    for leaf in &leaves {
        lab.create(leaf, owned(&[&middle], finalized())).await;
    }
    lab.delete("cm/top", Foreground).await;
    for leaf in &leaves {
        lab.marked(leaf).await;
    }
    lab.says(
        "cm/top",
        HELD,
        "
ConfigMap/top in shop is held (deleted 3h ago)
└─ foregroundDeletion waits for 1 blocking dependent
   └─ ConfigMap/middle: foregroundDeletion waits for 20 blocking dependents
      ├─ Secret/s10: finalizer example.com/backup, set by shop-operator, has waited 3h [1]
      ├─ 11 more held in the same way: s11, s12, s13, s14, s15, …
      └─ 8 more with the same finalizers, not looked into: s22, s23, s24, s25, s26, …
[1] skips the cleanup that example.com/backup stands for
--all prints the commands for the folded objects too.",
    );
    let reads = lab.cluster.controls().requests(&Requests::all().user("asker").verb("get").resource("secrets"));
    assert_eq!(reads.len(), 12);
    lab.releases("cm/top").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_collector_is_suspected_only_after_a_while() {
    let mut lab = Lab::start("").await;
    let owner = lab.create("cm/owner", json!({})).await;
    lab.create("secret/a", owned(&[&owner], json!({}))).await;
    lab.delete("cm/owner", Foreground).await;
    lab.says(
        "cm/owner",
        HELD,
        "
ConfigMap/owner in shop is held (deleted 3h ago)
└─ nothing has deleted 1 blocking dependent, so the garbage collector seems not to run, or its deletes are refused [1]
   └─ Secret/a
[1] skips deleting its dependents first: they stay until a collector deletes them",
    );
    let later = std::mem::replace(&mut lab.later, Duration::ZERO);
    assert_eq!(lab.ask(&["cm/owner"]).status, GOING);
    lab.later = later;
    lab.releases("cm/owner").await;

    lab.says(
        "secret/a",
        HELD,
        "
Secret/a in shop is held
└─ its owners are gone, so unless they have just gone, the garbage collector seems not to run [1]
[1] skips nothing",
    );
    lab.releases("secret/a").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_orphaning_owner_is_released_only_after_its_dependents() {
    let lab = Lab::start("").await;
    let (owner, other) = (lab.create("cm/owner", json!({})).await, lab.create("cm/other", json!({})).await);
    lab.create("secret/a", owned(&[&other, &owner], json!({}))).await;
    lab.delete("cm/owner", Orphan).await;
    lab.says(
        "cm/owner",
        HELD,
        "
ConfigMap/owner in shop is held (deleted 3h ago)
└─ nothing has orphaned 1 dependent, so the garbage collector seems not to run, or its patches are refused
   └─ Secret/a: it still names that owner [1]
[1] skips nothing; ask again for the next step",
    );
    lab.obey("cm/owner").await;
    let references = |object: Value| object["metadata"]["ownerReferences"].clone();
    assert_eq!(references(lab.get("secret/a").await.unwrap()), references(owned(&[&other], json!({}))));

    let fault = lab.cluster.controls().inject(Fault::error(403).on(Requests::all().resource("jobs.batch")));
    lab.says(
        "cm/owner",
        INCOMPLETE,
        "
ConfigMap/owner in shop is held (deleted 3h ago)
└─ a dependent of a kind that was not read has yet to be orphaned, or the garbage collector seems not to run",
    );
    assert!(lab.ask(&["cm/owner"]).complaints.contains("incomplete: could not read jobs.batch (forbidden)"));
    assert_eq!(lab.document(&["cm/owner"])["unread"], json!([{"what": "jobs.batch", "reason": "forbidden"}]));
    fault.remove();
    lab.releases("cm/owner").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cycle_ends_and_one_reference_breaks_it() {
    let lab = Lab::start("").await;
    let a = lab.create("cm/a", json!({})).await;
    let b = lab.create("cm/b", owned(&[&a], json!({}))).await;
    lab.patch("cm/a", owned(&[&b], json!({}))).await;
    lab.delete("cm/a", Foreground).await;
    lab.delete("cm/b", Foreground).await;
    lab.says(
        "cm/a",
        HELD,
        "
ConfigMap/a in shop is held (deleted 3h ago)
└─ foregroundDeletion waits for 1 blocking dependent
   └─ ConfigMap/b: foregroundDeletion waits for 1 blocking dependent
      └─ ConfigMap/a: it is further up this chain, so they wait for each other [1]
[1] skips the wait of ConfigMap/b for ConfigMap/a, which is not deleted by this",
    );
    lab.obey("cm/a").await;
    lab.says(
        "cm/b",
        HELD,
        "
ConfigMap/b in shop is held (deleted 3h ago)
└─ no dependent blocks it, so the garbage collector seems not to run [1]
[1] skips nothing",
    );
    lab.releases("cm/b").await;
    lab.releases("cm/a").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn dependents_that_are_never_collected_are_named_and_their_names_stay_text() {
    let lab = Lab::start("deletion").await;
    let owner = lab.create("cm/owner", json!({})).await;
    let (odd, unknown) = (
        "clusterrole/-it's $(a) `b`!\u{1b}[2J\n",
        json!({"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "g", "uid": "1"}}),
    );
    lab.create(odd, owned(&[&owner], json!({}))).await;
    lab.create("role/it's $(a)", owned(&[&unknown, &owner], json!({}))).await;
    lab.delete("cm/owner", Foreground).await;
    lab.says("cm/owner", HELD, r"
ConfigMap/owner in shop is held (deleted 3h ago)
└─ foregroundDeletion waits for 2 blocking dependents
   ├─ ClusterRole/-it's $(a) `b`!\u{1b}[2J\n: it is cluster-scoped and its owner ConfigMap/owner is namespaced, so it is never collected [1]
   └─ Role/it's $(a): its owner Gadget/g is of a kind that example.com/v1 does not serve, so it is never collected [2]
[1] skips the wait of ConfigMap/owner for ClusterRole/-it's $(a) `b`!\u{1b}[2J\n, which is not deleted by this
[2] skips the wait of ConfigMap/owner for Role/it's $(a), which is not deleted by this");
    assert!(!lab.ask(&["cm/owner"]).text.contains('\u{1b}'));
    lab.releases("cm/owner").await;
    lab.releases(odd).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_object_may_be_gone_or_not_deleted_at_all() {
    let lab = Lab::start("").await;
    let owner = lab.create("cm/owner", finalized()).await;
    lab.create("secret/a", owned(&[&owner], json!({}))).await;
    lab.says("cm/owner", NOT_DELETED, "ConfigMap/owner in shop is not being deleted");
    lab.says("secret/a", NOT_DELETED, "Secret/a in shop is not being deleted\n└─ its owner ConfigMap/owner exists");
    let missing = r#"It is gone, or never was: there is no Secret "b" in the namespace "shop"; -n names another"#;
    lab.says("secret/b", GONE, missing);
    assert_eq!(lab.document(&["secret/b"])["verdict"], "Gone");
    for (flags, hint) in [(&["secrt/a"][..], "secret"), (&[], "TYPE/NAME")] {
        assert!(block_in_place(|| refusal(&mut lab.command(flags))).contains(hint));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_commands_reach_the_same_cluster_as_the_same_user() {
    let lab = Lab::start("").await;
    lab.create("cm/a", finalized()).await;
    lab.delete("cm/a", Background).await;
    let kubeconfig = format!("--kubeconfig={}", lab.cluster.kubeconfig_file().unwrap().display());
    let context = lab.cluster.kubeconfig().lines().find_map(|line| line.strip_prefix("current-context: ")).unwrap();
    let flags =
        [&kubeconfig, &format!("--context={}", context.trim_matches('"')), "--as=on call", "--as-group=system:masters"];
    let release = &lab.document(&[&flags[..], &["cm/a"]].concat())["object"]["causes"][0]["release"];
    assert_eq!(release["arguments"].as_array().unwrap()[1..5], flags);
    assert!(release["command"].as_str().unwrap().contains(" '--as=on call' "));
}
