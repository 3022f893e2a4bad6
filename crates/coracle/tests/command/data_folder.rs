//! A data folder that an earlier Coracle wrote.

use std::{fs, io};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Server, eventually, exists, folder};

#[tokio::test]
async fn a_folder_of_format_version_1_opens_with_everything_in_it() {
    let folder = folder();
    let mut data = GzDecoder::new(&include_bytes!("data_folder/data.redb.gz")[..]);
    io::copy(&mut data, &mut fs::File::create(folder.path().join("data.redb")).unwrap()).unwrap();
    fs::write(folder.path().join("data.acknowledged"), include_bytes!("data_folder/data.acknowledged")).unwrap();
    let server = Server::start(folder.path(), &[]);

    let widgets = server.api("widgets", "shop").await;
    let (maps, services) = (server.api("configmaps", "shop").await, server.api("services", "shop").await);
    let [owner, dependent, service, held]: [Value; 4] =
        serde_json::from_str(include_str!("data_folder/objects.json")).unwrap();
    for (api, object) in [(&widgets, &owner), (&maps, &dependent), (&services, &service), (&maps, &held)] {
        assert_eq!(api.get(object["metadata"]["name"].as_str().unwrap()).await.unwrap(), *object);
    }

    let rival = json!({"clusterIP": service["spec"]["clusterIP"], "ports": [{"port": 80}]});
    let refusal = services.create(&json!({"metadata": {"name": "rival"}, "spec": rival})).await.unwrap_err();
    assert!(refusal.to_string().contains("already allocated"), "{refusal}");

    widgets.delete("owner").await.unwrap();
    eventually("the dependent is collected", async || !exists(&maps, "dependent").await).await;

    let mut released = held;
    released["metadata"]["finalizers"] = json!([]);
    maps.update(&released).await.unwrap();
    assert!(!exists(&maps, "held").await);
}
