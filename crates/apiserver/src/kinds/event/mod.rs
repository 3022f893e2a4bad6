//! Events. Both APIs show the same objects, which are stored as core Events.

mod checks;
pub(super) mod expiry;

use jiff::Timestamp;
use serde_json::Value;

use super::{Conversion, Rules, Selectable, Write};
use crate::{
    object::Json,
    table::{Column, NAME, age},
    validation::Problems,
};

/// The name in the core group, and the name in `events.k8s.io`.
const RENAMED: [(&str, &str); 7] = [
    ("involvedObject", "regarding"),
    ("message", "note"),
    ("source", "deprecatedSource"),
    ("firstTimestamp", "deprecatedFirstTimestamp"),
    ("lastTimestamp", "deprecatedLastTimestamp"),
    ("count", "deprecatedCount"),
    ("reportingComponent", "reportingController"),
];

pub(super) const CONVERSION: Conversion = Conversion::Builtin {
    to_storage: |event| RENAMED.iter().for_each(|(core, structured)| event.rename(structured, core)),
    from_storage: |event| RENAMED.iter().for_each(|(core, structured)| event.rename(core, structured)),
};

pub(super) enum Event {
    Core,
    Structured,
}

/// A stored object remembers these values by position, so both APIs list the same fields in the same order.
macro_rules! selectable {
    ($subject:literal, $reporter:literal) => {
        const {
            &[
                Selectable::new(concat!($subject, ".kind")).at("involvedObject.kind"),
                Selectable::new(concat!($subject, ".namespace")).at("involvedObject.namespace"),
                Selectable::new(concat!($subject, ".name")).at("involvedObject.name"),
                Selectable::new(concat!($subject, ".uid")).at("involvedObject.uid"),
                Selectable::new(concat!($subject, ".apiVersion")).at("involvedObject.apiVersion"),
                Selectable::new(concat!($subject, ".resourceVersion")).at("involvedObject.resourceVersion"),
                Selectable::new(concat!($subject, ".fieldPath")).at("involvedObject.fieldPath"),
                Selectable::new($reporter).at("reportingComponent"),
                Selectable::new("reason"),
                Selectable::new("source").at("source.component").or_at("reportingComponent"),
                Selectable::new("type"),
            ]
        }
    };
}

impl Rules for Event {
    fn validate(&self, event: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(event, |event| match self {
            Self::Core => checks::common(event, "reportingComponent"),
            Self::Structured => {
                checks::common(event, "reportingController");
                match write.old {
                    None => checks::structured_create(event),
                    Some(old) => checks::structured_update(event, old),
                }
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                Column::text("Last Seen", last_seen),
                Column::text("Type", |event, _| event["type"].text().into()),
                Column::text("Reason", |event, _| event["reason"].text().into()),
                Column::text("Object", |event, _| subject(&event["involvedObject"]).into()),
                Column::text("Subobject", |event, _| event.at("involvedObject.fieldPath").text().into()).wide(),
                Column::text("Source", |event, _| source(event).into()).wide(),
                Column::text("Message", |event, _| event["message"].text().trim().into()),
                Column::text("First Seen", first_seen).wide(),
                Column::text("Count", |event, _| first(event, ["series.count", "count"]).int().max(1).into()).wide(),
                NAME.wide(),
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        match self {
            Self::Core => selectable!("involvedObject", "reportingComponent"),
            Self::Structured => selectable!("regarding", "reportingController"),
        }
    }
}

fn first<'a, const N: usize>(event: &'a Value, paths: [&str; N]) -> &'a Value {
    paths.into_iter().map(|path| event.at(path)).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

fn first_seen(event: &Value, now: Timestamp) -> Value {
    age(first(event, ["firstTimestamp", "eventTime"]), now).into()
}

fn last_seen(event: &Value, now: Timestamp) -> Value {
    age(first(event, ["series.lastObservedTime", "lastTimestamp", "firstTimestamp", "eventTime"]), now).into()
}

fn subject(reference: &Value) -> String {
    let kind = reference["kind"].text().to_lowercase();
    reference["name"].as_str().map_or_else(|| kind.clone(), |name| format!("{kind}/{name}"))
}

fn source(event: &Value) -> String {
    let component = first(event, ["source.component", "reportingComponent"]).text();
    match first(event, ["source.host", "reportingInstance"]).text() {
        "" => component.into(),
        instance => format!("{component}, {instance}"),
    }
}
