//! Starts real Kubernetes: etcd, kube-apiserver and kube-controller-manager.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use coracle_pki::Authority;

use super::{DISABLED_ADMISSION_PLUGINS, KUBECONFIG, Process, Server, await_ready, etcd, loopback::free_ports};
use crate::{
    api::Api,
    command::Run,
    kubeconfig::Kubeconfig,
    programs::{KUBERNETES_VERSION, Program},
    workspace,
};

/// On an older one, kube-apiserver refuses streaming lists and serves consistent lists without its cache.
const OLDEST_ETCD: [u32; 3] = [3, 5, 13];

/// By default a controller sends 20 requests a second, and a benchmark would measure only that.
pub const RATE_LIMIT: &str = "5000";

/// Those that Coracle replaces.
const CONTROLLERS: &[&str] = &[
    "garbage-collector-controller",
    "namespace-controller",
    "serviceaccount-controller",
    "root-ca-certificate-publisher-controller",
    "endpointslice-controller",
    "clusterrole-aggregation-controller",
];

/// The programs of a control plane, at versions that are fit to compare with.
pub struct Reference {
    etcd: PathBuf,
    apiserver: PathBuf,
    manager: PathBuf,
    etcd_version: String,
    service_ranges: &'static str,
    is_tuned: bool,
}

impl Reference {
    pub async fn install() -> Result<Self> {
        let etcd = Program::Etcd.path().await?;
        let apiserver = Program::KubeApiserver.path().await?;
        let manager = Program::KubeControllerManager.path().await?;
        for program in [&apiserver, &manager] {
            let found = version(program).await?;
            ensure!(found == KUBERNETES_VERSION, "{} is {found}, not {KUBERNETES_VERSION}", program.display());
        }
        let etcd_version = version(&etcd).await?;
        ensure!(
            etcd_version.split('.').map_while(|number| number.parse::<u32>().ok()).ge(OLDEST_ETCD),
            "{} is {etcd_version}, which is too old for Kubernetes {KUBERNETES_VERSION}",
            etcd.display()
        );
        Ok(Self { etcd, apiserver, manager, etcd_version, service_ranges: "10.96.0.0/16", is_tuned: false })
    }

    /// Lets Services have IPv6 addresses too.
    pub fn dual_stack(self) -> Self {
        Self { service_ranges: "10.96.0.0/16,fd00:60::/112", ..self }
    }

    /// Trades memory for CPU, and turns priority and fairness off.
    pub fn tuned(self) -> Self {
        Self { is_tuned: true, ..self }
    }

    pub fn versions(&self) -> String {
        format!("Kubernetes {KUBERNETES_VERSION} on etcd {}", self.etcd_version)
    }

    pub async fn start(&self) -> Result<Server> {
        self.start_with(CONTROLLERS).await
    }

    /// The controller manager, if there is work for it, starts last: it gives up on an API server that is not ready.
    pub async fn start_with(&self, controllers: &[&str]) -> Result<Server> {
        let folder = workspace::scratch("reference")?;
        let [api_port, client_port, peer_port] = free_ports()?;
        let api = Api::new(&write_credentials(folder.path(), api_port)?)?;
        let [client_url, peer_url] = [client_port, peer_port].map(|port| format!("http://127.0.0.1:{port}"));

        let started = Instant::now();
        let mut processes = vec![
            Process::spawn("etcd", self.tune(&mut etcd::command(&self.etcd, &client_url, &peer_url)), folder.path())?,
            Process::spawn("kube-apiserver", self.tune(&mut self.apiserver(&client_url, api_port)), folder.path())?,
        ];
        await_ready(&mut processes, &api).await?;
        let time_to_ready = started.elapsed();
        let mut server = Server { api, time_to_ready, processes, folder };
        if !controllers.is_empty() {
            server.processes.push(self.start_manager(&server, controllers)?);
        }
        Ok(server)
    }

