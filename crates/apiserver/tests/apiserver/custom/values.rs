//! Checking objects against their schema.

use serde_json::{Value, json};

use super::*;

/// `accepted` and `refused` are lists of values for the `spec`. Returns the first cause of the last refusal.
async fn judge(api: &Api, schema: Value, accepted: Value, refused: Value) -> Value {
    redefine(api, with_spec(schema)).await;
    for spec in accepted.as_array().unwrap() {
        api.post(WIDGETS, holding("a", spec.clone())).dry_run().await.expect(201);
    }
    let mut cause = Value::Null;
    for spec in refused.as_array().unwrap() {
        let reply = api.post(WIDGETS, holding("a", spec.clone())).dry_run().await;
        cause = reply.refused(422, "Invalid")["details"]["causes"][0].take();
    }
    cause
}

#[tokio::test]
async fn each_keyword_is_applied_in_the_words_of_kubernetes() {
    let api = defining(widget_definition()).await;
    let (pair, needs) = (record(json!({"a": string(), "b": string()})), |name| json!({"required": [name]}));
    let list = json!({"type": "array", "items": string()});
    let keyed = json!({
        "type": "array", "items": pair.with(needs("a")), "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"],
    });
    let cases = json!([
        [{"type": "integer"}, [1, 2.0], [1.5, "1"], "spec", "TypeInvalid", r#"must be of type integer: "string""#],
        [{"x-kubernetes-int-or-string": true}, [1, "a"], [true], "spec", "TypeInvalid", "of type integer,string"],
        [list, [["a"]], [[null]], "spec[0]", "TypeInvalid", r#"of type string: "null""#],
        [{"type": "string", "enum": ["a", "b"]}, ["a"], ["c"], "spec", "NotSupported", r#"supported values: "a", "b""#],
        [{"type": "string", "maxLength": 2}, ["éé"], ["abc"], "spec", "TooLong", "may not be more than 2 bytes"],
        [{"type": "string", "minLength": 2}, ["ab"], ["é"], "spec", "Invalid", "should be at least 2 chars long"],
        [{"type": "integer", "minimum": 1}, [1], [0], "spec", "Invalid", "should be greater than or equal to 1"],
        [{"type": "number", "maximum": 1.5, "exclusiveMaximum": true}, [1.4], [1.5], "spec", "Invalid", "be less than 1.5"],
        [{"type": "number", "multipleOf": 0.1}, [0.3], [0.35], "spec", "Invalid", "should be a multiple of 0.1"],
        [list.with(json!({"maxItems": 1})), [["a"]], [["a", "b"]], "spec", "TooMany", "must have at most 1 item"],
        [pair.with(json!({"minProperties": 1})), [{"a": ""}], [{}], "spec", "Invalid", "have at least 1 properties"],
        [pair.with(needs("a")), [{"a": ""}], [{"a": null}], "spec.a", "Required", "Required value"],
        [pair.with(json!({"anyOf": [needs("a"), needs("b")]})), [{"b": ""}], [{}], "<nil>", "Invalid", "(anyOf)"],
        [pair.with(json!({"oneOf": [needs("a"), needs("b")]})), [{"b": ""}], [{}, {"a": "", "b": ""}], "<nil>", "Invalid", "Found 2"],
        [pair.with(json!({"allOf": [needs("a"), needs("b")]})), [{"a": "", "b": ""}], [{"a": ""}], "spec.b", "Required", ""],
        [pair.with(json!({"not": needs("a")})), [{}], [{"a": ""}], "<nil>", "Invalid", "must not validate the schema"],
        [list.with(json!({"x-kubernetes-list-type": "set"})), [["a", "b"]], [["a", "a"]], "spec[1]", "Duplicate", r#""a""#],
        [keyed, [[{"a": "1"}, {"a": "2"}]], [[{"a": "1"}, {"a": "1", "b": ""}]], "spec[1]", "Duplicate", r#"{"a":"1"}"#],
        [embedded(), [{"apiVersion": "v1", "kind": "A"}], [{"apiVersion": "v1"}], "spec.kind", "Required", ""],
        [embedded(), [], [{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a/b"}}], "spec.metadata.name", "Invalid", "'/'"],
    ]);
    for case in cases.as_array().unwrap() {
        let cause = judge(&api, case[0].clone(), case[1].clone(), case[2].clone()).await;
        assert_has(&cause, json!({"field": case[3], "reason": format!("FieldValue{}", case[4].as_str().unwrap())}));
        assert!(cause["message"].as_str().unwrap().contains(case[5].as_str().unwrap()), "{cause}");
    }
}

#[tokio::test]
async fn each_format_is_checked() {
    let api = defining(widget_definition()).await;
    let cases = json!([
        ["bsonobjectid", ["0123456789abcdef01234567"], ["0123"]],
        ["byte", ["YQ=="], ["YQ", ""]],
        ["cidr", ["10.0.0.0/8", "::/128"], ["10.0.0.0/33", "10.0.0.0"]],
        ["creditcard", ["4111 1111 1111 1111"], ["4111111111111112"]],
        ["date", ["2020-02-29"], ["2021-02-29", "2020-1-1"]],
        ["date-time", ["2020-01-01t00:00:00.1+01:00"], ["2020-01-01T24:00:00Z", "2020-01-01T00:00:00"]],
        ["duration", ["1.5h30m", "3 days", "0"], ["1", "1y"]],
        ["email", ["a@b", "A <a@b>"], ["a", "a b@c", "a..b@c"]],
        ["hexcolor", ["#fff"], ["#ffff"]],
        ["hostname", ["a", "a-b.cd"], ["a.b1", "-a.bc", "a_b.cd"]],
        ["ipv4", ["1.2.3.4", "01.2.3.4"], ["1.2.3", "256.1.1.1", "::1"]],
        ["ipv6", ["::1"], ["1.2.3.4"]],
        ["isbn", ["080442957X", "978-0321751041"], ["0321751044"]],
        ["mac", ["00:11:22:33:44:55", "0011.2233.4455"], ["00:11:22:33:44"]],
        ["rgbcolor", ["rgb(1, 2,255)"], ["rgb(1,2,256)"]],
        ["ssn", ["123-45-6789"], ["123456789"]],
        ["uri", ["/a", "a:b", "https://[::1]:80/"], ["a", "http://a b", "http://a/%zz"]],
        ["uuid4", ["aaaaaaaa-aaaa-4aaa-aaaa-aaaaaaaaaaaa"], ["aaaaaaaa-aaaa-3aaa-aaaa-aaaaaaaaaaaa"]],
    ]);
    for case in cases.as_array().unwrap() {
        let cause = judge(&api, json!({"type": "string", "format": case[0]}), case[1].clone(), case[2].clone()).await;
        assert_eq!(cause["reason"], "FieldValueTypeInvalid");
    }
}

#[tokio::test]
async fn a_pattern_means_what_it_does_in_go() {
    let api = defining(widget_definition()).await;
    let cases = [
        (r"^\d+$", "12", "١٢"),
        (r"^[\w-.]+$", "a-.", "é"),
        (r"^{.*}$", "{a}", "a"),
        (r"^[a&&b[]$", "&", "c"),
        (r"^\Qa.b\E\/\<$", "a.b/<", "axb/<"),
        (r"(?i)^(?P<name>a){2}[[:digit:]]\z", "aA1", "aa1\n"),
        (r"^[\p{L}\p{N}]{1,3}$", "é1", "é-"),
    ];
    for (pattern, accepted, refused) in cases {
        let cause =
            judge(&api, json!({"type": "string", "pattern": pattern}), json!([accepted]), json!([refused])).await;
        assert!(cause["message"].as_str().unwrap().ends_with(&format!("should match '{pattern}'")), "{cause}");
    }
}

#[tokio::test]
async fn a_malformed_or_costly_pattern_is_refused_or_cut_off() {
    let api = Api::start().await;
    let matching = |pattern: &str| with_spec(json!({"type": "string", "pattern": pattern}));
    for pattern in ["(", "a**", "(?=a)", r"\1", "[z-a]", "(a{100}){100}", r"\pL{1000}\pN{1000}", &"a{1000}".repeat(300)]
    {
        api.post(DEFINITIONS, matching(pattern))
            .await
            .invalid(&["spec.validation.openAPIV3Schema.properties[spec].pattern"]);
    }
    api.create(DEFINITIONS, matching("[ab]*a[ab]{1000}c")).await;
    let status = api.post(WIDGETS, holding("a", "ab".repeat(500_000).into())).await.invalid(&["<nil>"]);
    assert!(status["message"].as_str().unwrap().contains("costs too much"));
}

#[tokio::test]
async fn an_update_may_keep_what_a_newer_schema_forbids() {
    let schema = |text: Value, topology| {
        let item = record(json!({"id": string(), "text": text})).with(json!({"required": ["id"]}));
        with_spec(record(json!({
            "text": text, "size": {"type": "integer"}, "plain": {"type": "array", "items": text},
            "keyed": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]},
            "tags": {"type": "array", "items": string(), "x-kubernetes-list-type": topology},
        })))
    };
    let (api, item) = (defining(schema(string(), "atomic")).await, json!({"id": "a", "text": "long"}));
    api.create(WIDGETS, holding("a", json!({"text": "long", "plain": ["long"], "keyed": [item], "tags": ["x", "x"]})))
        .await;
    redefine(&api, schema(json!({"type": "string", "maxLength": 1}), "set")).await;
    let patch = |spec| api.patch(WIDGET, json!({"spec": spec}));
    patch(json!({"size": 1, "keyed": [{"id": "b"}, item]})).await.ok();
    patch(json!({"text": "longer"})).await.invalid(&["spec.text"]);
    patch(json!({"plain": ["long", "x"]})).await.invalid(&["spec.plain[0]"]);
    patch(json!({"keyed": [item.with(json!({"id": "c"}))]})).await.invalid(&["spec.keyed[0].text"]);
}

#[tokio::test]
async fn the_status_and_the_scale_are_checked() {
    let copies = record(json!({"copies": {"type": "integer", "maximum": 5}}));
    let scale = json!({"specReplicasPath": ".spec.copies", "statusReplicasPath": ".status.copies"});
    let version = served("v1", record(json!({"spec": copies, "status": copies})));
    let api = defining(with_versions([version.with(json!({"subresources": {"status": {}, "scale": scale}}))])).await;
    api.post(WIDGETS, holding("a", json!({"copies": -1}))).await.invalid(&[".spec.copies"]);
    api.create(WIDGETS, widget("a")).await;
    let (status, scale) = (format!("{WIDGET}/status"), format!("{WIDGET}/scale"));
    api.get(&scale).await.refused(500, "InternalError");
    api.patch(&status, json!({"spec": {"copies": 9}, "status": {"copies": 9}})).await.invalid(&["status.copies"]);
    api.patch(&scale, json!({"spec": {"replicas": 9}})).await.invalid(&["spec.copies"]);
    api.patch(&scale, json!({"spec": {"replicas": 2}})).await.ok();
    assert_eq!(api.get(WIDGET).await.ok()["spec"]["copies"], 2);
}

#[tokio::test]
async fn rules_run_only_on_an_object_of_the_right_shape() {
    let rules = json!({"x-kubernetes-validations": [{"rule": "self.size > 1"}]});
    let api = defining(with_spec(record(json!({"size": {"type": "integer", "minimum": 1}})).with(rules))).await;
    api.post(WIDGETS, holding("a", json!({"size": 0}))).await.invalid(&["spec.size", "spec"]);
    api.post(WIDGETS, holding("a", json!({"size": "0"}))).await.invalid(&["spec.size", "<nil>"]);
}
