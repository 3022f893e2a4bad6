//! The status of quotas.
