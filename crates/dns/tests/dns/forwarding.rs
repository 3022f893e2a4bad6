use std::collections::BTreeSet;

use futures_util::future::join_all;
use hickory_proto::{
    op::{Message, MessageType, OpCode, ResponseCode::*},
    rr::{RData, Record, RecordType::*, rdata},
};
use tokio::net::UdpSocket;

use crate::{
    harness::*,
    mock::{Mock, address},
};

#[tokio::test]
async fn answers_and_denials_are_cached_and_failures_are_not() {
    let upstream = Mock::new(|asked| match &*asked.name() {
        "there.test." => asked.address("192.0.2.1"),
        "missing.test." => asked.denial(NXDomain),
        "empty.test." => asked.denial(NoError),
        "fleeting.test." => asked.answer(0, [address("192.0.2.1")]),
        "bare.test." => asked.code(NXDomain),
        _ => asked.denial(ServFail),
    })
    .await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    for (name, code, ttl, times) in [
        ("there.test.", NoError, Some(30), 1),
        ("missing.test.", NXDomain, Some(20), 1),
        ("empty.test.", NoError, Some(20), 1),
        ("fleeting.test.", NoError, Some(0), 2),
        ("bare.test.", NXDomain, None, 2),
        ("broken.test.", ServFail, Some(20), 2),
    ] {
        let (first, again) = (dns.ask(name, A).await, dns.ask(&name.to_uppercase(), A).await);
        assert_eq!((first.response_code, again.response_code, first.authoritative), (code, code, false), "{name}");
        assert_eq!(first.all_sections().next().map(|record| record.ttl), ttl, "{name}");
        assert!(again.answers.iter().all(|record| record.name.to_ascii() == name.to_uppercase()));
        assert_eq!(upstream.asked().iter().filter(|asked| asked.name() == name).count(), times, "{name}");
    }
    assert_eq!((dns.metric("cache_hits_total"), dns.metric("cache_entries")), (3, 3));
}

#[tokio::test]
async fn a_cached_answer_ages_and_expires() {
    let upstream =
        Mock::new(|asked| asked.answer(if asked.name() == "short.test." { 1 } else { 30 }, [address("192.0.2.1")]))
            .await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    dns.ask("long.test.", A).await;
    until(async || dns.code("short.test.", A).await == NoError && upstream.asked().len() == 3).await;
    assert!(dns.ask("long.test.", A).await.answers[0].ttl < 30);
}

#[tokio::test]
async fn records_pass_through_whatever_their_compression() {
    let records = [
        ("mail.test.", RData::CNAME(rdata::CNAME(name("real.mail.test.")))),
        ("real.mail.test.", RData::MX(rdata::MX::new(10, name("in.real.mail.test.")))),
        ("real.mail.test.", RData::NS(rdata::NS(name("ns.mail.test.")))),
    ];
    let records = Vec::from(records.map(|(owner, data)| Record::from_rdata(name(owner), 5, data)));
    let wanted = lines(&records);
    let upstream = Mock::new(move |asked| asked.denial(NoError).add_answers(records.clone()).clone()).await;
    let (_cluster, dns) = serve(&[alias("mail", "mail.test")], forwarding_to(&[upstream.address])).await;
    let reply = dns.ask(&svc("mail"), MX).await;
    assert_eq!(lines(&reply.answers[1..]), wanted);
    assert_eq!(data(&reply.authorities), ["ns.test. admin.test. 1 2 3 4 20"]);
}

#[tokio::test]
async fn only_unknown_reverse_names_and_foreign_ones_are_forwarded() {
    let upstream = Mock::new(|asked| asked.answer(5, [RData::PTR(rdata::PTR(name("far.test.")))])).await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    assert_eq!(dns.data("1.0.96.10.in-addr.arpa.", PTR).await, [API]);
    assert_eq!(dns.code(&svc("none"), A).await, NXDomain);
    assert_eq!(dns.data("1.2.0.192.in-addr.arpa.", PTR).await, ["far.test."]);
    assert_eq!(upstream.asked().len(), 1);
}

#[tokio::test]
async fn identical_queries_are_merged() {
    let upstream = Mock::saying("192.0.2.1").await;
    upstream.hold(true);
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    let release = async {
        until(async || dns.metric("cache_misses_total") == 20).await;
        upstream.hold(false);
    };
    let (replies, ()) = tokio::join!(join_all((0..20).map(|_| dns.data("same.test.", A))), release);
    assert_eq!(replies, [["192.0.2.1"]; 20]);
    // A slow machine may have sent it twice.
    assert_eq!(BTreeSet::from_iter(upstream.asked().iter().map(|asked| (asked.from, asked.query.id))).len(), 1);
}

