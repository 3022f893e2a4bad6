//! The service that nodes join through, beside the API in one process.

use std::{convert::Infallible, net::SocketAddr};

use coracle_bootstrap::Server;
use coracle_client::Client;
use http::Uri;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{BootstrapOptions, Error, Options, credentials::Credentials, sockets, tasks};

/// A server that has published itself.
pub(crate) struct Bootstrap {
    pub(crate) address: SocketAddr,
    serving: Option<AbortOnDropHandle<Result<(), Infallible>>>,
}

/// The service's options, with the API server's URL filled in now that its port is known.
pub(crate) fn complete(cluster: &Options, api_port: u16) -> Option<BootstrapOptions> {
    let mut options = cluster.bootstrap.clone()?;
    if options.api_server.is_empty() {
        let host = match (cluster.listen.ip(), options.addresses.first()) {
            (ip, _) if !ip.is_unspecified() => ip.to_string(),
            (_, Some(advertised)) => host_of(advertised),
            (_, None) => options.listen.ip().to_string(),
        };
        options.api_server = match host.parse() {
            Ok(ip) => format!("https://{}", SocketAddr::new(ip, api_port)),
            Err(_) => format!("https://{host}:{api_port}"),
        };
    }
    Some(options)
}

/// What nodes will call the API server, and so what its certificate must name.
pub(crate) fn api_hosts(options: &BootstrapOptions) -> Vec<String> {
    options.control_plane_names.iter().cloned().chain([host_of(&options.api_server)]).collect()
}

/// Of a URL, a host, or a host and a port.
fn host_of(place: &str) -> String {
    let uri = place.parse::<Uri>().ok();
    uri.as_ref().and_then(Uri::host).unwrap_or(place).trim_matches(['[', ']']).into()
}

impl Bootstrap {
    pub(crate) async fn start(
        mut options: BootstrapOptions,
        client: Client,
        credentials: &Credentials,
        stopping: CancellationToken,
    ) -> Result<Self, Error> {
        options.api_authority.get_or_insert_with(|| credentials.server_trust.clone());
        let server = Server::bind(client, credentials.authority.clone(), options).await.map_err(Error::new)?;
        let address = sockets::reachable(server.address());
        let serving = tokio::spawn(async {
            server.run(stopping).await;
            Ok(())
        });
        Ok(Self { address, serving: Some(AbortOnDropHandle::new(serving)) })
    }

    pub(crate) async fn failure(&mut self) -> Error {
        tasks::end_of("the bootstrap service", &mut self.serving).await
    }

    /// Waits for a server that has been told to stop, and so for its port to be free.
    pub(crate) async fn finish(self) {
        tasks::finish(self.serving).await;
    }
}
