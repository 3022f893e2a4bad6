use coracle_schema::selector::{FieldSelector, LabelSelector};

#[test]
fn label_selectors_match() {
    let labels = [("tier", "web"), ("n", "5"), ("blank", ""), ("in", "in")];
    let selects = |text: &str| {
        let selector: LabelSelector = text.parse().unwrap();
        selector.matches(|key| labels.iter().find(|label| label.0 == key).map(|label| label.1))
    };
    for text in
        ["", " tier == web ", "x!=y", "x notin (y)", "!x,tier", "n>4,n<6", "blank=", "blank in (a,)", "in in (in)"]
    {
        assert!(selects(text), "{text}");
    }
    for text in ["tier!=web", "x", "!tier", "tier in ()", "n>5", "tier>1", "x="] {
        assert!(!selects(text), "{text}");
    }
    for text in ["a in b", "a=b,", ",", "!a=b", "a b", "a in (b", "a>b", "a=b=c", "-a", "a=-", "é"] {
        assert!(text.parse::<LabelSelector>().is_err(), "{text}");
    }
}

#[test]
fn field_selectors_unescape_their_values() {
    let selector: FieldSelector = r"a=x\,y\=\\,b!=,c==d".parse().unwrap();
    let terms: Vec<_> = selector.terms().iter().map(|term| (&*term.field, &*term.value, term.equal)).collect();
    assert_eq!(terms, [("a", r"x,y=\", true), ("b", "", false), ("c", "d", true)]);
    for text in ["a", "a=b=c", r"a=\x"] {
        assert!(text.parse::<FieldSelector>().is_err(), "{text}");
    }
}
