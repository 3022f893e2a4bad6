//! A CEL expression. It ends within its budget, gives the type that was promised, and means the same when nested.

#![no_main]

use std::sync::LazyLock;

use coracle_fuzz::mutator;
use coracle_schema::cel::{Budget, Environment, Error, Program, Type, Value};
use fastrand::Rng;
use libfuzzer_sys::fuzz_target;
use serde_json::{Value as Json, json};

const BUDGET: usize = 20_000;

static DECLARED: LazyLock<Type> = LazyLock::new(|| {
    let (text, int) = (json!({"type": "string"}), json!({"type": "integer"}));
    let port = json!({"type": "object", "properties": {"name": text, "port": int}});
    let schema = json!({"type": "object", "properties": {
        "text": text, "absent": text, "count": int, "ratio": {"type": "number"},
        "share": {"x-kubernetes-int-or-string": true}, "at": {"type": "string", "format": "date-time"},
        "set": {"type": "array", "items": text, "maxItems": 9, "x-kubernetes-list-type": "set"},
        "labels": {"type": "object", "additionalProperties": text},
        "ports": {"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    }});
    Type::of_schema(&schema, false).unwrap()
});

static OBJECT: LazyLock<Json> = LazyLock::new(|| {
    json!({
        "text": "añb€", "count": i64::MIN, "ratio": 1.5, "share": "50%", "at": "2024-02-29T23:59:59Z", "set": ["a", "b"],
        "labels": {"app": "web"}, "ports": [{"name": "a", "port": 1}, {"name": "b"}],
    })
});

fuzz_target!(|input: &[u8]| {
    let Ok(source) = str::from_utf8(input) else { return };
    let program = match compile(source) {
        Ok(program) => program,
        Err(mistake) => return assert!(mistake.len() <= (16 << 10) + 8 * source.len(), "a huge message"),
    };
    let outcome = run(&program);
    if let Ok((truth, text)) = &outcome {
        assert!(*program.result() != Type::BOOL || truth.is_some(), "it is no bool");
        assert!(*program.result() != Type::STRING || text.is_some(), "it is no string");
        assert!(text.as_ref().is_none_or(|text| text.len() <= 1000 * BUDGET), "its size was not paid for");
    }
    // Nesting may pass a limit, and costs a little more.
    let Ok(nested) = compile(&format!("[0].map(_, {source}\n)[0]")) else { return };
    match (outcome, run(&nested)) {
        (Err(Error::OutOfBudget), _) | (_, Err(Error::OutOfBudget)) => {}
        (outcome, nested) => assert_eq!(outcome, nested),
    }
});

fn compile(source: &str) -> Result<Program, String> {
    let environment = Environment::default().with("self", DECLARED.clone()).with("object", Type::DYN);
    Program::compile(source, &environment.with("authorizer", Type::AUTHORIZER))
}

fn run(program: &Program) -> Result<(Option<bool>, Option<String>), Error> {
    let mut budget = Budget::of(BUDGET);
    let typed = Value::typed(&OBJECT, &DECLARED, &mut budget)?;
    let bindings = [("self", typed), ("object", Value::untyped(&OBJECT)), ("authorizer", Value::authorizer())];
    program.evaluate(&bindings, &mut budget).map(|value| (value.as_bool(), value.as_str().map(Into::into)))
}

mutator!(|input, rng| if rng.bool() { swap_term(str::from_utf8(input).ok()?, rng) } else { None });

/// Puts a word of the dictionary, or another part of the expression, in the place of one name or literal.
fn swap_term(source: &str, rng: &mut Rng) -> Option<Vec<u8>> {
    let terms = source.split(|c| " ()[]{},:".contains(c)).flat_map(|path| [path].into_iter().chain(path.split('.')));
    let terms: Vec<_> = terms.filter(|term| !term.is_empty()).collect();
    let words: Vec<_> = include_str!("../inputs/cel.words").split_whitespace().collect();
    let pool = if rng.u8(..4) == 0 { &terms } else { &words };
    let (old, new) = (rng.choice(&terms)?, rng.choice(pool)?);
    let (start, _) = rng.choice(source.match_indices(old).collect::<Vec<_>>())?;
    Some([&source[..start], new, &source[start + old.len()..]].concat().into())
}
