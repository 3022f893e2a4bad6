//! What to do about a failure that the system or a library reports. They know nothing of this command's flags.
//!
//! Most causes arrive as text, through several crates, so they are known by their words. The command's tests provoke
//! the failures, and notice if those words change.

/// The first that a message contains applies.
const REMEDIES: &[(&str, &str)] = &[
    ("cannot use etcd", "check the --etcd- flags, and that etcd is running"),
    ("no cluster is configured", "run `coracle up` and the export line that it prints, or give --kubeconfig"),
    ("cannot use the kubeconfig", "check that file, or name another with --kubeconfig"),
    ("is not defined in", "`kubectl config get-contexts` lists what --context can choose"),
    ("invalid peer certificate", "the kubeconfig does not trust this server, so check --context, or get a new one"),
    ("cannot connect to", "check that the cluster is running, and that --kubeconfig and --context lead to it"),
    ("did not answer in time", "check the cluster, or allow longer with --request-timeout"),
    ("Unauthorized", "the cluster does not accept the kubeconfig's credentials, so get new ones"),
    ("is forbidden: User", "ask for that permission, or choose another user's --context"),
    ("Address already in use", "stop what listens there, or listen elsewhere (port 0 picks a free one)"),
    ("cannot write the kubeconfig", "set TMPDIR to a folder that can be written"),
    ("cannot listen on", "choose an address of this machine, with a port from 1024 up"),
    ("Permission denied", "check its owner and permissions, or choose another path"),
    ("Read-only file system", "choose a path that can be written"),
    ("No space left on device", "free some space, or choose another path"),
    ("No such file or directory", "check the path"),
    ("Not a directory", "check the path"),
    ("Is a directory", "name a file"),
];

/// What a client of the cluster keeps retrying, although it may never pass by itself.
const RETRIED: [&str; 3] = ["invalid peer certificate", "cannot connect to", "Unauthorized"];

/// For the warning of an informer or an election that goes on trying. A webhook's failures have the same words, and
/// nothing to do with the kubeconfig.
pub fn complete_retry(message: String) -> String {
    let is_ours = !message.contains("webhook") && RETRIED.iter().any(|symptom| message.contains(symptom));
    if is_ours { complete(message) } else { message }
}

/// Our messages say what to do after a semicolon. One that does so already is left alone.
pub fn complete(message: String) -> String {
    match REMEDIES.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, remedy)) if !message.contains("; ") => format!("{message}; {remedy}"),
        _ => message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_that_cannot_be_reached_is_not_blamed_on_the_kubeconfig() {
        let message =
            r#"could not reconcile shop: failed calling webhook "a.example.com": cannot connect to 127.0.0.1"#;
        assert_eq!(complete_retry(message.into()), message);
    }
}
