use coracle_schema::Quantity;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn canonical_forms() {
    let cases = "0.1=100m 1000m=1 1000=1k 1500=1500 1.5Gi=1536Mi 1024Mi=1Gi 0.5Ki=512 1.0001Ki=1024102400u 0Gi=0 \
                 12e6=12e6 1e4=10e3 1E=1E 100e-2=1 0.0000000001=1n -1.5=-1500m +2k=2k 9Ei=9223372036854775807 .5=500m";
    for (sent, returned) in cases.split(' ').filter_map(|case| case.split_once('=')) {
        assert_eq!(quantity(sent).to_string(), returned, "{sent}");
    }
}

#[test]
fn order_is_by_value() {
    let rising = ["-1Ki", "-1k", "-1n", "0", "999m", "1", "1k", "1Ki", "1e30"].map(quantity);
    assert!(rising.is_sorted_by(|a, b| a < b));
    assert_eq!(quantity("1Ki"), quantity("1024"));
    assert_eq!(quantity("1500u").rounded_up(-3).to_string(), "2m");
}

#[test]
fn malformed_and_enormous_amounts_are_refused() {
    for text in ["", "1K", "1 Gi", "1.2.3", "1e", "--1", "1e99999999999", "1e-2147483648", "é", &"9".repeat(200)] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn what_is_printed_at_the_limits_can_be_read() {
    for text in ["9e999999".into(), "0.01e1000000".into(), format!("{}.5", "9".repeat(127))] {
        assert_eq!(quantity(&quantity(&text).to_string()), quantity(&text), "{text}");
    }
    assert_eq!((quantity("5Ei") + quantity("5Ei")).to_string(), "11529215046068469760");
    let refusal = "39139000e999999".parse::<Quantity>().unwrap_err();
    assert_eq!(refusal.to_string(), "a quantity must be less than 1e1000000");
}

#[test]
fn sums_are_exact() {
    for (a, b, sum) in
        [("1Gi", "512Mi", "1536Mi"), ("0", "1Ki", "1Ki"), ("100m", "-1", "-900m"), ("1n", "1", "1000000001n")]
    {
        assert_eq!((quantity(a) + quantity(b)).to_string(), sum);
    }
    assert_eq!(
        ["0", "1n", "-1.5", "1Ki", "1e99"].map(|text| quantity(text).as_millis()),
        [0, 1, -1500, 1_024_000, i128::MAX]
    );
}
