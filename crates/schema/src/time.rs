//! Timestamps as the API writes them: RFC 3339 in UTC.

use jiff::Timestamp;
use serde_json::Value;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Go's zero time, the first instant of year 1, which the API writes as `null`.
const GO_ZERO_NANOS: i128 = -62_135_596_800 * NANOS_PER_SECOND;
/// An offset can put a time before year 0, which RFC 3339 cannot write in UTC.
const EARLIEST: Timestamp = Timestamp::constant(-62_167_219_200, 0);

/// Writes a time to the second.
pub fn format(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Reads an RFC 3339 time.
pub fn parse(text: &str) -> Option<Timestamp> {
    // jiff also reads ISO 8601's shorter forms and zone names; Go does not.
    let bytes = text.as_bytes();
    let zoned = text.ends_with('Z') || matches!(bytes, [.., b'+' | b'-', _, _, b':', _, _]);
    (bytes.get(10) == Some(&b'T') && bytes.get(16) == Some(&b':') && zoned).then(|| text.parse().ok())?
}

pub(crate) fn to_value(time: Timestamp, micro: bool) -> Value {
    let precision = if micro { 1_000 } else { NANOS_PER_SECOND };
    match micro {
        _ if (0..precision).contains(&(time.as_nanosecond() - GO_ZERO_NANOS)) => Value::Null,
        true => format!("{time:.6}").into(),
        false => format(time).into(),
    }
}

pub(crate) fn canonical(text: &str, micro: bool) -> Result<Value, String> {
    let has_micros =
        || text.split_once('.').is_some_and(|(_, rest)| rest.find(|c: char| !c.is_ascii_digit()) == Some(6));
    match parse(text).filter(|time| *time >= EARLIEST) {
        Some(time) if !micro || has_micros() => Ok(to_value(time, micro)),
        _ if micro => Err(format!("cannot parse {text:?} as a time like \"2006-01-02T15:04:05.000000Z\"")),
        _ => Err(format!("cannot parse {text:?} as a time like \"2006-01-02T15:04:05Z\"")),
    }
}
