//! Clients that crowd, stall, idle and vanish, over sockets on loopback.

use std::{net::SocketAddr, time::Duration};

use coracle_apiserver::Options;
use coracle_pki::Authority;
use coracle_transport::{Body, ClientTls, ConnectionLimits, Dialer, Identity, Peer, Pool, ServerTls, Trust};
use http::{Request, Response};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{LEASES, start};
use crate::support::{Api, CONFIG_MAPS, named};

const SHORT: Duration = Duration::from_secs(1);
const QUIET_WATCH: &str = "/api/v1/namespaces/default/secrets?watch=1";

struct Site {
    api: Api,
    address: SocketAddr,
    tls: ClientTls,
    _stop: DropGuard,
}

impl Site {
    async fn start(configure: impl FnOnce(&mut Options, &mut ConnectionLimits)) -> Self {
        let mut limits = ConnectionLimits::default();
        let api = start(|options| configure(options, &mut limits)).await;
        let authority = Authority::generate("limits").unwrap();
        let (issued, pem) =
            (authority.issue_server("api", &["127.0.0.1".into()]).unwrap(), &authority.credentials().certificate);
        let identity = Identity::from_pem(issued.certificate.as_bytes(), issued.key.as_bytes()).unwrap();
        let (listener, stop) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let (address, services) = (listener.local_addr().unwrap(), api.server.services());
        let (tls, service_for) = (ServerTls::new(identity, pem.as_bytes()), move |peer: Peer| services(peer.into()));
        tokio::spawn(coracle_transport::serve_within(limits, listener, tls.unwrap(), service_for, stop.clone()));
        let tls = ClientTls::new(Trust::Authorities(pem.as_bytes()), None).unwrap();
        Self { api, address, tls, _stop: stop.drop_guard() }
    }

    fn pool_at(&self, address: SocketAddr, http2: bool) -> Pool {
        let tls = if http2 { self.tls.clone() } else { self.tls.without_http2() };
        Pool::new(Dialer::new(format!("https://{address}").parse().unwrap(), tls))
    }

    fn pool(&self, http2: bool) -> Pool {
        self.pool_at(self.address, http2)
    }

    /// One connection through a relay, which ends when that closes. Once `frozen`, it passes nothing and stays open.
    async fn relayed(&self, http2: bool, frozen: CancellationToken) -> (Pool, JoinHandle<()>) {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), self.address);
        let pool = self.pool_at(listener.local_addr().unwrap(), http2);
        let relay = async move {
            let (mut near, mut far) = (listener.accept().await.unwrap().0, TcpStream::connect(server).await.unwrap());
            if frozen.run_until_cancelled(copy_bidirectional(&mut near, &mut far)).await.is_none() {
                std::future::pending::<()>().await;
            }
        };
        (pool, tokio::spawn(relay))
    }

    /// Waits until a new connection is served `path`.
    async fn comes_to_serve(&self, user: &str, path: &str) {
        soon(async {
            while get(&self.pool(true), user, path).await.status() != 200 {
                sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
    }

    /// More than a flow-control window and the sockets hold.
    async fn fill(&self) {
        for number in 0..20 {
            let data = json!({"a": "a".repeat(1_000_000)});
            self.api.create(CONFIG_MAPS, json!({"metadata": {"name": format!("n{number}")}, "data": data})).await;
        }
    }
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), work).await.expect("the server kept the test waiting")
}

async fn get(pool: &Pool, user: &str, path: &str) -> Response<Body> {
    let mut request = Request::get(path);
    if !user.is_empty() {
        request = request.header("authorization", format!("Bearer {user}"));
    }
    soon(pool.send(request.body(Body::default()).unwrap())).await.unwrap()
}

async fn is_alive(site: &Site, watch: &mut Response<Body>) -> bool {
    site.api.create("/api/v1/namespaces/default/secrets", json!({"metadata": {"generateName": "a-"}})).await;
    matches!(soon(watch.body_mut().chunk()).await, Ok(Some(_)))
}

#[tokio::test]
async fn past_the_limit_on_connections_only_what_is_vital_is_served() {
    let site = Site::start(|_, limits| limits.connections = 1).await;
    site.api.create(LEASES, named("leader")).await;
    let (pool, lease) = (site.pool(true), format!("{LEASES}/leader"));
    let mut watch = get(&pool, "ann", QUIET_WATCH).await;
    for http2 in [true, false] {
        let refused = get(&site.pool(http2), "bob", CONFIG_MAPS).await;
        assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].as_bytes()), (429, &b"1"[..]));
        assert_eq!(get(&site.pool(http2), "", "/readyz").await.status(), 200);
        assert_eq!(get(&site.pool(http2), "bob", &lease).await.status(), 200);
        assert_eq!(get(&site.pool(http2), "", &lease).await.status(), 403);
    }
    assert!(is_alive(&site, &mut watch).await);
}

