use bytes::Bytes;
use coracle_pki::Authority;
use coracle_store::{EtcdOptions, HistoryLimits, Key, Store};

use super::harness::{Etcd, eventually, open, refusal};
use crate::{Text, contents, key, put};

#[track_caller]
fn assert_says(message: String, expected: &str) {
    assert!(message.contains(expected), "{message}");
}

#[tokio::test]
async fn bad_options_fail_at_once() {
    for url in ["127.0.0.1:1", "ftp://127.0.0.1:1", "http://127.0.0.1:1/v3", "http://127.0.0.1:99999", ""] {
        assert_says(refusal(&EtcdOptions::new([url])).await, "is not a server's URL");
    }
    assert_says(refusal(&EtcdOptions::new([""; 0])).await, "no server");
    assert!(!refusal(&EtcdOptions::new(["http://me:secret@127.0.0.1:1"])).await.contains("secret"));
    let with = |url: &str, change: &dyn Fn(&mut EtcdOptions)| {
        let mut options = EtcdOptions::new([format!("{url}://127.0.0.1:1")]);
        change(&mut options);
        options
    };
    for prefix in ["", "/", "coracle", "/a//b", "/a//"] {
        assert_says(refusal(&with("http", &|options| options.prefix = prefix.into())).await, "is not a prefix");
    }
    let file = |name: &str| Some(format!("{}/{name}", env!("CARGO_MANIFEST_DIR")).into());
    assert_says(refusal(&with("http", &|options| options.ca_file = file("Cargo.toml"))).await, "write https");
    assert_says(refusal(&with("https", &|options| options.ca_file = file("Cargo.toml"))).await, "not a certificate");
    assert_says(refusal(&with("https", &|options| options.ca_file = file("missing"))).await, "cannot read");
    assert_says(refusal(&with("https", &|options| options.key_file = file("Cargo.toml"))).await, "give both");
}

#[tokio::test]
async fn it_waits_for_etcd_as_long_as_it_is_told_to() {
    let Some(mut etcd) = Etcd::stopped(1, &[]).await else { return };
    let (options, mut hasty) = (etcd.options("/coracle"), etcd.options("/coracle"));
    hasty.patience = Some(std::time::Duration::from_millis(300));
    let (store, ()) = tokio::join!(open(&options), async {
        let gave_up = Store::<Text>::etcd(&hasty, HistoryLimits::default()).await.err().unwrap();
        assert_says(gave_up.to_string(), &hasty.servers[0]);
        etcd.run(0);
    });
    put(&store, "a", "1").await;
}

#[tokio::test]
async fn tls_is_checked_at_both_ends() {
    let flags = ["--cert-file=server.crt", "--key-file=server.key", "--trusted-ca-file=ca.crt", "--client-cert-auth"];
    let Some(mut etcd) = Etcd::stopped(1, &flags).await else { return };
    let (authority, stranger) = (Authority::generate("ca").unwrap(), Authority::generate("stranger").unwrap());
    let folder = etcd.folder.path().to_owned();
    for (name, credentials) in [
        ("ca", authority.credentials()),
        ("stranger", stranger.credentials()),
        ("server", &authority.issue_server("etcd", &["127.0.0.1".into()]).unwrap()),
        ("client", &authority.issue_client("coracle", None).unwrap()),
    ] {
        std::fs::write(folder.join(format!("{name}.crt")), &credentials.certificate).unwrap();
        std::fs::write(folder.join(format!("{name}.key")), &credentials.key).unwrap();
    }
    etcd.run(0);
    let mut options = etcd.options("/coracle");
    options.servers[0] = options.servers[0].replace("http", "https");
    [options.ca_file, options.cert_file, options.key_file] =
        ["ca.crt", "client.crt", "client.key"].map(|name| Some(folder.join(name)));
    let store = open(&options).await;
    put(&store, "a", &"x".repeat(100_000)).await;
    open(&etcd_neighbour(&options)).await;
    store.catch_up().await.unwrap();

    let mut distrustful = options.clone();
    distrustful.ca_file = Some(folder.join("stranger.crt"));
    assert_says(refusal(&distrustful).await, "invalid peer certificate");
    (options.cert_file, options.key_file) = (None, None);
    assert_says(refusal(&options).await, "check the authority, certificate and key");
}

/// Opening it moves etcd's revision without an event for the other store.
fn etcd_neighbour(options: &EtcdOptions) -> EtcdOptions {
    let mut neighbour = options.clone();
    neighbour.prefix = "/neighbour".into();
    neighbour
}

#[tokio::test]
async fn what_it_cannot_read_is_never_taken_for_empty() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let running = open(&etcd.options("/damaged")).await;
    open(&etcd.options("/registry/nested")).await;
    for (prefix, key, value, expected) in [
        ("/registry", "/pods/default/a", &b"k8s"[..], "another program's keys"),
        ("/newer", "//header", br#"{"format":2}"#, "upgrade Coracle"),
        ("/garbled", "//header", b"{", "damaged header"),
        ("/headless", "//values/things/a", b"x", "no header"),
        ("/damaged", "//values/things/a", b"\xff", "is damaged"),
    ] {
        etcd.put_raw(&format!("{prefix}{key}"), value).await;
        assert_says(refusal(&etcd.options(prefix)).await, expected);
    }
    assert_says(running.catch_up().await.unwrap_err().to_string(), "is damaged");
    etcd.put_raw("/damaged//values/things/a", b"repaired").await;
    eventually(async || running.catch_up().await.is_ok()).await;
    assert_eq!(contents(&running.snapshot("things")), "a=repaired");
}

#[tokio::test]
async fn a_restore_is_whole_and_above_its_floor() {
    const FLOOR: u64 = 1 << 53;
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let options = etcd.options("/coracle");
    let values = |stem: &'static str| {
        (0..1200).map(move |n| Ok::<(Key, Bytes), &str>((key(&format!("{stem}{n}")), "x".repeat(2000).into())))
    };
    let cut_short = Store::<Text>::restore_etcd(&options, values("old").chain([Err("truncated")]), FLOOR).await;
    assert_says(cut_short.unwrap_err().to_string(), "truncated");
    assert_says(refusal(&options).await, "has not finished");

    Store::<Text>::restore_etcd(&options, values("new"), FLOOR).await.unwrap();
    let store = etcd.store().await;
    let restored = store.snapshot("things");
    assert_eq!(restored.range("").count(), 1200);
    assert!(restored.range("").all(|(name, text)| name.starts_with("new") && text.1 > FLOOR));
    let update = |revision| crate::writing("new0", "y").when(key("new0"), Some(revision));
    assert_eq!(store.commit(update(FLOOR)).await, Err(coracle_store::CommitError::Conflict));
    assert!(store.commit(update(store.get("things", "new0").unwrap().1)).await.unwrap().revision > FLOOR);
    assert!(store.read_at("things", restored.revision() - 1).await.is_err());

    let again = Store::<Text>::restore_etcd(&options, values("newer"), FLOOR).await;
    assert_says(again.unwrap_err().to_string(), "already holds data");
    assert_eq!(etcd.store().await.snapshot("things").range("").count(), 1200);
}
