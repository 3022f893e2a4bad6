//! Values as Go prints them, where clients see the text.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// Go also escapes what is special in HTML, and the two line ends that JavaScript does not allow in a string.
pub(super) fn json(value: &impl Serialize) -> String {
    const ESCAPED: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    let json = serde_json::to_string(value).unwrap_or_default();
    if !json.bytes().any(|byte| matches!(byte, b'<' | b'>' | b'&' | 0x80..)) {
        return json;
    }
    ESCAPED.into_iter().fold(json, |json, special| json.replace(special, &format!("\\u{:04x}", u32::from(special))))
}

/// The format `%v`.
pub(super) struct Plain<'a>(pub(super) &'a Value);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = |index| if index == 0 { "" } else { " " };
        match self.0 {
            Value::Null => f.write_str("<nil>"),
            Value::String(text) => f.write_str(text),
            Value::Array(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{}", gap(index), Plain(item)))?;
                f.write_str("]")
            }
            Value::Object(entries) => {
                f.write_str("map[")?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{key}:{}", gap(index), Plain(value))?;
                }
                f.write_str("]")
            }
            scalar => scalar.fmt(f),
        }
    }
}
