//! The HTTPS service that nodes join at, renew at and listen to. All its state is in the cluster.

mod decisions;
mod failures;
mod identity;
mod issuer;
mod options;
mod published;
mod rejection;
mod routes;

use std::{
    convert::Infallible,
    fmt, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::SystemTime,
};

use coracle_client::Client;
use coracle_pki::{Authority, Holder, PrivateKey};
use coracle_transport::{BoxError, Identity, Peer, ServerTls};
use decisions::Decider;
pub(crate) use failures::Attempts;
use identity::Verifiers;
use issuer::{Issuer, MAX_LIFETIME};
pub use options::Options;
use published::Address;
pub use published::Published;
use routes::Routes;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Error,
    hosts::{ControlPlane, HostService},
    membership::Membership,
    messages::BACKDATING,
    proofs::is_host,
};

/// With the usual 128, most of a fleet that starts at once would wait a second to send its SYN again.
const BACKLOG: u32 = 4096;

/// A bootstrap server that has its port and has published its addresses. Any number may serve one cluster.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    tls: ServerTls,
    published: Published,
    routes: Arc<Routes>,
    /// Ends the streams of host records.
    streams: DropGuard,
}

impl Server {
    /// Opens the port, reads the Nodes, and writes what is [`Published`].
    ///
    /// The API server must trust client certificates that `authority` signs.
    pub async fn bind(client: Client, authority: Arc<Authority>, options: Options) -> Result<Self, Error> {
        let verifiers = Verifiers::new(&client, &options.verifiers)?;
        let names = control_plane(&options)?;
        let (listener, address) =
            listen(options.listen).map_err(|cause| Error::Listen { address: options.listen, cause })?;
        let addresses: Vec<_> = match options.addresses.as_slice() {
            [] => vec![Address::parse(&address.to_string(), address.port())?],
            given => given.iter().map(|text| Address::parse(text, address.port())).collect::<Result<_, _>>()?,
        };
        let published = Published::new(&addresses, &authority.credentials().certificate, options.kube_proxy)?;
        let own_hosts: Vec<_> = addresses.into_iter().map(|address| address.host).collect();
        let tls = serving_tls(&authority, &published, &own_hosts)
            .map_err(|cause| Error::Invalid(format!("cannot make the server's certificate: {cause}")))?;
        let issuer = Issuer::new(authority, &published, &options)?;

        let membership = Membership::start(client.clone(), options.clock.clone());
        let streams = CancellationToken::new();
        let hosts =
            HostService::start(membership.clone(), ControlPlane { names, reserved: own_hosts }, streams.clone());
        let streams = streams.drop_guard();
        hosts.synced().await.map_err(Error::api("read the cluster's Nodes, ConfigMaps and EndpointSlices"))?;
        published.write(&client).await?;

        let decider = Arc::new(Decider::new(verifiers, issuer, membership, options.clock));
        let routes = Arc::new(Routes { decider, hosts, authority: published.authority.clone() });
        Ok(Self { listener, address, tls, published, routes, streams })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What it has published.
    pub fn published(&self) -> &Published {
        &self.published
    }

    /// Serves until `shutdown` is cancelled.
    pub async fn run(self, shutdown: CancellationToken) {
        let Self { listener, tls, routes, streams, .. } = self;
        let service_for = move |peer: Peer| {
            let routes = routes.clone();
            tower::service_fn(move |request| {
                let (routes, peer) = (routes.clone(), peer.clone());
                async move { Ok::<_, Infallible>(routes.answer(peer, request).await) }
            })
        };
        let end_streams = async {
            shutdown.cancelled().await;
            drop(streams);
        };
        tokio::join!(coracle_transport::serve(listener, tls, service_for, shutdown.clone()), end_streams);
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}

/// The control plane's names and addresses.
fn control_plane(options: &Options) -> Result<Vec<String>, Error> {
    let url = coracle_client::Config::new(&options.api_server).ok().map(|config| config.server);
    let url = url.filter(|_| options.api_server.starts_with("https://"));
    let host = url.as_ref().and_then(|url| url.host());
    let host = host.ok_or_else(|| Error::invalid("the API server's URL for nodes must look like https://host:port"))?;
    if let Some(name) = options.control_plane_names.iter().find(|name| !is_host(name)) {
        return Err(Error::Invalid(format!("{name:?} cannot name the control plane: use a lower-case DNS name")));
    }
    let mut hosts = vec![host.trim_matches(['[', ']']).to_ascii_lowercase()];
    hosts.extend(options.control_plane_names.iter().cloned());
    hosts.extend(options.control_plane_addresses.iter().map(IpAddr::to_string));
    Ok(hosts)
}

/// The certificate lasts as long as the authority. Its key never leaves this process, which has the authority's too.
fn serving_tls(authority: &Authority, published: &Published, hosts: &[String]) -> Result<ServerTls, BoxError> {
    let (key, now) = (PrivateKey::generate()?, SystemTime::now());
    let holder = Holder::Server("coracle-bootstrap", hosts);
    let certificate = authority.certify(&key.public(), holder, now - BACKDATING..now + MAX_LIFETIME)?;
    let identity = Identity::from_pem(certificate.as_bytes(), key.to_pem().as_bytes())?;
    Ok(ServerTls::new(identity, published.authority.as_bytes())?)
}
