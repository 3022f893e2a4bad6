use std::{fs, path::Path, sync::atomic::Ordering, time::Duration};

use coracle_bootstrap::join::{Error, Follow, Progress};
use coracle_client::Patch;
use coracle_transport::Identity;
use serde_json::json;
use tempfile::{TempDir, tempdir};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};

use crate::{
    join::{addresses, certificate, closed_port, join_as},
    relay::Relay,
    support::Site,
};

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);
const LIFETIME: Duration = Duration::from_secs(60);

struct Follower {
    progress: mpsc::UnboundedReceiver<Progress>,
    running: JoinHandle<Error>,
}

impl Follower {
    fn start(site: &Site, folder: &Path, adjust: impl FnOnce(&mut Follow)) -> Self {
        let ((sender, progress), mut follow) = (mpsc::unbounded_channel(), Follow::new(folder));
        follow.clock = site.clock.clone();
        adjust(&mut follow);
        let running = tokio::spawn(async move { follow.run(|step| drop(sender.send(step))).await.unwrap_err() });
        Self { progress, running }
    }

    async fn until(&mut self, is_awaited: impl Fn(&Progress) -> bool) -> Progress {
        loop {
            match timeout(PATIENCE, self.progress.recv()).await.unwrap() {
                Some(step) if is_awaited(&step) => return step,
                Some(_) => {}
                None => panic!("it ended: {:?}", (&mut self.running).await),
            }
        }
    }

    async fn listens(&mut self) {
        self.until(|step| matches!(step, Progress::Listening(_))).await;
    }

    async fn writes(&mut self, hosts: &Path, line: &str) -> String {
        let read = || fs::read_to_string(hosts).unwrap();
        self.until(|step| matches!(step, Progress::HostsWritten(_)) && read().contains(line)).await;
        read()
    }

    async fn end(self) -> Error {
        timeout(PATIENCE, self.running).await.unwrap().unwrap()
    }
}

async fn joined(site: &Site) -> TempDir {
    let folder = tempdir().unwrap();
    join_as(site, "one", folder.path()).await.run(drop).await.unwrap();
    folder
}

async fn give_address(site: &Site, node: &str, address: &str) {
    site.register(node, false).await;
    let status = json!({"status": {"addresses": [{"type": "InternalIP", "address": address}]}});
    site.nodes().status().patch(node, Patch::merge(status)).await.unwrap();
}

#[tokio::test]
async fn sixty_second_certificates_are_renewed_with_new_keys_before_they_expire() {
    let site = Site::with(|options| options.lifetime = LIFETIME).await;
    let folder = joined(&site).await;
    let mut follower = Follower::start(&site, folder.path(), |_| {});
    for _ in 0..3 {
        let Progress::RenewalDue(due) = follower.until(|step| matches!(step, Progress::RenewalDue(_))).await else {
            unreachable!()
        };
        follower.listens().await;
        let old = ["kubelet", "kubelet-server"].map(|name| certificate(folder.path(), name));
        let spare = old[0].validity.end.duration_since(due).unwrap();
        assert!((6..=19).contains(&spare.as_secs()), "{spare:?}");
        site.clock.advance(due.duration_since(site.clock.now()).unwrap_or_default());
        follower.until(|step| matches!(step, Progress::Renewed(_))).await;
        for (name, old) in ["kubelet", "kubelet-server"].into_iter().zip(old) {
            let new = certificate(folder.path(), name);
            assert!(new.subject == old.subject && new.key != old.key && new.validity.end > old.validity.end);
        }
    }
}

#[tokio::test]
async fn the_kubelet_is_renewed_although_kube_proxy_is_no_longer_served() {
    let site = Site::with(|options| (options.lifetime, options.kube_proxy) = (100 * LIFETIME, true)).await;
    let (folder, without) = (tempdir().unwrap(), site.replica().await);
    let mut join = join_as(&site, "one", folder.path()).await;
    join.kube_proxy = true;
    join.run(drop).await.unwrap();
    let old = certificate(folder.path(), "kubelet");
    site.clock.advance(97 * LIFETIME);
    let mut follower = Follower::start(&site, folder.path(), |it| it.servers = addresses(&[without.address]));
    follower.until(|step| step.to_string().contains("does not issue kube-proxy's")).await;
    follower.until(|step| matches!(step, Progress::Renewed(_))).await;
    assert!(certificate(folder.path(), "kubelet").validity.end > old.validity.end);
    assert!(!folder.path().join("kube-proxy.kubeconfig").is_symlink());
}

