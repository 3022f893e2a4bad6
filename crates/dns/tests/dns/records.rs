//! The record forms of the specification, and those that CoreDNS adds.

use std::net::IpAddr;

use coracle_dns::PodNames;
use hickory_proto::{
    op::ResponseCode::{self, NXDomain, NoError},
    rr::{Name, RData, RecordType, RecordType::*},
};
use serde_json::json;

use crate::{
    harness::*,
    mock::{Mock, address},
};

fn web() -> String {
    let ports = "{name: http, port: 80}, {name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}";
    let families = "ipFamilyPolicy: RequireDualStack, clusterIP: 10.96.1.1, clusterIPs: [10.96.1.1, 'fd00:96::101']";
    service("web", &format!("{families}, ports: [{ports}]"))
}

fn database() -> [String; 3] {
    let ports = "ports: [{name: sql, port: 5432}]";
    let v4 = "{addresses: [10.1.0.1], hostname: db-0, conditions: {ready: true}}, {addresses: [10.1.0.2]},
        {addresses: [10.1.0.3], hostname: db-2, conditions: {ready: false}}, {addresses: [10.1.0.4], hostname: db-0}";
    let v6 = "{addresses: ['fd01::1'], hostname: db-0}, {addresses: ['fd01:1::']}";
    [
        service("db", "clusterIP: None, ports: [{name: sql, port: 1, targetPort: 5432}]"),
        slice("db-4", "db", &format!("addressType: IPv4, {ports}, endpoints: [{v4}]")),
        slice("db-6", "db", &format!("addressType: IPv6, {ports}, endpoints: [{v6}]")),
    ]
}

fn reversed(address: &str) -> String {
    Name::from(address.parse::<IpAddr>().unwrap()).to_ascii()
}

async fn assert_denied(dns: &Dns, name: &str, kind: RecordType, code: ResponseCode) {
    let reply = dns.ask(name, kind).await;
    assert_eq!((reply.response_code, reply.authoritative, reply.answers.len()), (code, true, 0), "{name} {kind}");
    let [soa] = &reply.authorities[..] else { panic!("{name} {kind} has no SOA") };
    let zone = ["cluster.local.", "in-addr.arpa.", "ip6.arpa."].into_iter().find(|zone| name.ends_with(zone));
    assert_eq!((Some(&*soa.name.to_ascii()), soa.ttl), (zone, 30));
    assert!(matches!(&soa.data, RData::SOA(soa) if soa.minimum == 30));
}

#[tokio::test]
async fn the_zone_has_its_version_soa_and_name_server() {
    let (cluster, dns) = serve(&[], no_upstream()).await;
    let version = dns.ask("dns-version.cluster.local.", TXT).await;
    assert_eq!(lines(&version.answers), ["dns-version.cluster.local. 28800 IN TXT 1.1.0"]);
    for apex in ["cluster.local.", "in-addr.arpa.", "ip6.arpa."] {
        let soa = dns.data(apex, SOA).await.concat();
        assert!(
            soa.starts_with("ns.dns.cluster.local. hostmaster.cluster.local. ") && soa.ends_with(" 7200 1800 86400 30"),
            "{soa}"
        );
        let servers = dns.ask(apex, NS).await;
        assert_eq!(data(&servers.answers), ["ns.dns.cluster.local."]);
        assert_eq!(lines(&servers.additionals), ["ns.dns.cluster.local. 30 IN A 127.0.0.1"]);
    }
    cluster.load(&plain("kube-dns, namespace: kube-system", "10.96.0.10")).await.unwrap();
    dns.comes_to("ns.dns.cluster.local.", A, &["10.96.0.10"]).await;
}

