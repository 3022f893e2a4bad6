//! The one form of kubeconfig that both servers use: a cluster, a user, and their credentials inline.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_pki::Credentials;
use coracle_schema::yaml;
use serde_json::{Value, json};

pub struct Kubeconfig {
    pub server: String,
    /// The certificate, in PEM, of the authority that signed the server's.
    pub authority: String,
    pub user: Credentials,
}

impl Kubeconfig {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || {
            let config = yaml::parse(&fs::read(path)?)?.value;
            let (cluster, user) = (&config["clusters"][0]["cluster"], &config["users"][0]["user"]);
            anyhow::Ok(Self {
                server: text(cluster, "server")?.into(),
                authority: pem(cluster, "certificate-authority-data")?,
                user: Credentials {
                    certificate: pem(user, "client-certificate-data")?,
                    key: pem(user, "client-key-data")?,
                },
            })
        };
        parse().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The form that `kube-public/cluster-info` holds: one unnamed cluster, and no user.
    pub fn to_cluster_info(&self) -> String {
        let authority = BASE64_STANDARD.encode(&self.authority);
        let cluster = json!({"server": self.server, "certificate-authority-data": authority});
        yaml::to_string(&json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}))
    }

    pub fn to_yaml(&self) -> String {
        let inline = |pem: &str| BASE64_STANDARD.encode(pem);
        yaml::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "default",
            "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
            "clusters": [{"name": "default", "cluster": {
                "server": self.server,
                "certificate-authority-data": inline(&self.authority),
            }}],
            "users": [{"name": "default", "user": {
                "client-certificate-data": inline(&self.user.certificate),
                "client-key-data": inline(&self.user.key),
            }}],
        }))
    }
}

fn text<'a>(entry: &'a Value, field: &str) -> Result<&'a str> {
    entry[field].as_str().with_context(|| format!("it has no {field}"))
}

fn pem(entry: &Value, field: &str) -> Result<String> {
    Ok(String::from_utf8(BASE64_STANDARD.decode(text(entry, field)?)?)?)
}
