use std::{path::Path, process::Stdio};

use coracle_client::{Client, config::Loader};
use rustix::process::Signal;

use crate::support::{Process, coracle, eventually};

fn shell(script: &str) -> std::process::Command {
    coracle(&["run", "--", "sh", "-c", script])
}

#[test]
fn the_command_has_standard_output_and_the_exit_status_to_itself() {
    for (script, stdout, code) in [("echo hello; exit 3", "hello\n", 3), ("kill -TERM $$", "", 143), ("true", "", 0)] {
        let output = shell(script).output().unwrap();
        assert_eq!((output.status.code(), &*output.stdout, &*output.stderr), (Some(code), stdout.as_bytes(), &b""[..]));
    }
    let missing = coracle(&["run", "--", "/no/such/program"]).output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("cannot run \"/no/such/program\""));
}

#[tokio::test]
async fn the_command_gets_a_cluster_that_ends_with_it() {
    let (mut run, [kubeconfig]) = Process::start(shell("echo \"$KUBECONFIG\"; cat").stdin(Stdio::piped()));
    let mut config = Loader::new().kubeconfig(&kubeconfig).load().unwrap();
    config.proxy = None;
    assert!(Client::new(config).unwrap().resolve("v1", "Pod").await.unwrap().namespaced);
    drop(run.0.stdin.take());
    assert!(run.0.wait().unwrap().success());
    assert!(!Path::new(&kubeconfig).exists());
}

#[test]
fn a_signal_is_passed_on_to_the_command() {
    let (mut run, [_]) = Process::start(&mut shell("trap 'exit 7' TERM; echo ready; sleep 600 & wait"));
    assert_eq!(run.end_with(Signal::TERM).code(), Some(7));
}

/// What holds on every system. The pipe ends only once the command and the guardian have.
#[test]
fn a_killed_run_takes_its_command_and_its_kubeconfig_with_it() {
    let (reader, writer) = std::io::pipe().unwrap();
    let script = "echo \"$KUBECONFIG\"; sleep 600 2>&-; echo survived >&2";
    let (mut run, [kubeconfig]) = Process::start(shell(script).stderr(writer));
    run.end_with(Signal::KILL);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "");
    assert!(!Path::new(&kubeconfig).exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_killed_run_leaves_no_process_and_no_file_behind() {
    let script = "(setsid sleep 600 & echo $!); sleep 600 & echo $!; echo $$; echo $PPID; echo \"$KUBECONFIG\"; wait";
    let (mut run, [detached, child, command, guardian, kubeconfig]) = Process::start(&mut shell(script));
    run.end_with(Signal::KILL);
    for id in [detached, child, command, guardian] {
        let has_ended =
            || std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "));
        eventually("each process ends", async || has_ended()).await;
    }
    assert!(!Path::new(&kubeconfig).exists());
}