#[tokio::test]
async fn a_cluster_ip_service_has_addresses_ports_and_pointers() {
    let ((_cluster, dns), name) = (serve(&[web()], no_upstream()).await, svc("web"));
    let reply = dns.ask(&name, A).await;
    assert!(reply.authoritative && reply.recursion_desired && reply.recursion_available);
    assert_eq!(lines(&reply.answers), [format!("{name} 30 IN A 10.96.1.1")]);
    assert_eq!(dns.data(&name, AAAA).await, ["fd00:96::101"]);
    assert_eq!(dns.data(&name, ANY).await, ["10.96.1.1", "fd00:96::101"]);
    for (port, number) in [("_http._tcp", 80), ("_dns._udp", 53), ("_dns-tcp._tcp", 53)] {
        let reply = dns.ask(&format!("{port}.{name}"), SRV).await;
        assert_eq!(data(&reply.answers), [format!("0 50 {number} {name}")]);
        assert_eq!(
            lines(&reply.additionals),
            [format!("{name} 30 IN A 10.96.1.1"), format!("{name} 30 IN AAAA fd00:96::101")]
        );
    }
    let all = dns.ask(&name, SRV).await;
    assert_eq!(data(&all.answers), [format!("0 16 53 {name}"), format!("0 16 80 {name}")]);
    assert_eq!(all.additionals.len(), 2);
    for address in ["10.96.1.1", "fd00:96::101"] {
        assert_eq!(dns.data(&reversed(address), PTR).await, [&*name]);
    }
}

#[tokio::test]
async fn a_headless_service_has_its_ready_endpoints() {
    let (_cluster, dns) = serve(&database(), no_upstream()).await;
    assert_eq!(dns.data(&svc("db"), A).await, ["10.1.0.1", "10.1.0.2", "10.1.0.4"]);
    assert_eq!(dns.data(&svc("db"), AAAA).await, ["fd01:1::", "fd01::1"]);
    assert_eq!(dns.data(&svc("db-0.db"), A).await, ["10.1.0.1", "10.1.0.4"]);
    for (host, kind, address) in
        [("db-0", AAAA, "fd01::1"), ("10-1-0-2", A, "10.1.0.2"), ("fd01-1--0", AAAA, "fd01:1::")]
    {
        let host = svc(&format!("{host}.db"));
        assert_eq!(dns.data(&host, kind).await, [address]);
        assert_eq!(dns.data(&reversed(address), PTR).await, [host]);
    }
    let ports = dns.ask(&svc("_sql._tcp.db"), SRV).await;
    assert_eq!(
        data(&ports.answers),
        ["10-1-0-2.db", "db-0.db", "fd01-1--0.db"].map(|host| format!("0 20 5432 {}", svc(host)))
    );
    assert_eq!(data(&ports.additionals), ["10.1.0.1", "10.1.0.2", "10.1.0.4", "fd01:1::", "fd01::1"]);
    assert_denied(&dns, &svc("db-2.db"), A, NXDomain).await;
    assert_denied(&dns, &reversed("10.1.0.3"), PTR, NXDomain).await;
}

#[tokio::test]
async fn an_address_points_to_its_cluster_ip_service_or_else_to_each_endpoint() {
    let endpoints = "addressType: IPv4, endpoints: [{addresses: [10.96.1.1], hostname: h}]";
    let objects = ["a", "b"].map(|name| [service(name, "clusterIP: None"), slice(name, name, endpoints)]).concat();
    let ((cluster, dns), pointer) = (serve(&objects, no_upstream()).await, reversed("10.96.1.1"));
    assert_eq!(dns.data(&pointer, PTR).await, [svc("h.a"), svc("h.b")]);
    cluster.load(&web()).await.unwrap();
    dns.comes_to(&pointer, PTR, &[&svc("web")]).await;
    for name in ["a", "web"] {
        api(&cluster, "Service").delete(name).await.unwrap();
    }
    dns.comes_to(&pointer, PTR, &[&svc("h.b")]).await;
}

