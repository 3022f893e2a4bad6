//! The list and map types of a custom resource.

use serde_json::json;

use super::*;

fn definition(spec: Value) -> Value {
    let mut definition = widget_definition();
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
    definition
}

fn send<'a>(api: &'a Api, manager: &str, spec: Value) -> Request<'a> {
    apply(api, format!("{WIDGETS}/a"), manager, widget("a").with(json!({"spec": spec})))
}

#[tokio::test]
async fn the_schema_says_what_can_be_shared() {
    let api = Api::start().await;
    let text = json!({"type": "string"});
    let (list, map) =
        (json!({"type": "array", "items": text}), json!({"type": "object", "additionalProperties": text}));
    let keys = json!({"name": text, "zone": text.with(json!({"default": "z"}))});
    let item = json!({"type": "object", "required": ["name"], "properties": keys});
    let properties = json!({
        "list": list,
        "set": list.with(json!({"x-kubernetes-list-type": "set"})),
        "keyed": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["zone", "name"]},
        "map": map,
        "whole": map.with(json!({"x-kubernetes-map-type": "atomic"})),
        "free": {"x-kubernetes-preserve-unknown-fields": true},
    });
    api.create(DEFINITIONS, definition(properties)).await;
    let shared =
        |name: &str| json!({"set": [name], "keyed": [{"name": name}], "map": {name: ""}, "free": {"map": {name: 1}}});
    let atomic = |name: &str| json!({"list": [name], "whole": {name: ""}, "free": {"list": [name]}});
    let created = send(&api, "ada", shared("a").with(atomic("a"))).await.expect(201);
    let owned = json!({
        "f:list": {}, "f:set": {r#"v:"a""#: {}}, "f:keyed": {r#"k:{"name":"a","zone":"z"}"#: {".": {}, "f:name": {}}},
        "f:map": {"f:a": {}}, "f:whole": {}, "f:free": {"f:list": {}, "f:map": {".": {}, "f:a": {}}},
    });
    assert_eq!(owners(&created)["ada"]["f:spec"], owned);
    assert_eq!(contested(send(&api, "bob", atomic("b")).await), [".spec.list", ".spec.whole", ".spec.free.list"]);
    let both = json!({"set": ["a", "b"], "keyed": [{"name": "a"}, {"name": "b"}], "map": {"a": "", "b": ""}, "free": {"map": {"a": 1, "b": 1}}});
    assert_has(&send(&api, "bob", shared("b")).await.ok()["spec"], both);
    let left = send(&api, "ada", json!({})).await.ok();
    assert_has(&left["spec"], shared("b").with(json!({"keyed": [{"name": "b", "zone": "z"}]})));
    assert_has(&left["spec"], json!({"list": null, "whole": null, "map": {"a": null}, "free": {"list": null}}));
}

#[tokio::test]
async fn whoever_owned_part_of_a_list_owns_it_all_once_it_is_atomic() {
    let api = Api::start().await;
    let list = |list_type| {
        definition(json!({"list": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": list_type}}))
    };
    api.create(DEFINITIONS, list("set")).await;
    send(&api, "ada", json!({"list": ["a"]})).await.expect(201);
    api.patch(format!("{DEFINITIONS}/widgets.example.com"), list("atomic")).await.ok();
    assert_eq!(contested(send(&api, "bob", json!({"list": ["b"]})).await), [".spec.list"]);
}

#[tokio::test]
async fn a_long_list_is_merged_and_its_conflicts_are_counted_past_those_named() {
    let api = Api::start().await;
    let item = json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "value": {"type": "integer"}}});
    let list =
        json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]});
    api.create(DEFINITIONS, definition(json!({"list": list}))).await;
    let items = |count: u32, value: u8| json!({"list": (0..count).map(|id| json!({"id": id, "value": value})).collect::<Value>()});
    send(&api, "ada", items(3000, 1)).await.expect(201);
    let status = send(&api, "bob", items(2000, 2)).await.refused(409, "Conflict");
    assert!(status["message"].as_str().unwrap().starts_with("Apply failed with 2000 conflicts"));
    assert_eq!(status["details"]["causes"].as_array().unwrap().len(), 1000);
    assert_eq!(send(&api, "ada", items(1500, 1)).await.ok()["spec"], items(1500, 1));
}

#[tokio::test]
async fn only_an_apply_is_refused_for_a_null_that_the_schema_forbids() {
    let api = Api::start().await;
    let text = json!({"type": "string"});
    let properties = json!({"plain": text, "nullable": text.with(json!({"nullable": true})), "filled": text.with(json!({"default": "x"}))});
    api.create(DEFINITIONS, definition(properties)).await;
    let mut object = widget("a");
    object["spec"] = json!({"plain": null, "nullable": null, "filled": null});
    assert_eq!(
        api.post(WIDGETS, object.clone()).dry_run().await.expect(201)["spec"],
        json!({"nullable": null, "filled": "x"})
    );
    apply(&api, format!("{WIDGETS}/a"), "ada", object).await.invalid(&["spec.plain"]);
}

#[tokio::test]
async fn a_scale_owns_the_field_that_its_definition_names() {
    let api = Api::start().await;
    let mut definition = widget_definition();
    definition["spec"]["versions"][0]["subresources"]["scale"] =
        json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
    api.create(DEFINITIONS, definition).await;
    let scale = |patch| api.patch(format!("{WIDGETS}/a/scale"), patch).query("fieldManager", "editor");
    send(&api, "ada", json!({})).await.expect(201);
    assert_eq!(
        scale(json!({})).await.refused(400, "BadRequest")["message"],
        r#"the spec replicas field ".spec.size" cannot be empty"#
    );
    send(&api, "ada", json!({"size": 1})).await.ok();
    scale(json!({"spec": {"replicas": 2}})).await.ok();
    assert_eq!(owners(&api.get(format!("{WIDGETS}/a")).await.ok())["editor/scale"], json!({"f:spec": {"f:size": {}}}));
    assert_eq!(contested(send(&api, "ada", json!({"size": 1})).await), [".spec.size"]);
}
