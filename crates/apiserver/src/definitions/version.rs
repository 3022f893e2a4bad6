//! One version of a custom resource: its schema, compiled on first use, and the way to its other versions.

use std::sync::{Arc, OnceLock};

use coracle_store::{Record, Revision};
use http::StatusCode;
use serde_json::Value;

use super::{
    columns::PrinterColumns,
    conversion,
    expressions::Expressions,
    outline,
    schema::{Patterns, Schema},
};
use crate::{
    Server,
    error::{ApiError, Result},
    object::Json,
    stored::Stored,
};

/// How many objects one call to a webhook converts.
const BATCH: usize = 500;

/// One revision of a definition. Until an object is read or written, it holds little but the stored bytes.
struct Defined {
    stored: Arc<Stored>,
    has_webhook: bool,
    versions: Vec<Parts>,
    outline: OnceLock<Value>,
}

#[derive(Default)]
struct Parts {
    api_version: String,
    source: OnceLock<Value>,
    schema: OnceLock<Box<Schema>>,
    expressions: OnceLock<Box<Expressions>>,
    columns: OnceLock<PrinterColumns>,
}

#[derive(Clone)]
pub(crate) struct CustomVersion {
    defined: Arc<Defined>,
    index: usize,
}

impl CustomVersion {
    /// Every version, served or not, in the order of `outline`.
    pub(super) fn all(stored: &Arc<Stored>, outline: &Value) -> impl Iterator<Item = Self> {
        let spec = &outline["spec"];
        let versions = spec["versions"].items().iter().map(|version| Parts {
            api_version: format!("{}/{}", spec["group"].text(), version["name"].text()),
            ..Parts::default()
        });
        let defined = Arc::new(Defined {
            stored: stored.clone(),
            has_webhook: spec.at("conversion.strategy") == "Webhook",
            versions: versions.collect(),
            outline: OnceLock::new(),
        });
        (0..defined.versions.len()).map(move |index| Self { defined: defined.clone(), index })
    }

    fn parts(&self) -> &Parts {
        &self.defined.versions[self.index]
    }

    pub(super) fn stored(&self) -> &Arc<Stored> {
        &self.defined.stored
    }

    pub(super) fn outline(&self) -> &Value {
        self.defined.outline.get_or_init(|| {
            let mut outline = outline::read(self.stored());
            // One of them may be a copy of the whole definition.
            outline.set_at("metadata.annotations", Value::Null);
            outline
        })
    }