#[tokio::test]
async fn a_renewal_moves_on_from_a_dead_address_and_survives_a_lost_reply() {
    let site = Site::with(|options| options.lifetime = 100 * LIFETIME).await;
    let (folder, (_held, closed)) = (joined(&site).await, closed_port());
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    let identity = Identity::from_pem(&read("kubelet.crt"), &read("kubelet.key")).unwrap();
    let relay = Relay::start(&site.authority, site.server.pool(Some(identity))).await;
    relay.script.losses.store(1, Ordering::SeqCst);
    site.clock.advance(97 * LIFETIME);
    let mut follower = Follower::start(&site, folder.path(), |it| it.servers = addresses(&[closed, relay.address]));
    follower.until(|step| matches!(step, Progress::Renewed(_))).await;
    let bodies = relay.bodies_sent_to("/renew");
    assert_eq!(bodies, vec![bodies[0].clone(); 2]);
    Follower::start(&site, folder.path(), |it| it.servers = addresses(&[site.server.address])).listens().await;
}

#[tokio::test]
async fn the_block_follows_the_nodes_through_the_loss_of_a_replica() {
    let site = Site::start().await;
    let (folder, replica) = (joined(&site).await, site.replica().await);
    let hosts = folder.path().join("hosts");
    fs::write(&hosts, "127.0.0.1 localhost\r\n# mine").unwrap();
    give_address(&site, "two", "192.0.2.2").await;
    let mut follower = Follower::start(&site, folder.path(), |follow| {
        (follow.servers, follow.hosts_file) = (addresses(&[replica.address, site.server.address]), Some(hosts.clone()));
    });
    let written = follower.writes(&hosts, "\n192.0.2.2\ttwo\r\n").await;
    assert!(written.starts_with("127.0.0.1 localhost\r\n# mine\r\n# BEGIN coracle hosts\r\n"), "{written}");

    replica.stop().await;
    site.nodes().delete("two").await.unwrap();
    give_address(&site, "three", "2001:db8::3").await;
    assert!(!follower.writes(&hosts, "\n2001:db8::3\tthree\r\n").await.contains("two"));
}

#[tokio::test]
async fn a_hosts_file_with_damaged_markers_is_left_alone_and_mended_ones_are_filled_again() {
    let site = Site::start().await;
    let (folder, damaged) = (joined(&site).await, "# BEGIN coracle hosts\n192.0.2.9 mine\n");
    let hosts = folder.path().join("hosts");
    let start = || Follower::start(&site, folder.path(), |follow| follow.hosts_file = Some(hosts.clone()));
    fs::write(&hosts, damaged).unwrap();
    assert!(start().end().await.to_string().contains("its block never ends"));

    fs::remove_file(&hosts).unwrap();
    give_address(&site, "two", "192.0.2.2").await;
    let mut follower = start();
    follower.writes(&hosts, "two").await;
    fs::write(&hosts, damaged).unwrap();
    give_address(&site, "three", "192.0.2.3").await;
    follower.until(|step| step.to_string().contains("its block never ends")).await;
    assert_eq!(fs::read_to_string(&hosts).unwrap(), damaged);
    fs::write(&hosts, "").unwrap();
    site.clock.advance(Duration::from_secs(30));
    follower.writes(&hosts, "three").await;
}

#[tokio::test]
async fn deleting_the_node_ends_it_and_a_forced_join_brings_it_back() {
    let site = Site::start().await;
    site.register("one", false).await;
    let folder = joined(&site).await;
    let mut follower = Follower::start(&site, folder.path(), |_| {});
    follower.listens().await;
    site.nodes().delete("one").await.unwrap();
    assert!(matches!(follower.end().await, Error::Revoked(_)));

    let mut join = join_as(&site, "one", folder.path()).await;
    join.force = true;
    join.run(drop).await.unwrap();
    Follower::start(&site, folder.path(), |_| {}).listens().await;
}

#[tokio::test]
async fn it_takes_up_an_identity_that_another_process_put_in_its_folder() {
    let site = Site::start().await;
    let folder = joined(&site).await;
    let mut follower = Follower::start(&site, folder.path(), |_| {});
    follower.listens().await;
    let mut join = join_as(&site, "one", folder.path()).await;
    join.force = true;
    join.run(drop).await.unwrap();
    follower.listens().await;
}

#[tokio::test]
async fn it_needs_an_identity_that_has_not_expired() {
    let site = Site::with(|options| options.lifetime = LIFETIME).await;
    let folder = joined(&site).await;
    let missing = folder.path().join("missing");
    assert!(matches!(Follower::start(&site, &missing, |_| {}).end().await, Error::NotJoined(_)) && !missing.exists());
    site.clock.advance(2 * LIFETIME);
    assert!(matches!(Follower::start(&site, folder.path(), |_| {}).end().await, Error::Expired(..)));
}
