//! The `kube-apiserver` stand-in: from its flags to a running cluster.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Parser, ValueEnum};
use coracle_cluster::{Authorization, Cluster, Options, Store};

use super::{Arguments, Ending, certificates, etcd, features};
use crate::{flags::ClusterFlags, logging::LogFormat};

const CONTROLLERS: &str = "CORACLE_CONTROLLERS";

pub fn serve(arguments: &Arguments, ending: Ending) -> Result<ExitCode> {
    let format = arguments.last("logging-format").map(|name| LogFormat::from_str(name, false));
    format.unwrap_or(Ok(LogFormat::Text)).map_err(|_| anyhow!("--logging-format must be text or json"))?.choose();
    let options = options(arguments)?;
    crate::raise_file_limit();
    crate::block_on(async {
        let mut ended = std::pin::pin!(ending.wait()?);
        let mut cluster = tokio::select! {
            cluster = Cluster::start(options) => cluster?,
            () = &mut ended => return Ok(ExitCode::SUCCESS),
        };
        let outcome = tokio::select! {
            failure = cluster.failure() => Err(failure.into()),
            () = ended => Ok(ExitCode::SUCCESS),
        };
        cluster.stop().await;
        outcome
    })
}

fn options(arguments: &Arguments) -> Result<Options> {
    features::check_gates(arguments.list("feature-gates")).context("--feature-gates")?;
    features::check_versions(arguments.list("runtime-config")).context("--runtime-config")?;
    let mut options = shared_options(arguments)?;
    options.test_controls = true;
    options.controllers = super::variable(CONTROLLERS)?.unwrap_or_default().parse().context(CONTROLLERS)?;
    options.listen = address(arguments)?;
    // Unlike `coracle up`, kube-apiserver runs it only when asked to.
    if !arguments.list("enable-admission-plugins").any(|name| name == "NodeRestriction") {
        options.admission.disable("NodeRestriction")?;
    }
    options.authorization = authorization(arguments)?;
    if options.authorization == Authorization::AlwaysAllow && std::mem::take(&mut options.authentication.anonymous) {
        tracing::warn!("as in Kubernetes, AlwaysAllow turns anonymous requests off, and so health needs credentials");
    }
    match arguments.last("allow-privileged") {
        Some("true") => {}
        Some(_) => bail!("Coracle does not support --allow-privileged=false; use Pod Security admission instead"),
        None => tracing::warn!("privileged containers are allowed, although --allow-privileged was not given"),
    }
    let issuers: Vec<_> =
        arguments.all("service-account-issuer").filter(|url| !url.is_empty()).map(String::from).collect();
    if let Some((issuer, others)) = issuers.split_first() {
        let authentication = &mut options.authentication;
        (authentication.issuer, authentication.other_issuers) = (issuer.clone(), others.into());
        if authentication.audiences.is_empty() {
            authentication.audiences = issuers;
            authentication.audiences.dedup();
        }
    }
    certificates::load(arguments, &mut options)?;
    choose_store(arguments, &mut options).context("--etcd-servers")?;
    Ok(options)
}

/// The flags that `coracle up` has too.
fn shared_options(arguments: &Arguments) -> Result<Options> {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Shared {
        #[command(flatten)]
        flags: ClusterFlags,
    }
    const LISTS: [&str; 3] = ["api-audiences", "disable-admission-plugins", "enable-admission-plugins"];
    const SINGLE: [&str; 7] = [
        "anonymous-auth",
        "enable-garbage-collector",
        "event-ttl",
        "max-mutating-requests-inflight",
        "max-requests-inflight",
        "service-node-port-range",
        "token-auth-file",
    ];
    const OTHER_DEFAULTS: [(&str, &str); 2] =
        [("enable-bootstrap-token-auth", "false"), ("service-cluster-ip-range", "10.0.0.0/24")];
    const AUDIT: [&str; 5] =
        ["audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize", "audit-log-path", "audit-policy-file"];
    let lists = LISTS.into_iter().flat_map(|name| arguments.list(name).map(move |item| (name, item)));
    let single = SINGLE.into_iter().chain(AUDIT).filter_map(|name| Some((name, arguments.last(name)?)));
    let defaulted = OTHER_DEFAULTS.map(|(name, default)| (name, arguments.last(name).unwrap_or(default)));
    let flags = lists.chain(single).chain(defaulted);
    let shared = Shared::try_parse_from(flags.map(|(name, value)| format!("--{name}={value}")));
    let first_line = |error: clap::Error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    };
    shared.map_err(first_line)?.flags.options()
}

fn address(arguments: &Arguments) -> Result<SocketAddr> {
    let ip = |name| {
        let parse = |text: &str| text.parse::<IpAddr>().with_context(|| format!("--{name}: cannot use {text:?}"));
        arguments.last(name).map(parse).transpose()
    };
    let bound = ip("bind-address")?.unwrap_or(Ipv4Addr::LOCALHOST.into());
    if let Some(other) = ip("advertise-address")?.filter(|ip| *ip != bound && !ip.is_loopback() && !ip.is_unspecified())
    {
        bail!("Coracle does not support --advertise-address={other}; it advertises the address that it listens on");
    }
    let port = arguments.last("secure-port").unwrap_or("6443").parse().ok().filter(|port| *port != 0);
    Ok((bound, port.context("--secure-port must be from 1 to 65535")?).into())
}

/// Any mode can allow a request and none can veto it, so their order does not matter.
fn authorization(arguments: &Arguments) -> Result<Authorization> {
    let asked: Vec<_> = arguments.list("authorization-mode").collect();
    for mode in &asked {
        ensure!(
            ["Node", "RBAC", "AlwaysAllow", "AlwaysDeny"].contains(mode),
            "Coracle does not support --authorization-mode={}; it has Node, RBAC, AlwaysAllow and AlwaysDeny",
            mode.escape_debug()
        );
    }
    Ok(match (asked.contains(&"Node"), asked.contains(&"RBAC")) {
        _ if asked.is_empty() || asked.contains(&"AlwaysAllow") => Authorization::AlwaysAllow,
        (true, true) => Authorization::NodeAndRbac,
        (true, false) => Authorization::Node,
        (false, true) => Authorization::Rbac,
        (false, false) => Authorization::AlwaysDeny,
    })
}

fn choose_store(arguments: &Arguments, options: &mut Options) -> Result<()> {
    let url = arguments.list("etcd-servers").next().context("it is required; give the URL of the etcd stand-in")?;
    let Some(storage) = etcd::storage(url)? else {
        tracing::warn!(
            "--etcd-servers: {url:?} is not Coracle's etcd and is not used; objects are kept in memory only"
        );
        return Ok(());
    };
    let prefix = arguments.last("etcd-prefix").unwrap_or("registry").trim_matches('/');
    options.folder = Some(storage.folder.join(format!("coracle-{}", prefix.replace('%', "%25").replace('/', "%2F"))));
    options.store = if storage.syncs { Store::File } else { Store::UnsyncedFile };
    Ok(())
}
