use std::collections::BTreeSet;

use hickory_proto::{
    op::{OpCode, ResponseCode},
    rr::{DNSClass, RecordType::*, rdata::opt::EdnsOption},
};

use crate::harness::*;

#[tokio::test]
async fn edns_is_answered_in_kind() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    assert!(dns.ask(API, A).await.edns.is_none());
    let mut asked = with_edns(query(API, A), 1232);
    asked.edns.as_mut().unwrap().set_dnssec_ok(true).options_mut().insert(EdnsOption::Unknown(65001, vec![1, 2]));
    let reply = dns.send(&asked).await;
    let edns = reply.edns.as_ref().unwrap();
    assert!(edns.flags().dnssec_ok && edns.options().as_ref().is_empty());
    assert_eq!((edns.version(), reply.answers.len()), (0, 1));
    asked.edns.as_mut().unwrap().set_version(1);
    let reply = dns.send(&asked).await;
    assert_eq!((u16::from(reply.response_code), reply.version(), reply.answers.len()), (16, 0, 0));
}

#[tokio::test]
async fn a_reply_is_compressed_and_cut_to_what_the_client_takes() {
    let (_cluster, dns) = serve(&headless("big", 60), no_upstream()).await;
    let asked = query(&svc("big"), A);
    // A record whose name is a pointer has 16 bytes, and the OPT has 11.
    let whole = asked.to_vec().unwrap().len() + 60 * 16 + 11;
    for (size, count) in [(512, 28), (whole - 1, 59), (whole, 60), (65535, 60)] {
        let reply = dns.send(&with_edns(asked.clone(), size as u16)).await;
        assert_eq!((reply.answers.len(), reply.truncation, reply.edns.is_some()), (count, count < 60, true), "{size}");
    }
    assert!(dns.send(&asked).await.truncation);
    assert_eq!(dns.metric("truncated_total"), 3);
}

#[tokio::test]
async fn leaving_out_additional_records_is_no_truncation() {
    let (_cluster, dns) = serve(&headless("few", 7), no_upstream()).await;
    let reply = dns.ask(&svc("_http._tcp.few"), SRV).await;
    assert_eq!((reply.truncation, reply.answers.len()), (false, 7));
    assert!(reply.additionals.len() < 7);
}

#[tokio::test]
async fn names_beyond_the_reach_of_a_pointer_are_right() {
    let (_cluster, dns) = serve(&headless("huge", 250), no_upstream()).await;
    let reply = dns.tcp().await.ask(&svc("_http._tcp.huge"), SRV).await;
    assert_eq!((reply.truncation, reply.answers.len(), reply.additionals.len()), (false, 250, 250));
    for record in reply.additionals {
        assert_eq!(record.name.to_ascii(), svc(&format!("{}.huge", record.data.to_string().replace('.', "-"))));
    }
}

#[tokio::test]
async fn the_target_of_a_port_is_never_compressed() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let packet = dns.udp().await.exchange(&query(&svc("_https._tcp.kubernetes"), SRV).to_vec().unwrap()).await;
    let spelled = b"\x01\xbb\x0akubernetes\x07default\x03svc\x07cluster\x05local\0";
    assert!(packet.windows(spelled.len()).any(|bytes| bytes == spelled));
}

#[tokio::test]
async fn case_is_ignored_and_kept() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let spelled = "_HTTPS._tCp.KuberNetes.DEFAULT.svc.Cluster.LOCAL.";
    let reply = dns.ask(spelled, SRV).await;
    assert_eq!([reply.queries[0].name.to_ascii(), reply.answers[0].name.to_ascii()], [spelled; 2]);
    assert_eq!(data(&reply.answers), [format!("0 100 443 {API}")]);
}

#[tokio::test]
async fn every_record_gets_to_be_first() {
    let (_cluster, dns) = serve(&headless("trio", 3), no_upstream()).await;
    for kind in [A, SRV] {
        let mut firsts = BTreeSet::new();
        until(async || {
            firsts.insert(dns.ask(&svc("trio"), kind).await.answers[0].data.to_string());
            firsts.len() == 3
        })
        .await;
    }
}

#[tokio::test]
async fn what_is_not_served_is_refused() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let mut chaos = query(API, A);
    chaos.queries[0].query_class = DNSClass::CH;
    let others = [("cluster.local.", AXFR), ("cluster.local.", IXFR), (".", NS), ("local.", A), ("xcluster.local.", A)];
    for asked in others.map(|(name, kind)| query(name, kind)).into_iter().chain([chaos]) {
        assert_eq!(dns.send(&asked).await.response_code, ResponseCode::Refused, "{asked}");
    }
    let mut update = query(API, A);
    update.metadata.op_code = OpCode::Update;
    let reply = decode(&dns.udp().await.exchange(&update.to_vec().unwrap()).await);
    assert_eq!((reply.id, reply.op_code, reply.response_code), (update.id, OpCode::Update, ResponseCode::NotImp));
}

#[tokio::test]
async fn a_burst_is_answered_in_full() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let (client, mut asked, mut answered) = (dns.udp().await, query(API, A), BTreeSet::new());
    for id in 0..100 {
        asked.metadata.id = id;
        client.send(&asked.to_vec().unwrap()).await;
    }
    for _ in 0..100 {
        answered.insert(decode(&client.receive().await).id);
    }
    assert_eq!(answered, (0..100).collect());
}
