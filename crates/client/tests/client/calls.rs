//! Every verb, in each of the three forms.

use std::sync::Arc;

use coracle_client::{Client, DynamicObject, Error, Event, Patch, Propagation, ResourceExt, ResourceType};
use futures_util::TryStreamExt;
use k8s_openapi::api::{
    apps::v1::Deployment,
    autoscaling::v1::Scale,
    core::v1::{ConfigMap, Namespace, Pod, Service},
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    front::Front,
    support::{Call, Lab, OURS, Relay, Tap, map, refusal, soon, value},
};

#[tokio::test]
async fn two_kinds_called_service_land_at_their_own_paths_over_one_connection() {
    let mut lab = Lab::new().await;
    let knative = lab.define("serving.knative.dev", "Service").await;
    let relay = Relay::to(&lab.config).await;
    let client = Client::new(relay.config.clone()).unwrap();
    let core = json!({"metadata": {"name": "shop"}, "spec": {"clusterIP": "None"}});
    let custom = json!({"metadata": {"name": "shop"}, "spec": {"traffic": 100}});
    tokio::try_join!(
        client.namespaced::<Service>(&lab.namespace).create(&serde_json::from_value(core).unwrap()),
        client.dynamic(&knative).within(&lab.namespace).create(&serde_json::from_value(custom).unwrap()),
    )
    .unwrap();

    for (prefix, field, expected) in
        [("/api/v1", "clusterIP", json!("None")), ("/apis/serving.knative.dev/v1", "traffic", json!(100))]
    {
        let request = http::Request::get(format!("{prefix}/namespaces/{}/services/shop", lab.namespace));
        let mut body = client.send(request.body(Vec::new()).unwrap()).await.unwrap().into_body();
        let stored: Value = serde_json::from_slice(&crate::support::whole(&mut body).await).unwrap();
        assert_eq!(stored["spec"][field], expected);
    }
    assert_eq!(relay.connections(), 1);
}

async fn every_verb(lab: &Lab, client: &Client) {
    let maps = client.namespaced::<ConfigMap>(&lab.namespace);
    let created = maps.create(&map("one", "1")).await.unwrap();
    let mut watch = maps.watch().labels(OURS).after(&created.resource_version().unwrap()).await.unwrap();
    assert_eq!(maps.get("one").await.unwrap(), created);
    assert!(maps.create(&map("one", "1")).await.unwrap_err().is_already_exists());

    let updated = maps.update(&ConfigMap { data: map("", "2").data, ..created.clone() }).await.unwrap();
    assert!(maps.update(&created).await.unwrap_err().is_conflict());
    maps.patch("one", Patch::merge(json!({"data": {"value": "3"}}))).await.unwrap();
    maps.patch("one", Patch::strategic(json!({"data": {"value": "4"}}))).await.unwrap();
    maps.patch("one", Patch::json(json!([{"op": "replace", "path": "/data/value", "value": "5"}]))).await.unwrap();
    assert_eq!(maps.metadata().get("one").await.unwrap().uid(), created.uid());
    assert_eq!(maps.metadata().list().labels(OURS).await.unwrap().items[0].uid(), created.uid());
    assert_eq!(value(&maps.list().labels(OURS).await.unwrap().items[0]), "5");

    assert!(maps.delete("one").if_uid("another").await.unwrap_err().is_conflict());
    assert!(
        maps.delete("one").if_resource_version(&updated.resource_version().unwrap()).await.unwrap_err().is_conflict()
    );
    maps.delete("one").if_uid(&created.uid().unwrap()).propagation(Propagation::Background).await.unwrap();
    assert!(maps.get("one").await.unwrap_err().is_not_found());
    assert_eq!(maps.get("one").optional().await.unwrap(), None);

    let mut history = Vec::new();
    while history.len() < 5 {
        history.push(match soon(watch.next()).await.unwrap().unwrap() {
            Event::Modified(map) => value(&map).to_owned(),
            Event::Deleted(map) => format!("deleted at {}", value(&map)),
            other => panic!("{other:?}"),
        });
    }
    assert_eq!(history, ["2", "3", "4", "5", "deleted at 5"]);

    maps.create(&map("two", "")).await.unwrap();
    maps.create(&map("three", "")).await.unwrap();
    maps.delete_all().labels(OURS).fields("metadata.name!=three").await.unwrap();
    let left = maps.list().await.unwrap().into_iter().map(|map| map.name_any());
    assert_eq!(Vec::from_iter(left), ["kube-root-ca.crt", "three"]);
}

#[tokio::test]
async fn every_verb_works_in_json() {
    let lab = Lab::new().await;
    every_verb(&lab, &lab.client).await;
}

