//! Patches, against results that Kubernetes 1.34 gives.

use coracle_patch::Error;
use coracle_schema::Message;
use serde_json::{Value, json};

fn patch_spec(spec: Value, patch: Value) -> Result<Value, Error> {
    let pod = Message::of_kind("v1", "Pod").unwrap();
    coracle_patch::strategic(json!({"spec": spec}), &json!({"spec": patch}), pod).map(|mut pod| pod["spec"].take())
}

fn named(names: &str) -> Value {
    names.chars().map(|name| json!({"name": name.to_string()})).collect()
}

#[test]
fn merged_lists_are_ordered_as_kubernetes_orders_them() {
    for (current, patch, order, expected) in [
        ("abc", "d", "", "dabc"),
        ("abc", "b", "", "abc"),
        ("abc", "ca", "", "bca"),
        ("abc", "bd", "", "abdc"),
        ("abc", "d", "abcd", "abcd"),
        ("abc", "", "ca", "bca"),
    ] {
        let mut patch = json!({"containers": named(patch)});
        if !order.is_empty() {
            patch["$setElementOrder/containers"] = named(order);
        }
        let patched = patch_spec(json!({"containers": named(current)}), patch.clone()).unwrap();
        assert_eq!(patched["containers"], named(expected), "{patch}");
    }
}

#[test]
fn directives_are_obeyed_and_never_stored() {
    let current = json!({
        "containers": named("ab"), "nodeSelector": {"a": "1"}, "volumes": [{"name": "v", "emptyDir": {}}],
        "securityContext": {"runAsUser": 1},
    });
    let patch = json!({
        "containers": [{"$patch": "replace"}, {"name": "z"}],
        "nodeSelector": {"$patch": "replace", "b": "2"},
        "volumes": [{"name": "v", "$retainKeys": ["name", "secret"], "secret": {"optional": null}}],
        "securityContext": {"$patch": "delete"},
        "initContainers": [{"name": "gone", "$patch": "delete"}],
    });
    let expected = json!({
        "containers": named("z"), "nodeSelector": {"b": "2"}, "volumes": [{"name": "v", "secret": {}}],
        "securityContext": {}, "initContainers": [],
    });
    assert_eq!(patch_spec(current, patch).unwrap(), expected);
}

#[test]
fn unclear_strategic_patches_are_refused() {
    for patch in [
        json!({"containers": [{"image": "no name"}]}),
        json!({"$patch": "sideways"}),
        json!({"$retainKeys": ["a"], "b": 1}),
        json!({"containers": named("ab"), "$setElementOrder/containers": named("ba")}),
    ] {
        assert!(patch_spec(json!({"containers": named("ab")}), patch.clone()).is_err(), "{patch}");
    }
}

#[test]
fn json_patch_treats_an_absent_field_as_null() {
    let patch = json!([{"op": "test", "path": "/a", "value": null}, {"op": "replace", "path": "/a", "value": 1}]);
    assert_eq!(coracle_patch::json(json!({}), &patch).unwrap(), json!({"a": 1}));
    assert!(coracle_patch::json(json!({}), &json!([{"op": "replace", "path": "/a/b", "value": 1}])).is_err());
}

#[test]
fn json_patch_cannot_blow_an_object_up() {
    let wider: Value = (0..40).map(|n| json!({"op": "copy", "from": "/a", "path": format!("/a/{n}")})).collect();
    let deeper: Value =
        (0..20).map(|n| json!({"op": "copy", "from": "/a", "path": "/a".repeat(1 + (1 << n))})).collect();
    for (patch, cause) in [(wider, "copy at most"), (deeper, "depth")] {
        let object = json!({"a": {"text": "x".repeat(1000)}});
        let error = coracle_patch::json(object, &patch).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let many = vec![json!({"op": "test", "path": "", "value": {}}); 10_001];
    assert!(matches!(coracle_patch::json(json!({}), &many.into()), Err(Error::TooLarge(_))));
}
