//! The example in docs/testing.md.

use coracle_cluster::testing::{
    self, TestCluster,
    controls::{Fault, Requests},
    wait_for,
};
use k8s_openapi::api::core::v1::ConfigMap;

#[tokio::test]
async fn a_delete_can_succeed_and_still_fail() -> testing::Result {
    let cluster = TestCluster::start().await?;
    cluster.load("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {mode: slow}}").await?;
    let maps = cluster.client().namespaced::<ConfigMap>("default");
    wait_for(&maps, "app").matching("data: {mode: slow}").await?;

    let ada = cluster.user("ada", &["developers"])?;
    cluster.grant(&ada, "edit").await?;
    let hers = ada.client().namespaced::<ConfigMap>("default");
    let deletes = Requests::all().verb("delete").user("ada");
    cluster.controls().inject(Fault::lost_reply().on(deletes.clone()).times(1));
    assert!(hers.delete("app").await.is_err());
    wait_for(&maps, "app").gone().await?;
    assert_eq!(cluster.controls().requests(&deletes).len(), 1);
    Ok(())
}
