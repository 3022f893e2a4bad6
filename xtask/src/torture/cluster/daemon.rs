//! A program that is killed, paused and started again, with one log for all its lives.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

/// Dropping it kills the program.
pub struct Daemon {
    pub name: String,
    command: RefCell<Command>,
    child: RefCell<Option<Child>>,
    log: File,
    log_path: PathBuf,
}

impl Daemon {
    pub fn new(name: String, mut command: Command, folder: &Path) -> Result<Self> {
        let log_path = folder.join(format!("{name}.log"));
        let log = File::options().create(true).append(true).open(&log_path)?;
        command.current_dir(folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        Ok(Self { name, command: command.into(), child: None.into(), log, log_path })
    }

    pub fn start(&self) -> Result<()> {
        self.note("started")?;
        let child = self.command.borrow_mut().spawn().with_context(|| format!("cannot run {}", self.name))?;
        self.child.replace(Some(child));
        Ok(())
    }

    pub fn kill(&self) -> Result<()> {
        self.ensure_no_exit()?;
        if let Some(mut child) = self.child.take() {
            child.kill()?;
            child.wait()?;
        }
        self.note("killed")
    }

    /// Returns once every thread has stopped.
    pub fn pause(&self) -> Result<()> {
        let pid = self.pid()?;
        kill(pid, Signal::SIGSTOP)?;
        let status = waitpid(pid, Some(WaitPidFlag::WUNTRACED))?;
        if !matches!(status, WaitStatus::Stopped(..)) {
            // It has been reaped, so its id may now be another's.
            self.child.take();
            bail!("{} exited by itself ({status:?})", self.name);
        }
        self.note("paused")
    }

    pub fn resume(&self) -> Result<()> {
        self.note("resumed")?;
        Ok(kill(self.pid()?, Signal::SIGCONT)?)
    }

    pub fn ensure_no_exit(&self) -> Result<()> {
        let Some(status) = self.child.borrow_mut().as_mut().map(Child::try_wait).transpose()?.flatten() else {
            return Ok(());
        };
        bail!("{} exited by itself ({status}): {:.400}", self.name, self.log()?.lines().last().unwrap_or_default())
    }

    pub fn ensure_no_panic(&self) -> Result<()> {
        ensure!(!self.log()?.contains("panicked at"), "{} panicked; see its log", self.name);
        Ok(())
    }

    fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log_path)?).into_owned())
    }

    fn pid(&self) -> Result<Pid> {
        self.ensure_no_exit()?;
        let id = self.child.borrow().as_ref().map(Child::id).with_context(|| format!("{} is down", self.name))?;
        Ok(Pid::from_raw(id.try_into()?))
    }

    fn note(&self, what: &str) -> Result<()> {
        Ok((&self.log).write_all(format!("{:.6} ---- {what}\n", Timestamp::now()).as_bytes())?)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
