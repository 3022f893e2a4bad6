use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use coracle_client::{Client, Config, Patch, ResourceExt};
use coracle_runtime::{Context, Controller, Informers, Key, Manager, Namespaces, Next, RunError, owners};
use futures_util::stream;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, mpsc},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::{
    own_writes::lagging,
    support::{Lab, OURS, Tap, eventually, map, soon, value, whole},
};

pub fn manager(lab: &Lab, client: Client) -> Manager {
    Manager::with_informers(Informers::within(client, &Namespaces::new([&lab.namespace])))
}

/// A controller of the test's own ConfigMaps.
pub fn controller<'m>(lab: &Lab, manager: &'m mut Manager) -> Controller<'m, ConfigMap> {
    let maps = manager.informers().watch(&lab.maps).labels(OURS).start();
    manager.controller_of("maps", &maps)
}

/// Finishes a controller with a reconcile that only reports the name.
pub fn reporting(controller: Controller<'_, ConfigMap>) -> mpsc::UnboundedReceiver<String> {
    let (report, reports) = mpsc::unbounded_channel();
    controller.reconcile_key(move |key, _| {
        let _ = report.send(key.name().to_owned());
        async { Ok(Next::Done) }
    });
    reports
}

pub fn start(manager: Manager) -> (CancellationToken, JoinHandle<Result<(), RunError>>) {
    let stop = CancellationToken::new();
    (stop.clone(), tokio::spawn(manager.run_until(stop.cancelled_owned())))
}

pub async fn serve_probes(manager: &mut Manager) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    manager.serve_probes(listener);
    address
}

/// The status code, a space and the body.
pub async fn probe(address: SocketAddr, path: &str) -> String {
    let client = Client::new(Config::new(&format!("http://{address}")).unwrap()).unwrap();
    match client.send(http::Request::get(path).body(Vec::new()).unwrap()).await {
        Ok(mut response) => format!("200 {}", String::from_utf8(whole(response.body_mut()).await).unwrap()),
        Err(error) => format!("{} {}", error.status().unwrap().code, error.status().unwrap().message),
    }
}

fn secret(lab: &Lab, name: &str) -> Secret {
    serde_json::from_value(json!({"metadata": {"name": name, "namespace": lab.namespace}})).unwrap()
}

#[tokio::test]
async fn an_owned_object_leads_to_its_controller_and_to_no_other_owner() {
    let lab = Lab::new().await;
    let (boss, patron) = (lab.put("boss", "").await, lab.put("patron", "").await);
    let mut manager = manager(&lab, lab.client.clone());
    let mut reports = reporting(controller(&lab, &mut manager).when(|_| false).owns::<Secret>());
    let _running = start(manager);

    let (secrets, mut owned) = (lab.client.namespaced::<Secret>(&lab.namespace), secret(&lab, "owned"));
    let mut unrelated = secret(&lab, "unrelated");
    owners::set_controller(&mut unrelated, &secrets.create(&secret(&lab, "patron")).await.unwrap()).unwrap();
    secrets.create(&unrelated).await.unwrap();
    owners::add(&mut owned, &patron).unwrap();
    owners::set_controller(&mut owned, &boss).unwrap();
    secrets.create(&owned).await.unwrap();
    assert_eq!(soon(reports.recv()).await.unwrap(), "boss");
    secrets.delete("owned").await.unwrap();
    assert_eq!(soon(reports.recv()).await.unwrap(), "boss");
}

#[tokio::test]
async fn a_watched_object_leads_to_its_old_keys_and_its_new_and_a_trigger_to_its_own() {
    let lab = Lab::new().await;
    let mut manager = manager(&lab, lab.client.clone());
    let (secrets, (trigger, mut triggers)) = (manager.informers().of::<Secret>(), mpsc::unbounded_channel());
    let mut reports = reporting(
        controller(&lab, &mut manager)
            .watches(&secrets, |secret| secret.labels().get("for").map(|name| Key::new("", name)))
            .triggered_by(stream::poll_fn(move |context| triggers.poll_recv(context))),
    );
    let _running = start(manager);
    let secrets = lab.client.namespaced(&lab.namespace);
    secrets.create(&secret(&lab, "a")).await.unwrap();
    for (target, expected) in [("first", &["first"][..]), ("second", &["first", "second"])] {
        secrets.patch("a", Patch::merge(json!({"metadata": {"labels": {"for": target}}}))).await.unwrap();
        for name in expected {
            assert_eq!(soon(reports.recv()).await.unwrap(), *name);
        }
    }
    trigger.send(Key::new("", "outside")).unwrap();
    assert_eq!(soon(reports.recv()).await.unwrap(), "outside");
}

