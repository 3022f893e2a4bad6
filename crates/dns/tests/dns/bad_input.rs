use std::time::Duration;

use coracle_cluster::testing::controls::{Fault, Requests};
use hickory_proto::{op::ResponseCode::*, rr::RecordType::*};
use tokio::io::AsyncWriteExt;

use crate::{
    harness::*,
    mock::{Mock, address},
};

#[tokio::test]
async fn a_malformed_query_gets_formerr() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let packet = |[questions, answers, additionals]: [u8; 3], parts: &[&[u8]]| {
        [&[0, 7, 1, 0, 0, questions, 0, answers, 0, 0, 0, additionals], &parts.concat()[..]].concat()
    };
    let (question, opt) = (b"\x01a\0\0\x01\0\x01", b"\0\0\x29\x10\0\0\0\0\0\0\0");
    let (udp, mut tcp) = (dns.udp().await, dns.tcp().await);
    for (fault, packet) in [
        ("no question", packet([0, 0, 0], &[])),
        ("two questions", packet([2, 0, 0], &[question, question])),
        ("a cut question", packet([1, 0, 0], &[&question[..5]])),
        ("a pointer to itself", packet([1, 0, 0], &[b"\xc0\x0c\0\x01\0\x01"])),
        ("a long label", packet([1, 0, 0], &[&[64; 65], question])),
        ("a long name", packet([1, 0, 0], &[&[63; 256], question])),
        ("a missing record", packet([1, 0, 1], &[question])),
        ("two OPTs", packet([1, 0, 2], &[question, opt, opt])),
        ("an OPT as an answer", packet([1, 1, 0], &[question, opt])),
        ("an OPT with a name", packet([1, 0, 1], &[question, b"\x01a", opt])),
    ] {
        tcp.0.write_all(&framed(&packet)).await.unwrap();
        for reply in [decode(&udp.exchange(&packet).await), tcp.receive().await.unwrap()] {
            assert_eq!((reply.id, reply.response_code), (7, FormErr), "{fault}");
        }
    }
}

#[tokio::test]
async fn a_response_or_a_scrap_is_never_answered() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let (udp, response) = (dns.udp().await, query(API, A).into_response().to_vec().unwrap());
    for packet in [&response[..], &response[..14], &[0; 11]] {
        udp.send(packet).await;
        let mut tcp = dns.tcp().await;
        tcp.0.write_all(&framed(packet)).await.unwrap();
        assert!(tcp.receive().await.is_none());
    }
    udp.send(&[]).await;
    until(async || dns.metric("unreadable_total") >= 6).await;
    let asked = query("cluster.local.", SOA);
    assert_eq!(decode(&udp.exchange(&asked.to_vec().unwrap()).await).queries, asked.queries);
}

#[tokio::test]
async fn slow_tcp_clients_do_not_delay_cluster_names() {
    let mut options = no_upstream();
    (options.tcp_connections, options.tcp_idle) = (8, Duration::from_secs(3600));
    let (_cluster, dns) = serve(&headless("big", 250), options).await;
    let mut slow = Vec::new();
    for _ in 0..20 {
        slow.push(dns.tcp().await);
        slow.last_mut().unwrap().0.write_all(&[0, 40, 1]).await.unwrap();
    }
    // It asks for more than the sockets hold, and reads none of it.
    let mut deaf = dns.tcp().await;
    deaf.send(&vec![query(&svc("big"), SRV); 400]).await;
    until(async || dns.metric(r#"requests_total{proto="tcp",type="SRV"}"#) > 0).await;
    assert_eq!(dns.data(API, A).await, ["10.96.0.1"]);
    assert_eq!(data(&dns.tcp().await.ask(API, A).await.answers), ["10.96.0.1"]);
}

#[tokio::test]
async fn a_dead_upstream_does_not_delay_cluster_names() {
    let dead = Mock::raw(|_| Vec::new()).await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[dead.address])).await;
    let client = dns.udp().await;
    for number in 0..50 {
        client.send(&query(&format!("n{number}.test."), A).to_vec().unwrap()).await;
    }
    dead.has_been_asked().await;
    let first = decode(&client.exchange(&query(API, A).to_vec().unwrap()).await);
    assert_eq!(data(&first.answers), ["10.96.0.1"]);
    for _ in 0..50 {
        assert_eq!(decode(&client.receive().await).response_code, ServFail);
    }
}

