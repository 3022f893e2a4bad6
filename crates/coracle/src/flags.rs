//! The flags that `up` and `run` share.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{ArgAction, Args};
use coracle_cluster::{Controllers, Options, ServiceRoute};

#[derive(Args)]
pub struct ClusterFlags {
    /// Manifests to load before the cluster is ready: a file, a folder, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    filenames: Vec<PathBuf>,

    /// The controllers to run: * for all, NAME to add one, -NAME to leave one out. The names are garbagecollector,
    /// namespace, serviceaccount and root-ca-cert-publisher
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
        for path in &self.filenames {
            match path.to_str() {
                Some("-") => options.manifests.add("standard input", std::io::stdin())?,
                Some(url) if url.starts_with("http://") || url.starts_with("https://") => {
                    bail!("-f takes no URL; download the manifest, or pipe it to -f -")
                }
                _ => options.manifests.add_path(path)?,
            }
        }
        Ok(options)
    }
}
