//! Finding a cluster.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{Config, Material, Proxy, Source, kubeconfig::Kubeconfig};
use crate::{Error, Result};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Finds a cluster. The first of these that applies decides:
///
/// 1. The file given to [`kubeconfig`](Self::kubeconfig), which must exist.
/// 2. The files that `KUBECONFIG` lists, merged as kubectl does. Missing ones are skipped.
/// 3. `~/.kube/config`, only if `KUBECONFIG` is unset or empty.
/// 4. If those define nothing: `KUBERNETES_SERVICE_HOST` and `KUBERNETES_SERVICE_PORT`, with the Pod's service account.
///
/// No step asks DNS for the address, unless you choose [`service_dns`](Self::service_dns).
#[derive(Clone, Default)]
#[must_use]
pub struct Loader {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    namespace: Option<String>,
    service_dns: bool,
    service_account: Option<PathBuf>,
    variables: Option<HashMap<String, OsString>>,
}

impl Loader {
    /// A loader that reads the process's environment.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only this file, as `--kubeconfig` does.
    pub fn kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: Some(path.into()), ..self }
    }

    /// Uses this context and not the current one, as `--context` does.
    pub fn context(self, name: &str) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// Overrides the namespace, as `--namespace` does.
    pub fn namespace(self, name: &str) -> Self {
        Self { namespace: Some(name.into()), ..self }
    }

    /// In a Pod, dials `https://kubernetes.default.svc` and not the address in the variables. That needs cluster DNS.
    pub fn service_dns(self) -> Self {
        Self { service_dns: true, ..self }
    }

    /// In a Pod, finds `token`, `ca.crt` and `namespace` in this folder and not the standard one.
    pub fn service_account(self, folder: impl Into<PathBuf>) -> Self {
        Self { service_account: Some(folder.into()), ..self }
    }

    /// Reads these variables in place of the process's.
    pub fn variables(self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<OsString>)>) -> Self {
        Self {
            variables: Some(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()),
            ..self
        }
    }

    /// Walks the list.
    pub fn load(&self) -> Result<Config> {
        let candidates = self.candidates();
        let existing =
            candidates.iter().filter(|path| self.kubeconfig.is_some() || !matches!(path.try_exists(), Ok(false)));
        let merged = Kubeconfig::merge(existing)?;
        if !merged.is_empty() || self.kubeconfig.is_some() || self.context.is_some() {
            return Ok(self.finish(merged.config(self.context.as_deref(), || self.pod_namespace())?));
        }
        self.in_cluster()
            .map_err(|cause| Error::Config(format!("no cluster is configured in {candidates:?}, and {cause}")))
    }

    /// Takes the last step only.
    pub fn in_cluster(&self) -> Result<Config> {
        let server = match self.service_address() {
            _ if self.service_dns => "https://kubernetes.default.svc".into(),
            Some((host, port)) if host.contains(':') && !host.starts_with('[') => format!("https://[{host}]:{port}"),
            Some((host, port)) => format!("https://{host}:{port}"),
            None => {
                let cause = "this is not a Pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set";
                return Err(Error::Config(cause.into()));
            }
        };
        let mut config = Config::new(&server)?;
        let token = Material::File(self.account_file("token"));
        token.read()?;
        config.source = Source::InCluster;
        config.token = Some(token);
        config.authority = Some(Material::File(self.account_file("ca.crt")));
        config.namespace = self.own_namespace().unwrap_or(config.namespace);
        Ok(self.finish(config))
    }

    fn finish(&self, mut config: Config) -> Config {
        config.namespace = self.namespace.clone().unwrap_or(config.namespace);
        config.proxy = config.proxy.or_else(|| Proxy::from_variables(&config.server, |name| self.text(name)));
        config
    }

    fn candidates(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let Some(list) = self.variable("KUBECONFIG") else {
            let home = self.variable("HOME").or_else(|| self.variable("USERPROFILE"));
            return Vec::from_iter(home.map(|home| Path::new(&home).join(".kube").join("config")));
        };
        let mut seen = std::collections::HashSet::new();
        std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty() && seen.insert(path.clone())).collect()
    }

    fn service_address(&self) -> Option<(String, String)> {
        self.text("KUBERNETES_SERVICE_HOST").zip(self.text("KUBERNETES_SERVICE_PORT"))
    }

    /// A kubeconfig that names no namespace gets the Pod's, if this is one.
    fn pod_namespace(&self) -> Option<String> {
        self.service_address().filter(|_| self.account_file("token").exists()).and_then(|_| self.own_namespace())
    }

    fn own_namespace(&self) -> Option<String> {
        let mounted = || Some(std::fs::read_to_string(self.account_file("namespace")).ok()?.trim().to_owned());
        self.text("POD_NAMESPACE").or_else(mounted).filter(|name| !name.is_empty())
    }

    fn account_file(&self, name: &str) -> PathBuf {
        self.service_account.as_deref().unwrap_or(Path::new(SERVICE_ACCOUNT)).join(name)
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let value = self.variables.as_ref().map_or_else(|| std::env::var_os(name), |given| given.get(name).cloned());
        value.filter(|value| !value.is_empty())
    }

    fn text(&self, name: &str) -> Option<String> {
        self.variable(name)?.into_string().ok()
    }
}

impl std::fmt::Debug for Loader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Loader")
            .field("kubeconfig", &self.kubeconfig)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
