//! Running a credential plugin. Its output is secret, so no message quotes it.

use std::{
    io::{ErrorKind, IsTerminal},
    process::Stdio,
};

use coracle_schema::{text::printable, time, yaml};
use jiff::Timestamp;
use serde_json::json;
use tokio::process::Command;

use crate::{
    Error, Result,
    config::{Exec, Material},
};

#[derive(Clone)]
pub(super) struct Issued {
    pub(super) token: Option<Material>,
    pub(super) certificate: Option<(Material, Material)>,
    pub(super) expires: Option<Timestamp>,
}

pub(super) async fn run(plugin: &Exec) -> Result<Issued> {
    let outcome = output(plugin).await.and_then(|output| read(plugin, &output));
    outcome.map_err(|what| Error::Config(format!("the credential plugin {:?} {what}", plugin.command)))
}

async fn output(plugin: &Exec) -> Result<Vec<u8>, String> {
    let interactive = plugin.interactive_mode != "Never" && std::io::stdin().is_terminal();
    if plugin.interactive_mode == "Always" && !interactive {
        return Err("needs a terminal, and standard input is not one".into());
    }
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = cluster.clone();
    }
    let mut command = Command::new(&plugin.command);
    command.args(&plugin.arguments).envs(plugin.environment.clone()).env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped()).kill_on_drop(true);
    let child = command.spawn().map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => {
            format!("is not installed. {}", printable(plugin.install_hint.trim())).trim_end().to_owned()
        }
        _ => format!("cannot be started: {cause}"),
    })?;
    let output = child.wait_with_output().await.map_err(|cause| format!("cannot be read: {cause}"))?;
    if output.status.success() { Ok(output.stdout) } else { Err(format!("failed ({})", output.status)) }
}

fn read(plugin: &Exec, output: &[u8]) -> Result<Issued, String> {
    let credential = yaml::parse(output).map(|document| document.value).unwrap_or_default();
    if credential["apiVersion"] != plugin.api_version || credential["kind"] != "ExecCredential" {
        return Err(format!("did not print an ExecCredential of {}", plugin.api_version));
    }
    let text = |field: &str| credential["status"][field].as_str().filter(|text| !text.is_empty());
    let material = |field| text(field).map(|text| Material::Inline(text.into()));
    let expires = text("expirationTimestamp").map(|at| time::parse(at).ok_or("printed an expiry that is not a time"));
    match (material("token"), material("clientCertificateData"), material("clientKeyData")) {
        (None, None, None) => Err("printed neither a token nor a certificate".into()),
        (_, Some(_), None) | (_, None, Some(_)) => Err("printed only one of a certificate and its key".into()),
        (token, chain, key) => Ok(Issued { token, certificate: chain.zip(key), expires: expires.transpose()? }),
    }
}
