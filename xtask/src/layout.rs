//! Finds the functions that an idle server has run, which `crates/coracle/build.rs` has the linker put together.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use hickory_proto::rr::RecordType;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    command::Run,
    dns::{ZONE, ask},
    server::{Coracle, NameServer, Store},
    workspace::{self, Profile},
};

const LIST: &str = "crates/coracle/startup-functions.txt";
const HEADER: &str = "# Written by `cargo xtask layout`, and read by build.rs. Each line is the start of a symbol.\n";
/// How many bytes of unused code a name may draw in by being shortened. Short names outlast more changes to the code.
const SLACK: u64 = 1024;

#[derive(clap::Args)]
pub struct Options {
    /// Run this optimised binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    Command::new("valgrind").arg("--version").read().await.context("this needs valgrind")?;
    let binary = Coracle::given_or_built(options.coracle.as_deref(), Profile::Release).await?;
    let profiles = workspace::scratch("layout")?;
    let recorded = under_callgrind(&binary, profiles.path()).await?;
    exercise_server(&recorded).await?;
    exercise_dns(&recorded, &binary).await?;
    let mut used = BTreeSet::new();
    for profile in fs::read_dir(profiles.path())? {
        let profile = fs::read_to_string(profile?.path())?;
        // A quote starts the depth of a recursion.
        used.extend(profile.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next()).map(String::from));
    }
    let symbols = Command::new("nm").arg("--print-size").arg(binary.path()).read().await?;
    let prefixes = prefixes(&used, symbols.lines().filter_map(function).collect());
    ensure!(!prefixes.is_empty(), "the binary has no symbols");
    fs::write(workspace::root().join(LIST), prefixes.iter().fold(HEADER.to_owned(), |list, line| list + line + "\n"))?;
    println!("wrote {} names to {LIST}", prefixes.len());
    Ok(())
}

async fn under_callgrind(binary: &Coracle, folder: &Path) -> Result<Coracle> {
    let (script, quoted) = (folder.join("coracle"), binary.path().display().to_string().replace('\'', r"'\''"));
    let valgrind = r#"valgrind --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file="$0.%p""#;
    fs::write(&script, format!("#!/bin/sh\nexec {valgrind} '{quoted}' \"$@\"\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700))?;
    Coracle::given_or_built(Some(&script), Profile::Release).await
}

async fn exercise_server(coracle: &Coracle) -> Result<()> {
    for store in [Store::Memory, Store::File] {
        let mut server = coracle.start(store).await?;
        server.await_controllers().await?;
        server.stop()?;
    }
    Ok(())
}

/// Its server is not recorded, so that the rules of Services stay out.
async fn exercise_dns(recorded: &Coracle, plain: &Coracle) -> Result<()> {
    let cluster = plain.start(Store::Memory).await?;
    let spec = json!({"ports": [{"name": "http", "port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec});
    cluster.api.create::<Value>("/api/v1/namespaces/default/services", &service).await?;
    let names = NameServer::coracle(recorded, &cluster, None).await?;
    for (name, kind) in [("web", RecordType::A), ("_http._tcp.web", RecordType::SRV), ("absent", RecordType::A)] {
        ask(names.address, &format!("{name}.default.svc.{ZONE}"), kind).await?;
    }
    names.process.stop()
}

/// The name and size in a line of `nm`.
fn function(line: &str) -> Option<(&str, u64)> {
    let [_, size, "t" | "T" | "W", name] = Vec::from_iter(line.split(' '))[..] else { return None };
    Some((name, u64::from_str_radix(size, 16).ok()?))
}

/// For each used function, the shortest start of its name that little else shares, and never its hash.
fn prefixes<'a>(used: &BTreeSet<String>, mut functions: Vec<(&'a str, u64)>) -> BTreeSet<&'a str> {
    const HASH: usize = "17h0123456789abcdefE".len();
    functions.sort_unstable();
    let mut unused_before = vec![0];
    for (index, (name, size)) in functions.iter().enumerate() {
        unused_before.push(unused_before[index] + if used.contains(*name) { 0 } else { *size });
    }
    let unused_under = |prefix: &str| {
        let start = functions.partition_point(|(name, _)| *name < prefix);
        let end = start + functions[start..].partition_point(|(name, _)| name.starts_with(prefix));
        unused_before[end] - unused_before[start]
    };
    let shortened = |name: &'a str| {
        let hashed = name.starts_with("_ZN").then(|| name.rfind("17h").filter(|at| at + HASH <= name.len())).flatten();
        let longest = hashed.map_or(name.len(), |at| at + "17h".len());
        (1..longest)
            .filter_map(|end| name.get(..end))
            .find(|prefix| unused_under(prefix) <= SLACK)
            .unwrap_or(&name[..longest])
    };
    functions.iter().filter(|(name, _)| used.contains(*name)).map(|(name, _)| shortened(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_cut_where_it_parts_from_unused_code_or_else_before_its_hash() {
        let symbols = "1 10 t _ZN3hot1a17h0000000000000001E\n2 10 t _ZN3hot1b17h0000000000000002E\n\
                       3 900 t _ZN3how17h0000000000000003E\n4 10 T _ZN4drop17h0000000000000004E\n\
                       5 900 t _ZN4drop17h1000000000000005E\n6 900 r _ZN3hot4DATA17h0000000000000006E";
        let functions = Vec::from_iter(symbols.lines().filter_map(function));
        let used = functions.iter().filter(|(_, size)| *size == 0x10).map(|(name, _)| name.to_string()).collect();
        assert_eq!(prefixes(&used, functions), ["_ZN3hot", "_ZN4drop17h"].into());
    }
}
