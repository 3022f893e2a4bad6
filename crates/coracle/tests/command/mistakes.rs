//! What a newcomer gets wrong. Each error says what to do next.

use std::{fs, net::TcpListener, path::Path, process::Command};

use rustix::process::Signal;

use crate::support::{Process, Server, coracle, eventually, folder, refusal, up};

const CLIENTS: [&str; 6] = [
    "tree",
    "why namespace/shop",
    "gc",
    "bootstrap token --node one",
    "bootstrap enroll --node one --remove",
    "snapshot save saved",
];

/// With no cluster but one that `line` names.
fn typed(home: &Path, line: &str) -> Command {
    let mut command = coracle(&Vec::from_iter(line.split(' ')));
    command.env_clear().env("HOME", home).current_dir(home);
    command
}

#[track_caller]
fn advises(home: &Path, line: &str, advice: &str) {
    let message = refusal(&mut typed(home, line));
    assert!(message.split_once("; ").is_some_and(|(_, rest)| rest.contains(advice)), "{line}: {message}");
}

#[tokio::test]
async fn every_client_says_what_to_do_about_a_cluster_that_it_cannot_use() {
    let (home, clusters) = (folder(), [folder(), folder()]);
    let home = home.path();
    let _servers = clusters.each_ref().map(|cluster| Server::start(cluster.path(), &["--store", "memory"]));
    let [ours, theirs] = clusters.each_ref().map(|it| fs::read_to_string(it.path().join("kubeconfig")).unwrap());
    let url = |kubeconfig: &str| {
        let rest = &kubeconfig[kubeconfig.find("https://").unwrap()..];
        rest.split(['"', '\n']).next().unwrap().to_owned()
    };
    let stranger = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a, user: a}}}}], \
        users: [{{name: a, user: {{token: wrong}}}}], \
        clusters: [{{name: a, cluster: {{server: '{}', insecure-skip-tls-verify: true}}}}]}}",
        url(&ours)
    );
    fs::write(home.join("down"), ours.replace(&url(&ours), "https://127.0.0.1:1")).unwrap();
    fs::write(home.join("mixed"), ours.replace(&url(&ours), &url(&theirs))).unwrap();
    fs::write(home.join("stranger"), stranger).unwrap();
    fs::write(home.join("good"), ours).unwrap();
    for client in CLIENTS {
        for (flags, advice) in [
            ("", "`coracle up`"),
            (" --kubeconfig absent", "name another with --kubeconfig"),
            (" --kubeconfig good --context absent", "kubectl config get-contexts"),
            (" --kubeconfig down", "check that the cluster is running"),
            (" --kubeconfig mixed", "does not trust this server"),
            (" --kubeconfig stranger", "does not accept the kubeconfig's credentials"),
        ] {
            advises(home, &format!("{client}{flags}"), advice);
        }
    }
    for (kubeconfig, advice) in [("down", "check that the cluster is running"), ("mixed", "does not trust this server")]
    {
        let (log, line) = (clusters[0].path().join("log"), "dns --listen 127.0.0.1:0 --upstream=none --kubeconfig");
        let mut patient = typed(home, &format!("{line} {kubeconfig}"));
        let (_process, [_]) = Process::start(patient.stderr(fs::File::create(&log).unwrap()));
        eventually("a retry gives advice", async || fs::read_to_string(&log).unwrap().contains(advice)).await;
    }
    advises(home, "why namespace/shop --kubeconfig good --as nobody", "ask for that permission");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    advises(home, &format!("gc --kubeconfig good --health-listen localhost:{port}"), "stop what listens there");
    advises(home, &format!("up --listen 127.0.0.1:0 --bootstrap localhost:{port}"), "stop what listens there");
    assert_eq!(fs::read_dir(home).unwrap().count(), 4, "something was left behind");
}

#[test]
fn a_wrong_path_gets_advice_and_leaves_nothing() {
    let home = folder();
    fs::write(home.path().join("file"), "").unwrap();
    for (line, advice) in [
        ("up --listen 127.0.0.1:0 --dir file", "choose another path"),
        ("up --listen 127.0.0.1:0 --dir file/below", "choose another path"),
        ("up --listen 127.0.0.1:0 -f absent", "check the path"),
        ("up --listen 127.0.0.1:0 --token-auth-file .", "name a file"),
        ("envtest file", "choose another path"),
        ("bootstrap keygen absent/key", "check the path"),
        ("snapshot save file/saved", "check the path"),
        ("snapshot restore absent", "check the path"),
    ] {
        advises(home.path(), line, advice);
    }
    let message = refusal(typed(home.path(), "run -- true").env("TMPDIR", home.path().join("absent")));
    assert!(message.contains("; set TMPDIR"), "{message}");
    assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
}

#[test]
fn the_habits_of_other_tools_get_a_tip() {
    let home = folder();
    for (line, tip) in [
        ("start", "'coracle up' starts a cluster"),
        ("version", "coracle --version"),
        ("get pods", "use kubectl"),
        ("up --port 6443", "--listen 127.0.0.1:6443"),
        ("up --anonymous-auth false", "--anonymous-auth=false"),
        ("bootstrap token --node one --ttl 7d", "a day is 24h"),
    ] {
        let output = typed(home.path(), line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains(tip), "{line}: {message}");
    }
}

#[test]
fn a_missing_object_is_noticed_before_a_missing_cluster() {
    assert!(refusal(&mut typed(folder().path(), "why")).contains("name an object as TYPE/NAME"));
}

#[test]
fn a_command_in_one_word_is_explained() {
    let output = coracle(&["run", "--", "echo hello"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert!(String::from_utf8(output.stderr).unwrap().contains("give its words apart"));
}

#[test]
fn a_key_whose_public_half_was_not_printed_is_not_kept() {
    let home = folder();
    // A pipe's other end could live on for a moment in a process that another test is starting.
    let (closed, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
    closed.shutdown(std::net::Shutdown::Write).unwrap();
    let message = refusal(typed(home.path(), "bootstrap keygen key").stdout(std::os::fd::OwnedFd::from(closed)));
    assert!(message.contains("no key was kept"), "{message}");
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);
}

#[test]
fn a_folder_with_keys_and_no_data_may_be_a_replicas() {
    let home = folder();
    let (cluster, log) = (home.path().join("cluster"), home.path().join("log"));
    let warns = || {
        let mut server = Server::of(up(&cluster, &[]).stderr(fs::File::create(&log).unwrap()));
        assert!(server.process.end_with(Signal::TERM).success());
        fs::read_to_string(&log).unwrap().contains("--store etcd")
    };
    assert!(!warns());
    fs::write(cluster.join("sa.key"), coracle_pki::TokenKey::generate().unwrap().to_pem()).unwrap();
    assert!(!warns());
    for name in ["data.redb", "data.acknowledged"] {
        fs::remove_file(cluster.join(name)).unwrap();
    }
    assert!(warns());
}
