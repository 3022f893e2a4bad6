use coracle_schema::yaml;
use serde_json::{Value, json};

fn values(bytes: &[u8]) -> Vec<Value> {
    yaml::documents(bytes).into_iter().map(|document| document.unwrap().value).collect()
}

#[test]
fn scalars_follow_yaml_1_1() {
    let text = "[yes, Off, y, 'no', 0755, 0o17, 0x1F, 1_000, 1.0, 1.5, 1e3, ~, 2024-01-02, 1:30, {on: 1, 80: 2}]";
    let expected = json!([
        true, false, true, "no", 493, 15, 31, 1000, 1, 1.5, 1000, null, "2024-01-02", "1:30", {"true": 1, "80": 2}
    ]);
    assert_eq!(values(text.as_bytes()), [expected]);
}

/// kubectl reads these as the number 89 and the string "yEs"; docs/compatibility.md lists both.
#[test]
fn two_odd_spellings_differ_from_kubectl() {
    assert_eq!(values(b"[089, yEs]"), [json!(["089", true])]);
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let clean = "a: |\n  é\n  two\n---\nb: &x {c: 1}\nd: {<<: *x, e: 2}\n";
    let expected = [json!({"a": "é\ntwo\n"}), json!({"b": {"c": 1}, "d": {"c": 1, "e": 2}})];
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for variant in [
        clean.into(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        format!("# top\n---\n---\n# nothing\n---\n{clean}---\n...\n").into_bytes(),
        utf16(&format!("\u{feff}{clean}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
        utf16(clean, u16::to_le_bytes),
        format!("{}\n\t{}", expected[0], expected[1]).into_bytes(),
    ] {
        assert_eq!(values(&variant), expected, "{}", String::from_utf8_lossy(&variant));
    }
    assert!(yaml::parse(b"a: 1\nb: caf\xe9").unwrap_err().to_string().contains("line 2"));
}

#[test]
fn what_is_written_is_read_back() {
    let long = "word  ".repeat(60);
    let strings = [
        "yes", "n", "0755", "1e3", "1_000", "null", "", " a", "a: b", "a\nb", "a\n\n", " a\n", "\t\u{1b}", "<<", &long,
    ];
    let keyed: Value = strings.iter().map(|text| (*text, *text)).collect();
    let value = json!({"list": strings, "keyed": keyed, "empty": [{}, []], "numbers": [1, -1.5]});
    assert_eq!(yaml::parse(yaml::to_string(&value).as_bytes()).unwrap().value, value);
}

#[test]
fn aliases_cannot_multiply_a_small_document() {
    let mut text = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        text += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    assert!(yaml::parse(text.as_bytes()).is_err());
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    assert!(yaml::parse(wide.as_bytes()).is_err());
}

#[test]
fn a_large_bundle_is_read_whole() {
    assert_eq!(values("a: [1, 2, 3]\n---\n".repeat(3000).as_bytes()).len(), 3000);
}
