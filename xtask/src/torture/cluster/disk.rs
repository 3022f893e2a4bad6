//! A small filesystem that is safe to fill.
//!
//! It is a tmpfs in the mount namespace of a process that only waits for its input to close, so it cannot outlast the
//! run. Other processes reach it as that one's working folder.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

pub const DISK_BYTES: usize = 64 << 20;
const BLOCK: [u8; 16 << 10] = [1; _];

pub struct Disk {
    pub path: PathBuf,
    _holder: Child,
}

impl Disk {
    pub async fn mount(at: &Path) -> Result<Self> {
        fs::create_dir(at)?;
        let script =
            format!(r#"mount -t tmpfs -o size={DISK_BYTES} torture "$0" && cd "$0" && echo mounted && read _"#);
        let mut unshare = Command::new("unshare");
        if fs::metadata(at)?.uid() != 0 {
            unshare.arg("--map-root-user");
        }
        unshare.args(["--mount", "sh", "-c", &script]).arg(at).kill_on_drop(true);
        let holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut holder = holder.context("cannot run unshare")?;
        let output = holder.stdout.take().context("unshare has no output")?;
        if BufReader::new(output).lines().next_line().await?.is_none() {
            bail!("{}", String::from_utf8_lossy(&holder.wait_with_output().await?.stderr).trim());
        }
        let path = PathBuf::from(format!("/proc/{}/cwd", holder.id().context("unshare has ended")?));
        let is_ours =
            fs::read_link(&path)? == at.canonicalize()? && fs::metadata(&path)?.dev() != fs::metadata(at)?.dev();
        ensure!(is_ours, "{} does not lead to the new filesystem", path.display());
        Ok(Self { path, _holder: holder })
    }

    /// Takes whatever space is free now.
    pub fn fill(&self) -> Result<()> {
        let mut ballast = File::options().create(true).append(true).open(self.ballast())?;
        for _ in 0..=DISK_BYTES / BLOCK.len() {
            match ballast.write_all(&BLOCK) {
                Err(cause) if cause.kind() == ErrorKind::StorageFull => return Ok(()),
                written => written?,
            }
        }
        bail!("{} holds more than its size", self.path.display())
    }

    pub fn free(&self) -> Result<()> {
        Ok(fs::remove_file(self.ballast())?)
    }

    fn ballast(&self) -> PathBuf {
        self.path.join("ballast")
    }
}
