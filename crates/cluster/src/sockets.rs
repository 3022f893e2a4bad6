//! Opening ports, and saying where a client finds them.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use tokio::net::TcpListener;

use crate::Error;

/// Also returns where a client finds it.
pub(crate) async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let listener = TcpListener::bind(address).await.map_err(|cause| cannot_listen(address, &cause))?;
    let address = reachable(listener.local_addr().map_err(Error::new)?);
    Ok((listener, address))
}

pub(crate) fn cannot_listen(address: SocketAddr, cause: &io::Error) -> Error {
    Error(match cause.kind() {
        io::ErrorKind::AddrInUse => {
            format!("{address} is in use; stop what listens there, or listen elsewhere (port 0 picks a free one)")
        }
        io::ErrorKind::PermissionDenied if address.port() < 1024 => {
            format!("port {} needs privilege; grant CAP_NET_BIND_SERVICE, or use a port from 1024 up", address.port())
        }
        _ => format!("cannot listen on {address}: {cause}; choose another address"),
    })
}

/// A client cannot dial "every address".
pub(crate) fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
