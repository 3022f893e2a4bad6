//! Tips for command lines that come from the habits of other tools, where a similar spelling is no help.

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

pub fn add_to(mut error: Error) -> Error {
    let tip = match (error.kind(), error.get(ContextKind::InvalidSubcommand), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::InvalidSubcommand, Some(ContextValue::String(word)), _) => for_subcommand(word),
        (ErrorKind::UnknownArgument, _, Some(ContextValue::String(word))) => for_argument(word),
        _ => None,
    };
    if let Some(tip) = tip {
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn for_subcommand(word: &str) -> Option<&'static str> {
    match word {
        "start" => Some("'coracle up' starts a cluster"),
        "stop" | "down" => Some("Ctrl-C or SIGTERM stops 'coracle up'"),
        "version" => Some("'coracle --version' prints the version"),
        "get" | "apply" | "describe" => Some("use kubectl for that, with the KUBECONFIG that 'coracle up' prints"),
        _ => None,
    }
}

fn for_argument(word: &str) -> Option<&'static str> {
    match word {
        "true" | "false" => Some("join a switch and its value with '=', as in '--anonymous-auth=false'"),
        "--port" => Some("a server takes an address with its port, as in '--listen 127.0.0.1:6443'"),
        _ => None,
    }
}
