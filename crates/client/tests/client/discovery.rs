use coracle_client::{Discovery, ResourceType};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Node};

use crate::support::{Call, Lab, Tap, eventually, refusal};

#[tokio::test]
async fn discovery_is_kept_until_an_unknown_kind_is_asked_for() {
    let mut lab = Lab::new().await;
    let tap = Tap::new(&lab);
    let client = tap.client();
    let discovery = client.discovery().await.unwrap();
    for spelling in ["deploy", "Deployment", "deployments.apps", "deployments.v1.apps"] {
        assert_eq!(discovery.by_name(spelling).unwrap().resource, ResourceType::of::<Deployment>());
    }
    assert_eq!(client.resolve("v1", "Node").await.unwrap(), ResourceType::of::<Node>());
    assert_eq!(tap.seen("").len(), 2);

    let widgets = lab.define(&format!("{}.example.com", lab.namespace), "Widget").await;
    let is_found = async || client.resolve(&widgets.api_version, "Widget").await.is_ok_and(|found| found == widgets);
    eventually("the new kind is found", is_found).await;
    assert!(client.resolve("v1", "Widget").await.unwrap_err().to_string().contains("no kind \"Widget\""));
}

#[tokio::test]
async fn an_older_server_is_asked_version_by_version_and_a_broken_one_is_named() {
    let lab = Lab::new().await;
    let tap = Tap::with(&lab, async |mut call: Call| {
        call.request.headers_mut().remove("accept");
        if call.has("/apis/batch/v1") { refusal(503, "ServiceUnavailable", "down") } else { call.forward().await }
    });
    let (older, newer) = (tap.client().discovery().await.unwrap(), lab.client.discovery().await.unwrap());
    let described = |discovery: &Discovery| {
        let stable = discovery.all().filter(|found| ["", "apps"].contains(&found.resource.group()));
        Vec::from_iter(stable.map(|found| (found.resource.clone(), found.short_names.clone())))
    };
    assert_eq!(described(&older), described(&newer));
    assert!(older.failures().contains(&"batch/v1".into()));
    assert!(older.by_name("jobs").is_none() && newer.by_name("jobs").is_some());
}
