//! The language, by expressions that must be true, fail or not compile.

use serde_json::{Value as Json, json};

use super::{Budget, Environment, Error, Program, Type, Value};

fn schema() -> Json {
    let (text, int) = (json!({"type": "string"}), json!({"type": "integer"}));
    let formatted = |format: &str| json!({"type": "string", "format": format});
    let entry = json!({"type": "object", "properties": {"name": text, "port": int}});
    let keyed = json!({
        "type": "array", "items": entry, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
    });
    json!({"type": "object", "properties": {
        "text": text, "long": text, "absent": text, "void": text, "ratio": {"type": "number"},
        "share": {"x-kubernetes-int-or-string": true}, "untyped": {"x-kubernetes-preserve-unknown-fields": true},
        "wait": formatted("duration"), "day": formatted("date"), "at": formatted("date-time"), "raw": formatted("byte"),
        "a-b.c/d__e": int, "namespace": int, "my_field": int,
        "set": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "many": {"type": "array", "items": int, "maxItems": 2000},
        "labels": {"type": "object", "additionalProperties": text},
        "ports": {"type": "array", "items": keyed},
    }})
}

fn compile(source: &str) -> Result<(Program, Type), String> {
    let declared = Type::of_schema(&schema(), false).unwrap();
    Ok((Program::compile(source, &Environment::default().with("self", declared.clone()))?, declared))
}

fn run(source: &str) -> Result<Option<bool>, Error> {
    let (a, b) = (json!({"name": "a", "port": 1}), json!({"name": "b", "port": 2}));
    let object = json!({
        "text": "héllo", "long": "a".repeat(100_000), "void": null, "ratio": 2, "share": "50%", "untyped": 1,
        "wait": "1 day 2h", "day": "2020-01-02", "at": "2020-01-02T03:00:00+03:00", "raw": "aGk=",
        "a-b.c/d__e": 1, "namespace": 2, "my_field": 3, "set": ["a", "b"], "many": Vec::from_iter(0..2000),
        "labels": {"app": "web"}, "ports": [[a, b], [b, a], [{"name": "a", "port": 9}]],
    });
    let (program, declared) = compile(source).unwrap_or_else(|mistake| panic!("{mistake}"));
    let mut budget = Budget::default();
    let bindings = [("self", Value::typed(&object, &declared, &mut budget)?)];
    program.evaluate(&bindings, &mut budget).map(|result| result.as_bool())
}

#[track_caller]
fn hold(sources: &str) {
    for source in sources.trim().lines() {
        assert_eq!(run(source), Ok(Some(true)), "{source}");
    }
}

#[track_caller]
fn refused(source: &str, mistake: &str) {
    let found = compile(source).err().unwrap_or_default();
    assert!(found.contains(mistake), "{source:.80}: {found:.200}");
}

#[test]
fn literals_operators_and_conversions() {
    hold(
        r#"
        1 + 2 * 3 - 8 / 2 % 3 == 6 && -7 / 2 == -3 && -9223372036854775808 < 0 && 0xFFu == 255u && .5 + 1e1 == 10.5
        1 < 1.5 && 2u > 1 && dyn(1) == 1.0 && dyn(1) != dyn('1') && 0.0 / 0.0 != 0.0 / 0.0
        '\x41\101\u00e9' + r'\n' + '''a'b''' == "AAé\\na'b" && b'\xff' == b'\377' && size('é') + size(b'é') == 3
        {1: 'a'}[dyn(1u)] == 'a' && 'a' in {'a': 1} && !(3 in [1, 2,]) && [1] + [2] == [1, 2] // a comment
        (1 / 0 == 1 || true) && !(1 / 0 == 1 && false) && (true ? 1 : 1 / 0) == 1
        int('12') + int(-1.9) == 11 && string(1e6) == '1e+06' && string(1.5) == '1.5' && bool('T') && double(2) == 2.0
        type(1) == int && type(type(1)) == type && type(duration('1s')) == google.protobuf.Duration
    "#,
    );
}

#[test]
fn macros_and_optionals() {
    hold(
        "
        ![0, 1].all(x, 1 / x > 5) && [0, 1].exists(x, 1 / x > 0) && [1, 2].exists_one(x, x > 1)
        [1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 2].filter(x, x > 1) == [2] && [[1]].all(x, x.all(x, x == 1))
        [5, 6].all(i, v, v == i + 5) && self.labels.existsOne(k, v, v == 'web')
        [5, 6].transformList(i, v, i > 0, v) == [6] && [5].transformMap(i, v, v + 1) == {0: 6}
        self.labels.transformMapEntry(k, v, {v: k}) == {'web': 'app'}
        self.?absent.orValue('x') == 'x' && self.labels[?'no'].or(self.labels.?app).value() == 'web'
        [?self.?absent, ?self.?text] == ['héllo'] && {?'a': self.?absent} == {} && self.?labels.app.hasValue()
        self.?text.optMap(t, t.size()) == optional.of(5) && !optional.ofNonZeroValue('').hasValue()
        [1, 2].last().value() == 2 && [optional.of(1), optional.none()].unwrapOpt() == [1]
    ",
    );
}

