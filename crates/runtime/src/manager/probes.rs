//! The health and metrics endpoints.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::metrics::Metrics;

/// Past this the oldest is closed, so that clients which say nothing cannot keep a probe out.
const MAX_CONNECTIONS: usize = 64;
/// For a connection's one request, and its response.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 64 << 10;
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Check = Box<dyn Fn() -> bool + Send + Sync>;
type MetricsWriter = Box<dyn Fn(&mut String) + Send + Sync>;

#[derive(Default)]
pub(super) struct Probes {
    pub(super) checks: Vec<(String, Check)>,
    pub(super) metrics: Metrics,
    pub(super) extra_metrics: Vec<MetricsWriter>,
}

impl Probes {
    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        let (mut connections, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
        loop {
            let accepted = tokio::select! {
                Some(_) = connections.join_next() => continue,
                accepted = listener.accept() => accepted,
            };
            let Ok((socket, _)) = accepted.inspect_err(|error| tracing::warn!("cannot accept a probe: {error}")) else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let probes = self.clone();
            let service =
                service_fn(move |request| std::future::ready(Ok::<_, Infallible>(probes.answer(request.uri().path()))));
            by_age.retain(|connection| !connection.is_finished());
            if by_age.len() >= MAX_CONNECTIONS {
                by_age.pop_front().inspect(|oldest| oldest.abort());
            }
            let mut http = http1::Builder::new();
            http.keep_alive(false).max_buf_size(MAX_HEADER_BYTES);
            by_age
                .push_back(connections.spawn(timeout(PATIENCE, http.serve_connection(TokioIo::new(socket), service))));
            // A request that has arrived is answered before a burst of others can push it out.
            tokio::task::yield_now().await;
        }
    }

    fn answer(&self, path: &str) -> Response<String> {
        // The last names are those that the manifests of CoreDNS and kube-dns probe.
        let (status, media_type, body) = match path {
            "/healthz" | "/livez" | "/health" => (StatusCode::OK, TEXT, "ok".into()),
            "/readyz" | "/ready" | "/readiness" => {
                let waiting = self.checks.iter().filter(|(_, is_ready)| !is_ready());
                match waiting.map(|(name, _)| format!("[-]{name} is not ready\n")).collect::<String>() {
                    lines if lines.is_empty() => (StatusCode::OK, TEXT, "ok".into()),
                    lines => (StatusCode::SERVICE_UNAVAILABLE, TEXT, lines),
                }
            }
            "/metrics" => {
                let mut text = String::new();
                let status =
                    self.metrics.write(&mut text).map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
                self.extra_metrics.iter().for_each(|write| write(&mut text));
                (status, OPEN_METRICS, text + "# EOF\n")
            }
            _ => (StatusCode::NOT_FOUND, TEXT, "not found".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        response
    }
}
