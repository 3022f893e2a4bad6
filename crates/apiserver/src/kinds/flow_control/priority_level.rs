use serde_json::Value;

use super::validate_conditions;
use crate::{
    kinds::{Part, Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const MAX_QUEUES: i64 = 10_000_000;
/// The bits of a flow's hash, from which its hand of queues is dealt.
const HASH_BITS: f64 = 60.0;

pub(super) struct PriorityLevel;

impl Rules for PriorityLevel {
    fn validate(&self, level: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(level, |level| match write.part {
            Part::Status => validate_conditions(level),
            _ => validate_spec(level.get("spec"), level.name()),
        });
    }

    fn columns(&self) -> &'static [Column] {
        fn limit(level: &Value, path: &str) -> Value {
            cells::or(level.at("spec.limited").at(path), "<none>")
        }
        const {
            &[
                NAME,
                Column::text("Type", |level, _| cells::text(level, "spec.type")),
                Column::text("NominalConcurrencyShares", |level, _| limit(level, "nominalConcurrencyShares")),
                Column::text("Queues", |level, _| limit(level, "limitResponse.queuing.queues")),
                Column::text("HandSize", |level, _| limit(level, "limitResponse.queuing.handSize")),
                Column::text("QueueLengthLimit", |level, _| limit(level, "limitResponse.queuing.queueLengthLimit")),
                AGE,
            ]
        }
    }
}

fn validate_spec(spec: Field<'_>, name: &str) {
    let (level_type, limited, exempt) = (spec.get("type"), spec.get("limited"), spec.get("exempt"));
    if (name == "exempt") != (*level_type == "Exempt") {
        level_type.invalid("must be 'Exempt' if and only if `name` is 'exempt'");
    }
    match level_type.text() {
        "Exempt" => {
            limited.must_be_unset("must be nil if the type is not Limited");
            validate_shares(exempt);
        }
        "Limited" => {
            exempt.must_be_unset("must be nil if the type is Limited");
            validate_shares(limited);
            match limited.is_set() {
                true => validate_response(limited.get("limitResponse")),
                false => limited.missing("must not be empty when type is Limited"),
            }
        }
        _ => level_type.unsupported(&["Exempt", "Limited"]),
    }
}

fn validate_shares(shares: Field<'_>) {
    shares.get("nominalConcurrencyShares").within(0..=i64::MAX, "must be a non-negative integer");
    shares.get("lendablePercent").between(0, 100);
    shares.get("borrowingLimitPercent").within(0..=i64::MAX, "if specified, must be a non-negative integer");
}

fn validate_response(response: Field<'_>) {
    let queuing = response.get("queuing");
    match response["type"].text() {
        "Reject" => queuing.must_be_unset("must be nil if limited.limitResponse.type is not Limited"),
        "Queue" if !queuing.is_set() => queuing.missing("must not be empty if limited.limitResponse.type is Limited"),
        "Queue" => {
            let (queues, hand) = (queuing.get("queues"), queuing.get("handSize"));
            for count in [queuing.get("queueLengthLimit"), queues, hand] {
                count.within(1..=i64::MAX, "must be positive");
            }
            queues.within(i64::MIN..=MAX_QUEUES, format_args!("must not be greater than {MAX_QUEUES}"));
            if hand.int() > queues.int().max(0) {
                hand.invalid(format_args!("should not be greater than queues ({})", queues.value));
            } else if (queues.int() as f64).log2() * hand.int() as f64 > HASH_BITS {
                let sizes = format_args!("deckSize {} and handSize {}", queues.value, hand.value);
                hand.invalid(format_args!("required entropy bits of {sizes} should not be greater than {HASH_BITS}"));
            }
        }
        _ => response.get("type").unsupported(&["Queue", "Reject"]),
    }
}
