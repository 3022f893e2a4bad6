//! The `Table` form, which is what kubectl prints.

use bytes::Bytes;
use serde_json::{Value, json};

use super::Renderer;
use crate::{
    error::{ApiError, Result},
    fields::folded,
    object::Json,
    stored::Stored,
    table::Columns,
};

/// What each row of a table carries besides its cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Row {
    Bare,
    Metadata,
    Object,
}

impl Renderer {
    pub(super) fn single_row(&mut self, row: Row, scale: Option<&dyn Columns>, stored: &Stored) -> Result<Bytes> {
        let metadata = json!({"resourceVersion": stored.metadata()["resourceVersion"]});
        let table = self.table(row, scale, metadata, [stored])?;
        Ok(self.format.encode(&table).1.into())
    }

    /// `scale` has the columns if the items are scales, and not objects of the resource.
    pub(super) fn table<'a>(
        &mut self,
        row: Row,
        scale: Option<&dyn Columns>,
        metadata: Value,
        items: impl IntoIterator<Item = &'a Stored>,
    ) -> Result<Value> {
        let (now, builtin) = (self.clock.now(), self.resource.rules.columns());
        let custom = self.resource.custom.as_ref().filter(|_| scale.is_none());
        let columns: &dyn Columns = match custom {
            Some(custom) => custom.columns(),
            None => scale.unwrap_or(&builtin),
        };
        let rows = items.into_iter().map(|stored| {
            let mut object = custom.map_or_else(|| Ok(stored.folded()), |custom| custom.read(stored))?;
            let cells = columns.cells(&object, now);
            let object = match row {
                Row::Bare => Value::Null,
                Row::Metadata => self.partial(stored),
                Row::Object if scale.is_some() => object,
                Row::Object => {
                    folded::unfold(&mut object);
                    self.resource.convert(object, &self.resource.api_version)?
                }
            };
            Ok(Value::from_iter([("cells", cells), ("object", object)]))
        });
        let rows = rows.collect::<Result<Value>>()?;
        let first = !std::mem::replace(&mut self.columns_sent, true);
        let definitions = first.then(|| columns.definitions());
        let mut table = json!({"apiVersion": self.meta_version, "kind": "Table", "columnDefinitions": definitions});
        table.set("metadata", metadata);
        table.set("rows", rows);
        Ok(table)
    }
}

impl Row {
    pub(super) fn parse(include: &str) -> Result<Self> {
        match include {
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            "None" => Ok(Self::Bare),
            other => Err(ApiError::bad_request(format_args!(
                "Unable to convert to Table as requested: includeObject: Invalid value: {other:?}: \
                 must be 'Metadata', 'Object', 'None', or empty"
            ))),
        }
    }
}
