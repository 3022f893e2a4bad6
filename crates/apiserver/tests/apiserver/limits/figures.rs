//! The figures in docs/limits.md are the ones that apply.

use coracle_apiserver::RequestLimits;
use coracle_transport::ConnectionLimits;
use http::Method;
use serde_json::{Value, json};

use crate::support::*;

/// The first number in the second cell of the row that starts with `what`, in bytes if it is a size.
fn documented(what: &str) -> usize {
    let page = include_str!("../../../../../docs/limits.md");
    let row = page.lines().find(|line| line.starts_with(&format!("| {what}"))).unwrap_or_else(|| panic!("no {what}"));
    let mut words = row.split('|').nth(2).unwrap().split_whitespace();
    let number: usize = words.next().unwrap().replace(',', "").parse().unwrap();
    match words.next().map(|unit| unit.trim_end_matches(',')) {
        Some("KiB") => number << 10,
        Some("MiB") => number << 20,
        _ => number,
    }
}

#[test]
fn the_defaults_are_as_documented() {
    let (requests, connections) = (RequestLimits::default(), ConnectionLimits::default());
    for (what, actual) in [
        ("Reads", requests.reads),
        ("Writes", requests.writes),
        ("Watches", requests.watches),
        ("Gets, updates and patches of Leases", requests.leases),
        ("Health", requests.health_checks),
        ("Waiting for a slot", requests.queued),
        ("The wait", requests.queue_timeout.as_secs() as usize),
        ("Bodies", requests.body_bytes),
        ("Sending a body", requests.body_timeout.as_secs() as usize),
        ("Connections", connections.connections),
        ("Spare connections", connections.spare_connections),
        ("Requests on one", connections.streams as usize),
        ("The URL and headers", connections.header_bytes as usize),
        ("The TLS handshake", connections.handshake_timeout.as_secs() as usize),
        ("Sending headers", connections.header_timeout.as_secs() as usize),
        ("Idling", connections.idle_timeout.as_secs() as usize),
        ("Not reading", connections.stall_timeout.as_secs() as usize),
        ("Silence", connections.ping_interval.as_secs() as usize),
    ] {
        assert_eq!(documented(what), actual, "{what}");
    }
}

#[tokio::test]
async fn bodies_and_selectors_may_reach_their_limits_and_not_pass_them() {
    let api = Api::start().await;
    let post = |media_type, body: String| api.request(Method::POST, CONFIG_MAPS).dry_run().body(media_type, body);
    for (extra, too_large, malformed) in [(0, 201, 201), (1, 413, 400)] {
        let object = named("a").to_string();
        let padding = " ".repeat(documented("A body") + extra - object.len());
        assert_eq!(post("application/json", object + &padding).await.code, too_large);

        let lists = documented("Nesting") + extra - 1;
        let nested = format!("{}{}", "[".repeat(lists), "]".repeat(lists));
        let json = format!(r#"{{"metadata": {{"name": "a"}}, "x": {nested}}}"#);
        assert_eq!(post("application/json", json).await.code, malformed);
        assert_eq!(post("application/yaml", format!("metadata: {{name: a}}\nx: {nested}")).await.code, malformed);

        let selector = vec!["metadata.name!=a"; documented("Requirements") + extra].join(",");
        for kind in ["labelSelector", "fieldSelector"] {
            assert_eq!(api.get(CONFIG_MAPS).query(kind, &selector).await.code, [200, 400][extra]);
        }
    }
    let doublings = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let bomb = format!("metadata: {{name: a}}\na0: &a0 x\n{}", String::from_iter(doublings));
    post("application/yaml", bomb).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn a_json_patch_may_do_only_so_much() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a")).await;
    let patch = async |value: Value, step: Value, times: usize| {
        let steps = [json!({"op": "add", "path": "/x", "value": value})].into_iter().chain(vec![step; times]);
        api.patch_as(JSON_PATCH, config_map("a"), steps.collect()).await.code
    };
    let (test, most) = (json!({"op": "test", "path": "/x", "value": 1}), documented("Operations"));
    assert_eq!([patch(json!(1), test.clone(), most - 1).await, patch(json!(1), test, most).await], [200, 413]);

    let (copy, third) =
        (json!({"op": "copy", "from": "/x", "path": "/y"}), json!("a".repeat(documented("Copied") / 3 - 2)));
    assert_eq!([patch(third.clone(), copy.clone(), 3).await, patch(third, copy, 4).await], [200, 422]);

    let (turn, list) = (json!({"op": "move", "from": "/x/0", "path": "/x/-"}), json!(vec![0; 50_000]));
    let most = documented("List items shifted") / 50_000;
    assert_eq!([patch(list.clone(), turn.clone(), most).await, patch(list, turn, most + 1).await], [200, 413]);
}