#[test]
fn values_follow_their_schema() {
    hold(
        "
        has(self.text) && !has(self.absent) && !has(self.void) && type(self.ratio) == double && self.share == '50%'
        self.wait == duration('26h') && self.day == self.at && self.raw == b'hi'
        self.a__dash__b__dot__c__slash__d__underscores__e == 1 && self.__namespace__ == self.namespace
        self.my_field == 3
        self.set == ['b', 'a'] && ['b', 'a'] != self.set && size(self.set + ['a', 'c']) == 3
        self.ports[0] == self.ports[1] && (self.ports[0] + self.ports[2]).map(p, p.port) == [9, 2]
    ",
    );
}

#[test]
fn strings_and_patterns() {
    hold(
        r#"
        self.text.charAt(1) == 'é' && self.text.substring(1, 3) == 'él' && self.text.upperAscii() == 'HéLLO'
        self.text.indexOf('l', 3) == 3 && self.text.lastIndexOf('l', 2) == 2 && 'ab'.lastIndexOf('a', 2) == -1
        'aaa'.replace('a', 'b', 2) == 'bba' && 'a,b,c'.split(',', 2).join('|') == 'a|b,c'
        'abc'.split('', 2) == ['a', 'bc']
        '%s %d%% %x %.2f %s'.format(['a', 1, 255, 1234.5, [1, 'b']]) == 'a 1% ff 1,234.50 [1, "b"]'
        strings.quote('a"\n') == r'"a\"\n"' && ' a '.trim() == 'a'
        !'٣'.matches(r'\d') && 'a{'.matches('a{') && 'a-'.matches(r'^[\w-.]+$') && '&'.matches('[a&&b]')
        'é'.matches(r'\pL')
        'a12b3'.findAll('[0-9]+') == ['12', '3'] && 'a1'.find('[0-9' + ']') == '1'
    "#,
    );
}

#[test]
fn libraries_of_kubernetes() {
    hold(
        "
        [1, 2, 2].isSorted() && [1, 2].sum() == 3 && [1.0].filter(x, false).sum() + 1.0 == 1.0 && [1, 3].max() == 3
        sets.contains([1, 2], [2]) && sets.equivalent([1, 1, 2], [2, 1]) && !sets.intersects([1], [2])
        [url('s://u@[::1]:80/a b?k=1#f')].all(u, u.getHostname() + u.getPort() + u.getEscapedPath() == '::180/a%20b')
        url('/?k=1&k=a+b').getQuery() == {'k': ['1', 'a b']} && !['a', 'http://a:b', 'http://a#b'].exists(u, isURL(u))
        ip('fe80::1').isLinkLocalUnicast() && !isIP('::ffff:1.2.3.4') && !ip.isCanonical('2001:DB8::1')
        cidr('10.0.0.5/8').containsIP('10.1.1.1') && string(cidr('10.0.0.5/8').masked()) == '10.0.0.0/8'
        quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1Ki').add(1).asInteger() == 1025
        sign(quantity('-1m')) == -1
        quantity('1.5k').isInteger() && !quantity('1.5Gi').isInteger() && quantity('250m').asApproximateFloat() == 0.25
        semver('1.0.0-2').isLessThan(semver('1.0.0-10')) && semver('v1.02', true).minor() == 2 && !isSemver('1.2')
        format.dns1123Label().validate('a_').hasValue()
        !format.named('dns1123LabelPrefix').value().validate('a-').hasValue()
        self.at.getHours('America/New_York') == 19 && self.at.getDayOfWeek() == 4
        duration('-1.5h').getMinutes() == -90
        string(self.at + duration('1.5s')) == '2020-01-02T00:00:01.5Z' && self.at - timestamp(0) > duration('1h')
    ",
    );
}

#[test]
fn failures_are_errors() {
    for (source, message) in [
        ("9223372036854775807 + 1", "integer overflow"),
        ("1u - 2u", "unsigned integer overflow"),
        ("1 % 0", "modulus by zero"),
        ("self.absent", "no such key: absent"),
        ("dyn(self).untyped", "no such key: untyped"),
        ("[1][-1]", "index out of bounds: -1"),
        ("self.share > 1", "no such overload"),
        ("'a'.substring(2)", "index out of range: 2"),
        ("self.?absent.value()", "optional.none() dereference"),
        ("timestamp('9999-12-31T23:59:59Z') + duration('1s')", "timestamp overflow"),
        ("[1, 1].transformMapEntry(i, v, {v: i})", "insert failed: key 1 already exists"),
    ] {
        assert_eq!(run(source), Err(Error::new(message)), "{source}");
    }
}

