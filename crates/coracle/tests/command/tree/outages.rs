//! `tree` and `why` on a cluster of which a part does not answer.

use std::{convert::Infallible, time::Duration};

use coracle_client::{Client, Propagation, Status};
use coracle_cluster::testing::controls::{Fault, Requests};
use coracle_transport::Body;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, task::block_in_place};

use super::{Lab, controls};
use crate::support::{coracle, document};

const GAP: &str = "coracle: the answer is incomplete: could not read example.com/v1 (discovery failed)\n";

/// Passes reads on to the cluster, but describes `example.com` as Kubernetes does an aggregated server that is down.
struct Relay(NamedTempFile);

impl Relay {
    async fn to(lab: &Lab) -> Self {
        let (listener, client) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), lab.0.client().clone());
        let kubeconfig = json!({
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
            "current-context": "relay",
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let client = client.clone();
                let service = service_fn(move |request| pass_on(client.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        Self(file)
    }

    fn run(&self, words: &str) -> (Option<i32>, String, String) {
        let mut command = coracle(&Vec::from_iter(words.split_whitespace()));
        let output = block_in_place(|| command.env("KUBECONFIG", self.0.path()).output()).unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn incomplete(&self, words: &str) -> String {
        let (status, output, errors) = self.run(words);
        assert_eq!((status, errors.as_str()), (Some(3), GAP), "{output}");
        output
    }
}

async fn pass_on(client: Client, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let is_discovery = request.uri().path() == "/apis";
    let request = Request::get(request.uri()).header("accept", &request.headers()["accept"]).body(Vec::new()).unwrap();
    if !is_discovery {
        return Ok(client.send(request).await.unwrap_or_else(|error| {
            let Status { code, reason, details, .. } = error.status().unwrap();
            let status = json!({"kind": "Status", "code": code, "reason": reason, "details": {"name": details.name}});
            Response::builder().status(*code).body(status.to_string().into()).unwrap()
        }));
    }
    let mut groups = document(&client, request).await;
    for group in groups["items"].as_array_mut().unwrap() {
        if group["metadata"]["name"] == "example.com" {
            group["versions"] = json!([{"version": "v1", "freshness": "Stale"}]);
        }
    }
    Ok(Response::new(groups.to_string().into()))
}

/// A Secret that a ConfigMap and a Widget own, and one that only the Widget does.
async fn behind_a_failing_api() -> (Lab, Relay) {
    let lab = Lab::start().await;
    lab.define("Widget", "example.com").await;
    let (widget, map) = (lab.add("widget/w", &[]).await, lab.add("cm/app", &[]).await);
    lab.add("secret/shared", &[&controls(&map), &widget]).await;
    lab.add("secret/only", &[&widget]).await;
    let relay = Relay::to(&lab).await;
    (lab, relay)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_owner_whose_api_fails_discovery_is_taken_to_exist() {
    let (_lab, relay) = behind_a_failing_api().await;
    let tree: Value = serde_json::from_str(&relay.incomplete("tree secret/only -o json")).unwrap();
    assert_eq!((&tree["complete"], &tree["objects"][0]["owners"][0]["status"]), (&json!(false), &json!("unknown")));
    assert!(relay.incomplete("tree cm/app --if-deleted").contains("1 deleted, 1 kept"));
    assert_eq!(relay.incomplete("why secret/only"), "Secret/only in default is not being deleted\n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_api_that_fails_discovery_is_named_as_the_cause() {
    let (lab, relay) = behind_a_failing_api().await;
    lab.api("cm", "default").await.delete("app").propagation(Propagation::Foreground).await.unwrap();
    let answer = relay.incomplete("why cm/app");
    let cause =
        "Secret/shared: it is not collected while example.com/v1, the API of its owner Widget/w, fails discovery";
    assert!(answer.contains(cause), "{answer}");

    lab.add("ns/empty", &[]).await;
    lab.api("ns", "").await.delete("empty").await.unwrap();
    let answer = relay.incomplete("why ns/empty");
    assert!(
        answer.starts_with("Namespace/empty is held") && answer.contains("example.com/v1 fails discovery"),
        "{answer}"
    );

    for (spelling, advice) in [("widgets", "\n"), ("pods.example.com", ", or did you mean pods?\n")] {
        let (status, _, error) = relay.run(&format!("why {spelling}/w"));
        assert_eq!(status, Some(1));
        assert!(error.ends_with(&format!("it may be in example.com/v1, where discovery fails{advice}")), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_kind_that_hangs_is_given_up_on() {
    let lab = Lab::start().await;
    lab.0.controls().inject(Fault::delay(Duration::from_secs(3600)).on(Requests::all().resource("secrets")));
    let (status, _, errors) = lab.run("--request-timeout 3s");
    assert_eq!(status, Some(3));
    assert!(errors.contains("secrets") && errors.contains("did not answer in time"), "{errors}");
    assert!(!errors.contains("found no objects"), "{errors}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_error_names_a_missing_namespace_and_stays_text() {
    let lab = Lab::start().await;
    let missing = "coracle: there is no ConfigMap \"a\", nor a namespace \"shpo\"; -n names another\n";
    assert_eq!(lab.run("cm/a -n shpo").2, missing);
    lab.0.controls().inject(Fault::error(500).message("a\u{202e}b"));
    assert_eq!(lab.run("cm/a").2, "coracle: a\\u{202e}b\n");
}
