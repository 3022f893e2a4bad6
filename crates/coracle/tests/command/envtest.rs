//! The stand-ins for etcd and kube-apiserver.

mod access;
mod flags;
mod plane;

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::PathBuf, process::Stdio};

use plane::{Plane, api, listening};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Process, Server, coracle, eventually, exists, folder, refusal, status_of};

const BINARY: &str = env!("CARGO_BIN_EXE_coracle");

#[test]
fn the_command_prints_only_a_folder_of_links_however_many_run_at_once() {
    let folder = folder();
    let kubectl = folder.path().join("kubectl");
    fs::write(&kubectl, "").unwrap();
    fs::set_permissions(&kubectl, fs::Permissions::from_mode(0o755)).unwrap();
    let start = |_| {
        let mut command = coracle(&["envtest"]);
        command.env("XDG_CACHE_HOME", folder.path()).env("PATH", folder.path()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let outputs = std::array::from_fn::<_, 8, _>(start).map(|child| child.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success() && output.stdout == outputs[0].stdout));
    let links = PathBuf::from(str::from_utf8(&outputs[0].stdout).unwrap().strip_suffix('\n').unwrap());
    assert_eq!(fs::read_dir(&links).unwrap().count(), 3);
    for (name, target) in [("etcd", BINARY.into()), ("kube-apiserver", BINARY.into()), ("kubectl", kubectl)] {
        assert_eq!(links.join(name).canonicalize().unwrap(), fs::canonicalize::<PathBuf>(target).unwrap());
    }
}

#[test]
fn a_relative_folder_is_printed_in_full_and_real_programs_are_never_replaced() {
    let folder = folder();
    let output = coracle(&["envtest", "bin"]).current_dir(&folder).output().unwrap();
    assert_eq!(output.stdout, format!("{}/bin\n", folder.path().canonicalize().unwrap().display()).as_bytes());
    fs::write(folder.path().join("etcd"), "real").unwrap();
    assert!(refusal(coracle(&["envtest"]).arg(folder.path())).contains("is not a link to Coracle"));
    assert_eq!(fs::read(folder.path().join("etcd")).unwrap(), b"real");
}

#[tokio::test]
async fn by_default_it_is_healthy_to_anyone_silent_and_stops_with_a_watch_open() {
    let plane = Plane::new();
    let [mut etcd, mut server] = plane.start(&[]).await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(status_of(&plane.client(|_| {}), path).await, 200);
    }
    let admin = plane.admin();
    assert!(exists(&api(&admin, "namespaces", "").await, "default").await);
    let service = api(&admin, "services", "default").await.get("kubernetes").await.unwrap();
    assert_eq!(service["spec"]["clusterIP"], "10.0.0.1");
    let _watch = admin.send(hyper::Request::get("/api/v1/pods?watch=1").body(Vec::new()).unwrap()).await.unwrap();
    assert!(server.end_with(Signal::TERM).success() && etcd.end_with(Signal::TERM).success());
    assert_eq!(plane.log(), "");
}

#[tokio::test]
async fn the_role_is_told_from_the_name_of_a_copy_or_else_from_the_flags() {
    let plane = Plane::new();
    // Unlike a symbolic link, and like a copy, it does not lead back to a file called `coracle`.
    let copies = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let copy = copies.path().join("etcd-3.6");
    fs::hard_link(BINARY, &copy).unwrap();
    assert!(plane.command(copy).arg("--help").output().unwrap().stdout.starts_with(b"Coracle, standing in for etcd"));

    let _etcd = listening(plane.command(BINARY).args(plane.etcd_flags()), plane.etcd_address).await;
    let _server = listening(plane.command(BINARY).args(plane.flags(&[])), plane.address).await;
    assert_eq!(status_of(&plane.admin(), "/api").await, 200);
    assert!(coracle(&["--log", "off", "run", "true", "--etcd-servers=x"]).status().unwrap().success());
}

#[tokio::test]
async fn objects_survive_a_restart_of_either_program_or_a_kill() {
    let plane = Plane::new();
    let [mut etcd, mut server] = plane.start(&[]).await;
    let secrets = async || api(&plane.admin(), "secrets", "default").await;
    let first = secrets().await.create(&json!({"metadata": {"name": "first"}})).await.unwrap();
    server.end_with(Signal::TERM);
    server = plane.start_api_server(&[]).await;
    let second = secrets().await.create(&json!({"metadata": {"name": "second"}})).await.unwrap();
    server.end_with(Signal::KILL);
    etcd.end_with(Signal::KILL);

    let [_etcd, mut server] = plane.start(&[]).await;
    for object in [first, second] {
        assert_eq!(secrets().await.get(object["metadata"]["name"].as_str().unwrap()).await.unwrap(), object);
    }
    server.end_with(Signal::TERM);
    let _other = plane.start_api_server(&["--etcd-prefix=/other/cluster"]).await;
    assert!(!exists(&secrets().await, "first").await);
}

#[tokio::test]
async fn a_lost_port_or_a_real_etcds_data_ends_it_at_once() {
    let plane = Plane::new();
    let _taken = TcpListener::bind(plane.address).unwrap();
    let _etcd = plane.start_etcd().await;
    assert!(refusal(&mut plane.api_server(&[])).contains("is in use"));
    assert!(refusal(plane.command("etcd").args(plane.etcd_flags())).contains("cannot listen on"));
    fs::create_dir(plane.path("data/member")).unwrap();
    assert!(refusal(plane.command("etcd").args(plane.etcd_flags())).contains("a real etcd's data"));
}

