//! The standard `status.conditions`.
//!
//! ```
//! use coracle_runtime::conditions;
//!
//! let mut all = Vec::new();
//! assert!(conditions::set(&mut all, conditions::new("Ready", true, "Deployed", "all replicas are up", Some(1))));
//! assert!(!conditions::set(&mut all, conditions::new("Ready", true, "Deployed", "all replicas are up", Some(1))));
//! assert!(conditions::is_true(&all, "Ready"));
//! ```

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// A condition that holds as of now, for this `metadata.generation`. A status of `None` is `Unknown`.
pub fn new(
    name: &str,
    status: impl Into<Option<bool>>,
    reason: &str,
    message: &str,
    generation: Option<i64>,
) -> Condition {
    Condition {
        type_: name.into(),
        status: status.into().map_or("Unknown", |holds| if holds { "True" } else { "False" }).into(),
        reason: reason.into(),
        message: message.into(),
        observed_generation: generation,
        last_transition_time: Time(jiff::Timestamp::now()),
    }
}

/// Adds or replaces a condition, and returns whether anything changed. Its time moves only if its status does.
pub fn set(conditions: &mut Vec<Condition>, mut condition: Condition) -> bool {
    let Some(old) = conditions.iter_mut().find(|old| old.type_ == condition.type_) else {
        conditions.push(condition);
        return true;
    };
    if old.status == condition.status {
        condition.last_transition_time = old.last_transition_time.clone();
    }
    std::mem::replace(old, condition) != *old
}

/// Whether the condition of this type is there, and `True`.
pub fn is_true(conditions: &[Condition], name: &str) -> bool {
    conditions.iter().any(|condition| condition.type_ == name && condition.status == "True")
}