    pub fn start_manager(&self, server: &Server, controllers: &[&str]) -> Result<Process> {
        Process::spawn(
            "kube-controller-manager",
            self.tune(self.manager(controllers).env_clear()),
            server.folder.path(),
        )
    }

    fn tune<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.is_tuned.then_some(("GOGC", "400")))
    }

    fn apiserver(&self, etcd_url: &str, port: u16) -> Command {
        let flags = [
            ("etcd-servers", etcd_url),
            ("bind-address", "127.0.0.1"),
            ("secure-port", &port.to_string()),
            ("advertise-address", "127.0.0.1"),
            // The reconciler refuses to advertise a loopback address.
            ("endpoint-reconciler-type", "none"),
            ("service-cluster-ip-range", self.service_ranges),
            ("tls-cert-file", "server.crt"),
            ("tls-private-key-file", "server.key"),
            ("client-ca-file", "ca.crt"),
            ("authorization-mode", "RBAC"),
            ("service-account-issuer", "https://kubernetes.default.svc"),
            // It cannot take the public half from an ECDSA key in PKCS#8, but can from a certificate.
            ("service-account-key-file", "tokens.crt"),
            ("service-account-signing-key-file", "tokens.key"),
            ("enable-bootstrap-token-auth", "true"),
            ("allow-privileged", "true"),
            ("enable-priority-and-fairness", &(!self.is_tuned).to_string()),
            ("disable-admission-plugins", DISABLED_ADMISSION_PLUGINS),
        ];
        command(&self.apiserver, &flags)
    }

    fn manager(&self, controllers: &[&str]) -> Command {
        let flags = [
            ("kubeconfig", KUBECONFIG),
            ("secure-port", "0"),
            ("leader-elect", "false"),
            ("controllers", &controllers.join(",")),
            ("root-ca-file", "ca.crt"),
            ("kube-api-qps", RATE_LIMIT),
            ("kube-api-burst", RATE_LIMIT),
        ];
        let mut manager = command(&self.manager, &flags);
        if controllers.contains(&"csrsigning") {
            manager.args(["--cluster-signing-cert-file=ca.crt", "--cluster-signing-key-file=ca.key"]);
        }
        manager
    }
}

pub(super) fn command(program: &Path, flags: &[(&str, &str)]) -> Command {
    let mut command = Command::new(program);
    command.args(flags.iter().map(|(name, value)| format!("--{name}={value}")));
    command
}

/// Reads `Kubernetes v1.2.3` or `etcd Version: 1.2.3`.
async fn version(program: &Path) -> Result<String> {
    let output = tokio::process::Command::new(program).arg("--version").read().await?;
    let word = output.lines().next().and_then(|line| line.split(' ').next_back());
    Ok(word.with_context(|| format!("{} printed no version", program.display()))?.trim_start_matches('v').into())
}

/// kube-apiserver verifies the client's certificate on every request, so a slower curve than P-256 inflates its costs.
fn write_credentials(folder: &Path, port: u16) -> Result<Kubeconfig> {
    let authority = Authority::generate("reference-ca")?;
    let hosts = ["127.0.0.1", "localhost", "kubernetes.default.svc"].map(String::from);
    let server = authority.issue_server("kube-apiserver", &hosts)?;
    let tokens = Authority::generate("service-account-tokens")?;
    let config = Kubeconfig {
        server: format!("https://127.0.0.1:{port}"),
        authority: authority.credentials().certificate.clone(),
        user: authority.issue_client("admin", Some("system:masters"))?,
    };
    for (name, content) in [
        ("ca.crt", &config.authority),
        ("ca.key", &authority.credentials().key),
        ("server.crt", &server.certificate),
        ("server.key", &server.key),
        ("tokens.crt", &tokens.credentials().certificate),
        ("tokens.key", &tokens.credentials().key),
        (KUBECONFIG, &config.to_yaml()),
    ] {
        fs::write(folder.join(name), content)?;
    }
    Ok(config)
}
