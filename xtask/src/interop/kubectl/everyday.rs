//! Creating, changing, watching and discovering.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use coracle_schema::ResourceFacts;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    time::timeout,
};

use super::{Kubectl, expect};
use crate::wait::PATIENCE;

/// kubectl sends this one as protobuf, where an unset field and a zero look alike.
pub async fn create_configmap(kubectl: &Kubectl) -> Result<()> {
    let create = "create configmap settings --from-literal=colour=green --from-literal=empty=";
    expect("the output", kubectl.run(create).await?, "configmap/settings created")?;
    let stored = kubectl.get("configmap/settings").await?;
    expect("the data", &stored["data"], &json!({"colour": "green", "empty": ""}))?;
    let fields: Vec<_> = stored["metadata"].as_object().context("there is no metadata")?.keys().collect();
    expect("the metadata", fields, ["creationTimestamp", "name", "namespace", "resourceVersion", "uid"])?;

    let refusal = kubectl.run(create).await.err().context("the same name was created twice")?.to_string();
    ensure!(refusal.contains(r#"configmaps "settings" already exists"#), "{refusal}");
    Ok(())
}

pub async fn apply(kubectl: &Kubectl) -> Result<()> {
    let (first, second) = (include_str!("apply-first.yaml"), include_str!("apply-second.yaml"));
    let both = |outcome| format!("configmap/settings {outcome}\ndeployment.apps/web {outcome}");
    expect("the first apply", kubectl.run_with_file("apply", first).await?, both("created"))?;
    expect("the same again", kubectl.run_with_file("apply", first).await?, both("unchanged"))?;

    // Apply removes what its last manifest set and this one does not, and leaves what others set.
    kubectl.run(r#"patch configmap/settings -p {"data":{"added":"elsewhere"}}"#).await?;
    kubectl.run("set env deployment/web --containers=server ADDED=elsewhere").await?;
    expect("the second apply", kubectl.run_with_file("apply", second).await?, both("configured"))?;

    let settings = kubectl.get("configmap/settings").await?;
    expect("the data", &settings["data"], &json!({"colour": "blue", "added": "elsewhere"}))?;
    let web = kubectl.get("deployment/web").await?;
    let containers = &web["spec"]["template"]["spec"]["containers"];
    expect("the number of containers", containers.as_array().map(Vec::len), Some(1))?;
    expect("the image", &containers[0]["image"], "registry.example/server:2")?;
    expect("the environment", &containers[0]["env"], &json!([{"name": "ADDED", "value": "elsewhere"}]))
}

pub async fn get_watch(kubectl: &Kubectl) -> Result<()> {
    kubectl.run("create configmap before").await?;
    let mut get =
        kubectl.command("get configmaps -w --output-watch-events --field-selector=metadata.name!=kube-root-ca.crt");
    let mut watching = get.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(watching.stdout.take().context("kubectl has no output")?).lines();
    let mut expect_row = async |columns: [&str; 3]| {
        let line = timeout(PATIENCE, lines.next_line()).await.with_context(|| format!("no row {columns:?} came"))??;
        let line = line.with_context(|| format!("kubectl stopped before the row {columns:?}"))?;
        expect("the next row", line.split_whitespace().take(3).collect::<Vec<_>>(), columns)
    };

    expect_row(["EVENT", "NAME", "DATA"]).await?;
    expect_row(["ADDED", "before", "0"]).await?;
    kubectl.run("create configmap during --from-literal=a=1").await?;
    expect_row(["ADDED", "during", "1"]).await?;
    kubectl.run(r#"patch configmap during -p {"data":{"b":"2"}}"#).await?;
    expect_row(["MODIFIED", "during", "2"]).await?;
    kubectl.run("delete configmap before").await?;
    expect_row(["DELETED", "before", "0"]).await
}

/// kubectl lists every built-in resource once, in the most preferred version that has it.
pub async fn api_resources(kubectl: &Kubectl) -> Result<()> {
    let words = |row: &str| row.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut preferred = BTreeMap::new();
    for ResourceFacts { plural, short_names, api_version, namespaced, kind, .. } in ResourceFacts::builtin() {
        let group = api_version.split_once('/').map(|(group, _)| group);
        let row = format!("{plural} {} {api_version} {namespaced} {kind}", short_names.join(","));
        preferred.entry((group, plural)).or_insert(words(&row));
    }
    let expected: BTreeSet<_> = preferred.into_values().collect();
    let listed: BTreeSet<_> = kubectl.run("api-resources --no-headers").await?.lines().map(words).collect();
    let (missing, extra): (Vec<_>, Vec<_>) =
        (expected.difference(&listed).collect(), listed.difference(&expected).collect());
    ensure!(listed == expected, "missing rows: {missing:?}\nunexpected rows: {extra:?}");
    Ok(())
}
