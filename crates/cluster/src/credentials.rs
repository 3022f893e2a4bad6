//! A cluster's certificates. Only the authority is kept; the others are issued at each start, and then renewed.

use std::{fs, io, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::Authority;
use coracle_store::Folder;
use coracle_transport::{Identity, ServerTls};
use serde_json::json;

use crate::{Error, Options};

pub(crate) const ADMINISTRATOR: &str = "admin";
pub(crate) const AUTHORITY: &str = "coracle-ca";
const NAME: &str = "coracle";
const CERTIFICATE: &str = "ca.crt";
const KEY: &str = "ca.key";
const HOSTS: [&str; 7] = [
    "localhost",
    "127.0.0.1",
    "::1",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];

pub(crate) struct Credentials {
    pub(crate) authority: Arc<Authority>,
    /// What the serving certificate names, if it is the authority's.
    pub(crate) hosts: Vec<String>,
    tls: ServerTls,
    /// What clients must trust to believe the server.
    pub(crate) server_trust: String,
    client_authorities: String,
    administrator: coracle_pki::Credentials,
}

impl Credentials {
    /// A folder's authority is used if it has one. A new one is saved there only beside a data file.
    pub(crate) fn new(options: &Options, folder: Option<&Folder>, mut hosts: Vec<String>) -> Result<Self, Error> {
        let authority = match folder.map(|folder| load(folder.path())).transpose()?.flatten() {
            Some(authority) => authority,
            None => {
                let authority = Authority::generate(AUTHORITY).map_err(Error::new)?;
                options.data_folder(folder).map(|folder| save(&folder, &authority)).transpose()?;
                authority
            }
        };
        hosts.extend(HOSTS.map(String::from));
        hosts.sort();
        hosts.dedup();
        let own = &authority.credentials().certificate;
        let (server, server_trust) = match &options.serving_certificate {
            Some(given) => (given.clone(), given.certificate.clone()),
            None => (authority.issue_server("kube-apiserver", &hosts).map_err(Error::new)?, own.clone()),
        };
        let others = options.authentication.client_authorities.as_deref();
        let client_authorities = others.map_or_else(|| own.clone(), |others| format!("{}\n{own}", others.trim_end()));
        Ok(Self {
            hosts,
            tls: ServerTls::new(identity(&server)?, client_authorities.as_bytes()).map_err(Error::new)?,
            server_trust,
            client_authorities,
            administrator: authority.issue_client(ADMINISTRATOR, Some("system:masters")).map_err(Error::new)?,
            authority: authority.into(),
        })
    }

    /// Tells the server whose certificates to trust.
    pub(crate) fn configure(&self, server: &mut coracle_apiserver::Options) {
        server.authentication.client_authorities = Some(self.client_authorities.clone());
    }

    pub(crate) fn tls(&self) -> Result<ServerTls, Error> {
        Ok(self.tls.clone())
    }

    /// From the next handshake on.
    pub(crate) fn serve_with(&self, pair: &coracle_pki::Credentials) -> Result<(), Error> {
        identity(pair).map(|identity| self.tls.set_identity(identity))
    }

    pub(crate) fn kubeconfig(&self, url: &str) -> String {
        self.kubeconfig_of(url, ADMINISTRATOR, &self.administrator)
    }

    /// A kubeconfig that says only where the cluster is and how to know it. kubeadm wants that cluster unnamed.
    pub(crate) fn cluster_info(&self, url: &str) -> String {
        let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(&self.server_trust)});
        let config = json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]});
        coracle_schema::yaml::to_string(&config)
    }

    pub(crate) fn kubeconfig_of(&self, url: &str, user: &str, proof: &coracle_pki::Credentials) -> String {
        Self::kubeconfig_trusting(&self.server_trust, url, user, proof)
    }

    pub(crate) fn kubeconfig_trusting(trust: &str, url: &str, user: &str, proof: &coracle_pki::Credentials) -> String {
        let [authority, certificate, key] =
            [trust, &proof.certificate, &proof.key].map(|pem| BASE64_STANDARD.encode(pem));
        coracle_schema::yaml::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": NAME, "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": user, "user": {"client-certificate-data": certificate, "client-key-data": key}}],
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": user}}],
            "current-context": NAME,
        }))
    }
}

fn identity(pair: &coracle_pki::Credentials) -> Result<Identity, Error> {
    Identity::from_pem(pair.certificate.as_bytes(), pair.key.as_bytes()).map_err(Error::new)
}

/// The certificate is saved last, so a key alone is the remains of a first start that was cut short.
pub(crate) fn load(folder: &Path) -> Result<Option<Authority>, Error> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error(format!(
            "cannot use {CERTIFICATE} and {KEY} in {folder:?}: {cause}; restore them, or remove both to get a new authority"
        ))
    };
    let read = |name| {
        let bytes = fs::read(folder.join(name))?;
        coracle_schema::text::decode(&bytes).map(|text| text.into_owned()).map_err(io::Error::other)
    };
    let certificate = match read(CERTIFICATE) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        certificate => certificate.map_err(|cause| unusable(&cause))?,
    };
    let key = read(KEY).map_err(|cause| unusable(&cause))?;
    Authority::load(coracle_pki::Credentials { certificate, key }).map(Some).map_err(|cause| unusable(&cause))
}

pub(crate) fn save(folder: &Folder, authority: &Authority) -> Result<(), Error> {
    let coracle_pki::Credentials { certificate, key } = authority.credentials();
    [(KEY, key), (CERTIFICATE, certificate)].into_iter().try_for_each(|(name, pem)| {
        folder
            .write_durably(name, pem.as_bytes())
            .map_err(|cause| Error::file("write", &folder.path().join(name), cause))
    })
}
