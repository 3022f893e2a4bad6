//! Kubeconfigs on disk, which are written at first use and go with their cluster.

use std::{collections::HashMap, io::Write, path::PathBuf};

use parking_lot::Mutex;
use tempfile::TempPath;

use super::{Error, Result};

/// By content.
#[derive(Default)]
pub(super) struct Files(Mutex<HashMap<String, TempPath>>);

impl Files {
    pub(super) fn holding(&self, kubeconfig: &str) -> Result<PathBuf> {
        let mut files = self.0.lock();
        if let Some(path) = files.get(kubeconfig) {
            return Ok(path.to_path_buf());
        }
        let unwritable = |cause| Error::new(format_args!("cannot write a temporary kubeconfig: {cause}"));
        let mut file = tempfile::Builder::new().prefix("coracle-kubeconfig-").tempfile().map_err(unwritable)?;
        file.write_all(kubeconfig.as_bytes()).map_err(unwritable)?;
        Ok(files.entry(kubeconfig.into()).or_insert(file.into_temp_path()).to_path_buf())
    }
}
