//! Two selectors and some labels, parted by `;`.

#![no_main]

use coracle_schema::selector::{FieldSelector, LabelSelector};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let mut parts = input.split(';');
    let [first, second] = [(); 2].map(|()| parts.next().unwrap_or_default());
    let labels: Vec<_> = parts.filter_map(|label| label.split_once('=')).collect();
    check_labels(first, second, &labels);
    check_fields(first);
});

fn check_labels(first: &str, second: &str, labels: &[(&str, &str)]) {
    let label = |key: &str| labels.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
    let selects = |text: &str| text.parse::<LabelSelector>().ok().map(|selector| selector.matches(label));
    let Ok(selector) = first.parse::<LabelSelector>() else { return };
    let selected = selector.matches(label);
    assert_eq!(selector.is_empty(), first.trim_ascii().is_empty());
    assert_eq!(selects(&first.replace(',', " , ").replace('(', " ( ")), Some(selected), "spaces count");
    if selector.is_empty() {
        return assert!(selected);
    }
    if let Some(also) = selects(second).filter(|_| !second.trim_ascii().is_empty()) {
        assert_eq!(selects(&format!("{first},{second}")), Some(selected && also), "a comma is not `and`");
    }
    if let Some((key, value)) = first.split_once("!=").filter(|_| !first.contains(',')) {
        assert_eq!(selects(&format!("{key} = {value}")), Some(!selected));
        assert_eq!(selects(&format!("{key} in ({value})")), Some(!selected));
        assert_eq!(selects(&format!("{key} notin ({value})")), Some(selected));
    }
}

/// Terms that are written out, with their values escaped, are read as they were.
fn check_fields(text: &str) {
    let terms = |text: &str| {
        let selector = text.parse::<FieldSelector>().ok()?;
        Some(Vec::from_iter(selector.terms().iter().map(|term| (term.field.clone(), term.equal, term.value.clone()))))
    };
    let Some(read) = terms(text) else { return };
    let written = read.iter().map(|(field, equal, value)| {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        format!("{field}{}{value}", if *equal { "==" } else { "!=" })
    });
    assert_eq!(terms(&written.collect::<Vec<_>>().join(",")), Some(read));
}