#[tokio::test]
async fn an_external_name_is_an_alias_with_its_targets_addresses() {
    let upstream = Mock::new(|asked| match (&*asked.name(), asked.query.queries[0].query_type) {
        ("there.test.", kind) => asked.answer(9, [address(if kind == A { "192.0.2.1" } else { "2001:db8::1" })]),
        ("secret.test.", _) => asked.code(ResponseCode::Refused),
        _ => asked.denial(NXDomain),
    })
    .await;
    let targets =
        [("out", "there.test"), ("inner", API), ("lost", "lost.test"), ("shut", "secret.test"), ("via", &svc("out"))];
    let (cluster, dns) =
        serve(&targets.map(|(name, target)| alias(name, target)), forwarding_to(&[upstream.address])).await;
    let first = format!("{} 30 IN CNAME there.test.", svc("out"));
    assert_eq!(lines(&dns.ask(&svc("out"), CNAME).await.answers), [&*first]);
    assert_eq!(dns.data(&svc("inner"), A).await, ["10.96.0.1", API]);
    assert!(upstream.asked().is_empty());
    assert_eq!(lines(&dns.ask(&svc("out"), A).await.answers), [&*first, "there.test. 9 IN A 192.0.2.1"]);
    assert_eq!(dns.data(&svc("via"), AAAA).await, ["2001:db8::1", &svc("out"), "there.test."]);
    let lost = dns.ask(&svc("lost"), A).await;
    assert_eq!((lost.response_code, lost.answers.len(), lost.authorities.len()), (NXDomain, 1, 1));
    assert_eq!(dns.code(&svc("shut"), A).await, ResponseCode::ServFail);
    assert_denied(&dns, &svc("below.out"), A, NXDomain).await;

    let alone = Dns::start(cluster.client(), no_upstream());
    soon(alone.status.ready()).await;
    assert_eq!(alone.data(&svc("out"), A).await, ["there.test."]);
}

#[tokio::test]
async fn a_name_is_denied_only_if_nothing_is_at_or_below_it() {
    let objects = [&database()[..], &[plain("four", "10.96.1.2"), service("empty", "clusterIP: None")]].concat();
    let (_cluster, dns) = serve(&objects, no_upstream()).await;
    let in_zone = |labels| format!("{labels}cluster.local.");
    let mut existing =
        Vec::from(["", "svc.", "pod.", "dns.", "dns-version.", "kube-public.svc.", "default.pod."].map(in_zone));
    existing.extend(["_tcp.db", "_sql._tcp.db"].map(svc));
    existing.extend([
        "10.in-addr.arpa.".into(),
        "1.96.10.in-addr.arpa.".into(),
        "d.f.ip6.arpa.".into(),
        reversed("10.96.1.2"),
    ]);
    for name in existing {
        for kind in [A, MX] {
            assert_denied(&dns, &name, kind, NoError).await;
        }
    }
    for kind in [AAAA, TXT, SOA, NS, CNAME] {
        assert_denied(&dns, &svc("four"), kind, NoError).await;
    }
    let mut missing =
        Vec::from(["other.", "nowhere.svc.", "db.nowhere.svc.", "x.dns-version.", "nowhere.pod."].map(in_zone));
    missing.extend(
        ["none", "empty", "*", "x.db", "_udp.db", "_sql._udp.db", "_x._tcp.db", "_tcp.four", "a.b.c.d.db"].map(svc),
    );
    missing.extend(
        ["11", "2.96.10", "02.1.96.10", "256", "x", "1.2.1.96.10"].map(|labels| format!("{labels}.in-addr.arpa.")),
    );
    missing.extend(["e.f.ip6.arpa.".into(), "fd.ip6.arpa.".into(), reversed("fd01::2")]);
    for name in missing {
        for kind in [A, SRV, PTR, SOA] {
            assert_denied(&dns, &name, kind, NXDomain).await;
        }
    }
}

