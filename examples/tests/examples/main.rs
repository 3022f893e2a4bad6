//! Runs the operator against a real server: Coracle, or the cluster that `CORACLE_TEST_KUBECONFIG` names.

mod faults;
#[allow(dead_code, reason = "the tests of the client use the rest")]
#[path = "../../../crates/client/tests/client/support/lab.rs"]
mod lab;
#[allow(dead_code, reason = "the test takes the place of `main`")]
#[path = "../../operator.rs"]
mod operator;

use coracle_client::{Patch, ResourceExt};
use coracle_runtime::{conditions, wait_until};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Event};
use kube::CustomResourceExt;
use lab::{Lab, definitions, eventually, soon, value};
use operator::{Greeting, GreetingSpec};
use serde_json::json;

#[tokio::test]
async fn the_operator_greets_repairs_reports_and_cleans_up() {
    let mut lab = Lab::new().await;
    let manager = operator::operator(lab.client.clone()).await.unwrap();
    lab.remove_later(definitions(), Greeting::crd_name());
    // The manager shuts down when the story ends.
    manager.run_until(story(&lab)).await.unwrap();
    let lease = lab.client.namespaced::<Lease>(&lab.namespace).get("greeter").await.unwrap();
    assert_eq!(lease.spec.unwrap().holder_identity.as_deref(), Some(""));
}

async fn story(lab: &Lab) {
    let greetings = lab.client.namespaced::<Greeting>(&lab.namespace);
    let create = async |name| greetings.create(&Greeting::new(name, GreetingSpec { to: "Ada".into() })).await.unwrap();
    let says = async |expected: &str| {
        let message = |map: &k8s_openapi::api::core::v1::ConfigMap| map.data.as_ref().unwrap()["message"] == expected;
        soon(wait_until(&lab.maps, "ada", |map| map.is_some_and(message))).await.unwrap().unwrap()
    };
    let reports = async |name, generation, ready| {
        let is_reported = |greeting: &Greeting| {
            let all = greeting.status.as_ref().map_or(&[][..], |status| &status.conditions);
            all.iter().any(|it| it.observed_generation == Some(generation))
                && conditions::is_true(all, "Ready") == ready
        };
        soon(wait_until(&greetings, name, |greeting| greeting.is_some_and(is_reported))).await.unwrap();
    };
    eventually("the kind is served", async || greetings.list().await.is_ok()).await;

    let greeting = create("ada").await;
    assert_eq!(Some(&says("Hello, Ada").await.owner_references()[0].uid), greeting.uid().as_ref());
    reports("ada", 1, true).await;
    greetings.patch("ada", Patch::merge(json!({"spec": {"to": "Grace"}}))).await.unwrap();
    says("Hello, Grace").await;
    reports("ada", 2, true).await;
    lab.maps.delete("ada").await.unwrap();
    says("Hello, Grace").await;

    lab.put("taken", "mine").await;
    create("taken").await;
    reports("taken", 1, false).await;

    greetings.delete_all().await.unwrap();
    eventually("the greetings are gone", async || greetings.list().await.unwrap().items.is_empty()).await;
    let events = lab.client.namespaced::<Event>(&lab.namespace).list().await.unwrap();
    assert!(events.into_iter().any(|event| event.message.as_deref() == Some("Goodbye, Grace")));
    soon(wait_until(&lab.maps, "ada", |map| map.is_none())).await.unwrap();
    assert_eq!(value(&lab.maps.get("taken").await.unwrap()), "mine");
}