#[tokio::test]
async fn silent_connections_make_way() {
    let site = Site::start(|_, limits| {
        (limits.connections, limits.spare_connections) = (0, 1);
        (limits.handshake_timeout, limits.header_timeout) = (Duration::MAX, Duration::MAX);
    })
    .await;
    let mut silent = TcpStream::connect(site.address).await.unwrap();
    assert_eq!(get(&site.pool(true), "", "/livez").await.status(), 200);
    assert_eq!(soon(silent.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn a_busy_stranger_makes_way_for_a_user() {
    let site = Site::start(|_, limits| limits.connections = 1).await;
    let (stranger, relay) = site.relayed(true, CancellationToken::new()).await;
    assert_eq!(get(&stranger, "", "/version").await.status(), 200);
    tokio::spawn(async move {
        while stranger.send(Request::get("/version").body(Body::default()).unwrap()).await.is_ok()
            && !relay.is_finished()
        {
            sleep(Duration::from_millis(20)).await;
        }
    });
    site.comes_to_serve("ann", CONFIG_MAPS).await;
}

#[tokio::test]
async fn idle_connections_close_and_quiet_watches_do_not() {
    let site = Site::start(|_, limits| {
        (limits.idle_timeout, limits.header_timeout, limits.ping_interval) = (SHORT, 2 * SHORT, SHORT / 10);
    })
    .await;
    let (mut watches, mut idlers) = (Vec::new(), Vec::new());
    for http2 in [true, false] {
        let pool = site.pool(http2);
        watches.push((get(&pool, "ann", QUIET_WATCH).await, pool));
        let (pool, relay) = site.relayed(http2, CancellationToken::new()).await;
        get(&pool, "ann", CONFIG_MAPS).await.body_mut().read(usize::MAX).await.unwrap();
        idlers.push((pool, relay));
    }
    for (_pool, relay) in idlers {
        soon(relay).await.unwrap();
    }
    for (watch, _) in &mut watches {
        assert!(is_alive(&site, watch).await);
    }
}

#[tokio::test]
async fn an_unfinished_handshake_is_closed() {
    let site = Site::start(|_, limits| limits.handshake_timeout = SHORT / 10).await;
    let mut silent = TcpStream::connect(site.address).await.unwrap();
    assert_eq!(soon(silent.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn a_watcher_that_vanishes_gives_up_its_slot() {
    let site = Site::start(|options, limits| {
        (options.limits.watches, limits.ping_interval, limits.stall_timeout) = (1, SHORT / 10, SHORT);
    })
    .await;
    let frozen = CancellationToken::new();
    let (pool, _relay) = site.relayed(true, frozen.clone()).await;
    let watch = get(&pool, "ann", QUIET_WATCH).await;
    assert_eq!(watch.status(), 200);
    frozen.cancel();
    site.comes_to_serve("ann", QUIET_WATCH).await;
}

/// The client reads nothing of `stalled`, whose slot `next` needs.
async fn is_cut_off_alone(http2: bool, stalled: &str, next: &str) {
    let site = Site::start(|options, limits| {
        (options.limits.reads, options.limits.watches, limits.stall_timeout) = (1, 3, 2 * SHORT);
    })
    .await;
    site.fill().await;
    let pool = site.pool(http2);
    let mut quiet = get(&pool, "ann", QUIET_WATCH).await;
    let mut unread = get(&pool, "ann", stalled).await;
    assert_eq!((quiet.status().as_u16(), unread.status().as_u16()), (200, 200));
    site.comes_to_serve("ann", next).await;
    assert!(soon(unread.body_mut().read(usize::MAX)).await.is_err());
    assert!(is_alive(&site, &mut quiet).await);
}

#[tokio::test]
async fn an_unread_list_is_cut_off_over_http1() {
    is_cut_off_alone(false, CONFIG_MAPS, "/version").await;
}

#[tokio::test]
async fn an_unread_list_is_cut_off_over_http2() {
    is_cut_off_alone(true, CONFIG_MAPS, "/version").await;
}

#[tokio::test]
async fn an_unread_watch_is_cut_off_over_http1() {
    is_cut_off_alone(false, &format!("{CONFIG_MAPS}?watch=1"), QUIET_WATCH).await;
}

#[tokio::test]
async fn an_unread_watch_is_cut_off_over_http2() {
    is_cut_off_alone(true, &format!("{CONFIG_MAPS}?watch=1"), QUIET_WATCH).await;
}

#[tokio::test]
async fn headers_are_limited() {
    let site = Site::start(|_, _| {}).await;
    for (http2, bytes, code) in [(true, 60_000, 200), (false, 60_000, 200), (true, 70_000, 431), (false, 140_000, 431)]
    {
        let request = Request::get("/version").header("padding", "a".repeat(bytes)).body(Body::default());
        assert_eq!(site.pool(http2).send(request.unwrap()).await.unwrap().status(), code, "{bytes}");
    }
}
