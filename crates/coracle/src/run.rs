use std::{ffi::OsString, process::ExitCode};

use anyhow::{Context, Result};
use clap::Args;
use coracle_cluster::Cluster;
use rustix::process::Signal;

use crate::{flags::ClusterFlags, guardian, signals::Signals};

/// Run a command with KUBECONFIG set to a throwaway cluster, and exit with its status
#[derive(Args)]
#[command(after_help = "Example:\n  coracle run -f config/crd -- pytest")]
pub struct Run {
    #[command(flatten)]
    cluster: ClusterFlags,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let mut options = self.cluster.options()?;
        options.test_controls = true;
        crate::block_on(async {
            let mut cluster = Cluster::start(options).await?;
            let mut signals = Signals::catch(&guardian::RELAYED)?;
            let mut guarded =
                guardian::start(cluster.kubeconfig(), &self.command).await.context("cannot start the command")?;
            let outcome = loop {
                tokio::select! {
                    status = guarded.wait() => break Ok(status?),
                    failure = cluster.failure() => break Err(failure.into()),
                    signal = signals.next() => if !comes_from_keyboard(signal) {
                        guarded.relay(signal).await;
                    },
                }
            };
            cluster.stop().await;
            outcome
        })
    }
}

/// The terminal sends these to the command too, and many commands take a second one to mean "skip the cleanup".
fn comes_from_keyboard(signal: Signal) -> bool {
    let is_in_foreground = |terminal| nix::unistd::tcgetpgrp(terminal) == Ok(nix::unistd::getpgrp());
    [Signal::INT, Signal::QUIT].contains(&signal) && std::fs::File::open("/dev/tty").is_ok_and(is_in_foreground)
}
