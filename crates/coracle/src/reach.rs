//! kubectl's flags for reaching a cluster.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use coracle_client::config::{Config, Impersonation, Loader};

#[derive(Args)]
#[command(next_help_heading = "Reaching the cluster")]
pub struct Reach {
    /// The kubeconfig to read, in place of $KUBECONFIG, ~/.kube/config or a Pod's service account
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// The context to use, in place of the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace, in place of the context's
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// A user to act as
    #[arg(long = "as", value_name = "USER")]
    pub user: Option<String>,
    /// A group to act in. It may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    pub groups: Vec<String>,
    /// How long to wait for each answer, such as 10s. 0 is for ever [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = crate::flags::duration)]
    request_timeout: Option<Duration>,
}

impl Reach {
    /// The namespace, if the command line names one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|name| !name.is_empty())
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        let mut loader = Loader::new();
        if let Some(path) = &self.kubeconfig {
            loader = loader.kubeconfig(path);
        }
        if let Some(name) = &self.context {
            loader = loader.context(name);
        }
        if let Some(name) = self.namespace() {
            loader = loader.namespace(name);
        }
        let mut config = loader.load()?;
        if let Some(user) = &self.user {
            config.impersonate =
                Some(Impersonation::new(user, &Vec::from_iter(self.groups.iter().map(String::as_str))));
        }
        if let Some(timeout) = self.request_timeout {
            config.timeout = if timeout.is_zero() { Duration::MAX } else { timeout };
        }
        Ok(config)
    }
}
