//! The columns of `kubectl get`.

use coracle_schema::time;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::object::{Json, Object};

#[derive(Clone, Copy)]
pub(crate) struct Column {
    name: &'static str,
    data_type: &'static str,
    format: &'static str,
    /// 1 for the columns of `-o wide`.
    priority: u8,
    cell: fn(&Value, Timestamp) -> Value,
}

pub(crate) const NAME: Column = Column { format: "name", ..Column::text("Name", |object, _| object.name().into()) };
pub(crate) const AGE: Column = Column::text("Age", |object, now| age(&object.meta()["creationTimestamp"], now).into());
pub(crate) const CREATED_AT: Column =
    Column::text("Created At", |object, _| object.meta()["creationTimestamp"].clone()).typed("date");

impl Column {
    pub(crate) const fn text(name: &'static str, cell: fn(&Value, Timestamp) -> Value) -> Self {
        Self { name, data_type: "string", format: "", priority: 0, cell }
    }

    pub(crate) const fn typed(self, data_type: &'static str) -> Self {
        Self { data_type, ..self }
    }

    pub(crate) const fn showing(self, cell: fn(&Value, Timestamp) -> Value) -> Self {
        Self { cell, ..self }
    }

    pub(crate) const fn wide(self) -> Self {
        Self { priority: 1, ..self }
    }

    pub(crate) fn definition(&self) -> Value {
        json!({"name": self.name, "type": self.data_type, "format": self.format, "description": "", "priority": self.priority})
    }

    pub(crate) fn cell(&self, object: &Value, now: Timestamp) -> Value {
        (self.cell)(object, now)
    }
}

/// The layout of a table.
pub(crate) trait Columns {
    fn definitions(&self) -> Value;
    fn cells(&self, object: &Value, now: Timestamp) -> Value;
}

impl Columns for &[Column] {
    fn definitions(&self) -> Value {
        self.iter().map(Column::definition).collect()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Value {
        self.iter().map(|column| column.cell(object, now)).collect()
    }
}

pub(crate) fn or_none(text: &str) -> Value {
    if text.is_empty() { "<none>" } else { text }.into()
}

/// How long ago `since` was, to two or three figures.
pub(crate) fn age(since: &Value, now: Timestamp) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;
    const YEAR: i64 = 365 * DAY;
    let Some(since) = time::parse(since.text()) else { return "<unknown>".into() };
    let seconds = now.duration_since(since).as_secs();
    let one = |unit: i64, name: char| format!("{}{name}", seconds / unit);
    let two = |unit: i64, name: char, smaller: i64, smaller_name: char| match seconds % unit / smaller {
        0 => one(unit, name),
        rest => format!("{}{rest}{smaller_name}", one(unit, name)),
    };
    match seconds {
        ..-1 => "<invalid>".into(),
        -1 => "0s".into(),
        _ if seconds < 2 * MINUTE => one(1, 's'),
        _ if seconds < 10 * MINUTE => two(MINUTE, 'm', 1, 's'),
        _ if seconds < 3 * HOUR => one(MINUTE, 'm'),
        _ if seconds < 8 * HOUR => two(HOUR, 'h', MINUTE, 'm'),
        _ if seconds < 2 * DAY => one(HOUR, 'h'),
        _ if seconds < 8 * DAY => two(DAY, 'd', HOUR, 'h'),
        _ if seconds < 2 * YEAR => one(DAY, 'd'),
        _ if seconds < 8 * YEAR => two(YEAR, 'y', DAY, 'd'),
        _ => one(YEAR, 'y'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_lose_detail_as_they_grow() {
        let ages = [-5, 119, 125, 600, 11_000, 30_000, 180_000, 700_000, 64_000_000]
            .map(|seconds| age(&"1970-01-01T00:00:00Z".into(), Timestamp::from_second(seconds).unwrap()));
        assert_eq!(ages, ["<invalid>", "119s", "2m5s", "10m", "3h3m", "8h", "2d2h", "8d", "2y10d"]);
    }
}
