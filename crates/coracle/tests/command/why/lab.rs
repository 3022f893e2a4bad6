//! A cluster to get stuck in, and the means to run the commands that `why` prints.

use std::{process::Command, time::Duration};

use coracle_client::{Api, Patch, Propagation};
use coracle_cluster::{
    Options,
    testing::{TestCluster, controls::Requests, wait_for},
};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::support::coracle;

/// The variable that names a kubectl, to run the commands through a shell in place of replaying them.
const KUBECTL: &str = "CORACLE_TEST_KUBECTL";

pub struct Lab {
    pub cluster: TestCluster,
    /// How long after the deletions the questions are asked.
    pub later: Duration,
}

pub struct Answer {
    pub status: i32,
    pub text: String,
    pub complaints: String,
}

impl Lab {
    pub async fn start(controllers: &str) -> Self {
        let mut options = Options::default();
        options.controllers = controllers.parse().unwrap();
        let cluster = TestCluster::with(options).await.unwrap();
        let lab = Self { cluster, later: Duration::from_secs(3 * 3600 + 1800) };
        lab.create("ns/shop", json!({})).await;
        lab.create("sa/default", json!({})).await;
        lab
    }

    async fn api<'a>(&self, object: &'a str) -> (Api<Value>, &'a str) {
        let (spelling, name) = object.split_once('/').unwrap();
        let discovery = self.cluster.client().rediscover().await.unwrap();
        let resource = &discovery.by_name(spelling).unwrap().resource;
        (self.cluster.client().dynamic(resource).within(if resource.namespaced { "shop" } else { "" }).reading(), name)
    }

    /// The field manager is `shop-operator`.
    pub async fn create(&self, object: &str, mut body: Value) -> Value {
        let (api, name) = self.api(object).await;
        body["metadata"]["name"] = name.into();
        (body["apiVersion"], body["kind"]) = (json!(api.resource().api_version), json!(api.resource().kind));
        api.apply("shop-operator", &body).await.unwrap()
    }

    pub async fn patch(&self, object: &str, patch: Value) {
        let (api, name) = self.api(object).await;
        let api = if patch.get("status").is_some() { api.status() } else { api };
        api.patch(name, Patch::merge(patch)).await.unwrap();
    }

    pub async fn delete(&self, object: &str, policy: Propagation) {
        let (api, name) = self.api(object).await;
        api.delete(name).propagation(policy).await.unwrap();
    }

    pub async fn get(&self, object: &str) -> Option<Value> {
        let (api, name) = self.api(object).await;
        api.get(name).optional().await.unwrap()
    }

    pub async fn marked(&self, object: &str) {
        let (api, name) = self.api(object).await;
        wait_for(&api, name).until(|object| object["metadata"]["deletionTimestamp"].is_string()).await.unwrap();
    }

    pub async fn gone(&self, object: &str) {
        let (api, name) = self.api(object).await;
        wait_for(&api, name).gone().await.unwrap();
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command =
            coracle(&["why", "-n", "shop", "--now", &(self.cluster.controls().now() + self.later).to_string()]);
        command
            .args(flags)
            .env("KUBECONFIG", self.cluster.user("asker", &["system:masters"]).unwrap().kubeconfig_file().unwrap());
        command
    }

    /// Also checks that it only read.
    pub fn ask(&self, flags: &[&str]) -> Answer {
        let output = block_in_place(|| self.command(flags).output()).unwrap();
        let requests = self.cluster.controls().requests(&Requests::all().user("asker"));
        assert!(requests.iter().all(|request| ["get", "list"].contains(&&*request.verb)), "{requests:?}");
        let [text, complaints] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Answer { status: output.status.code().unwrap(), text, complaints }
    }

    pub fn document(&self, flags: &[&str]) -> Value {
        serde_json::from_str(&self.ask(&[flags, &["-o", "json"]].concat()).text).unwrap()
    }

    /// Compares the chain, and what the commands skip. Running them is what checks the commands themselves.
    #[track_caller]
    pub fn says(&self, object: &str, status: i32, expected: &str) {
        let answer = self.ask(&[object]);
        let is_prose =
            |line: &&str| !line.is_empty() && !line.contains("kubectl ") && !line.starts_with("If the cause");
        let text = Vec::from_iter(answer.text.lines().filter(is_prose)).join("\n");
        assert!(
            (answer.status, &*text) == (status, expected.trim()),
            "{}\n{text}\n{}",
            answer.status,
            answer.complaints
        );
    }

    /// Runs every command of one answer, in the order in which they are printed.
    pub async fn obey(&self, object: &str) {
        let (document, mut releases) = (self.document(&[object, "--all"]), Vec::new());
        collect(&document["object"], &mut releases);
        assert!(!releases.is_empty(), "{document:#}");
        for release in releases {
            assert!(self.run(release).await, "{release:#}");
        }
    }

    pub async fn releases(&self, object: &str) {
        self.obey(object).await;
        self.gone(object).await;
    }

    /// Whether the server took it.
    pub async fn run(&self, release: &Value) -> bool {
        let command = release["command"].as_str().unwrap();
        if let Ok(kubectl) = std::env::var(KUBECTL) {
            let mut shell = bash(&format!("kubectl() {{ \"${KUBECTL}\" \"$@\"; }}; {command}"));
            shell.env(KUBECTL, kubectl).env("KUBECONFIG", self.cluster.kubeconfig_file().unwrap());
            return block_in_place(|| shell.status()).unwrap().success();
        }
        // What a shell makes of the command must be the arguments and the input that the JSON gives.
        let heard = block_in_place(|| {
            bash(&format!("kubectl() {{ printf '%s\\0' kubectl \"$@\"; cat; }}; {command}")).output()
        });
        let heard = String::from_utf8(heard.unwrap().stdout).unwrap();
        let words = Vec::from_iter(heard.split('\0'));
        let (input, words) = words.split_last().unwrap();
        assert_eq!((&json!(words), *input), (&release["arguments"], release["stdin"].as_str().unwrap_or_default()));
        match words[1..] {
            ["patch", object, .., "--type=json", "-p", patch] => {
                let (api, name) = self.api(object).await;
                api.patch(name, Patch::json(serde_json::from_str::<Value>(patch).unwrap())).await.is_ok()
            }
            [verb @ ("delete" | "replace"), "--raw", path, "-f", "-"] => {
                let request = if verb == "delete" { hyper::Request::delete(path) } else { hyper::Request::put(path) };
                self.cluster.client().send(request.body(input.as_bytes().to_vec()).unwrap()).await.is_ok()
            }
            _ => panic!("{command} is no command that this test knows"),
        }
    }
}

fn bash(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]).stdin(std::process::Stdio::null());
    command
}

fn collect<'a>(link: &'a Value, releases: &mut Vec<&'a Value>) {
    for cause in link["causes"].as_array().unwrap() {
        releases.extend(cause.get("release"));
        cause["waitsFor"].as_array().into_iter().flatten().for_each(|link| collect(link, releases));
    }
}
