//! Getting a request to the server and its reply back: headers, limits, retries and decompression.

mod exec;
mod session;
mod throttle;

use std::{io::Read, time::Duration};

use bytes::Bytes;
use coracle_transport::{Body, BoxError};
use futures_util::future::BoxFuture;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, RETRY_AFTER, USER_AGENT},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use session::Sessions;
use throttle::Throttle;
use tokio::time::{Instant, sleep, timeout};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::{Config, Error, Result, warnings::Warnings, wire};

const MAX_REPLY_BYTES: usize = 2 << 30;
const MAX_ERROR_BYTES: usize = 4 << 20;
const RETRY_DELAY: Duration = Duration::from_millis(50);

type LocalService = BoxCloneSyncService<Request<Body>, Response<Body>, BoxError>;

pub(crate) struct Connection {
    pub(crate) config: Config,
    route: Route,
    headers: HeaderMap,
    throttle: Option<Throttle>,
}

enum Route {
    Local(LocalService),
    Dialled(Box<Sessions>),
}

impl Connection {
    pub(crate) fn dialling(config: Config) -> Result<Self> {
        let throttle = config.rate_limit.map(Throttle::new).transpose()?;
        Ok(Self {
            route: Route::Dialled(Box::new(Sessions::new(&config)?)),
            headers: standing_headers(&config)?,
            throttle,
            config,
        })
    }

    pub(crate) fn local(service: LocalService) -> Self {
        let config = Config { gzip: false, ..Config::new("http://localhost").expect("that is a URL") };
        Self {
            route: Route::Local(service),
            headers: standing_headers(&config).unwrap_or_default(),
            throttle: None,
            config,
        }
    }

    /// Returns once the head of a good reply has arrived.
    ///
    /// This and [`Self::fetch`] are boxed, since an `async fn` is compiled again in each crate that awaits it.
    #[inline(never)]
    pub(crate) fn open(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>>> {
        Box::pin(async move { self.retrying(&request, |response| std::future::ready(Ok(response))).await })
    }

    /// The whole of a good reply, in JSON.
    #[inline(never)]
    pub(crate) fn fetch(&self, mut request: Request<Bytes>) -> BoxFuture<'_, Result<Bytes>> {
        if self.config.gzip {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Box::pin(async move { self.retrying(&request, |response| read(response, MAX_REPLY_BYTES)).await })
    }

    async fn retrying<T, F>(&self, request: &Request<Bytes>, finish: impl Fn(Response<Body>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (started, mut retries) = (Instant::now(), 0);
        let attempts = async {
            loop {
                let (error, delay) = match self.attempt(request, retries).await {
                    Ok(response) if response.status().is_success() => match finish(response).await {
                        Ok(reply) => return Ok(reply),
                        Err(error) => after_failure(request, error, retries),
                    },
                    Ok(response) => after_refusal(response).await,
                    Err(error) => after_failure(request, error, retries),
                };
                // The server's own words say more than a timeout would.
                let in_time = |delay: &Duration| started.elapsed().saturating_add(*delay) < self.config.timeout;
                sleep(delay.filter(|delay| retries < self.config.retries && in_time(delay)).ok_or(error)?).await;
                retries += 1;
            }
        };
        timeout(self.config.timeout, attempts).await.unwrap_or(Err(Error::Timeout))
    }

    async fn attempt(&self, request: &Request<Bytes>, retries: u32) -> Result<Response<Body>> {
        let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        if let Some(throttle) = self.throttle.as_ref().filter(|_| !is_watch || retries > 0) {
            throttle.take().await;
        }
        let mut request = request.clone();
        let warnings: Warnings = request.extensions_mut().remove().unwrap_or_default();
        for (name, value) in &self.headers {
            if name != USER_AGENT || !request.headers().contains_key(name) {
                request.headers_mut().append(name, value.clone());
            }
        }
        let response = match &self.route {
            Route::Local(service) => {
                service.clone().oneshot(request.map(Body::from)).await.map_err(Error::transport)?
            }
            Route::Dialled(sessions) => sessions.send(&self.config, &request).await?,
        };
        warnings.report(response.headers());
        Ok(response)
    }
}

/// Only a read can go again once it may have reached the server. A server that is not there is reported at once.
fn after_failure(request: &Request<Bytes>, error: Error, retries: u32) -> (Error, Option<Duration>) {
    let broke = matches!(&error, Error::Transport(cause) if !cause.is::<coracle_transport::DialError>());
    let delay = (RETRY_DELAY * (1 << retries.min(5))).min(Duration::from_secs(1));
    (error, (broke && request.method() == Method::GET).then_some(delay))
}

async fn after_refusal(response: Response<Body>) -> (Error, Option<Duration>) {
    let code = response.status();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let delay =
        seconds.filter(|_| code == StatusCode::TOO_MANY_REQUESTS || code.is_server_error()).map(Duration::from_secs);
    (wire::refusal(code, &read(response, MAX_ERROR_BYTES).await.unwrap_or_default()), delay)
}

async fn read(response: Response<Body>, limit: usize) -> Result<Bytes> {
    let too_long = || Error::decode("the reply", format_args!("it exceeds {limit} bytes; ask for pages"));
    let (head, mut body) = response.into_parts();
    let mut bytes = body.read(limit).await.map_err(Error::transport)?.ok_or_else(too_long)?;
    if head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
        let (mut plain, mut reader) =
            (Vec::new(), flate2::read::MultiGzDecoder::new(&bytes[..]).take(limit as u64 + 1));
        reader.read_to_end(&mut plain).map_err(|cause| Error::decode("a compressed reply", cause))?;
        bytes = Some(plain).filter(|plain| plain.len() <= limit).ok_or_else(too_long)?.into();
    }
    if wire::is_protobuf(&head.headers) { wire::protobuf_to_json(&bytes) } else { Ok(bytes) }
}

fn standing_headers(config: &Config) -> Result<HeaderMap> {
    let mut pairs = vec![(USER_AGENT.to_string(), &config.user_agent)];
    if let Some(other) = &config.impersonate {
        pairs.push(("impersonate-user".into(), &other.user));
        pairs.extend(other.uid.iter().map(|uid| ("impersonate-uid".into(), uid)));
        pairs.extend(other.groups.iter().map(|group| ("impersonate-group".into(), group)));
        for (key, values) in &other.extra {
            let name = format!("impersonate-extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
            pairs.extend(values.iter().map(|value| (name.clone(), value)));
        }
    }
    let header = |(name, value): (String, &String)| match (
        HeaderName::try_from(&name),
        HeaderValue::from_bytes(value.as_bytes()),
    ) {
        (Ok(name), Ok(value)) => Ok((name, value)),
        _ => Err(Error::Config(format!("the value for {name} has characters that a header cannot hold"))),
    };
    pairs.into_iter().map(header).collect()
}
