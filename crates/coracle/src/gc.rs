//! `coracle gc`

use std::{
    io::{ErrorKind, Write},
    net::SocketAddr,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail};
use clap::{ArgAction, Args};
use coracle_client::{Client, config::RateLimit};
use coracle_controllers::{Collector, inspect::safe};
use coracle_runtime::{Election, Manager};
use tokio::{net::TcpListener, sync::mpsc};

use crate::{flags, reach::Reach};

/// Runs the garbage collector alone, on any cluster, in place of the stock one
///
/// It collects in every namespace. Turn the stock one off with kube-controller-manager's
/// --controllers=*,-garbagecollector.
#[derive(Args)]
#[command(after_help = "Example:\n  coracle gc --context staging --dry-run")]
pub struct Gc {
    /// Prints what it would change now, and as the cluster changes. It writes nothing, and so takes no Lease
    #[arg(long)]
    dry_run: bool,
    /// The most writes and lookups of owners in a second, or 0 for no limit
    #[arg(long, alias = "kube-api-qps", default_value_t = 100, value_name = "RATE")]
    qps: u32,
    /// How many may go at once after a quiet time
    #[arg(long, alias = "kube-api-burst", default_value_t = 200, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    burst: u32,
    /// Collects only while it holds the Lease
    #[arg(long, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", action = ArgAction::Set, value_name = "BOOL")]
    leader_elect: bool,
    /// The Lease's name. It is in kube-system, or in the namespace that --namespace names
    #[arg(long, default_value = "coracle-gc", value_name = "NAME")]
    lease: String,
    /// Serves /healthz, /readyz and /metrics here, in plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = crate::up::address)]
    health_listen: Option<SocketAddr>,
    /// How long an orphaning or foreground owner waits for a kind that cannot be listed
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = flags::duration)]
    unlisted_kind_wait: Duration,
    #[command(flatten)]
    reach: Reach,
}

impl Gc {
    pub fn collect(self) -> anyhow::Result<ExitCode> {
        crate::block_on(async {
            let is_elected = self.leader_elect && !self.dry_run;
            if self.reach.namespace().is_some() && !is_elected {
                bail!(
                    "the collector covers every namespace, and --namespace only places the Lease, which this run does not take"
                );
            }
            let mut config = self.reach.config()?;
            config.user_agent = format!("coracle-gc/{}", env!("CARGO_PKG_VERSION"));
            // It visits every kind, deprecated or not.
            let client = Client::new(config.clone())?.on_warning(|_| {});
            client.discovery().await.with_context(|| format!("cannot reach the cluster at {}", config.server))?;
            config.rate_limit = (self.qps > 0).then(|| RateLimit { per_second: self.qps.into(), burst: self.burst });
            let limited = Client::new(config)?.on_warning(|_| {});
            let mut collector =
                Collector::default().acting_through(limited).unlisted_kind_wait(self.unlisted_kind_wait);
            let (report_failure, mut failed_writes) = mpsc::channel(1);
            if self.dry_run {
                collector = collector.dry_run(move |change| {
                    if let Err(cause) = writeln!(std::io::stdout(), "would {}", safe(change)) {
                        let _ = report_failure.try_send(cause);
                    }
                });
            }

            let mut manager = Manager::new(client.clone());
            collector.register(&mut manager);
            if is_elected {
                manager.elect(Election::new(&client, self.reach.namespace().unwrap_or("kube-system"), &self.lease));
            }
            if let Some(address) = self.health_listen {
                let listener =
                    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
                let _ = writeln!(std::io::stderr(), "Health and metrics are at http://{}", listener.local_addr()?);
                manager.serve_probes(listener);
            }
            tokio::select! {
                outcome = manager.run() => outcome?,
                // A reader that has seen enough, such as `head`, is no error.
                Some(cause) = failed_writes.recv() => if cause.kind() != ErrorKind::BrokenPipe {
                    return Err(cause).context("cannot write the changes");
                },
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}
