//! What a definition's rules must satisfy.

use std::cmp::Reverse;

use coracle_schema::{
    Path,
    cel::{Budget, Type},
};
use serde_json::Value;

use super::{
    RULES, Scope, evaluation, has_rules, items_key, root_type,
    rule::{REASONS, Rule, field_path},
};
use crate::{object::Json, validation::Problems};

const MAX_RULE_COST: u64 = 10_000_000;
const MAX_SCHEMA_COST: u64 = 100_000_000;
/// How many of the costliest rules are blamed for a schema that costs too much.
const BLAMED: usize = 4;

/// `path` is that of the structural `schema`.
pub(in crate::definitions) fn check(schema: &Value, path: &str, problems: &mut Problems) {
    let Some(declared) = root_type(schema) else { return };
    let mut checker = Checker { problems, total: 0, costly: Vec::new(), budget: Budget::default() };
    let root = Place { path: &Path::ROOT.field(path), occurrences: Some(1), unpaired_list: None };
    checker.visit(schema, Some(&declared), root);

    let Checker { total, mut costly, .. } = checker;
    if total > MAX_SCHEMA_COST {
        costly.sort_by_key(|(cost, _)| Reverse(*cost));
        for (_, field) in costly.iter().take(BLAMED) {
            let detail = "contributed to estimated rule cost total exceeding cost limit for entire OpenAPIv3 schema";
            problems.forbidden(field, detail);
        }
        let what = "x-kubernetes-validations estimated rule cost total for entire OpenAPIv3 schema";
        problems.forbidden(path, over_budget(what, total, MAX_SCHEMA_COST));
    }
}

struct Checker<'a> {
    problems: &'a mut Problems,
    total: u64,
    costly: Vec<(u64, String)>,
    /// For trying the rules on the defaults.
    budget: Budget,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a Path<'a>,
    /// How many values of one object can be here, if the schema bounds that.
    occurrences: Option<u64>,
    /// The outermost list around it whose items cannot be paired with the old ones.
    unpaired_list: Option<&'a Path<'a>>,
}

