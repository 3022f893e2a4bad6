//! APIServices are stored, so that charts which hold one install. No request is ever passed on to their Service.

use coracle_schema::{names, time};
use coracle_store::Transaction;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Part, Rules, Write};
use crate::{
    Server,
    error::Result,
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems, conditions::STATUSES},
};

pub(super) struct ApiService;

impl Rules for ApiService {
    /// Kubernetes judges a remote API only once it is stored, so a dry run shows no verdict.
    fn claim(
        &self,
        server: &Server,
        api: Option<&mut Value>,
        _: Option<&Value>,
        dry_run: bool,
        transaction: Transaction,
    ) -> Result<Transaction> {
        match api {
            Some(api) if api.at("spec.service").is_null() => {
                set_availability(api, "True", "Local", "Local APIServices are always available", server.now());
            }
            Some(api) if !dry_run => {
                let message = "Coracle does not pass requests on to other API servers";
                set_availability(api, "False", "AggregationNotSupported", message, server.now());
            }
            _ => {}
        }
        Ok(transaction)
    }

    fn validate(&self, api: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(api, |api| {
            if write.part == Part::Status {
                return api.get("status.conditions").each().for_each(|state| state.get("status").one_of(&STATUSES));
            }
            let name = format!("{}.{}", api.at("spec.version").text(), api.at("spec.group").text());
            for given in [api.get("metadata.generateName"), api.get("metadata.name")] {
                if given.is_set() && *given != name {
                    given.invalid(format_args!(r#"must be `spec.version+"."+spec.group`: {name:?}"#));
                }
            }
            validate_spec(api.get("spec"));
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Service", |api, _| match api.at("spec.service") {
                    Value::Null => "Local".into(),
                    service => format!("{}/{}", service["namespace"].text(), service["name"].text()).into(),
                }),
                Column::text("Available", |api, _| availability(api.condition("Available")).into()),
                AGE,
            ]
        }
    }
}

fn set_availability(api: &mut Value, status: &str, reason: &str, message: &str, now: Timestamp) {
    if api.condition("Available")["status"] != status {
        let available = json!({
            "type": "Available", "status": status, "reason": reason, "message": message,
            "lastTransitionTime": time::format(now),
        });
        let others = api.at("status.conditions").items().iter().filter(|other| other["type"] != "Available");
        api.set_at("status.conditions", others.cloned().chain([available]).collect::<Value>());
    }
}

fn availability(condition: &Value) -> String {
    match (condition["status"].as_str().unwrap_or("Unknown"), condition["reason"].as_str()) {
        (status @ "True", _) | (status, None) => status.into(),
        (status, Some(reason)) => format!("{status} ({reason})"),
    }
}

fn validate_spec(spec: Field<'_>) {
    if !spec.get("group").is_set() && spec["version"] != "v1" {
        spec.get("group").missing("only v1 may have an empty group and it better be legacy kube");
    }
    spec.get("group").format(names::dns_subdomain);
    spec.get("version").format_of(spec["version"].text(), names::dns_1035_label);
    spec.get("groupPriorityMinimum").within(1..=20_000, "must be positive and less than 20000");
    spec.get("versionPriority").within(1..=1000, "must be positive and less than 1000");
    let (service, authority, is_insecure) =
        (spec.get("service"), spec.get("caBundle"), spec.get("insecureSkipTLSVerify"));
    if service.is_set() {
        service.requires(&["namespace", "name"]);
        service.get("port").within(1..=65535, "port is not valid: must be between 1 and 65535, inclusive");
        if is_insecure.is_set() && authority.is_set() {
            is_insecure.invalid("may not be true if caBundle is present");
        }
    } else {
        if authority.is_set() {
            authority.invalid("local APIServices may not have a caBundle");
        }
        if is_insecure.is_set() {
            is_insecure.invalid("local APIServices may not have insecureSkipTLSVerify");
        }
    }
}
