//! The spec of a Job, which a CronJob holds as a template.

use std::collections::HashSet;

use coracle_schema::names;

use super::indexes;
use crate::{kinds::workloads::pod_spec, object::Json, validation::Field};

pub(super) const MANY_INDEXES: i64 = 100_000;
/// The most Pods that may run or fail in a Job of more than [`MANY_INDEXES`], so that its status stays small.
pub(super) const MAX_AMONG_MANY: i64 = 10_000;
const MAX_RULES: usize = 20;
const MAX_EXIT_CODES: usize = 255;
const MAX_INDEXES_BYTES: usize = 64 << 10;
const NEEDS_INDEXES: &str = "requires indexed completion mode";
const COUNTS: [&str; 7] = [
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "ttlSecondsAfterFinished",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
];

pub(crate) fn validate_spec(spec: Field<'_>) {
    COUNTS.iter().for_each(|count| spec.get(count).non_negative());
    let (per_index, max_failed) = (spec.get("backoffLimitPerIndex"), spec.get("maxFailedIndexes"));
    if max_failed.is_set() && !per_index.is_set() {
        per_index.missing("when maxFailedIndexes is specified");
    }
    if let Some(manager) = spec.get("managedBy").if_set() {
        manager.required_format(names::domain_prefixed_path);
        manager.max_bytes(63);
    }
    let mode = spec.get("completionMode");
    match mode.as_str() {
        Some("Indexed") => validate_indexed(spec),
        Some("NonIndexed") | None => {
            [per_index, max_failed]
                .iter()
                .filter(|field| field.is_set())
                .for_each(|field| field.invalid(NEEDS_INDEXES));
        }
        Some(_) => mode.unsupported(&["NonIndexed", "Indexed"]),
    }
    let has_failure_policy = spec.get("podFailurePolicy").is_set();
    if has_failure_policy {
        validate_failure_rules(spec);
    }
    match spec.get("successPolicy").if_set() {
        Some(policy) if *mode == "Indexed" => validate_success_rules(policy.get("rules"), spec["completions"].int()),
        Some(policy) => policy.invalid(NEEDS_INDEXES),
        None => {}
    }
    let replacements: &[_] = if has_failure_policy { &["Failed"] } else { &["Failed", "TerminatingOrFailed"] };
    spec.get("podReplacementPolicy").one_of(replacements);
    pod_spec::validate_template(spec.get("template"));
    let restart = spec.get("template.spec.restartPolicy");
    match restart.text() {
        "Always" => restart.missing(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if has_failure_policy => {
            restart.invalid(r#"only "Never" is supported when podFailurePolicy is specified"#);
        }
        _ => restart.one_of(&["OnFailure", "Never"]),
    }
}

fn at_most(count: Field<'_>, limit: i64, circumstance: &str) {
    count.within(i64::MIN..=limit, format_args!("must be less than or equal to {limit}{circumstance}"));
}

fn validate_indexed(spec: Field<'_>) {
    let [completions, parallelism, max_failed] =
        ["completions", "parallelism", "maxFailedIndexes"].map(|name| spec.get(name));
    match completions.as_i64() {
        None => completions.missing("when completion mode is Indexed"),
        Some(count) => max_failed.within(i64::MIN..=count, "must be less than or equal to completions"),
    }
    at_most(parallelism, MANY_INDEXES, " when completion mode is Indexed");
    at_most(max_failed, MANY_INDEXES, "");
    if completions.int() > MANY_INDEXES && spec.get("backoffLimitPerIndex").is_set() {
        if !max_failed.is_set() {
            max_failed.missing(&format!("must be specified when completions is above {MANY_INDEXES}"));
        }
        let circumstance = format!(" when completions are above {MANY_INDEXES} and used with backoff limit per index");
        at_most(parallelism, MAX_AMONG_MANY, &circumstance);
        at_most(max_failed, MAX_AMONG_MANY, &circumstance);
    }
}

fn validate_choice(choice: Field<'_>, allowed: &[&str]) {
    if choice.is_blank() {
        choice.missing(&format!(r#"valid values: ["{}"]"#, allowed.join(r#"" ""#)));
    } else {
        choice.one_of(allowed);
    }
}

fn validate_failure_rules(spec: Field<'_>) {
    let containers = pod_spec::regular_containers(spec.at("template.spec"));
    let containers: HashSet<_> = containers.map(|container| container["name"].text()).collect();
    let rules = spec.get("podFailurePolicy.rules");
    rules.at_most(MAX_RULES);
    for rule in rules.each() {
        let [action, codes, conditions] = ["action", "onExitCodes", "onPodConditions"].map(|name| rule.get(name));
        validate_choice(action, &["Count", "FailIndex", "FailJob", "Ignore"]);
        if *action == "FailIndex" && !spec.get("backoffLimitPerIndex").is_set() {
            action.invalid("requires the backoffLimitPerIndex to be set");
        }
        if codes.is_set() {
            validate_exit_codes(codes, &containers);
        }
        conditions.at_most(MAX_RULES);
        for pattern in conditions.each() {
            pattern.get("type").format(names::qualified_name);
            pattern.get("status").one_of(&["False", "True", "Unknown"]);
        }
        match (codes.is_set(), conditions.is_set()) {
            (true, true) => rule.inconsistent("specifying both OnExitCodes and OnPodConditions is not supported"),
            (false, false) => rule.inconsistent("specifying one of OnExitCodes and OnPodConditions is required"),
            _ => {}
        }
    }
}

fn validate_exit_codes(requirement: Field<'_>, containers: &HashSet<&str>) {
    validate_choice(requirement.get("operator"), &["In", "NotIn"]);
    if let Some(name) = requirement.get("containerName").if_set().filter(|name| !containers.contains(name.text())) {
        name.invalid("must be one of the container or initContainer names in the pod template");
    }
    let (codes, mut seen) = (requirement.get("values"), HashSet::new());
    if codes.len() == 0 {
        codes.invalid("at least one value is required");
    }
    codes.at_most(MAX_EXIT_CODES);
    for code in codes.each() {
        if requirement["operator"] == "In" && *code == 0 {
            code.invalid("must not be 0 for the In operator");
        }
        if !seen.insert(code.int()) {
            code.duplicate();
        }
    }
    if !codes.items().is_sorted_by_key(Json::int) {
        codes.invalid("must be ordered");
    }
}

fn validate_success_rules(rules: Field<'_>, completions: i64) {
    if rules.len() == 0 {
        rules.missing("at least one rules must be specified when the successPolicy is specified");
    }
    rules.at_most(MAX_RULES);
    for rule in rules.each() {
        let (listed, count) = (rule.get("succeededIndexes"), rule.get("succeededCount"));
        if !listed.is_set() && !count.is_set() {
            rule.missing("at least one of succeededCount or succeededIndexes must be specified");
        }
        listed.max_bytes(MAX_INDEXES_BYTES);
        let intervals = indexes::parse(listed.text(), completions)
            .inspect_err(|cause| listed.invalid(format_args!("error parsing succeededIndexes: {cause}")));
        count.non_negative();
        at_most(count, completions, " (the number of specified completions)");
        if listed.is_set() {
            let total = intervals.iter().flatten().map(|interval| interval.end() - interval.start() + 1).sum();
            at_most(count, total, " (the number of indexes in the specified succeededIndexes field)");
        }
    }
}

impl Field<'_> {
    /// As [`invalid`](Self::invalid), where quoting the value would not help.
    pub(super) fn inconsistent(&self, detail: impl std::fmt::Display) {
        self.report(|path, _, problems| problems.add("FieldValueInvalid", path, "Invalid value", detail));
    }
}
