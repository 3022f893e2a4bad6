//! Namespaces and CustomResourceDefinitions.

use coracle_client::Propagation::Background;
use serde_json::json;

use super::{HELD, Lab, finalized};
use crate::deletion::widgets;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn without_its_controller_a_namespace_is_emptied_before_it_is_finalized() {
    let lab = Lab::start("").await;
    lab.create("ns/shop", finalized()).await;
    lab.create("cm/a", json!({})).await;
    lab.delete("ns/shop", Background).await;
    lab.says(
        "ns/shop",
        HELD,
        "
Namespace/shop is held (deleted 3h ago)
├─ nothing has deleted 2 objects in it, so the namespace controller seems not to run
│  ├─ ConfigMap/a: it has not been deleted [1]
│  └─ ServiceAccount/default: it has not been deleted [2]
└─ finalizer example.com/backup, set by shop-operator, has waited 3h [3]
[1] skips nothing; ask again for the next step
[2] skips nothing; ask again for the next step
[3] skips the cleanup that example.com/backup stands for",
    );
    lab.obey("ns/shop").await;
    lab.says(
        "ns/shop",
        HELD,
        "
Namespace/shop is held (deleted 3h ago)
└─ it is empty, so unless it has just emptied, the namespace controller seems not to run [1]
[1] skips deleting its Events, which expire",
    );
    lab.releases("ns/shop").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_api_that_fails_discovery_holds_an_empty_namespace() {
    let lab = Lab::start("").await;
    lab.delete("sa/default", Background).await;
    lab.delete("ns/shop", Background).await;
    // Every API of this server answers, so the condition is written as Kubernetes writes it.
    let message = "Discovery failed for some groups, 1 failing: metrics.k8s.io/v1beta1";
    let condition = json!({"type": "NamespaceDeletionDiscoveryFailure", "status": "True", "message": message});
    lab.patch("ns/shop", json!({"status": {"conditions": [condition]}})).await;
    lab.says(
        "ns/shop",
        HELD,
        "
Namespace/shop is held (deleted 3h ago)
└─ the namespace controller reports: Discovery failed for some groups, 1 failing: metrics.k8s.io/v1beta1 [1]
[1] skips deleting what a failing API keeps in this namespace, which stays in its storage",
    );
    lab.releases("ns/shop").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_definition_waits_for_its_instances() {
    let lab = Lab::start("deletion").await;
    lab.create("crd/widgets.example.com", widgets()).await;
    lab.create("widget/a", finalized()).await;
    lab.delete("crd/widgets.example.com", Background).await;
    lab.marked("widget/a").await;
    lab.says(
        "crd/widgets.example.com",
        HELD,
        "
CustomResourceDefinition/widgets.example.com is held (deleted 3h ago)
└─ it waits for 1 instance
   └─ Widget/a in shop: finalizer example.com/backup, set by shop-operator, has waited 3h [1]
[1] skips the cleanup that example.com/backup stands for",
    );
    lab.releases("crd/widgets.example.com").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_namespace_keeps_its_other_finalizers_when_one_is_released() {
    let lab = Lab::start("").await;
    lab.create("ns/farm", json!({"spec": {"finalizers": ["example.com/quota"]}})).await;
    lab.delete("ns/farm", Background).await;
    let condition =
        json!({"type": "NamespaceDeletionContentFailure", "status": "True", "message": "a webhook is down"});
    lab.patch("ns/farm", json!({"status": {"conditions": [condition]}})).await;
    lab.says(
        "ns/farm",
        HELD,
        "
Namespace/farm is held (deleted 3h ago)
└─ the namespace controller reports: a webhook is down [1]
[1] skips deleting objects of the kinds that fail, which stay in storage",
    );
    lab.obey("ns/farm").await;
    lab.says(
        "ns/farm",
        HELD,
        "
Namespace/farm is held (deleted 3h ago)
└─ finalizer example.com/quota is still in its spec [1]
[1] skips the cleanup that example.com/quota stands for",
    );
    lab.releases("ns/farm").await;
}
