//! A service of someone else's, and its client. It takes a CA, a certificate and a key from the environment.

use std::{convert::Infallible, env, pin::Pin, time::Duration};

use coracle_transport::{
    Authenticator, Body, BoxError, CallError, ClientTls, Dialer, Identity, Pool, ServerTls, Trust, serve,
};
use http::{Request, Response, StatusCode, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Deserialize, Serialize)]
struct Order {
    item: String,
    count: u32,
}

#[derive(Debug, Deserialize, Serialize)]
struct Receipt {
    text: String,
    signer: Option<String>,
}

/// Signs with a name and every byte of the body, so that the service can compare them with those that arrived.
struct Signer(&'static str);

impl Authenticator for Signer {
    fn authorization<'a>(
        &'a self,
        body: &'a [u8],
    ) -> Pin<Box<dyn Future<Output = Result<String, BoxError>> + Send + 'a>> {
        Box::pin(async move { Ok(format!("{} {}", self.0, body.escape_ascii())) })
    }
}

async fn answer(request: Request<Body>) -> Result<Response<Body>, BoxError> {
    let (head, mut body) = request.into_parts();
    let body = body.read(1024).await?.ok_or("the body is too long")?;
    let proof = head.headers.get(AUTHORIZATION).map(|proof| proof.to_str()).transpose()?;
    let signed = format!(" {}", body.escape_ascii());
    let signer = proof.map(|proof| proof.strip_suffix(&signed).ok_or("another body was signed")).transpose()?;
    if head.uri.path() == "/buy" && signer.is_none() {
        return Ok(Response::builder().status(StatusCode::UNAUTHORIZED).body(String::from("sign it").into())?);
    }
    let Order { item, count } = serde_json::from_slice(&body)?;
    let receipt = Receipt { text: format!("{count} × {item}"), signer: signer.map(Into::into) };
    Ok(Response::new(serde_json::to_vec(&receipt)?.into()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let (authority, certificate, key) = (env::var("AUTHORITY")?, env::var("CERTIFICATE")?, env::var("KEY")?);
    let tls = ServerTls::new(Identity::from_pem(certificate.as_bytes(), key.as_bytes())?, authority.as_bytes())?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("https://{}", listener.local_addr()?).parse()?;
    let service = tower::service_fn(|request| async { Ok::<_, Infallible>(answer(request).await.unwrap()) });
    tokio::spawn(serve(listener, tls, move |_peer| service, CancellationToken::new()));

    let pool = Pool::new(Dialer::new(url, ClientTls::new(Trust::Authorities(authority.as_bytes()), None)?));
    let order = Order { item: "crêpe".into(), count: 2 };
    println!("{:?}", pool.call::<_, Receipt>("/quote", &order, None, PATIENCE).await?);
    println!("{:?}", pool.call::<_, Receipt>("/buy", &order, Some(&Signer("ada")), PATIENCE).await?);
    match pool.call::<_, Receipt>("/buy", &order, None, PATIENCE).await {
        Err(CallError::Status { code, message, .. }) => println!("{code}: {message}"),
        other => println!("{other:?}"),
    }
    Ok(())
}
