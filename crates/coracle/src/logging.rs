//! The format of messages: one line for each, whatever a user has put in it.

use std::{
    fmt::{self, Write},
    sync::OnceLock,
};

use clap::ValueEnum;
use serde_json::{Map, Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields, format::Writer},
    registry::LookupSpan,
};

use crate::advice;

static CHOSEN: OnceLock<LogFormat> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// For the whole process. Until then it is text.
    pub fn choose(self) {
        let _ = CHOSEN.set(self);
    }
}

pub fn is_json() -> bool {
    CHOSEN.get() == Some(&LogFormat::Json)
}

/// The failure that ends the process, without a line break.
pub fn json_failure(message: &str) -> String {
    json_line("error", "coracle", Map::from_iter([("msg".into(), message.into())]))
}

fn json_line(level: &str, target: &str, mut fields: Map<String, Value>) -> String {
    let time = format!("{:.6}", jiff::Timestamp::now());
    fields
        .extend([("time", &*time), ("level", level), ("target", target)].map(|(key, text)| (key.into(), text.into())));
    // JSON lets some control characters through, and a terminal would act on them.
    escaped(&Value::from(fields).to_string(), |character| format!("\\u{:04x}", u32::from(character)))
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    text.chars().fold(String::new(), |mut line, character| {
        if character.is_control() {
            line += &escape(character)
        } else {
            line.push(character)
        };
        line
    })
}

/// Writes JSON if that was chosen, and otherwise text in the given format.
pub struct Lines<Text>(pub Text);

impl<S, N, Text> FormatEvent<S, N> for Lines<Text>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    Text: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut text = String::new();
        let is_retry = event.metadata().target().starts_with("coracle_runtime");
        let advised = |message| if is_retry { advice::complete_retry(message) } else { message };
        if !is_json() {
            self.0.format_event(context, Writer::new(&mut text), event)?;
            let text = advised(text.trim_end().into());
            return writeln!(out, "{}", escaped(&text, |character| character.escape_default().to_string()));
        }
        let (mut fields, metadata) = (Fields::default(), event.metadata());
        event.record(&mut fields);
        if let Some(Value::String(message)) = fields.0.get_mut("msg") {
            *message = advised(std::mem::take(message));
        }
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(given) = span.extensions().get::<FormattedFields<N>>() {
                write!(text, "{}{{{given}}}", span.name())?;
            }
        }
        fields.0.extend((!text.is_empty()).then(|| ("span".into(), text.into())));
        writeln!(out, "{}", json_line(&metadata.level().as_str().to_lowercase(), metadata.target(), fields.0))
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(if field.name() == "message" { "msg" } else { field.name() }.into(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }
}
