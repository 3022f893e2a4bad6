use std::fs;

use coracle_client::{Client, config::Loader};
use coracle_pki::Authority;

use super::*;

async fn start(folder: &tempfile::TempDir, mut options: Options) -> (Cluster, Renewal) {
    options.folder = Some(folder.path().into());
    let cluster = Cluster::start(options.clone()).await.unwrap();
    let renewal = Renewal::new(&cluster, &options, SystemTime::now());
    (cluster, renewal)
}

fn on_disk(cluster: &Cluster) -> String {
    fs::read_to_string(cluster.kubeconfig_path().unwrap()).unwrap()
}

fn connect(kubeconfig: &str) -> Client {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, kubeconfig).unwrap();
    let mut config = Loader::new().kubeconfig(file.path()).load().unwrap();
    config.proxy = None;
    Client::new(config).unwrap()
}

async fn works(client: &Client) -> bool {
    let request = http::Request::get("/api/v1/namespaces").body(Vec::new()).unwrap();
    client.send(request).await.is_ok_and(|response| response.status().is_success())
}

#[tokio::test]
async fn certificates_follow_the_wall_clock_both_ways_and_no_connection_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let (cluster, mut renewal) = start(&folder, Options::default()).await;
    let (now, first) = (SystemTime::now(), on_disk(&cluster));
    let connected = connect(&first);
    assert!(works(&connected).await);
    assert!(renewal.check(now + DAY * 240).is_empty());
    assert_eq!(on_disk(&cluster), first);

    // What is issued for another time is no good now, which shows that it is in use.
    for other_time in [now + DAY * 250, now - DAY * 400] {
        assert!(renewal.check(other_time).is_empty());
        assert!(!works(&connect(&first)).await);
        let untimely = on_disk(&cluster);
        assert!(renewal.check(now).is_empty());
        assert!(!works(&connect(&untimely)).await);
        assert!(works(&connect(&first)).await && works(&connect(&on_disk(&cluster))).await);
    }
    renewal.check(now - DAY * 400);
    assert!(works(&connected).await);

    let path = cluster.kubeconfig_path().unwrap().to_owned();
    cluster.stop().await;
    renewal.check(now);
    assert!(!path.exists());
}

#[tokio::test]
async fn the_end_of_the_authority_is_announced_daily_for_a_year() {
    let folder = tempfile::tempdir().unwrap();
    let (cluster, mut renewal) = start(&folder, Options::default()).await;
    let end = cluster.credentials.authority.expiry();
    assert!(renewal.check(end - DAY * 366).is_empty());
    assert!(renewal.check(end - DAY * 100 - BACKDATING)[0].contains("authority expires in 100 days"));
    assert!(renewal.check(end - DAY * 100).is_empty());
    assert!(renewal.check(end + DAY)[0].contains("authority has expired"));
}

#[tokio::test]
async fn a_given_certificate_is_reloaded_once_both_of_its_files_agree() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), Options::default());
    let [old, new] = ["old", "new"].map(|name| {
        let authority = Authority::generate(name).unwrap();
        let issued = authority.issue_server(name, &["127.0.0.1".into()]).unwrap();
        coracle_pki::Credentials { certificate: issued.certificate + &authority.credentials().certificate, ..issued }
    });
    let [certificate, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    fs::write(&key, &old.key).unwrap();
    (options.serving_certificate, options.serving_certificate_files) =
        (Some(old), Some([certificate.clone(), key.clone()]));
    let (cluster, mut renewal) = start(&folder, options).await;

    fs::write(&certificate, &new.certificate).unwrap();
    assert!(renewal.check(SystemTime::now())[0].contains("the key does not belong to the certificate"));
    assert!(works(&connect(cluster.kubeconfig())).await);
    fs::write(&key, &new.key).unwrap();
    assert!(renewal.check(SystemTime::now()).is_empty());
    assert!(!works(&connect(cluster.kubeconfig())).await);
    assert!(works(&connect(&on_disk(&cluster))).await);
}
