use std::{
    fs,
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use coracle_bootstrap::{
    MachineKey,
    join::{Address, Error, Join, Progress},
};
use coracle_pki::{Authority, Certificate, PrivateKey};
use tempfile::tempdir;
use tokio::{net::TcpSocket, sync::Notify};

use crate::{relay::Relay, support::Site};

pub fn addresses(sockets: &[SocketAddr]) -> Vec<Address> {
    sockets.iter().map(|socket| socket.to_string().parse().unwrap()).collect()
}

/// With a new token.
pub async fn join_as(site: &Site, node: &str, folder: &Path) -> Join {
    let pins = vec![site.server.published.pin.parse().unwrap()];
    let mut join = Join::new(folder, addresses(&[site.server.address]), pins, Arc::new(site.token(node).await));
    join.clock = site.clock.clone();
    join
}

/// Checks that it belongs to the key beside it.
pub fn certificate(folder: &Path, name: &str) -> Certificate {
    let read = |suffix| fs::read(folder.join(format!("{name}.{suffix}"))).unwrap();
    let certificate = Certificate::from_pem(&read("crt")).unwrap();
    assert_eq!(certificate.key, PrivateKey::from_pem(&read("key")).unwrap().public());
    certificate
}

/// A port that refuses connections for as long as this is kept.
pub fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[tokio::test]
async fn a_join_writes_its_files_with_private_keys_and_a_second_run_asks_no_server() {
    let site =
        Site::with(|options| (options.kube_proxy, options.node_config) = (true, Some("maxPods: 9".into()))).await;
    let root = tempdir().unwrap();
    let folder = root.path().join("new/node");
    let mut join = join_as(&site, "one", &folder).await;
    join.kube_proxy = true;
    let joined = join.run(drop).await.unwrap();
    assert_eq!((joined.node.as_str(), joined.is_new), ("one", true));
    for (name, user) in [("kubelet", "system:node:one"), ("kubelet-server", "one"), ("kube-proxy", "system:kube-proxy")]
    {
        assert_eq!(certificate(&folder, name).subject.user, user);
        assert_eq!(folder.join(format!("{name}.key")).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(fs::read_to_string(folder.join("node-config")).unwrap(), "maxPods: 9");
    for kubeconfig in ["kubeconfig", "kube-proxy.kubeconfig"] {
        coracle_client::config::Loader::new().kubeconfig(folder.join(kubeconfig)).load().unwrap();
    }
    assert!(!folder.join("pending-keys.json").exists());

    let before = names(&folder);
    site.server.stop().await;
    assert!(!join.run(|progress| panic!("{progress}")).await.unwrap().is_new);
    assert_eq!(names(&folder), before);
}

#[tokio::test]
async fn a_machine_key_joins_and_joins_again_when_forced_or_expired() {
    let (site, folder) = (Site::with(|options| options.lifetime = Duration::from_secs(60)).await, tempdir().unwrap());
    let (node, key) = ("metal".parse().unwrap(), PrivateKey::generate().unwrap());
    MachineKey::enroll(site.client(), &node, &key.public(), &[], false).await.unwrap();
    let mut join = join_as(&site, "unused", folder.path()).await;
    join.proof = Arc::new(MachineKey::new(node, key, site.clock.clone()));
    let mut keys = Vec::new();
    for (force, seconds) in [(false, 0), (true, 0), (false, 70)] {
        join.force = force;
        site.clock.advance(Duration::from_secs(seconds));
        assert_eq!(join.run(drop).await.unwrap().node.as_str(), "metal");
        let key = certificate(folder.path(), "kubelet").key;
        assert!(!keys.contains(&key));
        keys.push(key);
    }
    assert_eq!(names(folder.path()).iter().filter(|name| name.starts_with(".identity-")).count(), 1);
}

#[tokio::test]
async fn a_refusal_ends_it_at_once_and_leaves_nothing() {
    let (site, root) = (Site::start().await, tempdir().unwrap());
    let folder = root.path().join("new/node");
    let no_retry = |progress| assert!(matches!(progress, Progress::Trying(_)), "{progress}");
    let expired = join_as(&site, "late", &folder).await;
    site.clock.advance(Duration::from_secs(7200));
    assert!(matches!(expired.run(no_retry).await, Err(Error::Refused(_))));
    site.register("ready", true).await;
    assert!(matches!(join_as(&site, "ready", &folder).await.run(no_retry).await, Err(Error::NodeIsReady(_))));
    let mut greedy = join_as(&site, "greedy", &folder).await;
    greedy.kube_proxy = true;
    assert!(greedy.run(no_retry).await.unwrap_err().to_string().contains("kube-proxy"));
    assert_eq!(names(root.path()), [""; 0]);
}

#[tokio::test]
async fn no_secret_is_sent_to_a_server_that_the_pinned_authority_has_not_certified() {
    let (site, folder, other) = (Site::start().await, tempdir().unwrap(), Authority::generate("test").unwrap());
    let relay = Relay::start(&other, site.server.pool(None)).await;
    let mut join = join_as(&site, "one", folder.path()).await;
    join.servers = addresses(&[relay.address, site.server.address]);
    let (theirs, ours) = (&other.credentials().certificate, &site.server.published.authority);
    for bundle in [theirs.clone(), ours.clone(), format!("{theirs}{ours}"), format!("{ours}{theirs}"), String::new()] {
        *relay.script.bundle.lock() = Some(bundle);
        assert!(matches!(join.run(drop).await, Err(Error::WrongAuthority(_))));
    }
    assert!(relay.script.seen.lock().iter().all(|seen| seen.path == "/ca.crt" && !seen.has_proof));
    assert_eq!(names(folder.path()), [""; 0]);
}

#[tokio::test]
async fn a_lost_reply_is_asked_for_again_with_the_same_keys_even_by_a_later_run() {
    let (site, folder) = (Site::start().await, tempdir().unwrap());
    let relay = Relay::start(&site.authority, site.server.pool(None)).await;
    relay.script.losses.store(2, Ordering::SeqCst);
    let mut join = join_as(&site, "one", folder.path()).await;
    join.servers = addresses(&[relay.address]);
    let failed = Notify::new();
    tokio::select! {
        outcome = join.run(|progress| if let Progress::Retrying(..) = progress { failed.notify_one() }) => panic!("{outcome:?}"),
        () = failed.notified() => {}
    }
    assert_eq!(names(folder.path()), ["pending-keys.json"]);
    assert_eq!(folder.path().join("pending-keys.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    // The token is spent, and a mistake in between must not cost the only keys that it still works with.
    let (mut mistaken, elsewhere) = (join_as(&site, "one", folder.path()).await, tempdir().unwrap());
    mistaken.proof = Arc::new("abcdef.0123456789abcdef".parse::<coracle_bootstrap::JoinToken>().unwrap());
    assert!(matches!(mistaken.run(drop).await, Err(Error::Refused(_))));
    (mistaken.folder, mistaken.proof) = (elsewhere.path().into(), join.proof.clone());
    assert!(matches!(mistaken.run(drop).await, Err(Error::Refused(_))));

    assert!(join.run(drop).await.unwrap().is_new);
    let bodies = relay.bodies_sent_to("/bootstrap");
    assert_eq!(bodies, vec![bodies[0].clone(); 3]);
    assert!(!folder.path().join("pending-keys.json").exists());
}

#[tokio::test]
async fn each_address_is_tried_until_the_deadline() {
    let (site, root, (_held, closed)) = (Site::start().await, tempdir().unwrap(), closed_port());
    let mut join = join_as(&site, "one", &root.path().join("node")).await;
    (join.servers, join.timeout) = (addresses(&[closed]), Duration::from_millis(100));
    let error = join.run(drop).await.unwrap_err();
    assert!(matches!(&error, Error::TimedOut(last) if last.contains(&closed.to_string())), "{error}");
    assert_eq!(names(root.path()), [""; 0]);
    (join.servers, join.timeout) = (addresses(&[closed, site.server.address]), Duration::MAX);
    assert!(join.run(drop).await.unwrap().is_new);
}

#[tokio::test]
async fn two_joins_into_one_folder_yield_one_identity() {
    let (site, folder) = (Site::start().await, tempdir().unwrap());
    let join = join_as(&site, "one", folder.path()).await;
    let (first, second) = tokio::join!(join.run(drop), join.run(drop));
    assert_ne!(first.unwrap().is_new, second.unwrap().is_new);
    certificate(folder.path(), "kubelet");
}

#[tokio::test]
async fn what_a_folder_holds_is_never_replaced_by_accident() {
    let (site, folder) = (Site::start().await, tempdir().unwrap());
    let (mut join, kubeconfig) = (join_as(&site, "one", folder.path()).await, folder.path().join("kubeconfig"));
    fs::write(&kubeconfig, "mine").unwrap();
    assert!(join.run(drop).await.unwrap_err().to_string().contains("was not written by a join"));
    fs::remove_file(&kubeconfig).unwrap();
    join.run(drop).await.unwrap();
    let before = names(folder.path());

    join.force = true;
    assert!(matches!(join.run(drop).await, Err(Error::Refused(_))));
    (join.force, join.node) = (false, Some("two".parse().unwrap()));
    assert!(matches!(join.run(drop).await, Err(Error::Occupied(..))));
    (join.node, join.pins) = (None, vec![format!("sha256:{:064}", 0).parse().unwrap()]);
    assert!(matches!(join.run(drop).await, Err(Error::Occupied(..))));
    assert_eq!(names(folder.path()), before);

    let mut join = join_as(&site, "one", folder.path()).await;
    fs::write(folder.path().join("state.json"), r#"{"version": 2}"#).unwrap();
    assert!(matches!(join.run(drop).await, Err(Error::Damaged(_, cause)) if cause.contains("version 2")));
    join.force = true;
    assert!(join.run(drop).await.unwrap().is_new);
}

#[tokio::test]
async fn the_next_run_finishes_what_a_crash_cut_short() {
    let (site, folder) = (Site::start().await, tempdir().unwrap());
    let join = join_as(&site, "one", folder.path()).await;
    join.run(drop).await.unwrap();
    let whole = names(folder.path());
    fs::remove_file(folder.path().join("kubeconfig")).unwrap();
    fs::create_dir(folder.path().join(".identity-unfinished")).unwrap();
    assert!(!join.run(drop).await.unwrap().is_new);
    assert_eq!(names(folder.path()), whole);
}
