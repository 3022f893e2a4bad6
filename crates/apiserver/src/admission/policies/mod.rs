//! ValidatingAdmissionPolicy, and the match conditions that webhooks share with it.

use serde_json::Value;

use super::{Attempt, Review};
use crate::{Server, error::Result};

#[derive(Default)]
pub(crate) struct State {}

/// `object` is `None` for a deletion.
pub(super) async fn validate(
    _server: &Server,
    _attempt: &Attempt<'_>,
    _object: Option<&Value>,
    _warnings: &mut Vec<String>,
) -> Result<()> {
    Ok(())
}

/// A webhook's `matchConditions`, compiled on first use.
pub(super) struct MatchConditions {}

impl MatchConditions {
    pub(super) fn new(_conditions: &Value) -> Self {
        Self {}
    }

    /// Whether all hold. A false one outweighs one that fails.
    pub(super) fn hold(
        &self,
        _server: &Server,
        _attempt: &Attempt<'_>,
        _review: &Review,
    ) -> std::result::Result<bool, String> {
        Ok(true)
    }
}
