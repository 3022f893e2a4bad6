use coracle_schema::{MAX_DEPTH, Message, json, protobuf, yaml};
use serde_json::{Value, json};

fn shape(object: &Value) -> &'static Message {
    Message::of_kind(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap()
}

fn normalized(mut object: Value) -> Value {
    shape(&object).normalize(&mut object).unwrap();
    object
}

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "spec": spec})
}

fn definition(schema: Value) -> Value {
    let version = json!({"schema": {"openAPIV3Schema": schema}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {"versions": [version]}})
}

fn rich_pod() -> Value {
    let mut pod = pod(json!({
        "hostNetwork": false, "terminationGracePeriodSeconds": 0, "tolerations": [], "priority": -5,
        "securityContext": {"supplementalGroups": [1, 300]},
        "volumes": [{"name": "v", "configMap": {"name": "c"}}],
        "containers": [{"name": "a", "image": null, "livenessProbe": {"httpGet": {}}}],
        "overhead": {"cpu": 0.5, "memory": "1024Ki"},
    }));
    pod["metadata"] = json!({"creationTimestamp": "1969-12-31T23:00:00-00:30", "annotations": {"a": "x".repeat(300)}});
    pod
}

#[test]
fn empty_values_are_dropped_or_filled_in_as_go_does() {
    let pod = normalized(rich_pod());
    let expected = json!({
        "terminationGracePeriodSeconds": 0, "priority": -5,
        "securityContext": {"supplementalGroups": [1, 300]},
        "volumes": [{"name": "v", "configMap": {"name": "c"}}],
        "containers": [{"name": "a", "resources": {}, "livenessProbe": {"httpGet": {"port": 0}}}],
        "overhead": {"cpu": "500m", "memory": "1Mi"},
    });
    assert_eq!(pod["spec"], expected);
    assert_eq!(pod["status"], json!({}));
    assert_eq!(pod["metadata"]["creationTimestamp"], "1969-12-31T23:30:00Z");
}

#[test]
fn protobuf_invents_and_loses_nothing() {
    let unions = json!({"maximum": 1.5, "minimum": 0, "enum": [null, {"a": 1}], "properties": {
        "a": {"additionalProperties": false}, "b": {"additionalProperties": {"type": "string"}},
        "c": {"items": {"type": "string"}}, "d": {"items": [{"type": "string"}]}, "e": {"additionalProperties": true},
    }});
    for object in [rich_pod(), pod(json!({})), definition(unions)].map(normalized) {
        let bytes = protobuf::encode(shape(&object), &object);
        assert_eq!(protobuf::decode(&bytes, shape(&object)).unwrap(), object);
    }
}

#[test]
fn an_empty_list_in_a_union_is_unset() {
    let sent = normalized(definition(json!({"items": [], "dependencies": {"a": []}})));
    assert_eq!(sent["spec"]["versions"][0]["schema"]["openAPIV3Schema"], json!({"dependencies": {"a": null}}));
    assert_eq!(protobuf::decode(&protobuf::encode(shape(&sent), &sent), shape(&sent)), Ok(sent));
}

#[test]
fn the_earliest_times_are_stored_as_they_will_be_read() {
    let stored = |field: &str, time: &str| {
        let mut event = json!({"apiVersion": "v1", "kind": "Event", field: time});
        shape(&event).normalize(&mut event).ok().map(|_| event[field].take())
    };
    assert_eq!(stored("lastTimestamp", "0001-01-01T00:00:00.5Z"), Some(Value::Null));
    assert_eq!(stored("lastTimestamp", "0000-12-31T23:59:59.5Z"), Some(json!("0000-12-31T23:59:59Z")));
    assert_eq!(stored("lastTimestamp", "0000-01-01T00:00:00Z"), Some(json!("0000-01-01T00:00:00Z")));
    assert_eq!(stored("lastTimestamp", "0000-01-01T00:00:00+01:00"), None);
    assert_eq!(stored("eventTime", "0001-01-01T00:00:00.000000Z"), Some(Value::Null));
    assert_eq!(stored("eventTime", "0001-01-01T00:00:00.000001Z"), Some(json!("0001-01-01T00:00:00.000001Z")));
}

#[test]
fn a_wrong_type_names_its_field() {
    for (spec, field) in [
        (json!({"containers": [{"name": 1}]}), "spec.containers[0].name"),
        (json!({"priority": 3_000_000_000u32}), "spec.priority"),
        (json!({"priority": 1.5}), "spec.priority"),
        (json!({"overhead": {"cpu": "lots"}}), "spec.overhead.cpu"),
        (json!({"volumes": {}}), "spec.volumes"),
    ] {
        let mut object = pod(spec);
        let error = shape(&object).normalize(&mut object).unwrap_err().to_string();
        assert!(error.contains(field), "{error}");
    }
}

#[test]
fn json_reports_duplicate_keys_and_keeps_the_last() {
    let document = json::parse(br#"{"a": [{"b": 1, "b": 2}]}"#).unwrap();
    assert_eq!((document.value, document.duplicates), (json!({"a": [{"b": 2}]}), vec!["a[0].b".to_owned()]));
}

#[test]
fn floats_keep_their_last_digit() {
    for float in [-1.480745043911915e99, 1.111111111111111e50, 0.21291890726713458, 985.6906946328695] {
        assert_eq!(json::parse(json!(float).to_string().as_bytes()).unwrap().value, json!(float));
    }
}

#[test]
fn nesting_is_limited_in_every_format() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = json::parse(nested(MAX_DEPTH).as_bytes()).unwrap().value;
    assert_eq!(yaml::parse(yaml::to_string(&deepest).as_bytes()).unwrap().value, deepest);
    for depth in [MAX_DEPTH + 1, 100_000] {
        assert!(json::parse(nested(depth).as_bytes()).is_err());
        assert!(yaml::parse(nested(depth).as_bytes()).is_err());
    }
    let deep = definition((0..MAX_DEPTH).fold(json!({}), |inner, _| json!({"not": inner})));
    let error = protobuf::decode(&protobuf::encode(shape(&deep), &deep), shape(&deep)).unwrap_err();
    assert!(error.to_string().contains("depth"), "{error}");
}

#[test]
fn damaged_protobuf_is_refused_or_decodes_to_a_normal_object() {
    let object = normalized(rich_pod());
    let intact = protobuf::encode(shape(&object), &object);
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut bytes = intact.clone();
        bytes[random.usize(..intact.len())] = random.u8(..);
        match protobuf::decode(&bytes, shape(&object)) {
            Ok(decoded) => {
                let mut again = decoded.clone();
                shape(&object).normalize(&mut again).unwrap();
                assert_eq!(again, decoded);
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100);
}