#[tokio::test]
async fn ports_and_ids_follow_no_pattern() {
    let upstream = Mock::saying("192.0.2.1").await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    for id in 0..30 {
        let mut asked = query(&format!("n{id}.test."), A);
        asked.metadata.id = id;
        dns.send(&asked).await;
    }
    let (ports, ids): (Vec<_>, Vec<_>) =
        upstream.asked().iter().map(|asked| (asked.from.port(), asked.query.id)).unzip();
    let steps =
        |numbers: &[u16]| BTreeSet::from_iter(numbers.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]))).len();
    assert!(steps(&ids) > 20, "{ids:?}");
    // The system picks them, and others than Linux may count up.
    assert!(if cfg!(target_os = "linux") { steps(&ports) > 20 } else { ports[0] != ports[1] }, "{ports:?}");
}

#[tokio::test]
async fn a_reply_that_does_not_match_is_passed_over() {
    let upstream = Mock::raw(|asked| {
        let changes: [fn(&mut Message); 6] = [
            |reply| reply.metadata.id ^= 1,
            |reply| reply.metadata.message_type = MessageType::Query,
            |reply| reply.queries[0].name = name("other.test."),
            |reply| reply.queries[0].query_type = AAAA,
            |reply| reply.queries.clear(),
            |reply| (reply.metadata.response_code, reply.queries[0].query_type) = (FormErr, AAAA),
        ];
        let mut replies = Vec::from(changes.map(|change| {
            let mut reply = asked.address("192.0.2.66");
            change(&mut reply);
            reply.to_vec().unwrap()
        }));
        let mut short = asked.address("192.0.2.66").to_vec().unwrap();
        short.splice(short.len() - 5.., [3, 192, 0, 2]);
        let stranger = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        stranger.send_to(&asked.address("192.0.2.66").to_vec().unwrap(), asked.from).unwrap();
        replies.extend([vec![], short, asked.address("192.0.2.1").to_vec().unwrap()]);
        replies
    })
    .await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    assert_eq!(dns.data("there.test.", A).await, ["192.0.2.1"]);
}

#[tokio::test]
async fn an_upstream_without_edns_is_asked_without() {
    let upstream = Mock::new(|asked| match asked.query.edns {
        Some(_) => Message::error_msg(asked.query.id, OpCode::Query, FormErr),
        None => asked.address("192.0.2.1"),
    })
    .await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    assert_eq!(dns.data("there.test.", A).await, ["192.0.2.1"]);
}

#[tokio::test]
async fn the_next_upstream_stands_in_and_one_that_failed_is_asked_last() {
    let (refusing, silent) = (Mock::new(|asked| asked.code(Refused)).await, Mock::raw(|_| Vec::new()).await);
    let good = Mock::saying("192.0.2.1").await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[refusing.address, silent.address, good.address])).await;
    for name in ["first.test.", "second.test."] {
        assert_eq!(dns.data(name, A).await, ["192.0.2.1"]);
    }
    assert_eq!(refusing.asked().len(), 2);
    assert_eq!(BTreeSet::from_iter(silent.asked().iter().map(|asked| asked.name())), ["first.test.".into()].into());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_closed_port_is_not_waited_for() {
    // A socket that talks only to itself is closed to others, and no one else can take its port.
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let closed = socket.local_addr().unwrap();
    socket.connect(closed).await.unwrap();
    let (_cluster, dns) = serve(&[], forwarding_to(&[closed])).await;
    assert_eq!(dns.code("there.test.", A).await, ServFail);
    logged(&format!("the upstream {closed} has failed: Connection refused")).await;
}

#[tokio::test]
async fn an_upstream_that_sends_queries_back_is_found_out() {
    for is_impatient in [false, true] {
        let mirror = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (looping, good) = (mirror.local_addr().unwrap(), Mock::saying("192.0.2.1").await);
        let (_cluster, dns) = serve(&[], forwarding_to(&[looping, good.address])).await;
        let back = dns.udp().await;
        tokio::spawn(async move {
            let mut packet = [0; 512];
            for _ in 0..20 {
                let (length, from) = mirror.recv_from(&mut packet).await.unwrap();
                back.send(&packet[..length]).await;
                if is_impatient {
                    let mut failure = decode(&packet[..length]).into_response();
                    failure.metadata.response_code = ServFail;
                    mirror.send_to(&failure.to_vec().unwrap(), from).await.unwrap();
                }
            }
        });
        assert_eq!(dns.data("there.test.", A).await, ["192.0.2.1"]);
        logged(&format!("the upstream {looping} sends queries back here")).await;
    }
}
