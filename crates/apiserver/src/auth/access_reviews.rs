//! The reviews that tell what someone may do.

use coracle_schema::{
    names,
    selector::{FieldSelector, LabelSelector},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Access, Authorization, User, decide,
    rbac::{Policy, Rule},
};
use crate::{
    actions::ActionCall,
    error::{ApiError, Result},
    http::route::{NODE_FIELD, selected_nodes},
    metadata,
    object::Json,
    validation::{Field, Problems},
};

pub(super) const GROUP: &str = "authorization.k8s.io";
const NO_NODE_RULES: &str = "node authorizer does not support user rule resolution";

pub(super) fn subject(call: ActionCall<'_>, review: Value) -> Result<Value> {
    answer(call, &named_user(&review)?, review, |review| {
        validate_subject(review);
        validate_metadata(review, "must be empty");
    })
}

pub(super) fn local(call: ActionCall<'_>, review: Value) -> Result<Value> {
    answer(call, &named_user(&review)?, review, |review| {
        validate_subject(review);
        validate_metadata(review, "must be empty except for namespace");
        let namespace = review.get("spec.resourceAttributes.namespace");
        if review.get("spec.resourceAttributes").is_set() && namespace.text() != call.collection.namespace {
            namespace.invalid("must match metadata.namespace");
        }
        if let Some(attributes) = review.get("spec.nonResourceAttributes").if_set() {
            attributes.invalid("disallowed on this kind of request");
        }
    })
}

pub(super) fn own(call: ActionCall<'_>, review: Value) -> Result<Value> {
    answer(call, call.request.user, review, |review| validate_metadata(review, "must be empty"))
}

pub(super) fn own_rules(call: ActionCall<'_>, mut review: Value) -> Result<Value> {
    let (user, namespace) = (call.request.user, review.at("spec.namespace").text());
    if namespace.is_empty() {
        return Err(ApiError::bad_request("no namespace on request"));
    }
    let policy = Policy::of(call.collection.server);
    let (mut resources, mut paths) = (Vec::new(), Vec::new());
    let (mode, everything) = (call.collection.server.options.authorization, Rule::everything());
    let rules: Vec<_> = match mode {
        Authorization::Rbac | Authorization::NodeAndRbac => policy.rules(user, namespace).collect(),
        Authorization::AlwaysAllow => everything.iter().collect(),
        Authorization::AlwaysDeny | Authorization::Node => Vec::new(),
    };
    for rule in rules {
        if rule.urls.is_empty() { &mut resources } else { &mut paths }.push(json!(rule));
    }
    let is_node = mode.heeds_nodes() && user.node().is_some();
    let mut status = json!({"resourceRules": resources, "nonResourceRules": paths, "incomplete": is_node});
    let fault = match policy.missing_roles(user, namespace).filter(|_| mode.heeds_roles()) {
        Some(missing) if is_node => Some(format!("[{NO_NODE_RULES}, {missing}]")),
        None if is_node => Some(NO_NODE_RULES.into()),
        missing => missing,
    };
    status.set("evaluationError", fault);
    review.set("metadata", json!({}));
    review.set("spec", json!({}));
    review.set("status", status);
    Ok(review)
}

fn named_user(review: &Value) -> Result<User> {
    Option::deserialize(&review["spec"]).map(Option::unwrap_or_default).map_err(ApiError::bad_request)
}

fn answer(call: ActionCall<'_>, user: &User, mut review: Value, validate: impl FnOnce(&Field<'_>)) -> Result<Value> {
    super::place(&call, &mut review)?;
    metadata::wipe(&mut review);
    let mut problems = Problems::default();
    problems.of(&review, |review| {
        validate_attributes(&review.get("spec"));
        validate(&review);
    });
    if !problems.is_empty() {
        return Err(ApiError::invalid(GROUP, "", "", &problems));
    }
    let nodes = nodes_asked_for(review.at("spec.resourceAttributes.fieldSelector"));
    let access = match (review.at("spec.resourceAttributes"), review.at("spec.nonResourceAttributes")) {
        (Value::Null, asked) => Access { verb: asked["verb"].text(), path: asked["path"].text(), ..Access::default() },
        (asked, _) => {
            let [verb, group, resource, subresource, namespace, name] =
                ["verb", "group", "resource", "subresource", "namespace", "name"].map(|field| asked[field].text());
            Access { verb, group, resource, subresource, namespace, name, path: "", selected_nodes: &nodes }
        }
    };
    let decision = decide(call.collection.server, user, &access);
    let mut status = json!({"allowed": decision.allowed});
    status.set("reason", Some(decision.reason).filter(|reason| !reason.is_empty()));
    status.set("evaluationError", selector_faults(review.at("spec.resourceAttributes")));
    review.set("status", status);
    Ok(review)
}

