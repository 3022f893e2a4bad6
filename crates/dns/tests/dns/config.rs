use std::{fs, time::Duration};

use coracle_dns::{ConfigSource, Options, Server, upstreams};
use hickory_proto::rr::RecordType::A;
use serde_json::json;

use crate::{harness::*, mock::Mock};

#[tokio::test]
async fn the_config_map_applies_live_and_a_bad_one_keeps_the_last() {
    let (usual, chosen) = (Mock::saying("192.0.2.1").await, Mock::saying("192.0.2.2").await);
    let (corp, lab) = (Mock::saying("192.0.2.3").await, Mock::saying("192.0.2.4").await);
    let mut options = forwarding_to(&[usual.address]);
    options.config = Some(ConfigSource::ConfigMap { namespace: "default".into(), name: "kube-dns".into() });
    let (cluster, dns) = serve(&[], options).await;
    assert_eq!(dns.data("a.corp.test.", A).await, ["192.0.2.1"]);

    let maps = api(&cluster, "ConfigMap");
    let map = |data| json!({"metadata": {"name": "kube-dns"}, "data": data});
    let stubs = json!({"corp.test": [corp.address], "lab.corp.test": [lab.address]}).to_string();
    maps.create(&map(json!({"stubDomains": stubs, "upstreamNameservers": json!([chosen.address]).to_string()})))
        .await
        .unwrap();
    dns.comes_to("a.corp.test.", A, &["192.0.2.3"]).await;
    assert_eq!(dns.data("a.lab.corp.test.", A).await, ["192.0.2.4"]);
    assert_eq!(dns.data("xcorp.test.", A).await, ["192.0.2.2"]);

    let server = usual.address;
    for (count, (key, value, why)) in (1..).zip([
        ("stubDomains", json!([1]), "stubDomains is not the JSON that it should be"),
        ("stubDomains", json!({"a b": [server]}), r#""a b" is not a domain name"#),
        ("stubDomains", json!({"a.test": []}), r#""a.test" has no server"#),
        ("stubDomains", json!({"a.test": ["ns.test:53"]}), r#""ns.test:53", which is neither"#),
        ("stubDomains", json!({"a.test": [svc("none")]}), "which has no address"),
        ("stubDomains", json!({"a.test": [server], "A.test.": [server]}), "is there twice"),
        ("stubDomains", json!({"svc.cluster.local": [server]}), "is in the cluster's domain"),
        ("upstreamNameservers", json!(["ns.test"]), r#""ns.test" is not an IP address"#),
        ("upstreamNameservers", json!([server, server, server, server]), "has 4 servers, and may have 3"),
        ("upstreamNameservers", json!([dns.address]), "is this server, which would be a loop"),
    ]) {
        maps.update(&map(json!({key: value.to_string()}))).await.unwrap();
        until(async || dns.metric("refused_configurations_total") == count).await;
        logged(why).await;
        assert_eq!(dns.data(&format!("n{count}.corp.test."), A).await, ["192.0.2.3"]);
    }
    maps.delete("kube-dns").await.unwrap();
    dns.comes_to("a.corp.test.", A, &["192.0.2.1"]).await;
}

#[tokio::test]
async fn a_folder_applies_live_and_a_bad_one_keeps_the_last() {
    let (first, second) = (Mock::saying("192.0.2.1").await, Mock::saying("192.0.2.2").await);
    let folder = tempfile::tempdir().unwrap();
    let write = |key: &str, text: String| {
        fs::write(folder.path().join("new"), text).unwrap();
        fs::rename(folder.path().join("new"), folder.path().join(key)).unwrap();
    };
    write("stubDomains", format!("\u{feff}{}\r\n", json!({"corp.test": [first.address]})));
    let mut options = no_upstream();
    options.config = Some(ConfigSource::Folder { path: folder.path().into(), period: Duration::from_millis(10) });
    let (_cluster, dns) = serve(&[], options).await;
    assert_eq!(dns.data("a.corp.test.", A).await, ["192.0.2.1"]);
    write("stubDomains", "{".into());
    until(async || dns.metric("refused_configurations_total") == 1).await;
    assert_eq!(dns.data("b.corp.test.", A).await, ["192.0.2.1"]);
    write("federations", "one=one.test".into());
    write("stubDomains", json!({"corp.test": [second.address]}).to_string());
    dns.comes_to("a.corp.test.", A, &["192.0.2.2"]).await;
    logged(r#"the key "federations""#).await;
}

/// Nothing is sent to these.
#[test]
fn upstreams_are_addresses_a_resolv_conf_or_none() {
    let read = |text: &str| upstreams(text).map(|found| format!("{found:?}")).unwrap_or_else(|cause| cause.to_string());
    assert_eq!(read("none"), "[]");
    assert_eq!(
        read("192.0.2.1, 192.0.2.2:54,::1,[::1],[::1]:54"),
        "[192.0.2.1:53, 192.0.2.2:54, [::1]:53, [::1]:53, [::1]:54]"
    );
    for text in ["", "192.0.2.1,", "192.0.2.1:0", "dns.test"] {
        assert!(read(text).contains("is not `none`, IP addresses, or a file"), "{text}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let read_file = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        read(file.path().to_str().unwrap())
    };
    let plain = "nameserver 192.0.2.1 # one\n#nameserver 192.0.2.9\n; note\nsearch a.test\nnameserver\n\
        nameserver fe80::1%eth0\noptions ndots:5\n nameserver\t2001:db8::1";
    let marked = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(bytes));
    for bytes in [plain.as_bytes(), marked.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)] {
        assert_eq!(read_file(bytes), "[192.0.2.1:53, [2001:db8::1]:53]");
    }
    assert!(read_file(b"search a.test\n\xff").contains("names no nameserver"));
    assert!(read_file(&vec![b'\n'; 2 << 20]).contains("larger than 1 MiB"));
}

#[test]
fn options_that_cannot_work_are_refused() {
    let refusal = |change: &dyn Fn(&mut Options)| {
        let mut options = no_upstream();
        change(&mut options);
        Server::bind(options).unwrap_err().to_string()
    };
    for domain in ["", ".", "a..b", "cluster local", &"a".repeat(64)] {
        assert!(refusal(&|options| options.domain = domain.into()).contains("is not a domain name"));
    }
    assert!(refusal(&|options| options.ttl = u32::MAX).contains("TTL"));
    assert!(refusal(&|options| options.tcp_connections = 0).contains("at least 1"));
    for idle in [Duration::ZERO, Duration::MAX] {
        assert!(refusal(&|options| options.tcp_idle = idle).contains("idle time"));
    }
    let folder = ConfigSource::Folder { path: "config".into(), period: Duration::ZERO };
    assert!(refusal(&|options| options.config = Some(folder.clone())).contains("period"));
    let other = Server::bind(no_upstream()).unwrap();
    assert!(refusal(&|options| options.listen = other.address()).starts_with("cannot serve DNS on 127.0.0.1:"));
}

#[tokio::test]
async fn a_dead_stub_domain_leaves_room_for_other_names() {
    let (dead, good) = (Mock::raw(|_| Vec::new()).await, Mock::saying("192.0.2.1").await);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("stubDomains"), json!({"corp.test": [dead.address]}).to_string()).unwrap();
    let mut options = forwarding_to(&[good.address]);
    options.config = Some(ConfigSource::Folder { path: folder.path().into(), period: Duration::from_secs(60) });
    let (_cluster, dns) = serve(&[], options).await;
    let client = dns.udp().await;
    for number in 0..300 {
        client.send(&query(&format!("n{number}.corp.test."), A).to_vec().unwrap()).await;
        // An answer shows that what came before has left the socket's buffer.
        if number % 20 == 0 {
            dns.ask(API, A).await;
        }
    }
    assert_eq!(dns.data("elsewhere.test.", A).await, ["192.0.2.1"]);
}
