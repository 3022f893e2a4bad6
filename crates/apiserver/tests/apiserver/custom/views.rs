//! Printer columns and selectable fields.

use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_column_shows_the_first_match_of_its_path() {
    let spec = json!({"a.b/c": "dotted", "share": 1.5, "on": true, "parts": [{"id": "x", "n": 1}, {"id": "y", "n": 2, "note": "z"}]});
    let cases = json!([
        ["string", ".spec.parts[-1].id", "y"],
        ["string", ".spec.parts[*].id", "x"],
        ["string", ".spec.parts[1:].id", "y"],
        ["string", ".spec.parts[2]", null],
        ["string", ".spec.parts[0]", r#"{"id":"x","n":1}"#],
        ["integer", r#".spec.parts[?(@.id=="y")].n"#, 2],
        ["string", ".spec.parts[?(@.n > 1)].id", "y"],
        ["string", ".spec.parts[?(@.note)].id", "y"],
        ["string", "..note", "z"],
        ["string", r".spec.a\.b/c", "dotted"],
        ["string", r".spec['a\.b/c']", "dotted"],
        ["integer", ".spec.share", 1],
        ["boolean", ".spec.on", true],
        ["string", ".spec.on", "true"],
        ["integer", ".spec.on", null],
        ["date", ".spec.parts[0].id", "<invalid>"],
    ]);
    let cases = cases.as_array().unwrap();
    let columns: Value = cases.iter().map(|case| json!({"name": "C", "type": case[0], "jsonPath": case[1]})).collect();
    let api =
        defining(with_versions([served("v1", anything()).with(json!({"additionalPrinterColumns": columns}))])).await;
    api.create(WIDGETS, holding("a", spec)).await;
    let table = api.get(WIDGETS).view("Table").await.ok();
    let cells: Value = [json!("a")].into_iter().chain(cases.iter().map(|case| case[2].clone())).collect();
    assert_eq!(table["rows"][0]["cells"], cells);

    redefine(&api, widget_definition()).await;
    let columns = json!({"columnDefinitions": [{"name": "Name"}, {"name": "Age", "type": "date"}]});
    assert_has(&api.get(WIDGET).view("Table").await.ok(), columns);
}

#[tokio::test]
async fn declared_fields_select_in_lists_and_watches() {
    let selecting = |paths: &[&str]| {
        let schema = record(json!({"spec": record(json!({"colour": string(), "size": {"type": "integer"}}))}));
        let fields: Value = paths.iter().map(|path| json!({"jsonPath": path})).collect();
        with_versions([served("v1", schema).with(json!({"selectableFields": fields}))])
    };
    let api = defining(selecting(&[".spec.colour"])).await;
    api.create(WIDGETS, holding("a", json!({"colour": "red", "size": 1}))).await;
    api.create(WIDGETS, widget("b")).await;
    let select = |selector| api.get(WIDGETS).query("fieldSelector", selector);
    assert_eq!(select("spec.colour=").await.names(), ["b"]);
    select("spec.size=1").await.refused(400, "BadRequest");

    redefine(&api, selecting(&[".spec.size", ".spec.colour"])).await;
    assert_eq!(select("spec.size=1,spec.colour!=blue").await.names(), ["a"]);
    let mut watch = select("spec.colour=red").watch().await;
    api.patch(WIDGET, json!({"spec": {"colour": "blue"}})).await.ok();
    watch.sees(&["ADDED a", "DELETED a"]).await;
}
