//! The flags that `up` and `run` share.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use clap::{ArgAction, Args};
use coracle_cluster::{Controllers, Options, ServiceRoute};

#[derive(Args)]
pub struct ClusterFlags {
    /// Manifests to load before the cluster is ready: a file, a folder, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    filenames: Vec<PathBuf>,

    /// Start with the objects in a file from `coracle snapshot save`. The store must hold nothing
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,

    /// The controllers to run: * for all, NAME to add one, -NAME to leave one out. The names are
    /// kube-controller-manager's, or deletion for all that finish deletions, and a wrong one lists them
    #[arg(long, default_value = "*", value_name = "LIST", allow_hyphen_values = true)]
    controllers: Controllers,

    /// If false, propagation policies add no finalizers and the garbage collector does not run
    #[arg(long, default_value = "true", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    #[arg(action = ArgAction::Set, value_name = "BOOL")]
    enable_garbage_collector: bool,

    /// Admission plugins to turn on besides the default ones, by kube-apiserver's names
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    enable_admission_plugins: Vec<String>,

    /// Admission plugins to turn off, by kube-apiserver's names
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    disable_admission_plugins: Vec<String>,

    /// Where a webhook's Service can be reached, since no Pod runs here. May be repeated
    #[arg(long = "service-route", value_name = "NAMESPACE/NAME=HOST:PORT")]
    service_routes: Vec<ServiceRoute>,

    /// The addresses that Services are given: one CIDR, or an IPv4 and an IPv6 one [default: 10.96.0.0/16]
    #[arg(long, value_name = "CIDRS")]
    service_cluster_ip_range: Option<String>,

    /// The node ports that Services are given [default: 30000-32767]
    #[arg(long, value_name = "FIRST-LAST")]
    service_node_port_range: Option<String>,

    /// How long an Event is kept after its last change, such as 90s or 1h30m. 0 is for ever [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    event_ttl: Option<Duration>,

    /// Static bearer tokens, one on each line: token,user,uid,"group,group"
    #[arg(long, value_name = "PATH")]
    token_auth_file: Option<PathBuf>,

    /// If false, bootstrap tokens, which are Secrets in kube-system, authenticate nobody
    #[arg(long, default_value = "true", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    #[arg(action = ArgAction::Set, value_name = "BOOL")]
    enable_bootstrap_token_auth: bool,

    /// If false, a request without credentials is refused, even for health and version
    #[arg(long, default_value = "true", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    #[arg(action = ArgAction::Set, value_name = "BOOL")]
    anonymous_auth: bool,

    /// The issuer of service account tokens [default: https://kubernetes.default.svc]
    #[arg(long, value_name = "URL")]
    service_account_issuer: Option<String>,

    /// The audiences that a token must have one of [default: the issuer]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    api_audiences: Vec<String>,

    #[command(flatten)]
    audit: crate::audit::AuditFlags,

    /// How many requests that change nothing are served at once. 0 is no limit [default: 2000]
    #[arg(long, value_name = "COUNT")]
    max_requests_inflight: Option<usize>,

    /// How many requests that may change something are served at once. 0 is no limit [default: 5000]
    #[arg(long, value_name = "COUNT")]
    max_mutating_requests_inflight: Option<usize>,
}

impl ClusterFlags {
    /// Reads the manifests, so that a bad one is reported before anything starts.
    pub fn options(self) -> Result<Options> {
        let mut options = Options::default();
        options.descriptions = Some(crate::descriptions::schemas);
        (options.controllers, options.garbage_collection) = (self.controllers, self.enable_garbage_collector);
        for name in self.disable_admission_plugins.iter().filter(|name| !name.is_empty()) {
            options.admission.disable(name)?;
        }
        for name in self.enable_admission_plugins.iter().filter(|name| !name.is_empty()) {
            options.admission.enable(name)?;
        }
        options.service_routes = self.service_routes;
        if let Some(ranges) = &self.service_cluster_ip_range {
            options.service_ranges =
                options.service_ranges.with_cluster_ips(ranges).context("--service-cluster-ip-range")?;
        }
        if let Some(range) = &self.service_node_port_range {
            options.service_ranges =
                options.service_ranges.with_node_ports(range).context("--service-node-port-range")?;
        }
        options.event_ttl = self.event_ttl.unwrap_or(options.event_ttl);
        let limit = |count| if count == 0 { usize::MAX } else { count };
        options.limits.reads = self.max_requests_inflight.map_or(options.limits.reads, limit);
        options.limits.writes = self.max_mutating_requests_inflight.map_or(options.limits.writes, limit);
        let authentication = &mut options.authentication;
        (authentication.anonymous, authentication.audiences) = (self.anonymous_auth, self.api_audiences);
        authentication.bootstrap_tokens = self.enable_bootstrap_token_auth;
        if let Some(issuer) = self.service_account_issuer {
            authentication.issuer = issuer;
        }
        if let Some(path) = &self.token_auth_file {
            let content = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
            authentication.set_token_file(&content).with_context(|| format!("cannot use {path:?}"))?;
        }
        options.snapshot = self.snapshot.as_deref().map(crate::snapshot::load).transpose()?;
        for path in &self.filenames {
            match path.to_str() {
                Some("-") => options.manifests.add("standard input", std::io::stdin())?,
                Some(url) if url.starts_with("http://") || url.starts_with("https://") => {
                    bail!("-f takes no URL; download the manifest, or pipe it to -f -")
                }
                _ => options.manifests.add_path(path)?,
            }
        }
        options.audit = self.audit.open()?;
        Ok(options)
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = jiff::fmt::friendly::SpanParser::new().parse_unsigned_duration(text).ok();
    parsed
        .or((text == "0").then_some(Duration::ZERO))
        .ok_or("it must be a duration, such as 90s or 1h30m (a day is 24h)")
}

pub fn positive(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|length| !length.is_zero()).ok_or("it must be longer than 0")
}
