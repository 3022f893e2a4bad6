use coracle_cluster::testing::controls::{Fault, Requests};
use coracle_dns::{ConfigSource, Error};
use hickory_proto::{op::ResponseCode::*, rr::RecordType::*};

use crate::{harness::*, mock::Mock};

#[tokio::test]
async fn nothing_is_denied_until_every_first_list_is_complete() {
    let upstream =
        Mock::new(
            |asked| if asked.name() == "there.test." { asked.address("192.0.2.1") } else { asked.denial(NXDomain) },
        )
        .await;
    let cluster = cluster(&headless("db", 1)).await;
    for resource in ["services", "endpointslices", "namespaces", "configmaps"] {
        let outage = cluster.controls().inject(Fault::error(503).on(Requests::all().resource(resource)));
        let mut options = forwarding_to(&[upstream.address]);
        options.config = Some(ConfigSource::ConfigMap { namespace: "kube-system".into(), name: "kube-dns".into() });
        let dns = Dns::start(cluster.client(), options);
        until(async || outage.hits() > 1).await;
        for name in [&svc("db"), &svc("none"), "1.0.1.10.in-addr.arpa.", "missing.test."] {
            assert_eq!(dns.code(name, A).await, ServFail, "{name} without {resource}");
        }
        assert_eq!(dns.data("there.test.", A).await, ["192.0.2.1"]);
        assert!(!dns.status.is_ready());
        outage.remove();
        soon(dns.status.ready()).await;
        assert_eq!(dns.data(&svc("db"), A).await, ["10.1.0.1"]);
        assert_eq!(dns.code("missing.test.", A).await, NXDomain);
    }
}

#[tokio::test]
async fn a_missing_permission_ends_it_with_the_reason() {
    let cluster = cluster(&[]).await;
    let dns = Dns::start(cluster.user("nobody", &[]).unwrap().client(), no_upstream());
    let error = soon(dns.task).await.unwrap().unwrap_err();
    assert!(matches!(error, Error::Cluster(_)) && error.to_string().contains("forbidden"), "{error}");
}

#[tokio::test]
async fn it_serves_what_it_last_knew_through_an_outage() {
    let (cluster, dns) = serve(&headless("db", 1), no_upstream()).await;
    let (controls, watches) = (cluster.controls(), Requests::all().verb("watch"));
    let outage = controls.inject(Fault::error(503));
    controls.expire_history().await;
    until(async || {
        controls.cut_watches(&watches);
        assert_eq!(dns.data(&svc("db"), A).await, ["10.1.0.1"]);
        assert_eq!(dns.code(&svc("none"), A).await, NXDomain);
        outage.hits() >= 6
    })
    .await;
    assert!(dns.status.is_ready());
    outage.remove();
    cluster.load(&plain("new", "10.96.1.1")).await.unwrap();
    dns.comes_to(&svc("new"), A, &["10.96.1.1"]).await;
}

#[tokio::test]
async fn stopping_finishes_the_queries_under_way() {
    let upstream = Mock::saying("192.0.2.1").await;
    upstream.hold(true);
    let (_cluster, mut dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    let (udp, mut tcp, mut idle) = (dns.udp().await, dns.tcp().await, dns.tcp().await);
    idle.ask(API, A).await;
    udp.send(&query("a.test.", A).to_vec().unwrap()).await;
    tcp.send(&[query("b.test.", A)]).await;
    until(async || dns.metric("cache_misses_total") == 2).await;
    dns.stop();
    assert!(idle.receive().await.is_none());
    assert!(!dns.task.is_finished());
    upstream.hold(false);
    soon(dns.task).await.unwrap().unwrap();
    assert_eq!(data(&decode(&udp.receive().await).answers), ["192.0.2.1"]);
    assert_eq!(data(&tcp.receive().await.unwrap().answers), ["192.0.2.1"]);
}

#[tokio::test]
async fn queries_are_counted_and_logged_as_text() {
    let mut options = no_upstream();
    options.query_log = true;
    let (_cluster, dns) = serve(&[], options).await;
    let mut odd = query(API, AAAA);
    odd.queries[0].name = name("cluster.local.").prepend_label(&b"Two\nlines"[..]).unwrap();
    dns.send(&odd).await;
    dns.tcp().await.ask(API, A).await;
    logged(r"udp AAAA Two\010lines.cluster.local. NXDOMAIN").await;
    for metric in [r#"requests_total{proto="tcp",type="A"}"#, r#"responses_total{rcode="NXDOMAIN"}"#, "services"] {
        assert_eq!(dns.metric(metric), 1, "{metric}");
    }
}