#[tokio::test]
async fn every_verb_works_in_protobuf_and_custom_kinds_stay_in_json() {
    let mut lab = Lab::new().await;
    let widgets = lab.define(&format!("{}.example.com", lab.namespace), "Widget").await;
    let mut config = lab.config.clone();
    config.protobuf = true;
    every_verb(&lab, &Client::new(config).unwrap()).await;

    let tap = Tap::new(&lab);
    let front = Front::new(&tap).await;
    let mut config = front.config();
    config.protobuf = true;
    let client = Client::new(config).unwrap();
    client.namespaced(&lab.namespace).create(&map("binary", "é")).await.unwrap();
    let widget = json!({"metadata": {"name": "plain"}});
    client.dynamic(&widgets).within(&lab.namespace).reading().create(&widget).await.unwrap();
    assert_eq!(value(&lab.maps.get("binary").await.unwrap()), "é");
    for (plural, media_type) in [("configmaps", "application/vnd.kubernetes.protobuf"), ("widgets", "application/json")]
    {
        let seen = &tap.seen(plural)[0];
        assert_eq!([&seen.headers["content-type"], &seen.reply_headers["content-type"]], [media_type; 2]);
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_is_not_observed() {
    let (lab, written) = (Lab::new().await, Arc::new(Mutex::new(Vec::new())));
    let noted = written.clone();
    let client = lab.client.observing_writes(move |write| noted.lock().push((write.name.to_owned(), write.removed)));
    let maps = client.namespaced(&lab.namespace);
    maps.create(&map("dry", "")).dry_run().await.unwrap();
    assert_eq!(maps.get("dry").optional().await.unwrap(), None);
    maps.create(&map("wet", "")).await.unwrap();
    maps.delete("wet").dry_run().await.unwrap();
    maps.delete("wet").await.unwrap();
    assert_eq!(*written.lock(), [("wet".into(), false), ("wet".into(), true)]);
}

#[tokio::test]
async fn pages_show_one_moment() {
    let lab = Lab::new().await;
    for name in ["a", "b", "c", "d", "e"] {
        lab.put(name, "").await;
    }
    let (mut pages, mut names) = (lab.maps.list().labels(OURS).pages(2), Vec::new());
    while let Some(page) = pages.try_next().await.unwrap() {
        names.push(String::from_iter(page.items.iter().map(ResourceExt::name_any)));
        lab.put("z", "too late").await;
    }
    assert_eq!(names, ["ab", "cd", "e"]);
}

#[tokio::test]
async fn subresources_read_and_write_their_own_types() {
    let lab = Lab::new().await;
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template});
    let deployments = lab.client.namespaced::<Deployment>(&lab.namespace);
    deployments.reading().create(&json!({"metadata": {"name": "web"}, "spec": spec})).await.unwrap();
    let scales = deployments.subresource::<Scale>("scale");
    let mut scale = scales.get("web").await.unwrap();
    scale.spec.get_or_insert_default().replicas = Some(3);
    scales.update(&scale).await.unwrap();
    let both = json!({"spec": {"replicas": 9}, "status": {"collisionCount": 2}});
    let stored = deployments.status().patch("web", Patch::merge(both)).await.unwrap();
    assert_eq!((stored.spec.unwrap().replicas, stored.status.unwrap().collision_count), (Some(3), Some(2)));
}

#[tokio::test]
async fn the_items_of_a_dynamic_list_know_their_type() {
    let lab = Lab::new().await;
    let listed = lab.client.dynamic(&ResourceType::of::<ConfigMap>()).within(&lab.namespace).list().await.unwrap();
    let types = listed.items[0].types.as_ref().unwrap();
    assert_eq!([&types.api_version, &types.kind], ["v1", "ConfigMap"]);
}

