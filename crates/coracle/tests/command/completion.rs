use crate::support::coracle;

#[test]
fn every_shell_is_offered_the_commands_and_flags_that_help_shows() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let output = coracle(&["completion", shell]).output().unwrap();
        let script = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{shell}");
        for word in ["snapshot", "restore", "log-format", "etcd-servers", "if-deleted"] {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
        assert!(!script.contains("guardian"), "{shell} offers a hidden command");
    }
}

#[test]
fn an_unknown_shell_is_answered_with_the_known_ones() {
    let output = coracle(&["completion", "csh"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("bash, zsh, fish, powershell"));
}

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    let (_, writer) = std::io::pipe().unwrap();
    let output = coracle(&["completion", "bash"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}