#[tokio::test]
async fn a_panic_or_an_error_is_retried_for_that_key_and_counted() {
    let lab = Lab::new().await;
    lab.put("flaky", "").await;
    lab.put("steady", "").await;
    let (mut manager, attempts) = (manager(&lab, lab.client.clone()), AtomicUsize::new(0));
    controller(&lab, &mut manager).reconcile(move |map, _| {
        let attempt = (map.name_any() == "flaky").then(|| attempts.fetch_add(1, Ordering::SeqCst));
        assert_ne!(attempt, Some(0), "on purpose, before there is a future");
        async move {
            match attempt {
                Some(1) => panic!("on purpose"),
                Some(2) => Err("on purpose".into()),
                Some(3) => Ok(Next::After(Duration::from_millis(1))),
                _ => Ok(Next::Done),
            }
        }
    });
    manager.extra_metrics(|text| text.push_str("mine 7\n"));
    let address = serve_probes(&mut manager).await;
    let _running = start(manager);
    let succeeded = r#"controller_runtime_reconcile_total{controller="maps",result="success"} 2"#;
    eventually("both succeed", async || probe(address, "/metrics").await.contains(succeeded)).await;
    let metrics = probe(address, "/metrics").await;
    for line in [
        r#"controller_runtime_reconcile_total{controller="maps",result="requeue_after"} 1"#,
        r#"controller_runtime_reconcile_errors_total{controller="maps"} 3"#,
        r#"controller_runtime_reconcile_panics_total{controller="maps"} 2"#,
        r#"controller_runtime_reconcile_time_seconds_count{controller="maps"} 6"#,
        r#"controller_runtime_active_workers{controller="maps"} 0"#,
        r#"workqueue_depth{controller="maps",name="maps"} 0"#,
    ] {
        assert!(metrics.lines().any(|other| other == line), "{line} is not in {metrics}");
    }
    assert!(metrics.ends_with("mine 7\n# EOF\n"));
}

#[tokio::test]
async fn readiness_and_reconciles_wait_for_the_informers() {
    let lab = Lab::new().await;
    lab.put("a", "").await;
    let (tap, is_warm) = (Tap::new(&lab), Arc::new(AtomicBool::new(false)));
    tap.disconnect();
    let (mut manager, checked) = (manager(&lab, tap.client()), is_warm.clone());
    let triggers = stream::iter([Key::new(&lab.namespace, "a")]);
    let mut reports = reporting(controller(&lab, &mut manager).triggered_by(triggers));
    manager.ready_when("warmth", move || checked.load(Ordering::SeqCst));
    let address = serve_probes(&mut manager).await;
    let _running = start(manager);
    assert_eq!(probe(address, "/readyz").await, "503 [-]maps/configmaps is not ready\n[-]warmth is not ready");
    assert_eq!([probe(address, "/healthz").await, probe(address, "/livez").await], ["200 ok"; 2]);
    assert_eq!(probe(address, "/other").await, "404 not found");
    assert!(reports.is_empty());

    tap.reconnect();
    assert_eq!(soon(reports.recv()).await.unwrap(), "a");
    is_warm.store(true, Ordering::SeqCst);
    assert_eq!(probe(address, "/readyz").await, "200 ok");
}

#[tokio::test]
async fn a_reconcile_sees_the_writes_of_the_one_before_and_its_own() {
    let lab = Lab::new().await;
    lab.put("counter", "0").await;
    let (tap, gate) = lagging(&lab);
    let (mut manager, (report, mut reports)) = (manager(&lab, tap.client()), mpsc::unbounded_channel());
    let template = secret(&lab, "");
    controller(&lab, &mut manager).reconcile(move |counter, context: Context| {
        let (gate, report, mut secret) = (gate.clone(), report.clone(), template.clone());
        async move {
            let count: usize = value(&counter).parse()?;
            secret.metadata.name = Some(format!("secret-{count}"));
            let before = context.cached::<Secret>().await?.len();
            let created = context.client().all().create(&secret).await.is_ok();
            report.send((count, created, before, context.cached::<Secret>().await?.len()))?;
            if count == 3 {
                return std::future::pending().await;
            }
            // The key is due again before the cache can have heard of this write.
            let held = gate.write_owned().await;
            let maps = context.client().namespaced(&counter.namespace().unwrap());
            maps.update(&map("counter", &(count + 1).to_string())).await?;
            tokio::spawn(async move {
                let _ = (maps.list().await, held);
            });
            Ok(Next::After(Duration::ZERO))
        }
    });
    let _running = start(manager);
    for count in 0..=3 {
        assert_eq!(soon(reports.recv()).await.unwrap(), (count, true, count, count + 1));
    }
}

