//! Between the version that is stored and the one that a request is in.

use serde_json::Value;

use super::Collection;
use crate::{error::Result, stored::Stored};

impl Collection<'_> {
    pub(crate) async fn convert(&self, object: Value, api_version: &str) -> Result<Value> {
        self.resource.convert(object, api_version)
    }

    /// A stored object, in the version that is stored today.
    pub(crate) async fn restore(&self, stored: &Stored) -> Result<Value> {
        self.convert(stored.value(), &self.resource.storage_version).await
    }
}
