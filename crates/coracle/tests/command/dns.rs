//! `coracle dns` and `coracle up --dns`. Each run names its upstream, so no query leaves loopback.

mod lab;

use std::{fs, net::UdpSocket};

use coracle_cluster::{
    DnsOptions, Options,
    testing::{
        TestCluster,
        controls::{Fault, Requests},
    },
};
use hickory_proto::op::ResponseCode;
use lab::{ACCOUNT, OWN_ADDRESS, OWN_NAME, Running, Upstream, addresses, announced, ask, cluster, dns};
use rustix::process::Signal;
use serde_json::json;
use tokio::task::block_in_place;

use crate::support::{Process, client_of, coracle, eventually, folder, refusal, up};

const WEB: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: 10.96.0.80, ports: [{port: 80}]}}";
const WEB_NAME: &str = "web.default.svc.cluster.local.";

#[tokio::test(flavor = "multi_thread")]
async fn it_keeps_trying_and_denies_no_name_until_it_is_ready() {
    let cluster = cluster().await;
    let outage = cluster.controls().inject(Fault::error(503).on(Requests::all().resource("services")));
    let running = Running::start(&cluster, &[]);
    eventually("it has tried again", async || outage.hits() > 1).await;
    let statuses = || ["/healthz", "/health", "/readyz", "/ready", "/readiness"].map(|path| running.status(path));
    assert_eq!(statuses(), [200, 200, 503, 503, 503]);
    assert_eq!(ask(running.address, WEB_NAME).await.response_code, ResponseCode::ServFail);
    let mut impatient = dns(&cluster, &["--listen=127.0.0.1:0", "--initial-sync-timeout=50ms"]);
    let ended = block_in_place(|| impatient.output()).unwrap();
    assert!(!ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains("not read within 50ms"));

    outage.remove();
    eventually("it is ready", async || statuses() == [200; 5]).await;
    assert_eq!(addresses(running.address, OWN_NAME).await, [OWN_ADDRESS]);
    assert_eq!(ask(running.address, WEB_NAME).await.response_code, ResponseCode::NXDomain);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_manifest_lets_it_follow_services_and_the_config_map() {
    let (cluster, stub) = (cluster().await, Upstream::start().await);
    let running = Running::start(&cluster, &["-v=2"]).ready().await;
    cluster.load(WEB).await.unwrap();
    eventually("it resolves", async || addresses(running.address, WEB_NAME).await == ["10.96.0.80"]).await;
    assert_eq!(ask(running.address, "a.corp.test.").await.response_code, ResponseCode::Refused);
    let data = json!({"stubDomains": json!({"corp.test": [stub.address()]}).to_string()});
    let metadata = json!({"name": "kube-dns", "namespace": "kube-system"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    cluster.load(&map.to_string()).await.unwrap();
    eventually("it is applied", async || running.log().contains("applied the configuration")).await;
    stub.is_asked(running.address, "a.corp.test.", async {}).await;
    let log = running.log();
    assert!(!log.contains("WARN") && !log.contains(WEB_NAME), "{log}");
    assert!(!cluster.controls().requests(&Requests::all().user(ACCOUNT).resource("configmaps")).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_permission_ends_it_and_is_named() {
    let cluster = cluster().await;
    let ended = block_in_place(|| dns(&cluster, &["--listen=127.0.0.1:0", "--pods=verified"]).output()).unwrap();
    let log = String::from_utf8(ended.stderr).unwrap();
    let last = log.lines().last().unwrap();
    assert!(!ended.status.success() && last.contains("cannot read the cluster") && last.contains("pods"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_flags_of_kube_dns_work_and_loopback_in_a_pod_earns_warnings() {
    let (cluster, config) = (cluster().await, folder());
    let (upstream, stub) = (Upstream::start().await, Upstream::start().await);
    fs::write(config.path().join("stubDomains"), json!({"corp.test": [stub.address()]}).to_string()).unwrap();
    // Only --kube-master-url says where the cluster is.
    let kubeconfig = config.path().join("kubeconfig");
    fs::write(&kubeconfig, cluster.kubeconfig().replace(cluster.url(), &format!("https://{}", stub.address())))
        .unwrap();
    let mut command = coracle(&["dns", "--domain=k8s.test.", "--dns-port=0", "--healthz-port=0", "--v=2"]);
    command.args(["--dns-bind-address=127.0.0.1", "--config-period=1s", "--initial-sync-timeout=2m0s"]);
    command.args(["--nameservers", &upstream.address().to_string(), "--kube-master-url", cluster.url()]);
    command.arg("--config-dir").arg(config.path()).arg("--kubecfg-file").arg(kubeconfig);
    let running = Running::of(command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1")).ready().await;
    assert_eq!(addresses(running.address, "kube-dns.kube-system.svc.k8s.test.").await, [OWN_ADDRESS]);
    upstream.is_asked(running.address, "other.test.", async {}).await;
    stub.is_asked(running.address, "a.corp.test.", async {}).await;
    let log = running.log();
    assert!(log.contains("--listen=0.0.0.0:") && log.contains("--health-listen=0.0.0.0:"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_are_logged_and_counted_and_obey_the_flags() {
    let cluster = cluster().await;
    let running = Running::start(&cluster, &["--query-log", "--ttl=7", "--pods=disabled"]).ready().await;
    assert_eq!(ask(running.address, OWN_NAME).await.answers[0].ttl, 7);
    let pod = ask(running.address, "10-1-2-3.default.pod.cluster.local.").await;
    assert_eq!(pod.response_code, ResponseCode::NXDomain);
    let (log, metrics) = (running.log(), running.get("/metrics"));
    assert!(log.lines().count() == 2 && log.contains(&format!("udp A {OWN_NAME} NOERROR")), "{log}");
    for line in [r#"requests_total{proto="udp",type="A"} 2"#, r#"responses_total{rcode="NXDOMAIN"} 1"#] {
        assert!(metrics.contains(&format!("\ncoracle_dns_{line}\n")), "{metrics}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lame_duck_answers_until_a_second_signal() {
    let cluster = cluster().await;
    let mut running = Running::start(&cluster, &["--lame-duck=1h"]).ready().await;
    running.terminate().await;
    assert_eq!(running.status("/healthz"), 200);
    assert_eq!(addresses(running.address, OWN_NAME).await, [OWN_ADDRESS]);
    assert!(running.process.end_with(Signal::TERM).success());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_under_way_is_answered_before_it_ends() {
    let (cluster, upstream) = (cluster().await, Upstream::start().await);
    let mut command = coracle(&["dns", "--listen=127.0.0.1:0", "--health-listen=127.0.0.1:0"]);
    command.arg(format!("--upstream={}", upstream.address())).env("KUBECONFIG", cluster.kubeconfig_file().unwrap());
    let mut running = Running::of(&mut command).ready().await;
    upstream.is_asked(running.address, "slow.test.", running.terminate()).await;
    assert!(running.process.0.wait().unwrap().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_work_is_refused_in_one_line() {
    let (cluster, state, taken) = (cluster().await, folder(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (taken, free) = (taken.local_addr().unwrap().to_string(), "127.0.0.1:0");
    for (mut command, expected) in [
        (dns(&cluster, &["--listen", &taken]), "is in use"),
        (dns(&cluster, &["--listen", free, "--domain=a..b"]), "not a domain name"),
        (dns(&cluster, &["--listen", free, "--namespace=shop"]), "--config-map-namespace"),
        (up(state.path(), &["--dns", &taken, "--dns-upstream=none"]), "is in use"),
        (up(state.path(), &["--dns", free, "--dns-upstream=no-such-file"]), "--dns-upstream"),
    ] {
        let message = block_in_place(|| refusal(&mut command));
        assert!(message.contains(expected), "{message}");
    }
    assert!(!state.path().join("kubeconfig").exists());
    for mut misused in [
        up(state.path(), &["--dns-upstream=none"]),
        dns(&cluster, &["--listen", free, "--dns-port=0"]),
        dns(&cluster, &["--listen", free, "--config-map=a", "--config-dir=b"]),
        dns(&cluster, &["--listen", free, "--config-period=1s"]),
        dns(&cluster, &["--listen", free, "--tcp-idle=0"]),
    ] {
        assert_eq!(misused.output().unwrap().status.code(), Some(2), "{misused:?}");
    }
}

#[tokio::test]
async fn under_up_a_service_resolves_to_the_ready_pods_that_it_selects() {
    let (state, upstream) = (folder(), Upstream::start().await);
    let objects = "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}}}\n---\n\
        {apiVersion: v1, kind: Pod, metadata: {name: db-0, labels: {app: db}}, \
         spec: {hostname: db-0, subdomain: db, containers: [{name: c, image: i}]}}";
    let manifest = state.path().join("objects.yaml");
    fs::write(&manifest, format!("---\n{WEB}\n---\n{objects}\n")).unwrap();
    let mut command = up(state.path(), &["--store=memory", "--dns=127.0.0.1:0", "--dns-domain=k8s.test"]);
    command.arg(format!("--dns-upstream={}", upstream.address())).arg("-f").arg(manifest);
    let (mut process, [first, second, third]) = Process::start(&mut command);
    assert!(first.starts_with("Listening on https://"), "{first}");
    let (client, address) = (client_of(second.strip_prefix("export KUBECONFIG=").unwrap()), announced(&third));
    assert_eq!(addresses(address, "web.default.svc.k8s.test.").await, ["10.96.0.80"]);
    assert_eq!(ask(address, "db.default.svc.k8s.test.").await.response_code, ResponseCode::NXDomain);
    upstream.is_asked(address, "other.test.", async {}).await;

    let status = json!({"phase": "Running", "podIP": "10.1.2.3", "podIPs": [{"ip": "10.1.2.3"}],
                        "conditions": [{"type": "Ready", "status": "True"}]});
    let patch = hyper::Request::patch("/api/v1/namespaces/default/pods/db-0/status")
        .header("content-type", "application/merge-patch+json");
    client.send(patch.body(json!({"status": status}).to_string().into_bytes()).unwrap()).await.unwrap();
    for name in ["db.default.svc.k8s.test.", "db-0.db.default.svc.k8s.test."] {
        eventually("it resolves", async || addresses(address, name).await == ["10.1.2.3"]).await;
    }
    assert!(process.end_with(Signal::TERM).success());
}

#[tokio::test]
async fn a_fork_has_a_port_and_names_of_its_own() {
    let mut options = Options::default();
    options.dns = Some(DnsOptions::default());
    let parent = TestCluster::with(options).await.unwrap();
    parent.load(WEB).await.unwrap();
    let fork = parent.fork().await.unwrap();
    let [of_parent, of_fork] = [&parent, &fork].map(|cluster| cluster.dns_address().unwrap());
    assert_eq!(addresses(of_fork, WEB_NAME).await, ["10.96.0.80"]);
    fork.load(&WEB.replace("web", "late").replace(".80", ".81")).await.unwrap();
    let late = "late.default.svc.cluster.local.";
    eventually("it resolves", async || addresses(of_fork, late).await == ["10.96.0.81"]).await;
    assert_eq!(ask(of_parent, late).await.response_code, ResponseCode::NXDomain);
}