/// Finishes a controller with a reconcile that reports the name, and then waits for a permit.
fn gated(controller: Controller<'_, ConfigMap>) -> (mpsc::UnboundedReceiver<String>, Arc<Semaphore>) {
    let ((report, reports), gate) = (mpsc::unbounded_channel(), Arc::new(Semaphore::new(0)));
    let shared = gate.clone();
    controller.reconcile(move |map, _| {
        let (report, gate) = (report.clone(), shared.clone());
        async move {
            report.send(map.name_any())?;
            gate.acquire().await?.forget();
            Ok(Next::Done)
        }
    });
    (reports, gate)
}

#[tokio::test]
async fn a_change_overtakes_what_was_merely_found_at_the_start() {
    let lab = Lab::new().await;
    for name in ["a", "b", "c"] {
        lab.put(name, "").await;
    }
    let mut manager = manager(&lab, lab.client.clone());
    let maps = manager.informers().watch(&lab.maps).labels(OURS).start();
    let (mut reports, gate) = gated(controller(&lab, &mut manager));
    let _running = start(manager);
    soon(reports.recv()).await.unwrap();
    lab.put("urgent", "").await;
    eventually("the change is queued", async || maps.len() == 4).await;
    gate.add_permits(1);
    assert_eq!(soon(reports.recv()).await.unwrap(), "urgent");
}

#[tokio::test]
async fn shutdown_finishes_the_reconciles_under_way_and_starts_no_more() {
    let lab = Lab::new().await;
    for name in ["a", "b", "c"] {
        lab.put(name, "").await;
    }
    let mut manager = manager(&lab, lab.client.clone());
    let (mut reports, gate) = gated(controller(&lab, &mut manager).workers(2));
    let (stop, running) = start(manager);
    soon(reports.recv()).await.unwrap();
    soon(reports.recv()).await.unwrap();
    stop.cancel();
    lab.maps.list().await.unwrap();
    assert!(!running.is_finished());
    gate.add_permits(3);
    soon(running).await.unwrap().unwrap();
    assert_eq!((soon(reports.recv()).await, gate.available_permits()), (None, 1));
}

#[tokio::test]
async fn a_reconcile_that_outlasts_the_grace_is_cancelled() {
    let lab = Lab::new().await;
    lab.put("a", "").await;
    let mut manager = manager(&lab, lab.client.clone());
    let (mut reports, _gate) = gated(controller(&lab, &mut manager));
    manager.shutdown_grace(Duration::from_millis(10));
    let (stop, running) = start(manager);
    soon(reports.recv()).await.unwrap();
    stop.cancel();
    soon(running).await.unwrap().unwrap();
    assert_eq!(soon(reports.recv()).await, None);
}

#[tokio::test]
async fn a_task_that_fails_or_a_name_used_twice_stops_the_manager() {
    let lab = Lab::new().await;
    let outcome = async |second_name: &str| {
        let mut manager = manager(&lab, lab.client.clone());
        manager.spawn("idle", std::future::pending()).spawn(second_name, async { panic!("on purpose") });
        soon(start(manager).1).await.unwrap().unwrap_err().to_string()
    };
    assert_eq!(outcome("broken").await, "broken failed: panicked: on purpose");
    assert_eq!(outcome("idle").await, "two controllers or tasks are named \"idle\"");
}

#[tokio::test]
async fn silent_clients_do_not_keep_a_probe_out() {
    let lab = Lab::new().await;
    let mut manager = manager(&lab, lab.client.clone());
    let address = serve_probes(&mut manager).await;
    let _running = start(manager);
    let mut silent = Vec::new();
    for _ in 0..100 {
        silent.push(tokio::net::TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(probe(address, "/healthz").await, "200 ok");
    soon(silent[0].readable()).await.unwrap();
    assert_eq!(silent[0].try_read(&mut [0]).unwrap(), 0);
}
