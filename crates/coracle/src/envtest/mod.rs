//! Standing in for the `etcd` and `kube-apiserver` that controller-runtime's envtest and its like start.

mod api_server;
mod api_server_flags;
mod arguments;
mod assets;
mod certificates;
mod etcd;
mod features;
mod log;

use std::{env, ffi::OsString, io::Write, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use arguments::{Arguments, Program, Request};
pub use assets::Envtest;
use nix::unistd::{getpgrp, getpid, getsid};
use rustix::process::{Signal, getppid};

use crate::signals::Signals;

const PROGRAMS: [&Program; 2] = [&etcd::PROGRAM, &api_server_flags::PROGRAM];
const PARENT_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// Plays the program that this process was started as, if it was started as one.
pub fn play() -> Option<ExitCode> {
    let words: Vec<_> = env::args_os().collect();
    let (path, words) = words.split_first()?;
    let program = by_name(Path::new(path)).or_else(|| by_flags(words))?;
    let log = log::Log::new(program.name);
    let outcome = log.install().and_then(|()| {
        let text = match program.parse(words)? {
            Request::Serve(arguments) => return (program.serve)(&arguments, Ending::new()?),
            Request::Help => program.help(),
            Request::Version => format!("{} (Coracle {})", program.version, env!("CARGO_PKG_VERSION")),
        };
        let _ = writeln!(std::io::stdout(), "{text}");
        Ok(ExitCode::SUCCESS)
    });
    Some(outcome.unwrap_or_else(|error| {
        log.failure(&error);
        ExitCode::FAILURE
    }))
}

/// A suffix, such as a version, is allowed.
fn by_name(path: &Path) -> Option<&'static Program> {
    let name = path.file_name()?.to_str()?;
    let is_named = |program: &&Program| {
        name.strip_prefix(program.name).is_some_and(|suffix| !suffix.starts_with(char::is_alphabetic))
    };
    PROGRAMS.into_iter().find(is_named)
}

/// `TEST_ASSET_ETCD` and its sibling can name this binary itself. Its own command lines begin with a subcommand or
/// with `--log` or `--log-format`.
fn by_flags(words: &[OsString]) -> Option<&'static Program> {
    let names = words.iter().filter_map(|word| word.to_str()?.split('=').next()).filter(|name| !name.is_empty());
    names.clone().next().filter(|first| first.starts_with("--") && !["--log", "--log-format"].contains(first))?;
    PROGRAMS.into_iter().find(|program| names.clone().any(|name| name.strip_prefix("--") == Some(program.telltale)))
}

/// What ends a stand-in.
struct Ending {
    /// The process that it must not outlive.
    launcher: Option<rustix::process::Pid>,
}

impl Ending {
    /// envtest gives each program a process group, so the Ctrl-C that ends a test misses it, as does a panic. A daemon
    /// has a session of its own and a script's background job has no group, so both of those are left running.
    fn new() -> Result<Self> {
        const OUTLIVE: &str = "CORACLE_OUTLIVE_PARENT";
        let outlives = variable(OUTLIVE)?.map(|value| arguments::boolean(&value).context(OUTLIVE)).transpose()?;
        let is_stranded = getpgrp() == getpid() && getsid(None).is_ok_and(|session| session != getpid());
        Ok(Self { launcher: getppid().filter(|_| is_stranded && outlives != Some(true)) })
    }

    /// Signals are caught from this call on.
    fn wait(self) -> Result<impl Future<Output = ()>> {
        let mut signals = Signals::catch(&[Signal::INT, Signal::TERM])?;
        // Linux's parent-death signal would also come when the spawning thread ends, and Go ends threads at will.
        let orphaned = async move {
            let Some(launcher) = self.launcher else { return std::future::pending().await };
            while getppid() == Some(launcher) {
                tokio::time::sleep(PARENT_CHECK_INTERVAL).await;
            }
            tracing::warn!("stopping, because the process that started it has ended");
        };
        Ok(async move {
            tokio::select! {
                _ = signals.next() => {}
                () = orphaned => {}
            }
        })
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Result<Option<String>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| value.into_string().ok().with_context(|| format!("{name} is not UTF-8"))).transpose()
}

type Serve = fn(&Arguments, Ending) -> Result<ExitCode>;
