//! kube-apiserver's flags for the audit log.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use coracle_cluster::{AuditLog, AuditOptions};

#[derive(Args)]
pub struct AuditFlags {
    /// Record requests in this file, as audit.k8s.io/v1 Events, one on each line. - is standard output
    #[arg(long, value_name = "PATH")]
    audit_log_path: Option<PathBuf>,

    /// An audit.k8s.io/v1 Policy [default: the metadata of every request but health checks and scrapes]
    #[arg(long, value_name = "PATH")]
    audit_policy_file: Option<PathBuf>,

    /// The size in MiB at which the audit log is set aside. 0 is the default [default: 100]
    #[arg(long, value_name = "MIB")]
    audit_log_maxsize: Option<u32>,

    /// How many old audit logs are kept. 0 is all [default: 10]
    #[arg(long, value_name = "COUNT")]
    audit_log_maxbackup: Option<usize>,

    /// How many days old audit logs are kept. 0 is for ever [default: 0]
    #[arg(long, value_name = "DAYS")]
    audit_log_maxage: Option<u32>,
}

impl AuditFlags {
    pub fn open(self) -> Result<Option<AuditLog>> {
        let Some(path) = self.audit_log_path else {
            let limits =
                self.audit_log_maxsize.or(self.audit_log_maxage).is_some() || self.audit_log_maxbackup.is_some();
            ensure!(
                self.audit_policy_file.is_none() && !limits,
                "the audit log has nowhere to go; give --audit-log-path a file, or - for standard output"
            );
            return Ok(None);
        };
        let mut options = AuditOptions::new(path);
        if let Some(path) = &self.audit_policy_file {
            let content = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
            options.set_policy(&content).with_context(|| format!("cannot use the audit policy {path:?}"))?;
        }
        if let Some(mebibytes) = self.audit_log_maxsize.filter(|size| *size > 0) {
            options.max_bytes = u64::from(mebibytes) << 20;
        }
        if let Some(count) = self.audit_log_maxbackup {
            options.max_backups = Some(count).filter(|count| *count > 0);
        }
        options.max_age = self.audit_log_maxage.filter(|days| *days > 0).map(|days| Duration::from_hours(24) * days);
        Ok(Some(AuditLog::open(options)?))
    }
}
