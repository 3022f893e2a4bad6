//! Pods and storage.

use coracle_client::Propagation::Background;
use serde_json::{Value, json};

use super::{GOING, HELD, Lab};

fn pod(node: &str, grace: u32) -> Value {
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let containers = json!([{"name": "main", "image": "web"}]);
    json!({"spec": {"nodeName": node, "terminationGracePeriodSeconds": grace, "containers": containers, "volumes": [volume]}})
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_grace_period_is_running_or_overdue_or_has_no_kubelet() {
    let lab = Lab::start("").await;
    for (node, ready) in [("node/up", "True"), ("node/lost", "Unknown")] {
        lab.create(node, json!({})).await;
        lab.patch(node, json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}})).await;
    }
    for (name, node, grace) in [("pod/slow", "up", 86_400), ("pod/late", "up", 30), ("pod/lost", "lost", 86_400)] {
        lab.create(name, pod(node, grace)).await;
        lab.delete(name, Background).await;
    }
    lab.says(
        "pod/slow",
        GOING,
        "
Pod/slow in shop is on its way out (deleted 3h ago)
└─ its grace period ends in 20h, and the kubelet of Node/up is to finish it",
    );
    lab.says(
        "pod/late",
        HELD,
        "
Pod/late in shop is held (deleted 3h ago)
└─ its grace period ended 3h ago, but the kubelet of Node/up has not finished it [1]
[1] skips the proof that its containers have stopped: they may run on beside a replacement",
    );
    lab.says(
        "pod/lost",
        HELD,
        "
Pod/lost in shop is held (deleted 3h ago)
└─ its grace period ends in 20h, and no kubelet will finish it: Node/lost does not report [1]
[1] skips the proof that its containers have stopped: they may run on beside a replacement",
    );
    let release = &lab.document(&["pod/lost"])["object"]["causes"][0]["release"];
    lab.releases("pod/late").await;
    lab.releases("pod/lost").await;
    lab.create("pod/lost", pod("up", 30)).await;
    assert!(!lab.run(release).await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_volume_leads_to_its_claim_and_that_to_its_pod() {
    let lab = Lab::start("deletion").await;
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let claim = lab.create("pvc/data", json!({"spec": {"accessModes": modes, "resources": {"requests": size}}})).await;
    let reference = json!({"namespace": "shop", "name": "data", "uid": claim["metadata"]["uid"]});
    let spec = json!({"accessModes": modes, "capacity": size, "hostPath": {"path": "/data"}, "claimRef": reference});
    lab.create("pv/disk", json!({"spec": spec})).await;
    lab.patch("pv/disk", json!({"status": {"phase": "Bound"}})).await;
    lab.create("pod/web", pod("removed", 30)).await;
    lab.delete("pv/disk", Background).await;
    lab.delete("pvc/data", Background).await;
    lab.says(
        "pv/disk",
        HELD,
        "
PersistentVolume/disk is held (deleted 3h ago)
└─ it is bound to a claim
   └─ PersistentVolumeClaim/data in shop: it is in use by 1 Pod
      └─ Pod/web: it has not been deleted [1]
[1] skips nothing, but it stops a Pod that nobody has asked to stop",
    );
    lab.obey("pv/disk").await;
    lab.says(
        "pvc/data",
        HELD,
        "
PersistentVolumeClaim/data in shop is held (deleted 3h ago)
└─ it is in use by 1 Pod
   └─ Pod/web: its grace period ended 3h ago, and no kubelet will finish it: Node/removed does not exist [1]
[1] skips the proof that its containers have stopped: they may run on beside a replacement",
    );
    lab.releases("pvc/data").await;
    lab.says(
        "pv/disk",
        HELD,
        "
PersistentVolume/disk is held (deleted 3h ago)
└─ its claim is gone, so the volume controller seems not to run [1]
[1] skips nothing",
    );
    lab.releases("pv/disk").await;
}
