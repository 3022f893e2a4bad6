//! The caches that are compared, and the programs that hold them.

use std::path::PathBuf;

use anyhow::Result;
use tokio::process::Command;

use crate::{command::Run, workspace};

/// In the order of the table's rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Side {
    Compact,
    Typed,
    Protobuf,
    KubeRs,
    KubeRsStreaming,
    ClientGo,
}

impl Side {
    pub fn label(self) -> &'static str {
        match self {
            Self::Compact => "Coracle, compact",
            Self::Typed => "Coracle, typed",
            Self::Protobuf => "Coracle, typed, protobuf",
            Self::KubeRs => "kube-rs",
            Self::KubeRsStreaming => "kube-rs, streaming list",
            Self::ClientGo => "client-go",
        }
    }
}

/// The folder of the optimised programs.
pub struct Programs(PathBuf);

impl Programs {
    pub async fn build() -> Result<Self> {
        eprintln!("building the informers (release)");
        let mut cargo = workspace::cargo();
        cargo.args(["build", "--quiet", "--release", "--manifest-path", "xtask/informers/Cargo.toml"]);
        cargo.arg("--target-dir").arg(workspace::target()).run().await?;
        let folder = workspace::target().join("release");
        let mut go = workspace::go();
        go.args(["build", "-buildvcs=false", "-o"]).arg(folder.join("client-go-informer"));
        go.arg("./informer").run().await?;
        Ok(Self(folder))
    }

    pub fn command(&self, side: Side) -> Command {
        let (program, argument) = match side {
            Side::Compact => ("coracle-informer", Some("compact")),
            Side::Typed => ("coracle-informer", Some("typed")),
            Side::Protobuf => ("coracle-informer", Some("protobuf")),
            Side::KubeRs => ("kube-reflector", Some("pages")),
            Side::KubeRsStreaming => ("kube-reflector", Some("streaming")),
            Side::ClientGo => ("client-go-informer", None),
        };
        let mut command = Command::new(self.0.join(program));
        command.args(argument);
        command
    }
}
