//! What the server tells its operators: health, metrics and the audit log.

pub(crate) mod audit;
pub(crate) mod health;
pub(crate) mod metrics;
mod observation;

pub(crate) use observation::Observation;
