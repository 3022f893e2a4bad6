//! What makes a definition invalid.

use serde_json::{Value, json};

use super::*;

const SCHEMA: &str = "spec.validation.openAPIV3Schema";

#[tokio::test]
async fn a_faulty_schema_is_refused_at_its_keyword() {
    let api = Api::start().await;
    let list =
        |items: Value, topology: &str| json!({"type": "array", "items": items, "x-kubernetes-list-type": topology});
    let keyed = |items| list(items, "map").with(json!({"x-kubernetes-list-map-keys": ["a"]}));
    let either = json!([{"type": "integer"}, {"type": "string"}]);
    let cases = [
        (json!({}), "type"),
        (json!({"type": "text"}), "type"),
        (json!({"type": "array"}), "items"),
        (json!({"type": "array", "items": [string()]}), "items"),
        (json!({"type": "array", "items": string(), "uniqueItems": true}), "uniqueItems"),
        (json!({"$ref": "other"}), "$ref"),
        (json!({"type": "string", "oneOf": [{"description": "a"}]}), "oneOf[0].description"),
        (json!({"type": "string", "allOf": [{"not": {"type": "string"}}]}), "allOf[0].not.type"),
        (record(json!({"a": string()})).with(json!({"additionalProperties": false})), "additionalProperties"),
        (json!({"type": "object", "x-kubernetes-embedded-resource": true}), "properties"),
        (
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": false}),
            "x-kubernetes-preserve-unknown-fields",
        ),
        (list(string(), "bag"), "x-kubernetes-list-type"),
        (list(record(json!({"a": string()})), "set"), "items.x-kubernetes-map-type"),
        (keyed(record(json!({"b": string()}))), "x-kubernetes-list-map-keys"),
        (keyed(record(json!({"a": string()}))), "items.properties[a].default"),
        (json!({"type": "integer", "default": "big"}), "default"),
        (json!({"type": "integer", "default": 1, "minimum": 2}), "default"),
        (record(json!({"a": string()})).with(json!({"default": {"b": 1}})), "default"),
        (json!({"type": "object", "properties": {"a": string()}, "default": {"a": null}}), "default.a"),
        (
            embedded().with(json!({"properties": {"kind": {"type": "string", "default": "a b"}}})),
            "properties[kind].default",
        ),
    ];
    for (spec, keyword) in cases {
        api.post(DEFINITIONS, with_spec(spec)).await.invalid(&[&format!("{SCHEMA}.properties[spec].{keyword}")]);
    }
    for spelling in [json!({"anyOf": either}), json!({"allOf": [{"anyOf": either}]})] {
        let spec = spelling.with(json!({"x-kubernetes-int-or-string": true}));
        api.post(DEFINITIONS, with_spec(spec)).dry_run().await.expect(201);
    }
}

#[tokio::test]
async fn the_root_of_a_schema_has_rules_of_its_own() {
    let api = Api::start().await;
    let cases = [
        (record(json!({"metadata": record(json!({"labels": {"type": "object"}}))})), ".properties[metadata]"),
        (record(json!({"kind": {"type": "string", "default": "Widget"}})), ".properties[kind].default"),
        (json!({"type": "object", "not": {"properties": {"a": {}}}}), ".properties[a]"),
        (json!({"type": "object", "nullable": true}), ".nullable"),
        (json!({"type": "object", "default": {"apiVersion": "v1"}}), ".default.kind"),
    ];
    for (root, field) in cases {
        api.post(DEFINITIONS, with_versions([served("v1", root)])).await.invalid(&[&format!("{SCHEMA}{field}")]);
    }
    let counted = served("v1", json!({"type": "object", "minProperties": 1}));
    api.post(DEFINITIONS, with_versions([counted.with(json!({"subresources": {"status": {}}}))]))
        .await
        .invalid(&[SCHEMA]);
    let differing = with_versions([counted, served("v2", json!({}))]);
    api.post(DEFINITIONS, differing).await.invalid(&["spec.versions[1].schema.openAPIV3Schema.type"]);
}

#[tokio::test]
async fn the_parts_of_a_version_are_checked() {
    let api = Api::start().await;
    let scale = json!({"specReplicasPath": ".status.a", "statusReplicasPath": ".status.b"});
    let column =
        |data_type, path| json!({"additionalPrinterColumns": [{"name": "A", "type": data_type, "jsonPath": path}]});
    let selectable = |path| json!({"selectableFields": [{"jsonPath": path}]});
    let cases = [
        (json!({"subresources": {"scale": scale}}), "spec.subresources.scale.specReplicasPath"),
        (column("text", ".a"), "spec.additionalPrinterColumns[0].type"),
        (column("string", "a"), "spec.additionalPrinterColumns[0].JSONPath"),
        (selectable(".spec"), "spec.selectableFields[0].jsonPath"),
        (selectable(".spec.b"), "spec.selectableFields[0].jsonPath"),
        (json!({"deprecationWarning": "old"}), "spec.versions[0].deprecationWarning"),
    ];
    for (part, field) in cases {
        let version = served("v1", record(json!({"spec": record(json!({"a": string()}))}))).with(part);
        api.post(DEFINITIONS, with_versions([version])).await.invalid(&[field]);
    }
}