#[tokio::test]
async fn changes_are_followed() {
    let (cluster, dns) = serve(&[], no_upstream()).await;
    for object in headless("late", 2).iter().rev() {
        cluster.load(object).await.unwrap();
    }
    cluster.load(&service("heir", "clusterIP: None")).await.unwrap();
    dns.comes_to(&svc("late"), A, &["10.1.0.1", "10.1.0.2"]).await;
    let slices = api(&cluster, "EndpointSlice");
    let mut slice = slices.get("late").await.unwrap();
    slice["endpoints"][0]["conditions"] = json!({"ready": false});
    slice = slices.update(&slice).await.unwrap();
    dns.comes_to(&svc("late"), A, &["10.1.0.2"]).await;
    assert_denied(&dns, &reversed("10.1.0.1"), PTR, NXDomain).await;
    slice["metadata"]["labels"]["kubernetes.io/service-name"] = "heir".into();
    slices.update(&slice).await.unwrap();
    dns.comes_to(&reversed("10.1.0.2"), PTR, &[&svc("10-1-0-2.heir")]).await;
    assert_denied(&dns, &svc("late"), A, NXDomain).await;
    cluster.load("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await.unwrap();
    until(async || dns.code("shop.svc.cluster.local.", A).await == NoError).await;
}

#[tokio::test]
async fn the_domain_and_the_ttl_can_be_chosen() {
    let mut options = no_upstream();
    (options.domain, options.ttl) = ("Corp.Test.".into(), 900);
    let (_cluster, dns) = serve(&[], options).await;
    assert_eq!(dns.ask("kubernetes.default.svc.corp.test.", A).await.answers[0].ttl, 900);
    assert_eq!(dns.ask("x.corp.test.", A).await.authorities[0].ttl, 300);
    assert_eq!(dns.code(API, A).await, ResponseCode::Refused);
}

fn pod(labels: &str) -> String {
    format!("{labels}.pod.cluster.local.")
}

fn with_pod_names(pod_names: PodNames) -> coracle_dns::Options {
    let mut options = no_upstream();
    options.pod_names = pod_names;
    options
}

#[tokio::test]
async fn disabled_pod_names_do_not_exist() {
    let (_cluster, dns) = serve(&[], with_pod_names(PodNames::Disabled)).await;
    for name in [pod("10-1-0-1.default"), pod("default"), "pod.cluster.local.".into()] {
        assert_denied(&dns, &name, A, NXDomain).await;
    }
}

#[tokio::test]
async fn insecure_pod_names_echo_any_address_in_a_namespace() {
    let (_cluster, dns) = serve(&[], with_pod_names(PodNames::Insecure)).await;
    assert_eq!(dns.data(&pod("10-1-0-1.default"), A).await, ["10.1.0.1"]);
    for address in ["fd01::1:2", "fd01:1111:2222:3333:4444:5555:6666:7777"] {
        assert_eq!(dns.data(&pod(&format!("{}.default", address.replace(':', "-"))), AAAA).await, [address]);
    }
    assert_denied(&dns, &pod("10-1-0-1.default"), AAAA, NoError).await;
    for labels in
        ["10-1-0-1.nowhere", "10-1-0-256.default", "10-1-0.default", r"10\.1-0-1.default", "x.10-1-0-1.default"]
    {
        assert_denied(&dns, &pod(labels), A, NXDomain).await;
    }
}

#[tokio::test]
async fn verified_pod_names_last_while_a_pod_has_the_address() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}".into();
    let (cluster, dns) = serve(&[account], with_pod_names(PodNames::Verified)).await;
    let pods = api(&cluster, "Pod");
    let set = async |name, phase, v6| {
        let mut pod = pods.get(name).await.unwrap();
        pod["status"] = json!({"phase": phase, "podIP": "10.1.0.1", "podIPs": [{"ip": "10.1.0.1"}, {"ip": v6}]});
        pods.status().update(&pod).await.unwrap();
    };
    for (name, v6) in [("a", "fd01::a"), ("b", "fd01::b")] {
        let spec = json!({"containers": [{"name": "app", "image": "app"}]});
        pods.create(&json!({"metadata": {"name": name}, "spec": spec})).await.unwrap();
        set(name, "Running", v6).await;
    }
    dns.comes_to(&pod("fd01--b.default"), AAAA, &["fd01::b"]).await;
    for labels in ["10-1-0-2.default", "10-1-0-1.kube-system"] {
        assert_denied(&dns, &pod(labels), A, NXDomain).await;
    }
    set("a", "Succeeded", "fd01::a").await;
    dns.comes_to(&pod("fd01--a.default"), AAAA, &[]).await;
    assert_eq!(dns.data(&pod("10-1-0-1.default"), A).await, ["10.1.0.1"]);
    pods.delete("b").await.unwrap();
    dns.comes_to(&pod("10-1-0-1.default"), A, &[]).await;
    assert_denied(&dns, &pod("default"), A, NXDomain).await;
}