#[tokio::test]
async fn a_call_that_makes_no_sense_is_not_sent() {
    let lab = Lab::new().await;
    let tap = Tap::new(&lab);
    let client = tap.client();
    let refused = |error: Error, words: &[&str]| {
        assert!(matches!(&error, Error::Request(text) if words.iter().all(|word| text.contains(word))), "{error:?}");
    };
    let services = client.dynamic(&ResourceType::of::<Service>()).within("shop");
    let knative = json!({"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": "a"}});
    let knative: DynamicObject = serde_json::from_value(knative).unwrap();
    let both = ["serving.knative.dev/v1 Service", "endpoint of v1 Service"];
    refused(services.create(&knative).await.unwrap_err(), &both);
    refused(services.update(&knative).await.unwrap_err(), &both);
    refused(services.apply("test", &knative).await.unwrap_err(), &both);
    let with_nulls = json!({"kind": "Secret", "metadata": {"name": "a", "namespace": null, "resourceVersion": null}});
    refused(services.reading().create(&with_nulls).await.unwrap_err(), &["Secret", "v1 Service"]);
    let numbered = json!({"kind": "Secret", "metadata": {"name": 1}});
    refused(services.reading().create(&numbered).await.unwrap_err(), &["text for its"]);

    let maps = client.namespaced::<ConfigMap>("shop");
    for name in ["..", ".", "a/b", "a%2Fb"] {
        refused(maps.get(name).await.unwrap_err(), &["path"]);
        refused(maps.within(name).list().await.unwrap_err(), &["path"]);
    }
    refused(maps.delete("").await.unwrap_err(), &["needs a name"]);
    refused(maps.within("").delete_all().await.unwrap_err(), &["needs a namespace"]);
    let elsewhere = json!({"metadata": {"name": "a", "namespace": "other"}});
    refused(maps.reading().create(&elsewhere).await.unwrap_err(), &["other", "shop"]);
    refused(maps.metadata().reading().update(&map("a", "")).await.unwrap_err(), &["use a patch"]);
    refused(
        client.dynamic(&ResourceType::of::<Namespace>()).within("a").list().await.unwrap_err(),
        &["cluster-scoped"],
    );
    assert_eq!(tap.seen("").len(), 0);
}

#[tokio::test]
async fn errors_carry_the_status_and_warnings_reach_their_handler() {
    let lab = Lab::new().await;
    let error = lab.maps.create(&map("Not A Name", "")).await.unwrap_err();
    assert!(error.is_invalid(), "{error:?}");
    assert_eq!(error.status().unwrap().details.causes[0].field, "metadata.name");
    let unserved = lab.json(&ResourceType::namespaced("absent.example.com/v1", "Absent", "absents"));
    assert!(unserved.get("a").optional().await.unwrap_err().is_not_found());

    let warnings = Arc::new(Mutex::new(Vec::new()));
    let noted = warnings.clone();
    let client = lab.client.on_warning(move |text| noted.lock().push(text.to_owned()));
    let maps = client.namespaced::<ConfigMap>(&lab.namespace).reading();
    let misspelt = json!({"metadata": {"name": "a"}, "date": {}});
    assert!(maps.create(&misspelt).strict().await.unwrap_err().is_bad_request());
    maps.create(&misspelt).await.unwrap();
    assert_eq!(*warnings.lock(), [r#"unknown field "date""#]);
}

#[tokio::test]
async fn a_watch_names_an_object_that_does_not_fit_and_goes_on() {
    #[derive(Debug, Deserialize)]
    struct Sized {
        size: u32,
    }
    let mut lab = Lab::new().await;
    let widgets = lab.define(&format!("{}.example.com", lab.namespace), "Widget").await;
    let widgets = lab.json(&widgets);
    let version = widgets.list().await.unwrap().resource_version;
    widgets.create(&json!({"metadata": {"name": "bad"}, "size": "large"})).await.unwrap();
    widgets.create(&json!({"metadata": {"name": "good"}, "size": 7})).await.unwrap();
    let mut watch = widgets.reading::<Sized>().watch().after(&version).await.unwrap();
    let error = soon(watch.next()).await.unwrap().unwrap_err();
    assert!(matches!(&error, Error::Decode { what, .. } if *what == format!("{}/bad", lab.namespace)), "{error:?}");
    assert!(matches!(soon(watch.next()).await, Some(Ok(Event::Added(Sized { size: 7 })))));
}

#[tokio::test]
async fn a_watch_refused_with_an_indented_status_is_one_forbidden_error() {
    let lab = Lab::new().await;
    let tap = Tap::with(&lab, async |_| refusal(403, "Forbidden", r#"User "ada" cannot watch resource "pods""#));
    let front = Front::new(&tap).await;
    let error = Client::new(front.config()).unwrap().all::<Pod>().watch().await.unwrap_err();
    assert!(error.is_forbidden());
    assert_eq!(error.to_string(), r#"User "ada" cannot watch resource "pods""#);
    assert_eq!(tap.seen("watch=true").len(), 1);
}

#[tokio::test]
async fn a_log_is_asked_for_with_its_options() {
    let lab = Lab::new().await;
    let tap = Tap::with(&lab, async |call: Call| http::Response::new(call.request.uri().to_string().into()));
    let mut log = tap.client().namespaced::<Pod>("shop").logs("web").container("app").tail(5).follow().await.unwrap();
    let asked = crate::support::whole(&mut log).await;
    assert_eq!(asked, b"/api/v1/namespaces/shop/pods/web/log?container=app&tailLines=5&follow=true");
}