#[tokio::test]
async fn conversion_settings_are_checked() {
    let api = Api::start().await;
    let create =
        |conversion| api.post(DEFINITIONS, widget_definition().with(json!({"spec": {"conversion": conversion}})));
    let hook = |config, version| json!({"strategy": "Webhook", "webhook": {"clientConfig": config, "conversionReviewVersions": [version]}});
    let config = json!({"url": "https://127.0.0.1:1/"});
    create(hook(json!({"url": "http://127.0.0.1:1/"}), "v1"))
        .await
        .invalid(&["spec.conversion.webhookClientConfig.url"]);
    create(hook(config.clone(), "v9")).await.invalid(&["spec.conversion.conversionReviewVersions"]);

    create(hook(config.with(json!({"caBundle": "Cg=="})), "v1")).await.expect(201);
    assert_eq!(condition(&api, DEFINITION, "Established").await["reason"], "InvalidCABundle");
    let bundle = |bundle| json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}});
    api.patch(DEFINITION, bundle(None)).await.ok();
    assert_eq!(condition(&api, DEFINITION, "Established").await["status"], "True");
    api.patch(DEFINITION, bundle(Some("Cg=="))).await.invalid(&["spec.conversion.webhookClientConfig.caBundle"]);
}

#[tokio::test]
async fn a_stored_version_stays_until_the_status_lets_it_go() {
    let api = defining(widget_definition()).await;
    let versions = |names: &[&str]| {
        let version = |name: &&str| served(name, anything()).with(json!({"storage": *name == "v2"}));
        json!({"spec": {"versions": names.iter().map(version).collect::<Value>()}})
    };
    assert_has(
        &api.patch(DEFINITION, versions(&["v1", "v2"])).await.ok(),
        json!({"status": {"storedVersions": ["v1", "v2"]}}),
    );
    api.patch(DEFINITION, versions(&["v2"])).await.invalid(&["status.storedVersions[0]"]);
    api.patch(format!("{DEFINITION}/status"), json!({"status": {"storedVersions": ["v2"]}})).await.ok();
    api.patch(DEFINITION, versions(&["v2"])).await.ok();
    api.patch(DEFINITION, json!({"spec": {"group": "example.org"}})).await.invalid(&["spec.group"]);
}

#[tokio::test]
async fn a_group_of_the_kubernetes_project_needs_approval() {
    let (api, name) = (Api::start().await, "widgets.example.k8s.io");
    let create = |approval: Option<&str>| {
        let metadata = json!({"name": name, "annotations": {"api-approved.kubernetes.io": approval}});
        api.post(
            DEFINITIONS,
            widget_definition().with(json!({"metadata": metadata, "spec": {"group": "example.k8s.io"}})),
        )
    };
    for approval in [None, Some("yes")] {
        create(approval).await.invalid(&["metadata.annotations[api-approved.kubernetes.io]"]);
    }
    create(Some("https://example.com/review")).dry_run().await.expect(201);
    create(Some("unapproved, an experiment")).await.expect(201);
    let found = condition(&api, &format!("{DEFINITIONS}/{name}"), "KubernetesAPIApprovalPolicyConformant").await;
    assert_has(&found, json!({"status": "False", "reason": "UnapprovedAnnotation"}));
}

#[tokio::test]
async fn an_unknown_format_is_warned_of_once() {
    let api = Api::start().await;
    let created = api.post(DEFINITIONS, with_spec(json!({"type": "string", "format": "colour"}))).await;
    assert_eq!(created.warnings(), [r#"unrecognized format "colour""#]);
    assert!(api.patch(DEFINITION, json!({"metadata": {"labels": {"a": "b"}}})).await.warnings().is_empty());
}

#[tokio::test]
async fn every_short_name_that_is_taken_is_reported() {
    let short = widget_definition().with(json!({"spec": {"names": {"shortNames": ["a", "b"]}}}));
    let (api, names) = (defining(short.clone()).await, json!({"plural": "gadgets", "kind": "Gadget"}));
    api.create(DEFINITIONS, short.with(named("gadgets.example.com")).with(json!({"spec": {"names": names}}))).await;
    let found = condition(&api, &format!("{DEFINITIONS}/gadgets.example.com"), "NamesAccepted").await;
    assert_eq!(found["message"], r#"["a" is already in use, "b" is already in use]"#);
}

async fn condition(api: &Api, path: &str, name: &str) -> Value {
    let conditions = api.get(path).await.ok()["status"]["conditions"].take();
    conditions.as_array().unwrap().iter().find(|condition| condition["type"] == name).unwrap().clone()
}
