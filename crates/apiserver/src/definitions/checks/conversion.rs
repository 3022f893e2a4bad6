//! The checks of `spec.conversion`.

use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use crate::{
    definitions::{conversion, naming},
    kinds::admission_kinds::validate_client_config,
    object::Json,
    validation::Problems,
};

const CONFIG: &str = "spec.conversion.webhookClientConfig";
const VERSIONS: &str = "spec.conversion.conversionReviewVersions";

pub(super) fn check(spec: &Value, old: Option<&Value>, problems: &mut Problems) {
    let (strategy, webhook) = (spec.at("conversion.strategy"), spec.at("conversion.webhook"));
    let (config, versions) = (&webhook["clientConfig"], &webhook["conversionReviewVersions"]);
    if spec["preserveUnknownFields"] == true && strategy != "None" {
        problems.invalid("spec.conversion.strategy", strategy, "must be None if spec.preserveUnknownFields is true");
    }
    problems.required_choice("spec.conversion.strategy", strategy.text(), &["None", "Webhook"]);
    if strategy != "Webhook" {
        for (field, _) in [(CONFIG, config), (VERSIONS, versions)].into_iter().filter(|(_, given)| !given.is_null()) {
            problems.forbidden(field, "should not be set when strategy is not set to Webhook");
        }
        return;
    }
    if config.is_null() {
        problems.required(CONFIG, "required when strategy is set to Webhook");
    } else {
        validate_client_config(CONFIG, config, problems);
    }
    // A new definition may wait for its bundle, and is not established until then.
    if old.is_some_and(|old| naming::is_established(old) && conversion::has_usable_bundle(&old["spec"]))
        && !conversion::has_usable_bundle(spec)
    {
        let detail = "unable to load root certificates: unable to parse bytes as PEM block";
        problems.invalid(format_args!("{CONFIG}.caBundle"), &config["caBundle"], detail);
    }
    check_review_versions(versions, problems);
}

fn check_review_versions(versions: &Value, problems: &mut Problems) {
    if versions.is_null() {
        return problems.required(VERSIONS, "");
    }
    let mut seen = HashSet::new();
    for (index, version) in versions.items().iter().enumerate() {
        match seen.insert(version) {
            true => problems.format(format_args!("{VERSIONS}[{index}]"), version.text(), names::dns_1035_label),
            false => problems.invalid(format_args!("{VERSIONS}[{index}]"), version, "duplicate version"),
        }
    }
    if conversion::review_version(versions).is_none() {
        problems.invalid(VERSIONS, versions, "must include at least one of v1, v1beta1");
    }
}
