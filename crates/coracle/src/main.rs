//! The `coracle` command. It parses flags and wires the libraries together.

mod advice;
mod audit;
mod bootstrap;
mod completion;
mod descriptions;
mod dns;
mod envtest;
mod etcd;
#[cfg(test)]
mod examples;
mod flags;
mod folders;
mod gc;
mod guardian;
mod inspect;
mod join;
mod logging;
mod plugin;
mod reach;
mod run;
mod signals;
mod snapshot;
mod tips;
mod up;

use std::{process::ExitCode, time::Instant};

use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kubernetes 1.34 API with real deletion, ready in milliseconds
#[derive(Parser)]
#[command(version, after_help = "Examples:\n  coracle up\n  coracle run -- kubectl get namespaces")]
struct Arguments {
    /// The least severe messages to print: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "CORACLE_LOG", default_value = "warn", value_name = "LEVEL")]
    log: LevelFilter,
    /// How messages are printed, one on each line
    #[arg(long, global = true, env = "CORACLE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: logging::LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Up(Box<up::Up>),
    Run(run::Run),
    Envtest(envtest::Envtest),
    Tree(inspect::tree::Tree),
    Why(inspect::why::Why),
    Gc(gc::Gc),
    Dns(dns::Dns),
    Join(join::Join),
    Bootstrap(bootstrap::Bootstrap),
    Snapshot(snapshot::Snapshot),
    Completion(completion::Completion),
    #[command(name = guardian::COMMAND, hide = true)]
    Guardian(guardian::Guardian),
}

fn main() -> ExitCode {
    if let Some(code) = envtest::play() {
        return code;
    }
    let (started, Arguments { log, log_format, command }) = (Instant::now(), plugin::parse());
    log_format.choose();
    start_logging(log, &command);
    let outcome = match command {
        Command::Up(up) => up.serve(started),
        Command::Run(run) => run.execute(),
        Command::Envtest(envtest) => envtest.link(),
        Command::Tree(tree) => tree.show(),
        Command::Why(why) => why.explain(),
        Command::Gc(gc) => gc.collect(),
        Command::Dns(dns) => dns.serve(),
        Command::Bootstrap(bootstrap) => bootstrap.execute(),
        Command::Join(join) => join.execute(),
        Command::Snapshot(snapshot) => snapshot.execute(),
        Command::Completion(completion) => completion.print(&Arguments::command()),
        Command::Guardian(guardian) => guardian.watch(),
    };
    outcome.unwrap_or_else(|error| {
        complain(advice::complete(format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn start_logging(level: LevelFilter, command: &Command) {
    let filter = match command {
        Command::Dns(dns) => {
            Targets::new().with_default(level.max(dns.log_level())).with_target(dns::QUERY_LOG, LevelFilter::INFO)
        }
        Command::Up(_) | Command::Bootstrap(_) if level == LevelFilter::WARN => {
            Targets::new().with_default(level).with_target(bootstrap::DECISIONS, LevelFilter::INFO)
        }
        _ => Targets::new().with_default(level),
    };
    let format =
        tracing_subscriber::fmt().with_target(false).map_event_format(logging::Lines).with_writer(std::io::stderr);
    format.with_max_level(LevelFilter::TRACE).finish().with(filter).init();
}

/// Unlike `eprintln!`, it does not panic if the reader has gone.
fn complain(message: impl std::fmt::Display) {
    use std::io::Write;
    if logging::is_json() {
        let _ = writeln!(std::io::stderr(), "{}", logging::json_failure(&message.to_string()));
        return;
    }
    // A server's words may be in it.
    let message =
        Vec::from_iter(message.to_string().lines().map(|line| coracle_controllers::inspect::safe(line).into_owned()));
    let _ = writeln!(std::io::stderr(), "coracle: {}", message.join("\n"));
}

/// Each node holds a connection, and shells and systemd start at 1,024 files. If this fails, that limit stays.
fn raise_file_limit() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Nofile).maximum;
    let _ = setrlimit(Nofile, Rlimit { current: maximum, maximum });
}

fn block_on(work: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    // The store is closed by now, and freeing every cache would only delay the exit.
    runtime.shutdown_background();
    outcome
}