    /// Its entry in the outline of a definition.
    pub(super) fn entry<'a>(&self, outline: &'a Value) -> &'a Value {
        &outline["spec"]["versions"][self.index]
    }

    pub(crate) fn source(&self) -> &Value {
        self.source_at(self.index)
    }

    /// The `openAPIV3Schema` of any of the definition's versions, served or not.
    pub(crate) fn source_of(&self, api_version: &str) -> Option<&Value> {
        Some(self.source_at(self.sibling(|other| other == api_version)?.index))
    }

    fn source_at(&self, index: usize) -> &Value {
        self.defined.versions[index].source.get_or_init(|| outline::schema(self.stored(), index))
    }

    pub(super) fn schema(&self) -> &Schema {
        self.parts().schema.get_or_init(|| Box::new(Schema::new(self.source(), &mut Patterns::default())))
    }

    pub(super) fn expressions(&self) -> &Expressions {
        self.parts().expressions.get_or_init(|| Box::new(Expressions::new(self.source())))
    }

    pub(crate) fn columns(&self) -> &PrinterColumns {
        self.parts()
            .columns
            .get_or_init(|| PrinterColumns::new(&self.entry(self.outline())["additionalPrinterColumns"]))
    }

    /// The fields that a selector may name, besides the name and the namespace.
    pub(crate) fn selectable(&self) -> impl Iterator<Item = &str> {
        let fields = self.entry(self.outline())["selectableFields"].items();
        fields.iter().map(|field| field["jsonPath"].text().trim_start_matches('.'))
    }

    /// Tells this version, as it is defined now, from any other.
    pub(crate) fn identity(&self) -> (Revision, usize) {
        (self.stored().revision(), self.index)
    }

    pub(super) fn sibling(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Self> {
        let index = self.defined.versions.iter().position(|parts| is_wanted(&parts.api_version))?;
        Some(Self { defined: self.defined.clone(), index })
    }

    fn named(&self, api_version: &str, direction: &str) -> Result<Self> {
        self.sibling(|other| other == api_version).ok_or_else(|| {
            failure(format!("request to convert CR {direction} an invalid group/version: {api_version}"))
        })
    }

    /// Prunes and defaults an object in any version. Returns whether that changed it.
    pub(crate) fn refit(&self, object: &mut Value) -> Result<bool> {
        let own = self.named(object["apiVersion"].text(), "from")?;
        let was_pruned = own.schema().prune(object).any;
        Ok(own.schema().fill_defaults(object).map_err(failure)? || was_pruned)
    }

    /// Notes that `stored` fits its schema, so that reading it is a copy of bytes.
    pub(crate) fn vouch_for(&self, stored: &Stored) {
        stored.set_fits(self.stored().revision());
    }

    /// A stored object in its own version, as today's schema shows it.
    pub(crate) fn restore(&self, stored: &Stored) -> Result<Value> {
        self.restore_parsed(stored, stored.value())
    }

    /// The same, given the content of `stored`.
    pub(crate) fn restore_parsed(&self, stored: &Stored, mut object: Value) -> Result<Value> {
        if !self.is_vouched_for(stored) && !self.refit(&mut object)? {
            self.vouch_for(stored);
        }
        Ok(object)
    }

    pub(crate) fn is_vouched_for(&self, stored: &Stored) -> bool {
        stored.fits(self.stored().revision())
    }

    /// Whether only the webhook can show `stored` in this version.
    pub(crate) fn needs_webhook(&self, stored: &Stored) -> bool {
        self.defined.has_webhook && !stored.has_api_version(&self.parts().api_version)
    }

    /// A stored object in this version, which must not need the webhook.
    pub(crate) fn read(&self, stored: &Stored) -> Result<Value> {
        self.relabel(self.restore(stored)?, &self.parts().api_version)
    }

    /// Conversion without a webhook: the object keeps what the other version's schema knows.
    pub(crate) fn relabel(&self, mut object: Value, api_version: &str) -> Result<Value> {
        if object["apiVersion"] == api_version {
            return Ok(object);
        } else if self.defined.has_webhook {
            return Err(failure(format!("only its webhook can convert this object to {api_version}")));
        }
        object.set("apiVersion", api_version);
        self.named(api_version, "to")?.schema().prune(&mut object);
        Ok(object)
    }

    pub(crate) async fn convert(&self, server: &Server, object: Value, api_version: &str) -> Result<Value> {
        if !self.defined.has_webhook || object["apiVersion"] == api_version {
            return self.relabel(object, api_version);
        }
        Ok(self.named(api_version, "to")?.ask_webhook(server, vec![object]).await?.pop().unwrap_or_default())
    }

    /// Replaces each object that needs the webhook by what it makes of it.
    pub(crate) async fn convert_stored(&self, server: &Server, objects: Vec<&mut Arc<Stored>>) -> Result<()> {
        let mut foreign: Vec<_> = objects.into_iter().filter(|stored| self.needs_webhook(stored)).collect();
        for batch in foreign.chunks_mut(BATCH) {
            let objects = batch.iter().map(|stored| self.restore(stored)).collect::<Result<_>>()?;
            for (stored, converted) in batch.iter_mut().zip(self.ask_webhook(server, objects).await?) {
                **stored = Arc::new(Stored::transient(&converted, stored.revision()));
                self.vouch_for(stored);
            }
        }
        Ok(())
    }

    async fn ask_webhook(&self, server: &Server, objects: Vec<Value>) -> Result<Vec<Value>> {
        let settings = self.outline().at("spec.conversion.webhook");
        // Boxed, or every request would carry the state of an HTTP call.
        let call = Box::pin(conversion::call(server, settings, objects, &self.parts().api_version));
        let mut converted = call.await.map_err(failure)?;
        for object in &mut converted {
            self.schema().prune(object);
        }
        Ok(converted)
    }
}

/// Kubernetes gives these no reason.
fn failure(message: String) -> ApiError {
    ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message)
}