#[test]
fn mistakes_do_not_compile() {
    refused("self.nope > 1", "ERROR: <input>:1:5: undefined field 'nope'\n | self.nope > 1\n | ....^");
    refused("self.untyped", "undefined field 'untyped'");
    refused("[2, 1].sort()", "undeclared reference to 'sort'");
    refused("self.ratio == 2", "found no matching overload for '_==_' applied to '(double, int)'");
    refused("self.text == null", "applied to '(string, null)'");
    refused("[1, 'a']", "expected type 'int' but found 'string'");
    refused("self.text.all(x, true)", "cannot be range of a comprehension");
    refused("has(self)", "invalid argument to has() macro");
    refused("'a'.matches('(?=a)')", "invalid matches argument");
    refused("duration('1d')", "invalid duration argument");
    refused("'%d %d'.format([1])", "index 1 out of range");
    refused("9223372036854775808", "invalid int literal");
    refused("1 +\n", "<input>:2:1: Syntax error");
}

#[test]
fn size_and_nesting_are_limited() {
    let nested = |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    for (open, close) in [("(", ")"), ("[", "]"), ("dyn(", ")"), ("", "+1"), ("", ".a"), ("true?1:", ""), ("{1:", "}")]
    {
        refused(&nested(open, close, 10_000), "recursion limit exceeded");
    }
    refused(&[r"''.matches(r'\pL{1000}')"; 3].join("&&"), "the patterns are too costly");
    refused(&nested(" ", "", 100_000), "size exceeds limit");
    hold(&format!("{} == 1 && {}true", nested("dyn(", ")", 240), "true && ".repeat(10_000)));
    let wrapped = format!("[1]{}", format!(".map(x, {})", nested("[", "]", 100).replace('1', "x")).repeat(100));
    assert_eq!(run(&wrapped), Err(Error::new("values may nest only 120 deep")));
}

#[test]
fn the_budget_cuts_off_every_kind_of_work() {
    let doubled = |start: &str, step: &str| format!("[{start}]{}", format!(".map(x, {step})").repeat(60));
    for source in [
        "self.many.all(a, self.many.all(b, true)) || true".into(),
        "self.long.matches('.{1000}b')".into(),
        "self.long.replace('a', self.long)".into(),
        "self.many.map(a, self.long).join()".into(),
        doubled("'ab'", "x + x"),
        doubled("[1]", "x + x"),
        format!("{0} == {0}", doubled("1", "[x, x]")),
        format!("'%s'.format([{}])", doubled("1", "{1: x, 2: x}")),
    ] {
        assert_eq!(run(&source), Err(Error::TooCostly), "{source}");
    }
    let (program, _) = compile("[1, 2, 3].all(x, x > 0)").unwrap();
    assert_eq!(program.evaluate(&[], &mut Budget::of(5)).err(), Some(Error::OutOfBudget));
}

#[test]
fn the_estimate_follows_the_schema() {
    let cost = |source| compile(source).unwrap().0.estimated_cost();
    assert_eq!(cost("self.many.all(x, x > 0)"), 10_003);
    assert!(cost("self.set.all(x, x.contains('a'))") > 100_000_000);
    assert!(cost("self.set.all(x, isURL(x))") < 10_000_000);
    assert!(cost("self.text.split('/', 2).all(x, x != '')") < 1_000_000);
}

#[test]
fn no_mixture_of_tokens_panics() {
    let operands = r#"self.text self.share self.labels self.set self.at self.wait 0 -1 9223372036854775807
        -9223372036854775808 1u 1e308 'é' '' '%.9e%' '[\\' '+1:é' '9Ei' '1.e-9' b'\xff' null [] [1] {}
        quantity('9e99') cidr('::/0') url('/%41')"#;
    let forms = "A+B A-B A*B A/B A%B A<B A==B A[B] A[?B] -A A.charAt(B) A.indexOf(B,C) A.lastIndexOf(B,C)
        A.substring(B,C) A.split(B,C) A.replace(B,C) A.format([B]) A.findAll(B,C) A.getHours(B) A.add(B)
        A.containsIP(B) A.sum() A.asInteger() A.map(x,B) int(A) uint(A) string(A) duration(A) timestamp(A)
        quantity(A) url(A) semver(A,true) {A:B}";
    let [operands, forms] = [operands, forms].map(|all| Vec::from_iter(all.split_whitespace()));
    let object =
        json!({"text": "héllo", "share": 1, "labels": {}, "set": ["a"], "at": "0001-01-01T00:00:00Z", "wait": "1"});
    let declared = Type::of_schema(&schema(), false).unwrap();
    let environment = Environment::default().with("self", declared.clone());
    let (mut random, mut evaluated) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..30_000 {
        let mut source = random.choice(&forms).unwrap().to_string();
        for hole in ["A", "B", "C"] {
            source = source.replace(hole, &format!("dyn({})", random.choice(&operands).unwrap()));
        }
        if random.u8(..8) == 0 {
            source.remove(source.floor_char_boundary(random.usize(..source.len())));
        }
        if let Ok(program) = Program::compile(&source, &environment) {
            let mut budget = Budget::default();
            let bindings = [("self", Value::typed(&object, &declared, &mut budget).unwrap())];
            evaluated += usize::from(program.evaluate(&bindings, &mut budget).is_ok());
        }
    }
    assert!(evaluated > 2000, "{evaluated}");
}
