//! What is tried again and when, on a paused clock, against a server that follows a script.

use std::{sync::Arc, time::Duration};

use coracle_client::{Api, Body, Client, Error};
use coracle_transport::BoxError;
use http::Response;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::support::{map, refusal};

#[derive(Clone, Copy)]
enum Step {
    Refuse(u16, Option<&'static str>),
    Break,
    Hang,
}

/// After its script, the server succeeds. It notes when each request came, in milliseconds.
fn scripted(script: &[Step]) -> (Api<ConfigMap>, Arc<Mutex<Vec<u128>>>) {
    let (script, started, times) = (script.to_vec(), Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let noted = times.clone();
    let server = tower::service_fn(move |_| {
        let step = script.get(noted.lock().len()).copied();
        noted.lock().push(started.elapsed().as_millis());
        async move {
            match step {
                None => Ok(Response::new(Body::from(serde_json::to_vec(&map("a", "")).unwrap()))),
                Some(Step::Break) => Err(BoxError::from("connection reset")),
                Some(Step::Hang) => std::future::pending().await,
                Some(Step::Refuse(code, retry_after)) => {
                    let mut response = refusal(code, "Scripted", "not now");
                    response
                        .headers_mut()
                        .extend(retry_after.map(|it| (http::header::RETRY_AFTER, it.parse().unwrap())));
                    Ok(response)
                }
            }
        }
    });
    (Client::from_service(server).namespaced("shop"), times)
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_obeyed_for_any_verb() {
    let (maps, times) = scripted(&[Step::Refuse(429, Some("2")), Step::Refuse(503, Some("3"))]);
    maps.create(&map("a", "")).await.unwrap();
    assert_eq!(*times.lock(), [0, 2000, 5000]);
}

#[tokio::test(start_paused = true)]
async fn other_refusals_are_returned_at_once() {
    let date = "Fri, 31 Dec 1999 23:59:59 GMT";
    let beyond_the_timeout = "18446744073709551615";
    for (code, retry_after) in
        [(429, None), (500, None), (503, Some(date)), (409, Some("1")), (429, Some(beyond_the_timeout))]
    {
        let (maps, times) = scripted(&[Step::Refuse(code, retry_after)]);
        assert_eq!(maps.get("a").await.unwrap_err().status().unwrap().code, code);
        assert_eq!(*times.lock(), [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn after_ten_retries_the_servers_error_is_returned() {
    let (maps, times) = scripted(&[Step::Refuse(429, Some("1")); 20]);
    assert!(maps.get("a").await.unwrap_err().is_too_many_requests());
    assert_eq!(times.lock().len(), 11);
}

#[tokio::test(start_paused = true)]
async fn a_broken_connection_repeats_a_read_but_not_a_write() {
    let (maps, times) = scripted(&[Step::Break; 2]);
    maps.get("a").await.unwrap();
    assert_eq!(*times.lock(), [0, 50, 150]);
    let (maps, times) = scripted(&[Step::Break]);
    assert!(matches!(maps.create(&map("a", "")).await, Err(Error::Transport(_))));
    assert_eq!(*times.lock(), [0]);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_covers_every_attempt() {
    let ((maps, _), started) = (scripted(&[Step::Refuse(429, Some("100")), Step::Hang]), Instant::now());
    assert!(matches!(maps.get("a").await, Err(Error::Timeout)));
    assert_eq!(started.elapsed(), Duration::from_secs(120));
}
