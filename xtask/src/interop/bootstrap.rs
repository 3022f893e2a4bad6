//! Joining a node, as seen by kubectl, by a client of kOps's protocol, and by grpcurl.

use std::{fs, path::Path, process::Stdio};

use anyhow::{Context, Result, bail, ensure};
use coracle_pki::Credentials;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader, Lines},
    process::{ChildStdout, Command},
    time::timeout,
};

use super::{Lab, Outcome};
use crate::{
    command::Run,
    kubeconfig::Kubeconfig,
    programs::Program,
    server::{Bootstrap, Coracle, Side, Store},
    wait::PATIENCE,
    workspace,
};

const NODE: &str = "worker-1";

#[derive(Clone, Copy)]
pub enum Scenario {
    Join,
    Kops,
    Grpcurl,
}

pub const SCENARIOS: [(&str, Scenario); 3] =
    [("join", Scenario::Join), ("kops", Scenario::Kops), ("grpcurl", Scenario::Grpcurl)];

pub async fn run(lab: &Lab, side: Side, scenario: Scenario) -> Result<Outcome> {
    let (coracle, folder) = (lab.binary().await?, workspace::scratch("node")?);
    let server = match side {
        Side::Coracle => Bootstrap::within_coracle(coracle, Store::Memory).await?,
        Side::Reference => Bootstrap::beside_reference(coracle).await?,
    };
    let summary = match scenario {
        Scenario::Join => join_by_token(coracle, &server, folder.path()).await,
        Scenario::Kops => join_as_kops(&server, folder.path()).await,
        Scenario::Grpcurl => read_records(coracle, &server, folder.path()).await,
    };
    Ok(Outcome::Passed { summary: summary.map_err(|failure| server.explain(failure))?.into() })
}

async fn join_by_token(coracle: &Coracle, server: &Bootstrap, folder: &Path) -> Result<&'static str> {
    let (line, node) = (server.administer(&["token", "--node", NODE]).await?, folder.join("node"));
    paste(coracle, &line, &node).await?;
    expect_node(&node.join("kubeconfig")).await?;
    paste(coracle, &line, &node).await.context("on a machine that has joined")?;

    let other = folder.join("other");
    let refusal = paste(coracle, &line, &other).await.err().context("the token served a second machine")?;
    // The error's first line is the command, whose pin could hold these digits.
    let is_forbidden = refusal.to_string().lines().skip(1).any(|line| line.contains("403"));
    ensure!(is_forbidden, "a spent token should get 403: {refusal}");
    ensure!(!other.join("kubeconfig").exists(), "a refused join wrote a kubeconfig");
    Ok("the printed line joins one machine, which kubectl knows as the node")
}

async fn join_as_kops(server: &Bootstrap, folder: &Path) -> Result<&'static str> {
    const HOSTS: [&str; 2] = ["worker-1.example.com", "192.0.2.1"];
    let [key, authority, kubeconfig] = ["machine.key", "ca.crt", "kubeconfig"].map(|name| folder.join(name));
    let key = key.to_str().context("the path is not UTF-8")?;
    server.administer(&["keygen", key]).await?;
    server.administer(&["enroll", "--node", NODE, "--key", key, "--san", &HOSTS.join(",")]).await?;
    let cluster = Kubeconfig::read(&server.cluster.kubeconfig())?;
    fs::write(&authority, &cluster.authority)?;

    let mut program = workspace::go();
    program.args(["run", "./kopsnode", &server.url]).arg(authority).args([key, NODE]).args(HOSTS);
    let [certificate, key] = serde_json::from_str(&program.read().await?)?;
    fs::write(&kubeconfig, Kubeconfig { user: Credentials { certificate, key }, ..cluster }.to_yaml())?;
    expect_node(&kubeconfig).await?;
    Ok("a configuration and three certificates for RSA keys; replays are refused")
}

