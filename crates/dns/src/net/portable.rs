//! One datagram at a time, with only what every system has.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
};

use super::Path;

pub(super) const BATCH: usize = 1;

pub(super) fn prepare(_: &UdpSocket, own: SocketAddr) -> io::Result<()> {
    if own.ip().is_unspecified() {
        tracing::warn!("on this system a reply may leave from another address than was asked; listen on just one");
    }
    Ok(())
}

pub(super) struct Inbox(Vec<u8>);

impl Inbox {
    pub(super) fn new(_: SocketAddr) -> Self {
        // On Windows a datagram that does not fit is an error of the socket.
        Self(vec![0; u16::MAX.into()])
    }

    pub(super) fn receive(&mut self, socket: &UdpSocket) -> io::Result<impl Iterator<Item = (Path, &[u8])> + use<'_>> {
        let (length, client) = socket.recv_from(&mut self.0)?;
        Ok(std::iter::once((Path { client, own: None }, &self.0[..length])))
    }
}

pub(super) struct Outbox;

impl Outbox {
    pub(super) fn new(_: SocketAddr, _capacity: usize) -> Self {
        Self
    }

    /// Sends a reply along each path. One that cannot be sent is dropped, as the network might.
    pub(super) fn send(&mut self, socket: &UdpSocket, paths: &[Path], replies: &[Vec<u8>]) {
        paths.iter().zip(replies).for_each(|(path, reply)| _ = socket.send_to(reply, path.client));
    }
}
