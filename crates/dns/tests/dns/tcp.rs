use std::time::Duration;

use hickory_proto::rr::RecordType::A;
use tokio::io::AsyncWriteExt;

use crate::{harness::*, mock::Mock};

#[tokio::test]
async fn pipelined_queries_do_not_wait_for_an_earlier_one() {
    let upstream = Mock::saying("192.0.2.1").await;
    upstream.hold(true);
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    let (mut client, queries) = (dns.tcp().await, Vec::from_iter((0..300).map(|_| query(API, A))));
    client.send(&[query("slow.test.", A)]).await;
    client.send(&queries).await;
    client.0.shutdown().await.unwrap();
    for query in queries {
        assert_eq!(client.receive().await.unwrap().id, query.id);
    }
    upstream.hold(false);
    assert_eq!(data(&client.receive().await.unwrap().answers), ["192.0.2.1"]);
    assert!(client.receive().await.is_none());
}

#[tokio::test]
async fn a_query_may_come_in_pieces() {
    let (_cluster, dns) = serve(&[], no_upstream()).await;
    let (mut client, mut other) = (dns.tcp().await, dns.tcp().await);
    for byte in framed(&query(API, A).to_vec().unwrap()) {
        client.0.write_u8(byte).await.unwrap();
        other.ask(API, A).await;
    }
    assert_eq!(data(&client.receive().await.unwrap().answers), ["10.96.0.1"]);
}

#[tokio::test]
async fn a_silent_or_trickling_client_is_closed() {
    let mut options = no_upstream();
    options.tcp_idle = Duration::from_millis(100);
    let (_cluster, dns) = serve(&[], options).await;
    assert!(dns.tcp().await.receive().await.is_none());
    let mut trickling = dns.tcp().await;
    until(async || trickling.0.write_u8(0xff).await.is_err()).await;
}

#[tokio::test]
async fn the_stalest_connection_makes_room() {
    let mut options = no_upstream();
    (options.tcp_connections, options.tcp_idle) = (2, Duration::from_secs(3600));
    let (_cluster, dns) = serve(&[], options).await;
    let (mut busy, mut stale) = (dns.tcp().await, dns.tcp().await);
    stale.ask(API, A).await;
    busy.ask(API, A).await;
    dns.tcp().await.ask(API, A).await;
    assert!(stale.receive().await.is_none());
    busy.ask(API, A).await;
    assert_eq!(dns.metric("tcp_evictions_total"), 1);
}
