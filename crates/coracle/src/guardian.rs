//! The process between `coracle run` and its command.
//!
//! A process that gets SIGKILL cannot clean up, so a second one does. The guardian holds one end of a pipe, and when
//! the other end closes, for whatever reason, it kills the command and all that it started, and removes the kubeconfig.
//!
//! The pipe carries the kubeconfig, a zero byte, and then one byte per signal to pass on.

use std::{
    ffi::OsString,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::ExitStatusExt,
    },
    process::{ExitCode, ExitStatus},
};

use anyhow::{Context, Result};
use clap::Args;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    process::{Child, Command},
};

use crate::signals::Signals;

pub const COMMAND: &str = "guardian";
pub const RELAYED: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];

/// `coracle run`'s side.
pub struct Guarded {
    process: Child,
    orders: pipe::Sender,
}

pub async fn start(kubeconfig: &str, command: &[OsString]) -> io::Result<Guarded> {
    let (reader, writer) = io::pipe()?;
    rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::empty())?;
    let mut guardian = Command::new(std::env::current_exe()?);
    let process = guardian.arg(COMMAND).arg(reader.as_raw_fd().to_string()).arg("--").args(command).spawn()?;
    let mut orders = pipe::Sender::from_owned_fd(OwnedFd::from(writer))?;
    orders.write_all([kubeconfig, "\0"].concat().as_bytes()).await?;
    Ok(Guarded { process, orders })
}

impl Guarded {
    pub async fn wait(&mut self) -> io::Result<ExitCode> {
        self.process.wait().await.map(exit_code)
    }

    pub async fn relay(&mut self, signal: Signal) {
        let _ = self.orders.write_u8(signal.as_raw() as u8).await;
    }
}

#[derive(Args)]
pub struct Guardian {
    descriptor: u32,
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

impl Guardian {
    pub fn watch(self) -> Result<ExitCode> {
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(self.supervise())
    }

    async fn supervise(self) -> Result<ExitCode> {
        // A signal to the whole group must not end the one who cleans up.
        let (_ignored, mut ended) = (Signals::catch(&RELAYED)?, Signals::catch(&[Signal::CHILD])?);
        let mut orders =
            BufReader::new(pipe::OpenOptions::new().open_receiver(format!("/dev/fd/{}", self.descriptor))?);
        let mut kubeconfig = Vec::new();
        orders.read_until(0, &mut kubeconfig).await?;
        let Some(0) = kubeconfig.pop() else { return Ok(ExitCode::FAILURE) };
        let mut file =
            tempfile::Builder::new().prefix("coracle-kubeconfig-").tempfile().context("cannot write the kubeconfig")?;
        io::Write::write_all(&mut file, &kubeconfig).context("cannot write the kubeconfig")?;

        adopt_orphans()?;
        let (program, arguments) = self.command.split_first().context("there is no command")?;
        let command = match std::process::Command::new(program).args(arguments).env("KUBECONFIG", file.path()).spawn() {
            Ok(child) => Pid::from_child(&child),
            Err(cause) => {
                let (code, remedy) = match cause.kind() {
                    io::ErrorKind::NotFound if program.as_encoded_bytes().contains(&b' ') => {
                        (127, "give its words apart, or after `sh -c`")
                    }
                    io::ErrorKind::NotFound => (127, "check its spelling, and PATH"),
                    _ => (126, "check that it is a program, and executable"),
                };
                crate::complain(format_args!("cannot run {program:?}: {cause}; {remedy}"));
                return Ok(code.into());
            }
        };
        let code = loop {
            tokio::select! {
                order = orders.read_u8() => match order.ok().and_then(|number| Signal::from_named_raw(number.into())) {
                    Some(signal) => _ = kill_process(command, signal),
                    None => {
                        let _ = kill_process(command, Signal::KILL);
                        break ExitCode::FAILURE;
                    }
                },
                _ = ended.next() => if let Some(status) = reap(command) {
                    break exit_code(status);
                },
            }
        };
        kill_descendants();
        Ok(code)
    }
}

/// Collects every child that has ended, and returns the command's status if it was among them.
fn reap(command: Pid) -> Option<ExitStatus> {
    let ended = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok().flatten());
    ended.filter(|(pid, _)| *pid == command).last().map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    (status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8).into()
}

/// What the command leaves behind becomes this process's child, even if it starts a session of its own.
#[cfg(target_os = "linux")]
fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// Only children are signalled, whose ids cannot be reused before they are collected here. Their own children then
/// become children too.
#[cfg(target_os = "linux")]
fn kill_descendants() {
    loop {
        let killed: Vec<_> =
            children().into_iter().filter(|child| kill_process(*child, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        killed.into_iter().for_each(|child| _ = rustix::process::waitpid(Some(child), WaitOptions::empty()));
    }
}

/// Nothing was adopted, and the command has ended or been killed.
#[cfg(not(target_os = "linux"))]
fn kill_descendants() {}

#[cfg(target_os = "linux")]
fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let child = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // The name, in parentheses, can hold anything. The state and the parent follow it.
        let stat = String::from_utf8_lossy(&std::fs::read(entry.path().join("stat")).ok()?).into_owned();
        (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == own).then_some(pid)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