#[tokio::test]
async fn deletion_finishes_only_with_the_switch_which_adds_nothing_else() {
    let plane = Plane::new();
    let [_etcd, mut server] = plane.start(&[]).await;
    let admin = plane.admin();
    let (namespaces, secrets) = (api(&admin, "namespaces", "").await, api(&admin, "secrets", "default").await);
    let (claims, quotas) = (api(&admin, "pvc", "default").await, api(&admin, "resourcequotas", "default").await);
    let named = |name: &str| json!({"metadata": {"name": name}});
    let uid = secrets.create(&named("owner")).await.unwrap()["metadata"]["uid"].take();
    let owners = json!([{"apiVersion": "v1", "kind": "Secret", "name": "owner", "uid": uid}]);
    secrets.create(&json!({"metadata": {"name": "dependent", "ownerReferences": owners}})).await.unwrap();
    namespaces.create(&named("brief")).await.unwrap();
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}});
    claims.create(&json!({"metadata": {"name": "claim"}, "spec": spec})).await.unwrap();
    quotas.create(&json!({"metadata": {"name": "quota"}, "spec": {"hard": {"pods": "1"}}})).await.unwrap();
    for (api, name) in [(&secrets, "owner"), (&namespaces, "brief"), (&claims, "claim")] {
        api.delete(name).await.unwrap();
    }
    // The API server itself finishes this, and by then any controller would have had its turn.
    let definitions = api(&admin, "customresourcedefinitions", "").await;
    definitions.create(&crate::deletion::widgets()).await.unwrap();
    api(&admin, "widgets", "default").await.create(&named("widget")).await.unwrap();
    definitions.delete("widgets.example.com").await.unwrap();
    eventually("the definition goes", async || !exists(&definitions, "widgets.example.com").await).await;
    let waiting = [("secrets", "default", "dependent"), ("namespaces", "", "brief"), ("pvc", "default", "claim")];
    for (resource, namespace, name) in waiting {
        assert!(exists(&api(&admin, resource, namespace).await, name).await, "{name}");
    }

    server.end_with(Signal::TERM);
    let _server = listening(plane.api_server(&[]).env("CORACLE_CONTROLLERS", "deletion"), plane.address).await;
    let admin = plane.admin();
    for (resource, namespace, name) in waiting {
        let api = api(&admin, resource, namespace).await;
        eventually(name, async || !exists(&api, name).await).await;
    }
    assert_eq!(api(&admin, "resourcequotas", "default").await.get("quota").await.unwrap()["status"], json!({}));
    assert!(api(&admin, "serviceaccounts", "default").await.list().await.unwrap().items.is_empty());
    assert!(refusal(plane.api_server(&[]).env("CORACLE_CONTROLLERS", "gc")).contains("CORACLE_CONTROLLERS: \"gc\""));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_does_not_outlive_a_launcher_that_gave_it_a_process_group() {
    let plane = Plane::new();
    let mut launcher = plane.command("/bin/bash");
    launcher.args(["-c", r#"set -m; bin/etcd "$@" & wait"#, "launcher"]).args(plane.etcd_flags());
    listening(&mut launcher, plane.etcd_address).await.end_with(Signal::KILL);
    eventually("its port closes", async || std::net::TcpStream::connect(plane.etcd_address).is_err()).await;
    assert!(plane.log().contains("the process that started it has ended"));
}

/// There, the leaders of its process group and of its session have no id.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_starts_in_a_container() {
    const CONTAINED: [&str; 5] = ["--user", "--map-root-user", "--pid", "--fork", "--kill-child"];
    let plane = Plane::new();
    if !plane.command("/usr/bin/unshare").args(CONTAINED).arg("/bin/true").status().is_ok_and(|ran| ran.success()) {
        return eprintln!("skipped: this user cannot make a process namespace");
    }
    for shell in [r#"bin/etcd "$@" & wait"#, r#"set -m; bin/etcd "$@" & wait"#] {
        let mut container = plane.command("/usr/bin/unshare");
        container.args(CONTAINED).args(["/bin/bash", "-c", shell, "launcher"]).args(plane.etcd_flags());
        listening(&mut container, plane.etcd_address).await.end_with(Signal::KILL);
        eventually("its port closes", async || std::net::TcpStream::connect(plane.etcd_address).is_err()).await;
    }
}

#[tokio::test]
async fn test_controls_are_for_administrators_and_only_where_tests_run() {
    const CLOCK: &str = "/coracle/v1/clock";
    let plane = Plane::new();
    let _pair = plane.start(&[]).await;
    assert_eq!(status_of(&plane.admin(), CLOCK).await, 200);
    assert_eq!(status_of(&plane.user("ada", "testers"), CLOCK).await, 403);
    for (flags, code) in [(&["--store=memory"][..], 404), (&["--store=memory", "--test-controls"], 200)] {
        assert_eq!(status_of(&Server::start(&plane.path("up"), flags).client, CLOCK).await, code);
    }
    let (_run, [kubeconfig]) = Process::start(&mut coracle(&["run", "sh", "-c", "echo $KUBECONFIG; exec sleep 600"]));
    assert_eq!(status_of(&crate::support::client_of(&kubeconfig), CLOCK).await, 200);
}
