//! Kubeconfig files. An entry is interpreted only when it is used, so a broken one that is not does no harm.
//!
//! Messages name fields and never quote their values, any of which may be a secret in the wrong place.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_schema::yaml;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Config, Exec, Impersonation, Material, Proxy, Source};
use crate::{Error, Result};

const SECTIONS: [(&str, &str); 3] = [("clusters", "cluster"), ("users", "user"), ("contexts", "context")];
const EXEC_GROUP: &str = "client.authentication.k8s.io";

#[derive(Default)]
pub(super) struct Kubeconfig {
    files: Vec<PathBuf>,
    current_context: Option<String>,
    entries: HashMap<(&'static str, String), Entry>,
}

struct Entry {
    /// Such as `user "admin"`.
    title: String,
    file: PathBuf,
    fields: Value,
}

impl Kubeconfig {
    /// The first file to define a name supplies that whole entry.
    pub(super) fn merge<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Result<Self> {
        let mut merged = Self::default();
        for file in files {
            merged.add(file).map_err(|cause| Error::Config(format!("cannot use the kubeconfig {file:?}: {cause}")))?;
            merged.files.push(file.clone());
        }
        Ok(merged)
    }

    fn add(&mut self, file: &Path) -> Result<(), String> {
        let document = read_document(file)?;
        let current = document["current-context"].as_str().filter(|name| !name.is_empty());
        self.current_context = self.current_context.take().or(current.map(String::from));
        let file = std::path::absolute(file).map_err(|cause| cause.to_string())?;
        for (list, kind) in SECTIONS {
            if !document[list].is_array() && !document[list].is_null() {
                return Err(format!("{list} must be a list"));
            }
            let mut seen = HashSet::new();
            for item in document[list].as_array().into_iter().flatten() {
                let Some(name) = item["name"].as_str() else { continue };
                if !seen.insert(name) {
                    return Err(format!("it defines the {kind} {name:?} twice"));
                }
                let entry = Entry { title: format!("{kind} {name:?}"), file: file.clone(), fields: item[kind].clone() };
                self.entries.entry((kind, name.into())).or_insert(entry);
            }
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.current_context.is_none()
    }

    pub(super) fn config(&self, context: Option<&str>, namespace: impl FnOnce() -> Option<String>) -> Result<Config> {
        let files = &self.files;
        let name = context.or(self.current_context.as_deref());
        let name = name.ok_or_else(|| Error::Config(format!("{files:?} has no current-context; choose a context")))?;
        let find = |kind, name: &str| {
            let missing = || Error::Config(format!("the {kind} {name:?} is not defined in {files:?}"));
            self.entries.get(&(kind, name.into())).ok_or_else(missing)
        };
        let context = find("context", name)?;
        let cluster = find("cluster", &context.required("cluster")?)?;
        let mut config = cluster.server()?;
        config.source = Source::Kubeconfig { files: files.clone(), context: name.into() };
        config.namespace = context.text("namespace")?.or_else(namespace).unwrap_or(config.namespace);
        if let Some(user) = context.text("user")?.and_then(|name| find("user", &name).ok()) {
            config.impersonate = user.impersonation()?;
            // Credentials never travel in the clear.
            if config.server.scheme_str() == Some("https") {
                user.add_credentials(&mut config, cluster)?;
            }
        }
        Ok(config)
    }
}

fn read_document(file: &Path) -> Result<Value, String> {
    let documents = yaml::documents(&std::fs::read(file).map_err(|cause| cause.to_string())?);
    // A mistake can look like the end of one document and the start of another.
    let documents: Result<Vec<_>, _> = documents.into_iter().collect();
    let mut documents =
        documents.map_err(|cause| format!("it is not valid YAML{}", position(&cause.to_string())))?.into_iter();
    let Some(document) = documents.next() else { return Ok(json!({})) };
    match (&document.value, document.duplicates.first()) {
        _ if documents.next().is_some() => Err("it has several documents; list separate files in KUBECONFIG".into()),
        (Value::Object(_), None) => Ok(document.value),
        (Value::Object(_), Some(repeated)) => Err(format!("it has the key {repeated:?} twice")),
        _ => Err("it is not a mapping".into()),
    }
}

/// Where a parser says that it stopped, or its advice on encodings. The rest of its message may quote the file.
fn position(message: &str) -> String {
    if message.ends_with("as UTF-8") {
        return format!(": {message}");
    }
    let digits = message.rsplit_once("line ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.filter(|line| !line.is_empty()).map_or_else(String::new, |line| format!(" at line {line}"))
}

impl Entry {
    fn problem(&self, what: impl std::fmt::Display) -> Error {
        Error::Config(format!("the {} in {:?} {what}", self.title, self.file))
    }

    /// `path` has slashes between its fields.
    fn get<T: DeserializeOwned + Default>(&self, path: &str, expected: &str) -> Result<T> {
        match self.fields.pointer(&format!("/{path}")) {
            None | Some(Value::Null) => Ok(T::default()),
            Some(value) => {
                T::deserialize(value).map_err(|_| self.problem(format_args!("needs {path} to be {expected}")))
            }
        }
    }

    fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(Some(self.get::<String>(path, "text")?).filter(|text| !text.is_empty()))
    }

    fn required(&self, path: &str) -> Result<String> {
        self.text(path)?.ok_or_else(|| self.problem(format_args!("has no {path}")))
    }

    fn beside_file(&self, path: &str) -> PathBuf {
        self.file.with_file_name("").join(path)
    }

    fn material(&self, field: &str) -> Result<Option<Material>> {
        match (self.text(field)?, self.text(&format!("{field}-data"))?) {
            (Some(_), Some(_)) => Err(self.problem(format_args!("has both {field} and {field}-data; keep one"))),
            (Some(path), None) => Ok(Some(Material::File(self.beside_file(&path)))),
            (None, Some(data)) => match BASE64_STANDARD.decode(data.split_ascii_whitespace().collect::<String>()) {
                Ok(bytes) => Ok(Some(Material::Inline(bytes))),
                Err(_) => Err(self.problem(format_args!("needs {field}-data to be base64"))),
            },
            (None, None) => Ok(None),
        }
    }

    fn server(&self) -> Result<Config> {
        let mut config = Config::new(&self.required("server")?)
            .map_err(|cause| self.problem(format_args!("is unusable: {cause}")))?;
        config.authority = self.material("certificate-authority")?;
        config.insecure = self.get("insecure-skip-tls-verify", "true or false")?;
        config.tls_server_name = self.text("tls-server-name")?;
        config.gzip = !self.get::<bool>("disable-compression", "true or false")?;
        let unusable = || self.problem("needs proxy-url to be an http, https or socks5 URL");
        config.proxy = self.text("proxy-url")?.map(|url| Proxy::parse(&url).ok_or_else(unusable)).transpose()?;
        Ok(config)
    }

    fn impersonation(&self) -> Result<Option<Impersonation>> {
        let (uid, groups) = (self.text("as-uid")?, self.get::<Vec<_>>("as-groups", "a list of names")?);
        let extra: BTreeMap<_, _> = self.get("as-user-extra", "a mapping of lists")?;
        match self.text("as")? {
            Some(user) => Ok(Some(Impersonation { user, uid, groups, extra })),
            None if uid.is_none() && groups.is_empty() && extra.is_empty() => Ok(None),
            None => Err(self.problem("impersonates a UID, groups or attributes, but no user")),
        }
    }

    fn add_credentials(&self, config: &mut Config, cluster: &Self) -> Result<()> {
        if !self.fields["auth-provider"].is_null() {
            return Err(self.problem("has an auth-provider, which is not supported; use an exec plugin"));
        }
        config.certificate = match (self.material("client-certificate")?, self.material("client-key")?) {
            (Some(_), None) => return Err(self.problem("has a client-certificate but no client-key")),
            (certificate, key) => certificate.zip(key),
        };
        let inline = |text: String| Material::Inline(text.into());
        let file = self.text("tokenFile")?.map(|path| Material::File(self.beside_file(&path)));
        config.token = match (file, self.text("token")?.map(inline)) {
            (Some(file), Some(given)) if file.read().is_err() => Some(given),
            (file, given) => file.or(given),
        };
        let password = inline(self.get("password", "text")?);
        config.basic_auth = self.text("username")?.map(|user| (user, password));
        config.exec = (!self.fields["exec"].is_null()).then(|| self.exec(config, cluster)).transpose()?;
        Ok(())
    }

    fn exec(&self, config: &Config, cluster: &Self) -> Result<Exec> {
        let (api_version, command) = (self.required("exec/apiVersion")?, self.required("exec/command")?);
        let interactive_mode = match api_version.strip_prefix(EXEC_GROUP) {
            Some("/v1") => self.required("exec/interactiveMode")?,
            Some("/v1beta1") => self.text("exec/interactiveMode")?.unwrap_or("IfAvailable".into()),
            _ => return Err(self.problem(format_args!("needs exec/apiVersion to be {EXEC_GROUP}/v1 or v1beta1"))),
        };
        if !["Never", "IfAvailable", "Always"].contains(&&*interactive_mode) {
            return Err(self.problem("needs exec/interactiveMode to be Never, IfAvailable or Always"));
        }
        let variables: Vec<HashMap<String, String>> = self.get("exec/env", "a list of names and values")?;
        let variable = |mut pair: HashMap<_, _>| {
            (pair.remove("name").unwrap_or_default(), pair.remove("value").unwrap_or_default())
        };
        let wants_cluster: bool = self.get("exec/provideClusterInfo", "true or false")?;
        Ok(Exec {
            api_version,
            command: if command.contains(std::path::is_separator) {
                self.beside_file(&command)
            } else {
                command.into()
            },
            arguments: self.get("exec/args", "a list of text")?,
            environment: variables.into_iter().map(variable).collect(),
            install_hint: self.get("exec/installHint", "text")?,
            interactive_mode,
            cluster: wants_cluster.then(|| cluster.described_for_plugin(config)).transpose()?,
        })
    }

    fn described_for_plugin(&self, config: &Config) -> Result<Value> {
        let mut extensions = self.fields["extensions"].as_array().into_iter().flatten();
        let extension = extensions.find(|extension| extension["name"] == format!("{EXEC_GROUP}/exec"));
        let mut cluster = json!({"config": extension.map(|extension| &extension["extension"])});
        for field in ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression"] {
            if let Some(value) = self.fields.get(field) {
                cluster[field] = value.clone();
            }
        }
        if let Some(authority) = &config.authority {
            cluster["certificate-authority-data"] = BASE64_STANDARD.encode(authority.read()?).into();
        }
        Ok(cluster)
    }
}
