//! Text files as editors save them, and text that is safe to print.

use std::borrow::Cow;

use crate::DecodeError;

/// Decodes UTF-8 or UTF-16 of either byte order, with or without a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, ..] => Err(DecodeError::new("the text looks like UTF-32; save it as UTF-8")),
        [0xFF, 0xFE, rest @ ..] | rest @ [_, 0, ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] | rest @ [0, _, ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            let line = 1 + rest[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
            DecodeError::new(format!("line {line} is neither UTF-8 nor UTF-16; save the file as UTF-8"))
        }),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, DecodeError> {
    let (pairs, odd) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    let text = text.ok().filter(|_| odd.is_empty());
    text.map(Cow::Owned).ok_or_else(|| DecodeError::new("the text starts as UTF-16 but is damaged; save it as UTF-8"))
}

/// Escapes control characters, so that text cannot start a new line or steer a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}
