//! `coracle dns` with what a Pod of its example manifest has: the arguments, two variables and a service account.

use std::{env, fs, process::Command};

use anyhow::{Context, Result, ensure};
use hickory_proto::rr::RecordType;
use serde_json::{Value, json};

use crate::{
    command::Run,
    dns::{ZONE, ask},
    interop::{Lab, Outcome},
    kubeconfig::Kubeconfig,
    programs::Program,
    server::{NameServer, Reference},
    wait::{self, PATIENCE},
    workspace,
};

const MANIFEST: &str = "examples/manifests/dns.yaml";
const NAMESPACE: &str = "kube-system";
const DEPLOYMENT: &str = "coracle-dns";

/// The check gives its own, on loopback.
const ADDRESS_FLAGS: [&str; 3] = ["--listen=", "--health-listen=", "--upstream="];

/// Runs in a mount namespace of its own, so the machine's `/var/run` is hidden and not written to.
const ENTER_POD: &str = r#"
    mount --no-mtab --types tmpfs tmpfs /var/run
    mkdir -p /var/run/secrets/kubernetes.io
    cp -R "$0" /var/run/secrets/kubernetes.io/serviceaccount
    exec "$@"
"#;

pub async fn run(lab: &Lab) -> Result<Outcome> {
    let (coracle, program) = (lab.binary().await?, Program::Kubectl.path().await?);
    let cluster = Reference::install().await?.start_with(&[]).await?;
    let (home, account) = (workspace::scratch("kubectl")?, workspace::scratch("account")?);
    let kubectl = || {
        let mut kubectl = tokio::process::Command::new(&program);
        kubectl.env_clear().env("HOME", home.path()).env("KUBECONFIG", cluster.kubeconfig());
        kubectl
    };
    kubectl().args(["apply", "--filename"]).arg(workspace::root().join(MANIFEST)).read().await?;
    let deployment = format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{DEPLOYMENT}");
    let deployment: Value = cluster.api.get(&deployment).await?;
    let pod = &deployment["spec"]["template"]["spec"];
    let name = pod["serviceAccountName"].as_str().context("the Pod has no service account")?;
    let token = kubectl().args(["create", "token", name, "--namespace", NAMESPACE]).read().await?;
    let config = Kubeconfig::read(&cluster.kubeconfig())?;
    for (file, content) in [("token", token.trim()), ("ca.crt", &config.authority), ("namespace", NAMESPACE)] {
        fs::write(account.path().join(file), content)?;
    }

    let (host, port) =
        config.server.trim_start_matches("https://").split_once(':').context("the server has no port")?;
    let words: Vec<String> = serde_json::from_value(pod["containers"][0]["command"].clone())?;
    let (_coracle, arguments) = words.split_first().context("the container has no command")?;
    let mut command = Command::new("unshare");
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("KUBERNETES_SERVICE_HOST", host).env("KUBERNETES_SERVICE_PORT", port);
    command.args(["--map-root-user", "--mount", "--propagation=private", "sh", "-ec", ENTER_POD]);
    command.arg(account.path()).arg(coracle.path());
    command.args(arguments.iter().filter(|argument| !ADDRESS_FLAGS.iter().any(|flag| argument.starts_with(flag))));
    let server = NameServer::coracle_from(command, None).await?;

    // It is made after the first lists, so only a watch can bring it.
    let spec = json!({"clusterIP": "10.96.7.7", "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "late"}, "spec": spec});
    cluster.api.create::<Value>("/api/v1/namespaces/default/services", &service).await?;
    wait::until("a new Service resolves", PATIENCE, async || {
        let reply = ask(server.address, &format!("late.default.svc.{ZONE}"), RecordType::A).await?;
        Ok(reply.answers.iter().map(|record| record.data.to_string()).eq(["10.96.7.7"]))
    })
    .await?;
    let log = server.process.log();
    let refusals = Vec::from_iter(log.lines().filter(|line| line.contains("is forbidden")));
    ensure!(refusals.is_empty(), "{MANIFEST} grants too little:\n{}", refusals.join("\n"));
    Ok(Outcome::Passed { summary: format!("ready and answering as {NAMESPACE}/{name}") })
}
