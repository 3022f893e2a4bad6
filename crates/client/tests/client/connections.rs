//! The way to the server: TLS names, proxies, pings, limits and compression.

use std::{io::Write, net::SocketAddr, time::Duration};

use coracle_client::{
    Client, Config, Error,
    config::{Loader, RateLimit},
};
use flate2::{Compression, write::GzEncoder};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::{
    front::Front,
    support::{Call, Lab, OURS, Relay, Tap, soon, value, whole},
};

async fn call(config: Config) -> Result<(), Error> {
    Client::new(config)?.all::<Namespace>().get("default").await.map(drop)
}

/// The settings of a kubeconfig that has this cluster, and trusts `front`.
fn through_kubeconfig(lab: &Lab, front: &Front, mut cluster: Value) -> Config {
    std::fs::write(lab.folder().join("ca.crt"), front.roots()).unwrap();
    cluster["certificate-authority"] = "ca.crt".into();
    let path = crate::kubeconfig::write(lab.folder(), "front", &crate::kubeconfig::single(cluster, json!({})));
    Loader::new().kubeconfig(path).load().unwrap()
}

#[tokio::test]
async fn the_certificate_must_have_the_tls_server_name_and_a_known_authority() {
    let lab = Lab::new().await;
    let front = Front::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), "api.test", &Tap::new(&lab));
    let error = call(front.config()).await.unwrap_err().to_string();
    assert!(error.contains("not valid for name"), "{error}");
    let cluster = json!({"server": format!("https://{}", front.address), "tls-server-name": "api.test"});
    let mut config = through_kubeconfig(&lab, &front, cluster);
    call(config.clone()).await.unwrap();

    config.authority = lab.config.authority.clone();
    assert!(matches!(call(config.clone()).await, Err(Error::Transport(_))));
    config.insecure = true;
    assert!(matches!(call(config.clone()).await, Err(Error::Config(_))));
    config.authority = None;
    call(config).await.unwrap();
}

/// Joins one client to `server`, whatever it asks for, and returns what it asked.
async fn proxy(listener: TcpListener, socks: bool, server: SocketAddr) -> String {
    let (mut client, mut asked) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
    if socks {
        let mut greeting = [0; 3];
        client.read_exact(&mut greeting).await.unwrap();
        client.write_all(&[5, 0]).await.unwrap();
        let mut request = [0; 10];
        client.read_exact(&mut request).await.unwrap();
        let [5, 1, 0, 1, a, b, c, d, high, low] = request else { panic!("{request:?}") };
        asked = SocketAddr::from(([a, b, c, d], u16::from_be_bytes([high, low]))).to_string();
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
    } else {
        while client.read_line(&mut asked).await.unwrap() > "\r\n".len() {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    }
    tokio::spawn(async move { copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await });
    asked
}

#[tokio::test]
async fn proxy_url_tunnels_through_http_and_socks() {
    let lab = Lab::new().await;
    let front = Front::new(&Tap::new(&lab)).await;
    let (target, connect) = (front.address.to_string(), format!("CONNECT {} HTTP/1.1", front.address));
    for (prefix, expected) in
        [("http://ada:pass@", vec![&*connect, "Basic YWRhOnBhc3M="]), ("socks5://", vec![&*target])]
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{prefix}{}", listener.local_addr().unwrap());
        let config =
            through_kubeconfig(&lab, &front, json!({"server": format!("https://{}", front.address), "proxy-url": url}));
        let proxied = tokio::spawn(proxy(listener, prefix.starts_with("socks"), front.address));
        soon(call(config)).await.unwrap();
        let asked = soon(proxied).await.unwrap();
        assert!(expected.iter().all(|text| asked.contains(text)), "{asked}");
    }
}

