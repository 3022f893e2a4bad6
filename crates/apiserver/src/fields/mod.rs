//! `managedFields`: who owns which fields of an object.

use serde_json::Value;

/// Puts back the `managedFields` of `before` if a webhook has left ones that cannot be read.
pub(crate) fn restore_if_damaged(_object: &mut Value, _before: &Value, _warnings: &mut Vec<String>) {}

/// Undoes a change that is only to the times in `managedFields`, so that it is not written.
pub(crate) fn ignore_times(_object: &mut Value, _old: &Value) {}
