//! The test kit, as a test would use it.

use std::time::Duration;

use coracle_client::{Api, Client, Patch, ResourceType, config::Loader};
use coracle_cluster::{
    Options, Store,
    testing::{
        Result, TestCluster,
        controls::{Fault, Requests},
        wait_for,
    },
};
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod};
use serde_json::{Value, json};
use tokio::{runtime, sync::OnceCell};

const SHOP: &str = "
{apiVersion: example.com/v1, kind: Widget, metadata: {name: gear, namespace: shop}, spec: {teeth: 12}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";
const APP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {mode: slow}}";

fn maps(client: &Client) -> Api<ConfigMap> {
    client.namespaced("default")
}

fn widgets(client: &Client) -> Api<Value> {
    client.dynamic(&ResourceType::namespaced("example.com/v1", "Widget", "widgets")).within("shop").reading()
}

fn over_tls(kubeconfig: std::path::PathBuf) -> Result<Client> {
    let config = Loader::new().variables([("", ""); 0]).kubeconfig(kubeconfig).load()?;
    Ok(Client::new(config)?)
}

async fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let polling = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.expect(what);
}

#[tokio::test]
async fn manifests_load_from_text_and_paths_and_a_bad_one_is_named() -> Result {
    let (cluster, folder) = (TestCluster::start().await?, tempfile::tempdir().unwrap());
    cluster
        .load("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}")
        .await?;
    let pod = cluster.client().namespaced::<Pod>("default").get("web").await?;
    assert_eq!(pod.spec.unwrap().service_account_name.as_deref(), Some("default"));

    std::fs::write(folder.path().join("shop.yaml"), format!("\u{feff}{}", SHOP.replace('\n', "\r\n"))).unwrap();
    cluster.load_path(folder.path()).await?;
    assert_eq!(widgets(cluster.client()).get("gear").await?["spec"]["teeth"], 12);

    let error = cluster.load(&APP.replace("data:", "dota:")).await.unwrap_err().to_string();
    assert!(error.starts_with("the text: document 1: ") && error.contains("dota"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_user_gets_the_same_decisions_in_process_and_over_tls() -> Result {
    let cluster = TestCluster::start().await?;
    let ada = cluster.user("ada: \"é\"", &["one", "two", "three"])?;
    let clients = [ada.client().clone(), over_tls(ada.kubeconfig_file()?)?];
    let reviews = ResourceType::cluster_scoped("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");
    for client in &clients {
        let user = client.dynamic(&reviews).reading().create(&json!({})).await?["status"]["userInfo"].take();
        assert_eq!(user["username"], ada.name());
        assert_eq!(user["groups"], json!(["one", "two", "three", "system:authenticated"]));
        assert!(maps(client).list().await.unwrap_err().is_forbidden());
    }
    cluster.grant_in(&ada, "view", "default").await?;
    for client in &clients {
        maps(client).list().await?;
        assert!(client.all::<ConfigMap>().list().await.unwrap_err().is_forbidden());
        assert!(maps(client).delete("app").await.unwrap_err().is_forbidden());
    }
    cluster.grant_in(&ada, "extension-apiserver-authentication-reader", "kube-system").await?;
    ada.client().namespaced::<ConfigMap>("kube-system").get("extension-apiserver-authentication").optional().await?;
    cluster.grant(&ada, "edit").await?;
    ada.client().all::<ConfigMap>().list().await?;

    let error = cluster.grant(&ada, "veiw").await.unwrap_err();
    assert_eq!(error.to_string(), "there is no ClusterRole \"veiw\"; load it first");
    assert!(cluster.grant_in(&ada, "veiw", "default").await.is_err() && cluster.user("", &[]).is_err());
    Ok(())
}

#[tokio::test]
async fn waits_end_when_the_object_gets_there() -> Result {
    let cluster = TestCluster::start().await?;
    let maps = maps(cluster.client());
    let (slow, ()) = tokio::try_join!(wait_for(&maps, "app").until(|map| map.data.is_some()), cluster.load(APP))?;
    assert_eq!(slow.data.unwrap()["mode"], "slow");

    let fast = json!({"data": {"mode": "fast"}});
    let change = async { Ok(maps.patch("app", Patch::merge(&fast)).await?) };
    let (seen, written) = tokio::try_join!(wait_for(&maps, "app").matching(fast.clone()), change)?;
    assert_eq!(seen.metadata.resource_version, written.metadata.resource_version);

    tokio::try_join!(wait_for(&maps, "app").gone(), async { Ok(maps.delete("app").await?) })?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_fails_says_how_the_object_stood() -> Result {
    let cluster = TestCluster::start().await?;
    let maps = maps(cluster.client());
    let absent = wait_for(&maps, "app").timeout(Duration::from_secs(2)).until(|_| true).await.unwrap_err();
    assert_eq!(absent.to_string(), "waited 2s for ConfigMap default/app to meet the condition; it does not exist");

    cluster.load(&APP.replace("name: app", "name: app, finalizers: [example.com/hold]")).await?;
    let shown = format!("{:?}", wait_for(&maps, "app").matching("data: {mode: fast}").await.unwrap_err());
    let start =
        "waited 30s for ConfigMap default/app to match\n  data.mode: wanted \"fast\", found \"slow\"\nIt last was:\n";
    assert!(shown.starts_with(start) && shown.contains("\n    mode: slow"), "{shown}");
    assert!(!shown.contains("managedFields"), "{shown}");

    maps.delete("app").await?;
    let held = wait_for(&maps, "app").gone().await.unwrap_err().to_string();
    assert!(held.contains("held by the finalizers [\"example.com/hold\"]"), "{held}");

    let refused =
        wait_for(&self::maps(cluster.user("ada", &[])?.client()), "app").gone().await.unwrap_err().to_string();
    assert!(
        refused.starts_with("cannot wait for ConfigMap default/app: ") && refused.contains("forbidden"),
        "{refused}"
    );
    Ok(())
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_is_an_error_and_is_not_sent_again() -> Result {
    let cluster = TestCluster::start().await?;
    let creates = Requests::all().verb("create").resource("configmaps");
    let map = json!({"metadata": {"generateName": "lost-", "labels": {"lost": "yes"}}});
    for (index, client) in [cluster.client().clone(), over_tls(cluster.kubeconfig_file()?)?].iter().enumerate() {
        cluster.controls().inject(Fault::lost_reply().on(creates.clone()).times(1));
        let error = maps(client).reading().create(&map).await.unwrap_err();
        assert!(matches!(error, coracle_client::Error::Transport(_)), "{error:?}");
        assert_eq!(cluster.controls().requests(&creates).len(), index + 1);
        assert_eq!(maps(client).list().labels("lost").await?.items.len(), index + 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_fork_and_its_parent_go_their_own_ways() -> Result {
    let (mut options, folder) = (Options::default(), tempfile::tempdir().unwrap());
    (options.folder, options.store) = (Some(folder.path().into()), Store::File);
    options.manifests.add("app", APP.as_bytes())?;
    let parent = TestCluster::with(options).await?;
    parent.grant(&parent.user("ada", &[])?, "view").await?;
    let original = maps(parent.client()).get("app").await?;
    parent.controls().inject(Fault::error(500).on(Requests::all().user("ada")));

    let fork = parent.fork().await?;
    assert!(fork.controls().requests(&Requests::all()).is_empty());
    assert_eq!(maps(&over_tls(fork.user("ada", &[])?.kubeconfig_file()?)?).get("app").await?, original);
    maps(fork.client()).delete("app").await?;
    assert_eq!(maps(parent.client()).get("app").await?, original);
    parent.load(SHOP).await?;
    drop(parent);
    assert!(fork.client().all::<Namespace>().get("shop").optional().await?.is_none());
    assert!(maps(fork.fork().await?.client()).get("app").optional().await?.is_none());
    Ok(())
}

#[test]
fn a_cluster_in_a_static_forks_after_its_runtime_has_gone() -> Result {
    static PREPARED: OnceCell<TestCluster> = OnceCell::const_new();
    let test = async || -> Result {
        let prepare = async || {
            let cluster = TestCluster::start().await?;
            cluster.load(SHOP).await.map(|()| cluster)
        };
        let fork = PREPARED.get_or_try_init(prepare).await?.fork().await?;
        let client = over_tls(fork.kubeconfig_file()?)?;
        assert_eq!(widgets(&client).get("gear").await?["spec"]["teeth"], 12);
        // These need the fork's own background work: that of its server, and then that of its controllers.
        fork.load(&SHOP.replace("widget", "gadget").replace("Widget", "Gadget")).await?;
        client.all::<Namespace>().delete("shop").await?;
        wait_for(&client.all::<Namespace>(), "shop").gone().await
    };
    (0..3).try_for_each(|_| runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test()))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_kit_works_in_a_task_on_another_thread() -> Result {
    let task = tokio::spawn(async {
        let fork = TestCluster::start().await?.fork().await?;
        let ada = fork.user("ada", &[])?;
        fork.grant(&ada, "view").await?;
        fork.load(APP).await?;
        wait_for(&maps(ada.client()), "app").matching("data: {mode: slow}").await.map(drop)
    });
    task.await.unwrap()
}

#[tokio::test]
async fn a_hundred_clusters_run_at_once_and_leave_nothing_behind() -> Result {
    // As an async closure, this crashes the incremental builds of rustc 1.95.
    async fn start(index: usize) -> Result<TestCluster> {
        let cluster = TestCluster::start().await?;
        cluster.load(&APP.replace("slow", &format!("n{index}"))).await?;
        Ok(cluster)
    }
    let clusters = try_join_all((0..100).map(start)).await?;
    let (mut files, mut watches) = (Vec::new(), Vec::new());
    for (index, cluster) in clusters.iter().enumerate() {
        files.extend([cluster.kubeconfig_file()?, cluster.user("ada", &[])?.kubeconfig_file()?]);
        let maps = maps(&over_tls(cluster.kubeconfig_file()?)?);
        assert_eq!(maps.get("app").await?.data.unwrap()["mode"], format!("n{index}"));
        watches.push(maps.watch().await?);
    }
    let addresses: Vec<_> = clusters.iter().map(|cluster| cluster.url().replace("https://", "")).collect();
    let sockets: Vec<_> = addresses.iter().filter_map(|address| listening_socket(address)).collect();
    assert!(sockets.len() == 100 || !cfg!(target_os = "linux"));

    drop(clusters);
    assert_eq!(files.iter().find(|file| file.exists()), None);
    for mut watch in watches {
        while watch.next().await.is_some() {}
    }
    eventually("every task ends", || runtime::Handle::current().metrics().num_alive_tasks() == 0).await;
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let mut open = open.filter_map(|entry| std::fs::read_link(entry.path()).ok());
    assert_eq!(open.find(|target| sockets.iter().any(|socket| target.as_os_str() == &**socket)), None);
    Ok(())
}

/// Linux's name for the socket. Another test may take a port as soon as it is free, so trying the port would not do.
fn listening_socket(address: &str) -> Option<String> {
    const LISTENING: &str = "0A";
    let port = format!(":{:04X}", address.rsplit(':').next()?.parse::<u16>().ok()?);
    std::fs::read_to_string("/proc/net/tcp").ok()?.lines().find_map(|line| {
        let columns: Vec<_> = line.split_whitespace().collect();
        (columns[1].ends_with(&port) && columns[3] == LISTENING).then(|| format!("socket:[{}]", columns[9]))
    })
}