#[tokio::test]
async fn a_path_in_the_servers_url_starts_every_request() {
    let lab = Lab::new().await;
    let tap = Tap::with(&lab, async |mut call: Call| {
        *call.request.uri_mut() = call.request.uri().path().trim_start_matches("/clusters/one").parse().unwrap();
        call.forward().await
    });
    let front = Front::new(&tap).await;
    call(through_kubeconfig(&lab, &front, json!({"server": format!("https://{}/clusters/one/", front.address)})))
        .await
        .unwrap();
    assert_eq!(tap.seen("")[0].line, "GET /clusters/one/api/v1/namespaces/default");
}

#[tokio::test]
async fn a_ping_finds_a_connection_that_forwards_nothing() {
    let lab = Lab::new().await;
    let relay = Relay::to(&lab.config).await;
    let mut config = relay.config.clone();
    (config.ping_interval, config.ping_timeout) = (Duration::from_millis(100), Duration::from_secs(2));
    let maps = Client::new(config).unwrap().namespaced::<ConfigMap>(&lab.namespace);
    let mut watch = maps.watch().labels(OURS).await.unwrap();
    relay.stall_open_connections();
    assert!(matches!(soon(watch.next()).await, Some(Err(Error::Transport(_)))));
    assert!(watch.next().await.is_none());
    soon(maps.list()).await.unwrap();
}

#[tokio::test]
async fn the_longest_duration_turns_a_limit_off() {
    let lab = Lab::new().await;
    let mut config = lab.config.clone();
    (config.timeout, config.ping_interval, config.ping_timeout) = (Duration::MAX, Duration::MAX, Duration::MAX);
    soon(call(config)).await.unwrap();
}

#[tokio::test]
async fn watches_beyond_one_connections_streams_do_not_block_calls() {
    let lab = Lab::new().await;
    let relay = Relay::to(&lab.config).await;
    let maps = Client::new(relay.config.clone()).unwrap().namespaced::<ConfigMap>(&lab.namespace);
    let opening = (0..120).map(|_| maps.watch().labels(OURS).into_future());
    let _watches = soon(futures_util::future::try_join_all(opening)).await.unwrap();
    soon(maps.list()).await.unwrap();
    assert_eq!(relay.connections(), 2);
}

#[tokio::test]
async fn clones_share_a_rate_limit_that_spares_watches() {
    let lab = Lab::new().await;
    let mut config = lab.config.clone();
    config.rate_limit = Some(RateLimit { per_second: 0.001, burst: 2 });
    let client = Client::new(config.clone()).unwrap();
    let maps = || client.clone().namespaced::<ConfigMap>(&lab.namespace);
    soon(maps().list()).await.unwrap();
    soon(maps().list()).await.unwrap();
    tokio::select! {
        biased;
        _ = maps().list().into_future() => panic!("the bucket was empty"),
        () = async {
            soon(maps().watch()).await.unwrap();
            lab.maps.list().await.unwrap();
        } => {}
    }
    config.rate_limit = Some(RateLimit { per_second: f64::NAN, burst: 1 });
    assert!(matches!(Client::new(config), Err(Error::Config(_))));
}

#[tokio::test]
async fn gzip_is_asked_for_and_read_unless_it_is_turned_off() {
    let lab = Lab::new().await;
    // Large enough for kube-apiserver to compress.
    let text = "ab".repeat(100_000);
    lab.put("large", &text).await;
    assert!(value(&lab.maps.get("large").await.unwrap()) == text);

    let tap = Tap::with(&lab, async |mut call: Call| {
        if call.request.headers_mut().remove("accept-encoding").is_none_or(|accepted| accepted != "gzip") {
            return call.forward().await;
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&whole(call.forward().await.body_mut()).await).unwrap();
        http::Response::builder().header("content-encoding", "gzip").body(encoder.finish().unwrap().into()).unwrap()
    });
    let front = Front::new(&tap).await;
    for disabled in [false, true] {
        let cluster = json!({"server": format!("https://{}", front.address), "disable-compression": disabled});
        let client = Client::new(through_kubeconfig(&lab, &front, cluster)).unwrap();
        assert!(value(&client.namespaced(&lab.namespace).get("large").await.unwrap()) == text);
        assert_eq!(tap.seen("").pop().unwrap().reply_headers.contains_key("content-encoding"), !disabled);
    }
}
