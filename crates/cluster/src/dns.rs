//! Cluster DNS, beside the API in one process.

use std::net::SocketAddr;

use coracle_client::Client;
use coracle_dns::Server;
use coracle_runtime::Informers;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{DnsOptions, Error, sockets, tasks};

/// A server that has become ready.
pub(crate) struct Dns {
    pub(crate) address: SocketAddr,
    serving: Option<AbortOnDropHandle<Result<(), coracle_dns::Error>>>,
}

pub(crate) fn bind(options: Option<&DnsOptions>) -> Result<Option<Server>, Error> {
    options.cloned().map(Server::bind).transpose().map_err(|error| match error {
        coracle_dns::Error::Socket(address, cause) => sockets::cannot_listen(address, &cause),
        other => Error::new(other),
    })
}

impl Dns {
    pub(crate) async fn start(server: Server, client: Client, stopping: CancellationToken) -> Result<Self, Error> {
        let (address, status) = (sockets::reachable(server.address()), server.status());
        let serving = tokio::spawn(server.run(Informers::new(client), stopping.cancelled_owned()));
        let mut dns = Self { address, serving: Some(AbortOnDropHandle::new(serving)) };
        tokio::select! {
            () = status.ready() => Ok(dns),
            failure = dns.failure() => Err(failure),
        }
    }

    pub(crate) async fn failure(&mut self) -> Error {
        tasks::end_of("DNS", &mut self.serving).await
    }

    /// Waits for a server that has been told to stop, and so for its port to be free.
    pub(crate) async fn finish(self) {
        tasks::finish(self.serving).await;
    }
}
