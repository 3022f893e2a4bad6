//! The package of `coracle-transport` alone, under a service that is not Coracle's.

use std::fs;

use anyhow::{Result, ensure};
use coracle_pki::Authority;

use super::{Outcome, cargo, unpack, unpacked};
use crate::{command::Run, workspace};

const TRANSPORT: &str = "coracle-transport";
const REPLIES: &str = r#"Receipt { text: "2 × crêpe", signer: None }
Receipt { text: "2 × crêpe", signer: Some("ada") }
401 Unauthorized: sign it
"#;

pub async fn call_own_service() -> Result<Outcome> {
    let outside = unpack(&[TRANSPORT]).await?;
    let project = outside.path().join("caller");
    fs::create_dir(&project)?;
    fs::write(project.join("Cargo.toml"), manifest())?;
    fs::write(project.join("main.rs"), include_str!("caller.rs"))?;
    fs::copy(workspace::root().join("Cargo.lock"), project.join("Cargo.lock"))?;

    let tree = cargo().current_dir(&project).args(["tree", "--quiet", "--prefix=none", "--target=all"]).read().await?;
    let ours = tree.lines().filter_map(|line| line.split(' ').next()).filter(|name| name.starts_with("coracle"));
    let ours = Vec::from_iter(ours);
    ensure!(ours == [TRANSPORT], "it brings {ours:?}, and should bring only itself");

    let authority = Authority::generate("shop-ca")?;
    let server = authority.issue_server("shop", &["127.0.0.1".into()])?;
    let mut caller = cargo();
    caller.env("AUTHORITY", &authority.credentials().certificate);
    caller.env("CERTIFICATE", server.certificate).env("KEY", server.key);
    let printed = caller.current_dir(&project).args(["run", "--quiet"]).read().await?;
    ensure!(printed == REPLIES, "the calls gave:\n{printed}and not:\n{REPLIES}");
    Ok(Outcome::Passed { summary: "calls with and without an authenticator, on no other crate of Coracle's".into() })
}

fn manifest() -> String {
    let package = unpacked(TRANSPORT);
    format!(
        r#"
        [package]
        name = "caller"
        edition = "2024"

        [workspace]

        [[bin]]
        name = "caller"
        path = "main.rs"

        [dependencies]
        {TRANSPORT}.path = "../{package}"
        http = "1"
        serde = {{ version = "1", features = ["derive"] }}
        serde_json = "1"
        tokio = {{ version = "1", features = ["macros", "net", "rt"] }}
        tokio-util = "0.7"
        tower = {{ version = "0.5", features = ["util"] }}
        "#
    )
}
