//! Runs a page's commands in one shell, with a home and a PATH of its own.

use std::{
    env, fs,
    os::unix::{fs::symlink, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use super::{
    confine::{ETCD, Ports, confine},
    page::{Block, unprinted},
};
use crate::{interop::Lab, programs::Program, server::Etcd, wait, workspace};

/// None of them uses the network. A page finds no others, but for those that [`run`] adds.
const TOOLS: [&str; 10] = ["bash", "cat", "chmod", "cp", "dirname", "grep", "ln", "mkdir", "sh", "sleep"];

pub async fn run(lab: &Lab, page: &str, blocks: &[&Block]) -> Result<()> {
    let scratch = workspace::scratch("docs")?;
    let home = scratch.path();
    let programs = home.join(".local/bin");
    fs::create_dir_all(&programs)?;
    let mentions = |word| blocks.iter().any(|block| block.text.contains(word));
    symlink(lab.binary().await?.path().canonicalize()?, programs.join("coracle"))?;
    symlink(Program::Kubectl.path().await?, programs.join("kubectl"))?;
    // It finds its libraries by its own path, so a link will not do.
    let dig = if mentions("dig ") { Some(Program::Dig.path().await?) } else { None };
    let path = env::join_paths([programs.as_path()].into_iter().chain(dig.as_deref().and_then(Path::parent)))?;
    TOOLS.iter().try_for_each(|tool| link_tool(tool, &programs))?;
    let etcd = if mentions(ETCD) { Some(Etcd::start().await?) } else { None };

    fs::write(home.join("page.sh"), script(page, blocks)?)?;
    let mut bash = Command::new(programs.join("bash"));
    bash.arg("page.sh").current_dir(home).env_clear().envs([("HOME", home), ("TMPDIR", home)]).env("PATH", path);
    bash.env("CHECKOUT", workspace::root()).envs(etcd.as_ref().map(|etcd| ("ETCD", &etcd.url)));
    let log = fs::File::create(home.join("0.out"))?;
    let mut shell = Group(bash.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?);
    let ended = wait::until("the page ends", 2 * wait::PATIENCE, async || Ok(shell.0.try_wait()?.is_some())).await;

    let printed = |line: usize| fs::read_to_string(home.join(format!("{line}.out")));
    if ended.is_err() || !shell.0.wait()?.success() {
        let latest = blocks.iter().map(|block| block.line).rfind(|line| printed(*line).is_ok()).unwrap_or(0);
        let place = if latest == 0 { "the set-up".into() } else { format!("the block at line {latest}") };
        bail!("{place} {}:\n{}", if ended.is_err() { "did not end" } else { "failed" }, printed(latest)?);
    }
    for block in blocks {
        let printed = printed(block.line)?;
        if let Some(line) = unprinted(&block.typed_and_shown().1, &printed) {
            bail!("the block at line {} shows `{line}`, but prints:\n{printed}", block.line);
        }
    }
    Ok(())
}

/// Each block prints to a file that is named after its line.
fn script(page: &str, blocks: &[&Block]) -> Result<String> {
    let folder = workspace::root().join("xtask/docs");
    let mut script = fs::read_to_string(folder.join("reader.sh"))?;
    let set_up = folder.join(format!("{page}.sh"));
    if set_up.exists() {
        script += &fs::read_to_string(set_up)?;
    }
    let mut ports = Ports::default();
    for block in blocks {
        let advice = || format!("line {}: change the block, or put <!-- covered by NAME --> above it", block.line);
        let (typed, shown) = block.typed_and_shown();
        let commands = confine(&typed, &mut ports).with_context(advice)?;
        ensure!(!commands.trim().is_empty(), "line {}: the block has no command", block.line);
        // A transcript may end in a refusal, such as `kubectl auth can-i` gives. What it prints is checked instead.
        let ending = if shown.is_empty() { "" } else { " || true" };
        script += &format!("exec >>\"$HOME/{}.out\" 2>&1\n{}{ending}\n", block.line, commands.trim_end());
    }
    Ok(script)
}

fn link_tool(name: &str, programs: &Path) -> Result<()> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    Ok(symlink(found.with_context(|| format!("{name} is not on PATH"))?, programs.join(name))?)
}

/// The shell, and the servers that it has started. Dropping it kills them.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}
