//! What the controllers in the server's process are spared.

use coracle_apiserver::{ApiServer, ApiService, Caller, Options};
use coracle_client::{Client, Event, ResourceType};
use serde_json::{Value, json};

#[tokio::test]
async fn a_brief_service_leaves_managed_fields_out_of_metadata_and_nothing_else() {
    let server = ApiServer::start(Options::default()).await.unwrap();
    let service = server.service(Caller::administrator("admin"));
    let maps = |service: ApiService| {
        Client::from_service(service)
            .dynamic(&ResourceType::namespaced("v1", "ConfigMap", "configmaps"))
            .within("default")
    };
    let (plain, brief) = (maps(service.clone()), maps(service.brief()));
    let (whole, partial) = (brief.reading::<Value>(), brief.metadata().reading::<Value>());
    let mut watch = partial.watch().await.unwrap();
    let created = whole.create(&json!({"metadata": {"name": "a", "labels": {"managedFields": "x"}}})).await.unwrap();
    let mut expected = created["metadata"].clone();
    assert_eq!(plain.metadata().reading::<Value>().get("a").await.unwrap()["metadata"], expected);

    assert!(expected.as_object_mut().unwrap().remove("managedFields").is_some());
    assert_eq!(partial.list().await.unwrap().items[0]["metadata"], expected);
    assert!(matches!(watch.next().await, Some(Ok(Event::Added(seen))) if seen["metadata"] == expected));
    // A deletion's revision is stamped anew, which moves the rest.
    whole.delete("a").await.unwrap();
    let Some(Ok(Event::Deleted(seen))) = watch.next().await else { panic!("no deletion was seen") };
    expected["resourceVersion"] = seen["metadata"]["resourceVersion"].clone();
    assert_eq!(seen["metadata"], expected);
}