#[tokio::test]
async fn an_odd_object_is_skipped_and_logged() {
    let (mut options, long) = (no_upstream(), "l".repeat(63));
    options.domain = [&*long; 3].join(".");
    let suffix = format!("default.svc.{}.", options.domain);
    let endpoints =
        format!("{{addresses: [10.1.0.1]}}, {{addresses: [10.01.0.2]}}, {{addresses: [10.1.0.3], hostname: {long}}}");
    let objects = [
        service("odd", "clusterIP: None"),
        slice("portless", "odd", &format!("addressType: IPv4, endpoints: [{endpoints}]")),
        slice("named", "odd", "addressType: FQDN, endpoints: [{addresses: [far.test]}]"),
        slice("bare", "odd", "addressType: IPv4, ports: [{name: all}], endpoints: null"),
        plain(&long, "10.96.1.1"),
        alias("literal", "192.0.2.77"),
    ];
    let (_cluster, dns) = serve(&objects, options).await;
    assert_eq!(dns.data(&format!("odd.{suffix}"), A).await, ["10.1.0.1"]);
    assert!(dns.data(&format!("odd.{suffix}"), SRV).await.is_empty());
    assert_eq!(dns.code(&format!("literal.{suffix}"), A).await, NXDomain);
    logged(r#""default/odd": "10.01.0.2" is not an IP address"#).await;
    logged(&format!("the name of the host {long:?} is too long")).await;
    logged(&format!(r#""default/{long}": its name is too long"#)).await;
    logged(r#"the external name "192.0.2.77" is not a DNS name"#).await;
}

#[tokio::test]
async fn an_external_name_loop_ends() {
    let mut objects =
        Vec::from([("own", "own"), ("ping", "pong"), ("pong", "ping")].map(|(name, target)| alias(name, &svc(target))));
    objects.extend((0..12).map(|link| alias(&format!("link{link}"), &svc(&format!("link{}", link + 1)))));
    objects.push(plain("link12", "10.96.1.1"));
    let (_cluster, dns) = serve(&objects, no_upstream()).await;
    for name in ["own", "ping", "link0"] {
        assert_eq!(dns.code(&svc(name), A).await, ServFail, "{name}");
    }
    assert_eq!(dns.data(&svc("link4"), A).await[0], "10.96.1.1");
}

#[tokio::test]
async fn sixty_addresses_behind_an_external_name_need_tcp() {
    let upstream = Mock::new(|asked| {
        let reply = asked.answer(30, (1..=60).map(|last| address(&format!("192.0.2.{last}"))));
        if asked.is_tcp { reply } else { reply.truncate() }
    })
    .await;
    let (_cluster, dns) = serve(&[alias("many", "many.test")], forwarding_to(&[upstream.address])).await;
    assert!(dns.ask(&svc("many"), A).await.truncation);
    let whole = dns.tcp().await.ask(&svc("many"), A).await;
    let mut distinct = data(&whole.answers);
    distinct.dedup();
    assert_eq!((whole.truncation, whole.answers[0].record_type(), distinct.len()), (false, CNAME, 61));
    assert_eq!(Vec::from_iter(upstream.asked().iter().map(|asked| asked.is_tcp)), [false, true]);
}

#[tokio::test]
async fn a_service_deleted_while_the_watch_was_down_stops_resolving() {
    let (cluster, dns) = serve(&[plain("doomed", "10.96.1.1")], no_upstream()).await;
    let (controls, watches) = (cluster.controls(), Requests::all().verb("watch").resource("services"));
    let outage = controls.inject(Fault::error(503).on(watches.clone()));
    until(async || controls.cut_watches(&watches) == 0 && outage.hits() > 0).await;
    api(&cluster, "Service").delete("doomed").await.unwrap();
    controls.expire_history().await;
    outage.remove();
    until(async || dns.code(&svc("doomed"), A).await == NXDomain).await;
    assert_eq!(dns.code("1.1.96.10.in-addr.arpa.", PTR).await, NXDomain);
}