fn nodes_asked_for(selector: &Value) -> Vec<String> {
    let required = selector["requirements"].items().iter().filter_map(|requirement| {
        match (requirement["key"].text(), requirement["operator"].text(), requirement["values"].items()) {
            (NODE_FIELD, "In", [node]) => Some(node.text().into()),
            _ => None,
        }
    });
    required.chain(selected_nodes(&selector["rawSelector"].text().parse().unwrap_or_default())).collect()
}

/// The asker is told of selectors that no authorizer could use.
fn selector_faults(attributes: &Value) -> Option<String> {
    let fault = |name: &str, parses: fn(&str) -> bool, is_usable: fn(&str, usize) -> bool| {
        let requirements = attributes[name]["requirements"].items();
        let usable =
            requirements.iter().filter(|it| is_usable(it["operator"].text(), it["values"].items().len())).count();
        let extent = if usable > 0 { "partially ignored" } else { "ignored" };
        (usable < requirements.len() || !parses(attributes[name]["rawSelector"].text()))
            .then(|| format!("spec.resourceAttributes.{name} {extent} due to parse error"))
    };
    let fields = fault(
        "fieldSelector",
        |raw| raw.parse::<FieldSelector>().is_ok(),
        |operator, values| matches!(operator, "In" | "NotIn") && values == 1,
    );
    let labels = fault(
        "labelSelector",
        |raw| raw.parse::<LabelSelector>().is_ok(),
        |operator, _| matches!(operator, "In" | "NotIn" | "Exists" | "DoesNotExist"),
    );
    fields.into_iter().chain(labels).reduce(|fields, labels| format!("{fields}; {labels}"))
}

fn validate_subject(review: &Field<'_>) {
    if review.get("spec.user").is_blank() && review.at("spec.groups").items().is_empty() {
        review.get("spec.user").invalid("at least one of user or group must be specified");
    }
}

fn validate_metadata(review: &Field<'_>, rule: &str) {
    let metadata = review.get("metadata");
    if metadata.entries().any(|(field, value)| !value.is_null() && field != "namespace" && field != "managedFields") {
        metadata.invalid(rule);
    }
}

fn validate_attributes(spec: &Field<'_>) {
    let (resource, other) = (spec.get("resourceAttributes"), spec.get("nonResourceAttributes"));
    match (resource.is_set(), other.is_set()) {
        (true, true) => other.invalid("cannot be specified in combination with resourceAttributes"),
        (false, false) => resource.report(|path, value, problems| {
            problems.invalid(
                path,
                value,
                "exactly one of nonResourceAttributes or resourceAttributes must be specified",
            );
        }),
        _ => {}
    }
    validate_selector(&resource.get("fieldSelector"), |requirement| {
        if requirement.get("key").is_blank() {
            requirement.get("key").missing("must be specified");
        }
        validate_operands(requirement);
    });
    validate_selector(&resource.get("labelSelector"), |requirement| {
        validate_operands(requirement);
        requirement.get("key").format(names::qualified_name);
        requirement.get("values").each().for_each(|value| value.format(names::label_value));
    });
}

fn validate_selector(selector: &Field<'_>, validate_requirement: impl Fn(&Field<'_>)) {
    let (raw, requirements) = (selector.get("rawSelector"), selector.get("requirements"));
    match (raw.is_set(), requirements.is_set()) {
        (true, true) => raw.invalid("may not specified at the same time as requirements"),
        (false, false) if selector.is_set() => {
            requirements.missing(&format!("when {selector} is specified, requirements or rawSelector is required"));
        }
        _ => {}
    }
    requirements.each().for_each(|requirement| validate_requirement(&requirement));
}

/// An unknown operator passes, since the question may come from a newer server.
fn validate_operands(requirement: &Field<'_>) {
    let values = requirement.get("values");
    match requirement["operator"].text() {
        "In" | "NotIn" if !values.is_set() => values.missing("must be specified when `operator` is 'In' or 'NotIn'"),
        "Exists" | "DoesNotExist" => {
            values.must_be_unset("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        _ => {}
    }
}
