//! The health and metrics endpoints.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, task::JoinSet, time::sleep};

use super::metrics::Metrics;

const MAX_CONNECTIONS: usize = 256;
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
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                Some(_) = connections.join_next() => continue,
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => accepted,
            };
            let Ok((socket, _)) = accepted.inspect_err(|error| tracing::warn!("cannot accept a probe: {error}")) else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let probes = self.clone();
            let service =
                service_fn(move |request| std::future::ready(Ok::<_, Infallible>(probes.answer(request.uri().path()))));
            connections
                .spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service));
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