async fn read_records(coracle: &Coracle, server: &Bootstrap, folder: &Path) -> Result<&'static str> {
    let node = folder.join("node");
    server.register(NODE, &["192.0.2.1".into()]).await?;
    paste(coracle, &server.administer(&["token", "--node", NODE]).await?, &node).await?;
    let mut grpcurl = Command::new(Program::Grpcurl.path().await?);
    grpcurl.env_clear().current_dir(node).args(["-cacert=ca.crt", "-cert=kubelet.crt", "-key=kubelet.key"]);
    grpcurl.args(["-proto=hosts.proto", "-import-path"]).arg(workspace::root().join("crates/bootstrap/proto"));
    grpcurl.args([server.url.trim_start_matches("https://"), "coracle.bootstrap.v1.Hosts/Watch"]);
    let mut grpcurl = grpcurl.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (stdout, mut stderr) = grpcurl.stdout.take().zip(grpcurl.stderr.take()).context("grpcurl has no pipes")?;
    let mut lines = BufReader::new(stdout).lines();

    let follow = async {
        let record = |address| json!({"name": NODE, "addresses": [address]});
        let first = next_message(&mut lines).await?;
        let has_node = first["records"].as_array().is_some_and(|records| records.contains(&record("192.0.2.1")));
        ensure!(first["snapshot"] == true && has_node, "the first message is not a snapshot with {NODE}: {first}");
        server.readdress(NODE, &["2001:db8::1".into()]).await?;
        let second = next_message(&mut lines).await?;
        let change = json!({"cursor": second["cursor"], "records": [record("2001:db8::1")]});
        ensure!(second == change && second["cursor"] != first["cursor"], "the second is not the change: {second}");
        server.cluster.api.delete(&format!("/api/v1/nodes/{NODE}")).await?;
        Ok(grpcurl.wait().await?)
    };
    let followed = timeout(PATIENCE, follow).await.context("grpcurl waited in vain");
    // Its pipe stays open for as long as it runs.
    drop(grpcurl);
    let mut complaint = String::new();
    stderr.read_to_string(&mut complaint).await?;
    followed.and_then(|outcome| outcome).with_context(|| format!("grpcurl said {complaint:?}"))?;
    ensure!(complaint.contains("PermissionDenied"), "deleting the Node should revoke its stream: {complaint}");
    Ok("a snapshot, a change, and the end of the stream when the Node is deleted")
}

/// grpcurl indents each message over several lines.
async fn next_message(lines: &mut Lines<BufReader<ChildStdout>>) -> Result<Value> {
    let mut message = String::new();
    while let Some(line) = lines.next_line().await? {
        message += &line;
        if line == "}" {
            return Ok(serde_json::from_str(&message)?);
        }
    }
    bail!("the stream ended")
}

/// Gives the printed line to a shell, with only `--dir` added.
async fn paste(coracle: &Coracle, printed: &str, folder: &Path) -> Result<String> {
    let line = printed.strip_suffix('\n').filter(|line| line.starts_with("coracle join ") && !line.contains('\n'));
    let line = line.with_context(|| format!("this is not one `coracle join` line: {printed:?}"))?;
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("CORACLE", coracle.path()).env("DIR", folder).arg("-c");
    shell.arg(format!(r#"coracle() {{ exec "$CORACLE" "$@"; }}; {line} --dir "$DIR""#)).read().await
}

async fn expect_node(kubeconfig: &Path) -> Result<()> {
    let (mut kubectl, home) = (Command::new(Program::Kubectl.path().await?), workspace::scratch("kubectl")?);
    kubectl.env_clear().env("HOME", home.path()).arg("--kubeconfig").arg(kubeconfig);
    let review: Value = serde_json::from_str(&kubectl.args(["auth", "whoami", "--output=json"]).read().await?)?;
    let user = &review["status"]["userInfo"];
    let groups = json!(["system:nodes", "system:authenticated"]);
    ensure!(user["username"] == format!("system:node:{NODE}") && user["groups"] == groups, "kubectl says {user}");
    Ok(())
}
