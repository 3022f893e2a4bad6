//! Where a cluster is, and how to be let in.

mod kubeconfig;
mod loader;

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

pub use coracle_transport::Proxy;
use http::Uri;
pub use loader::Loader;

use crate::{Error, Result};

/// The settings of a [`Client`](crate::Client). Load one or make one, and then change its fields.
///
/// `Debug` shows no credential.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The server's URL, which may have a path that every request then starts with.
    pub server: Uri,
    /// Where these settings came from.
    pub source: Source,
    /// The namespace that a program should use if it is given none.
    pub namespace: String,

    /// The authorities that may sign the server's certificate, in PEM. Without any, the system's are used.
    pub authority: Option<Material>,
    /// Believes any server. It cannot be combined with an authority.
    pub insecure: bool,
    /// The name that the server's certificate must have, if not the URL's.
    pub tls_server_name: Option<String>,
    /// The proxy to tunnel through.
    pub proxy: Option<Proxy>,

    /// A client certificate and its key, in PEM.
    pub certificate: Option<(Material, Material)>,
    /// A bearer token.
    pub token: Option<Material>,
    /// A user name and a password.
    pub basic_auth: Option<(String, Material)>,
    /// A program that gives credentials. It is run only if there is none of the three above.
    pub exec: Option<Exec>,
    /// Whom to act as.
    pub impersonate: Option<Impersonation>,

    /// The `User-Agent`, whose first word is also the default field manager.
    pub user_agent: String,
    /// The limit on a call, retries included; on a watch, only on its opening. The default is 2 minutes.
    pub timeout: Duration,
    /// How often a call is repeated, when the server sends `Retry-After` or a read loses its connection.
    pub retries: u32,
    /// A limit on the rate of requests. There is none by default: servers shed load by themselves.
    pub rate_limit: Option<RateLimit>,
    /// After this long without a frame, an HTTP/2 connection is pinged. The default is 30 s.
    pub ping_interval: Duration,
    /// How long a ping may go unanswered before the connection is given up. The default is 15 s.
    pub ping_timeout: Duration,
    /// Lets the server compress large replies. It is on by default.
    pub gzip: bool,
    /// Uses protobuf for built-in kinds, which saves bytes and the server's CPU at the cost of the client's.
    /// Fields that are newer than Kubernetes 1.34 are not read.
    pub protobuf: bool,
}

impl Config {
    /// Finds the cluster in the order that [`Loader`] describes.
    pub fn load() -> Result<Self> {
        Loader::new().load()
    }

    /// The defaults, for the server at a URL, with no credentials. A URL without a scheme is `https`.
    pub fn new(server: &str) -> Result<Self> {
        let url = if server.contains("://") { server.parse::<Uri>() } else { format!("https://{server}").parse() };
        let server = match url {
            Ok(url) if url.authority().is_some_and(|authority| authority.as_str().contains('@')) => {
                return Err(Error::Config("a server's URL must not hold a user or a password".into()));
            }
            Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) && is_plain_address(&url) => url,
            _ => return Err(Error::Config("a server's URL must look like https://host:port".into())),
        };
        let program = std::env::args_os().next().map(PathBuf::from);
        let program = program.as_ref().and_then(|path| path.file_name()?.to_str()).filter(|name| name.is_ascii());
        Ok(Self {
            server,
            source: Source::Code,
            namespace: "default".into(),
            authority: None,
            insecure: false,
            tls_server_name: None,
            proxy: None,
            certificate: None,
            token: None,
            basic_auth: None,
            exec: None,
            impersonate: None,
            user_agent: format!("{}/coracle-client-{}", program.unwrap_or("unknown"), env!("CARGO_PKG_VERSION")),
            timeout: Duration::from_secs(120),
            retries: 10,
            rate_limit: None,
            ping_interval: Duration::from_secs(30),
            ping_timeout: Duration::from_secs(15),
            gzip: true,
            protobuf: false,
        })
    }
}

/// `Uri` takes a port that is no number for none, which would send credentials to the default one.
fn is_plain_address(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();
    let has_no_port = url.authority().is_some_and(|authority| authority == host);
    !host.is_empty() && (has_no_port || url.port().is_some()) && url.query().is_none()
}

/// Where a [`Config`] came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// [`Config::new`].
    Code,
    /// A context of a kubeconfig.
    #[non_exhaustive]
    Kubeconfig {
        /// The files that were merged, in order.
        files: Vec<PathBuf>,
        /// The context's name.
        context: String,
    },
    /// The variables and the service account of a Pod.
    InCluster,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code => f.write_str("the program's own settings"),
            Self::Kubeconfig { files, context } => write!(f, "context {context:?} of {files:?}"),
            Self::InCluster => f.write_str("the Pod's service account"),
        }
    }
}

/// A certificate, key, token or password.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Material {
    /// The bytes themselves.
    Inline(Vec<u8>),
    /// A file. It is read again every 10 s of use, and at once after a 401 or a failed connection.
    File(PathBuf),
}

impl Material {
    /// The bytes, as they are now.
    pub fn read(&self) -> Result<Vec<u8>> {
        match self {
            Self::Inline(bytes) => Ok(bytes.clone()),
            Self::File(path) => {
                let bytes =
                    std::fs::read(path).map_err(|cause| Error::Config(format!("cannot read {path:?}: {cause}")))?;
                Ok(coracle_schema::text::decode(&bytes).map(|text| text.as_bytes().to_vec()).unwrap_or(bytes))
            }
        }
    }
}

impl fmt::Debug for Material {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inline(_) => f.write_str("Inline(..)"),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
        }
    }
}

/// A credential plugin, from a kubeconfig. `Debug` shows only its command, since arguments can be secrets.
#[derive(Clone)]
pub struct Exec {
    pub(crate) api_version: String,
    pub(crate) command: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) install_hint: String,
    pub(crate) interactive_mode: String,
    /// What the plugin is told of the cluster, if it asks.
    pub(crate) cluster: Option<serde_json::Value>,
}

impl fmt::Debug for Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exec").field("command", &self.command).finish_non_exhaustive()
    }
}

/// Another user, as whom requests are made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Impersonation {
    /// The user's name.
    pub user: String,
    /// The user's UID.
    pub uid: Option<String>,
    /// The user's groups.
    pub groups: Vec<String>,
    /// Further attributes.
    pub extra: BTreeMap<String, Vec<String>>,
}

impl Impersonation {
    /// A user, in these groups.
    pub fn new(user: &str, groups: &[&str]) -> Self {
        Self { user: user.into(), groups: groups.iter().map(ToString::to_string).collect(), ..Self::default() }
    }
}

/// A token bucket, which a client and its clones share. Opening a watch is free.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    /// The steady rate.
    pub per_second: f64,
    /// How many requests may go at once after a pause.
    pub burst: u32,
}
