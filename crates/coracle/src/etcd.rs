//! The flags that say where etcd is.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use coracle_cluster::EtcdOptions;

#[derive(Args)]
#[command(next_help_heading = "With --store etcd")]
pub struct EtcdFlags {
    /// The URLs of etcd's members, http or https
    #[arg(long, value_delimiter = ',', value_name = "URLS")]
    etcd_servers: Vec<String>,

    /// What every key starts with. Replicas share it, and separate clusters do not [default: /coracle]
    #[arg(long, value_name = "PREFIX")]
    etcd_prefix: Option<String>,

    /// The authorities to trust for etcd's certificate, in PEM
    #[arg(long, value_name = "PATH")]
    etcd_cafile: Option<PathBuf>,

    /// The certificate to show to etcd, in PEM
    #[arg(long, value_name = "PATH", requires = "etcd_keyfile")]
    etcd_certfile: Option<PathBuf>,

    /// Its private key, in PEM
    #[arg(long, value_name = "PATH", requires = "etcd_certfile")]
    etcd_keyfile: Option<PathBuf>,

    /// How often etcd's history is compacted, for every prefix. 0 leaves that to etcd [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = crate::flags::duration)]
    etcd_compaction_interval: Option<Duration>,
}

impl EtcdFlags {
    pub fn sets_compaction(&self) -> bool {
        self.etcd_compaction_interval.is_some()
    }

    /// `is_chosen` says whether `--store etcd` was given. The flags go with that, and only with that.
    pub fn options(self, is_chosen: bool) -> Result<Option<EtcdOptions>> {
        let given = [
            ("servers", !self.etcd_servers.is_empty()),
            ("prefix", self.etcd_prefix.is_some()),
            ("cafile", self.etcd_cafile.is_some()),
            ("certfile", self.etcd_certfile.is_some()),
            ("compaction-interval", self.etcd_compaction_interval.is_some()),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            None if !is_chosen => return Ok(None),
            Some((name, _)) if !is_chosen => bail!("--etcd-{name} needs --store etcd"),
            Some(("servers", _)) => {}
            _ => bail!("--store etcd needs --etcd-servers, such as http://127.0.0.1:2379"),
        }
        let mut options = EtcdOptions::new(self.etcd_servers);
        options.prefix = self.etcd_prefix.unwrap_or(options.prefix);
        (options.ca_file, options.cert_file, options.key_file) =
            (self.etcd_cafile, self.etcd_certfile, self.etcd_keyfile);
        options.compaction_interval = self.etcd_compaction_interval.unwrap_or(options.compaction_interval);
        Ok(Some(options))
    }
}
