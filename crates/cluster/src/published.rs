//! The kubeconfig in a cluster's folder. It tells scripts that the cluster is ready, and so must not outlive it.

use std::{fs, io::ErrorKind, path::PathBuf};

use coracle_store::Folder;

use crate::Error;

pub(crate) const KUBECONFIG: &str = "kubeconfig";

/// Dropping it removes the file.
pub(crate) struct Published {
    pub(crate) path: PathBuf,
    /// It stays locked.
    pub(crate) folder: Folder,
}

impl Published {
    /// A file that a killed process left would say that this one is ready.
    pub(crate) fn remove_stale(folder: &Folder) -> Result<(), Error> {
        let path = folder.path().join(KUBECONFIG);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::file("remove", &path, cause)),
            _ => Ok(()),
        }
    }

    pub(crate) fn new(folder: Folder, kubeconfig: &str) -> Result<Self, Error> {
        let path = folder.path().join(KUBECONFIG);
        folder.write(KUBECONFIG, kubeconfig.as_bytes()).map_err(|cause| Error::file("write", &path, cause))?;
        Ok(Self { path, folder })
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
