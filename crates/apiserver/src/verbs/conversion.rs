//! Between the version that is stored and the one that a request is in.

use std::sync::Arc;

use serde_json::Value;

use super::Collection;
use crate::{error::Result, stored::Stored};

impl Collection<'_> {
    pub(crate) async fn convert(&self, object: Value, api_version: &str) -> Result<Value> {
        match &self.resource.custom {
            Some(custom) => custom.convert(self.server, object, api_version).await,
            None => self.resource.convert(object, api_version),
        }
    }

    /// An object in the working version, as it is to be stored.
    pub(super) async fn for_storage(&self, object: Value) -> Result<Value> {
        let mut object = self.convert(object, &self.resource.storage_version).await?;
        if let Some(custom) = &self.resource.custom {
            custom.refit(&mut object)?;
        }
        Ok(object)
    }

    /// A stored object, in the working version. Its record may be folded.
    pub(crate) async fn restore(&self, stored: &Stored) -> Result<Value> {
        let object = match &self.resource.custom {
            Some(custom) => custom.restore_parsed(stored, stored.folded())?,
            None => stored.folded(),
        };
        self.convert(object, self.resource.working_version()).await
    }

    /// Does what only a conversion webhook can, so that the resource can then show these objects without waiting.
    pub(crate) async fn prepare_to_show(&self, objects: impl IntoIterator<Item = &mut Arc<Stored>>) -> Result<()> {
        match self.resource.custom.as_ref().filter(|_| self.resource.has_conversion_webhook()) {
            Some(custom) => custom.convert_stored(self.server, Vec::from_iter(objects)).await,
            None => Ok(()),
        }
    }
}
