use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::{FAILURE_POLICIES, matching, validate_client_config};
use crate::{
    admission::policies,
    kinds::{Rules, Write, cells},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

/// Of mutating or of validating webhooks.
pub(super) struct Configuration;

impl Rules for Configuration {
    fn validate(&self, configuration: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.of(configuration, |configuration| {
            let mut names = HashSet::new();
            for webhook in configuration.get("webhooks").each() {
                validate_webhook(webhook);
                if !webhook.get("name").is_blank() {
                    webhook.get("name").unique(&mut names);
                }
            }
        });
        policies::check_expressions(configuration, problems);
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Webhooks", |object, _| cells::count(object, "webhooks")).typed("integer"), AGE] }
    }
}

fn validate_webhook(webhook: Field<'_>) {
    webhook.get("name").required_format(|name| match names::dns_subdomain(name) {
        complaints if complaints.is_empty() && name.split('.').count() < 3 => {
            vec!["should be a domain with at least three segments separated by dots".into()]
        }
        complaints => complaints,
    });
    matching::validate(webhook, &["rules"]);
    webhook.get("failurePolicy").one_of(&FAILURE_POLICIES);
    match webhook.get("sideEffects") {
        effects if effects.is_set() => effects.one_of(&["None", "NoneOnDryRun"]),
        effects => effects.missing("must specify one of None, NoneOnDryRun"),
    }
    webhook.get("timeoutSeconds").within(1..=30, "the timeout value must be between 1 and 30 seconds");
    webhook.get("reinvocationPolicy").one_of(&["IfNeeded", "Never"]);
    webhook.get("clientConfig").report(|path, config, problems| validate_client_config(path, config, problems));
    matching::validate_conditions(webhook.get("matchConditions"));
    validate_versions(webhook.get("admissionReviewVersions"));
}

fn validate_versions(versions: Field<'_>) {
    if !versions.is_set() {
        return versions.missing("must specify one of v1, v1beta1");
    }
    let mut seen = HashSet::new();
    for version in versions.each() {
        match seen.insert(version.value.text()) {
            true => version.format(names::dns_1035_label),
            false => version.invalid("duplicate version"),
        }
    }
    if !seen.contains("v1") && !seen.contains("v1beta1") {
        versions.invalid("must include at least one of v1, v1beta1");
    }
}
