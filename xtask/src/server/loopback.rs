//! Ports for the programs that cannot pick their own, and probes of them.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// All are held until all are known, so that they differ.
pub(super) fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let mut ports = [0; N];
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

pub(super) fn free_addresses<const N: usize>() -> Result<[SocketAddr; N]> {
    Ok(free_ports()?.map(|port| (Ipv4Addr::LOCALHOST, port).into()))
}

/// A probe, as a kubelet makes it.
pub(super) async fn succeeds(address: SocketAddr, path: &str) -> bool {
    let status = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes()).await?;
        let mut start = [0; 12];
        stream.read_exact(&mut start).await.map(|_| start)
    };
    status.await.is_ok_and(|start| start == *b"HTTP/1.1 200")
}
