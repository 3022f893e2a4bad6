//! The kinds that configure admission. What they configure is in [`admission`](crate::admission).

mod binding;
mod client_config;
mod matching;
mod policy;
mod webhooks;

pub(crate) use client_config::validate_client_config;
use serde_json::{Value, json};

use super::Rules;
use crate::object::Json;

const FAILURE_POLICIES: [&str; 2] = ["Fail", "Ignore"];

pub(super) fn rules(plural: &str) -> Option<Box<dyn Rules>> {
    Some(match plural {
        "mutatingwebhookconfigurations" | "validatingwebhookconfigurations" => Box::new(webhooks::Configuration),
        "validatingadmissionpolicies" => Box::new(policy::Policy),
        "validatingadmissionpolicybindings" => Box::new(binding::Binding),
        _ => return None,
    })
}

pub(super) fn defaults(name: &str, value: &mut Value) {
    match name {
        "MutatingWebhook" => {
            value.set_default("reinvocationPolicy", "Never");
            defaults("ValidatingWebhook", value);
        }
        "ValidatingWebhook" => {
            value.set_default("failurePolicy", "Fail");
            value.set_default("timeoutSeconds", 10);
            defaults("MatchResources", value);
        }
        "MatchResources" => {
            value.set_default("matchPolicy", "Equivalent");
            value.set_default("namespaceSelector", json!({}));
            value.set_default("objectSelector", json!({}));
        }
        "NamedRuleWithOperations" | "RuleWithOperations" => value.set_default("scope", "*"),
        "ValidatingAdmissionPolicySpec" => value.set_default("failurePolicy", "Fail"),
        _ => {}
    }
}