impl Checker<'_> {
    fn visit(&mut self, schema: &Value, declared: Option<&Type>, place: Place<'_>) {
        if !has_rules(schema) {
            return;
        }
        self.rules(schema, declared, place);
        let properties = place.path.field("properties");
        for (name, property) in schema["properties"].entries() {
            let path = &properties.key(name);
            self.visit(property, declared.and_then(|declared| declared.field(name)), Place { path, ..place });
        }
        let (key, is_list) = (items_key(schema), schema["type"] == "array");
        let most = schema[if is_list { "maxItems" } else { "maxProperties" }].as_u64();
        let is_unpaired = is_list && schema["x-kubernetes-list-type"] != "map";
        let items = Place {
            path: &place.path.field(key),
            occurrences: place.occurrences.zip(most).map(|(outer, most)| outer.saturating_mul(most)),
            unpaired_list: place.unpaired_list.or(is_unpaired.then_some(place.path)),
        };
        self.visit(&schema[key], declared.and_then(Type::items), items);

        if let Some((default, declared)) = schema.get("default").zip(declared).filter(|_| self.problems.is_empty())
            && let Some(scope) = Scope::new(schema, declared)
        {
            evaluation::check_default(&scope, &place.path.field("default"), default, &mut self.budget, self.problems);
        }
    }

    fn rules(&mut self, schema: &Value, declared: Option<&Type>, place: Place<'_>) {
        let (list, rules) = (place.path.field(RULES), schema[RULES].items());
        for (index, rule) in rules.iter().enumerate() {
            let path = list.index(index);
            if check_fields(rule, schema, &path, self.problems)
                && let Some(declared) = declared
            {
                let occurrences = Some(place.occurrences.unwrap_or(declared.most_occurrences()));
                self.compiled(rule, &Rule::new(rule, schema, declared), Place { path: &path, occurrences, ..place });
            }
        }
        if declared.is_none() && !rules.is_empty() {
            let detail = "internal error: failed to construct type information for x-kubernetes-validations rules: \
                          unable to convert structural schema to CEL declarations";
            self.problems.add("InternalError", list, "Internal error", detail);
        }
    }

    fn compiled(&mut self, written: &Value, rule: &Rule, Place { path, occurrences, unpaired_list }: Place<'_>) {
        match &rule.test {
            Ok(test) => {
                let cost = test.estimated_cost().saturating_mul(occurrences.unwrap_or(1));
                self.charge(path.field("rule"), "estimated rule cost", cost);
            }
            Err(mistake) => self.problems.invalid(path.field("rule"), written, mistake),
        }
        let field = path.field("messageExpression");
        match rule.message_expression.as_ref().filter(|_| rule.test.is_ok()) {
            Some(Ok(message)) => self.charge(field, "estimated messageExpression cost", message.estimated_cost()),
            Some(Err(mistake)) => self.problems.invalid(field, written, mistake),
            None => {}
        }
        if let Some(list) = unpaired_list.filter(|_| rule.is_transition()) {
            let detail =
                format_args!("oldSelf cannot be used on the uncorrelatable portion of the schema within {list}");
            self.problems.invalid(path.field("rule"), &written["rule"], detail);
        } else if !rule.is_transition() && !written["optionalOldSelf"].is_null() {
            let detail = "may not be set if oldSelf is not used in rule";
            self.problems.invalid(path.field("optionalOldSelf"), &written["optionalOldSelf"], detail);
        }
    }

    fn charge(&mut self, field: Path<'_>, what: &str, cost: u64) {
        if cost > MAX_RULE_COST {
            self.problems.forbidden(field, over_budget(what, cost, MAX_RULE_COST));
        }
        if cost >= MAX_SCHEMA_COST / 100 {
            self.costly.push((cost, field.to_string()));
        }
        self.total = self.total.saturating_add(cost);
    }
}

/// Returns whether the rule is fit to be compiled.
fn check_fields(rule: &Value, schema: &Value, path: &Path<'_>, problems: &mut Problems) -> bool {
    let is_blank = |field: &str| !rule[field].text().is_empty() && rule[field].text().trim().is_empty();
    let has_lines = |field: &str| rule[field].text().trim().contains(['\n', '\r']);
    let has_source = !rule["rule"].text().trim().is_empty();
    if !has_source {
        problems.required(path.field("rule"), "rule is not specified");
    } else if has_lines("rule") && rule["message"].text().is_empty() {
        problems.required(path.field("message"), "message must be specified if rule contains line breaks");
    }
    for field in ["message", "fieldPath"] {
        if is_blank(field) {
            problems.invalid(path.field(field), &rule[field], "must be non-empty if specified");
        } else if has_lines(field) {
            problems.invalid(path.field(field), &rule[field], "must not contain line breaks");
        }
    }
    if is_blank("messageExpression") {
        problems.required(path.field("messageExpression"), "messageExpression must be non-empty if specified");
    }
    if let Some(reason) = rule["reason"].as_str() {
        problems.one_of(path.field("reason"), reason, &REASONS);
    }
    if field_path(rule["fieldPath"].text(), schema).is_none() {
        problems.invalid(path.field("fieldPath"), &rule["fieldPath"], "must be a valid path");
    }
    has_source && !is_blank("messageExpression")
}

fn over_budget(what: &str, cost: u64, limit: u64) -> String {
    let factor = match cost as f64 / limit as f64 {
        factor if factor > 100.0 => "more than 100".into(),
        factor if factor < 1.5 => format!("{factor:.6}"),
        factor => format!("{factor:.1}"),
    };
    format!(
        "{what} exceeds budget by factor of {factor}x (try simplifying the rule, or adding maxItems, maxProperties, \
         and maxLength where arrays, maps, and strings are declared)"
    )
}
