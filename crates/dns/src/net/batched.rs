//! Many datagrams in one system call, each with the address that it was sent to.

use std::{
    io::{self, IoSlice, IoSliceMut},
    net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket},
    os::fd::AsRawFd,
};

use nix::{
    cmsg_space,
    libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo},
    sys::socket::{
        ControlMessage, ControlMessageOwned, MsgFlags, MultiHeaders, RecvMsg, SockaddrStorage, recvmmsg, sendmmsg,
        setsockopt, sockopt,
    },
};

use super::Path;
use crate::wire::MAX_UDP_BYTES;

pub(super) const BATCH: usize = 64;

pub(super) fn prepare(socket: &UdpSocket, own: SocketAddr) -> io::Result<()> {
    match own {
        _ if !own.ip().is_unspecified() => {}
        SocketAddr::V4(_) => setsockopt(socket, sockopt::Ipv4PacketInfo, &true)?,
        SocketAddr::V6(_) => setsockopt(socket, sockopt::Ipv6RecvPacketInfo, &true)?,
    }
    Ok(())
}

/// The room for a control message must be exact, since all of it is sent.
fn headers(own: SocketAddr, count: usize) -> MultiHeaders<SockaddrStorage> {
    let room = || if own.is_ipv4() { cmsg_space!(in_pktinfo) } else { cmsg_space!(in6_pktinfo) };
    MultiHeaders::preallocate(count, own.ip().is_unspecified().then(room))
}

pub(super) struct Inbox {
    headers: MultiHeaders<SockaddrStorage>,
    bytes: Vec<u8>,
    arrivals: Vec<Option<(Path, usize)>>,
}

impl Inbox {
    pub(super) fn new(own: SocketAddr) -> Self {
        Self { headers: headers(own, BATCH), bytes: vec![0; BATCH * MAX_UDP_BYTES], arrivals: Vec::new() }
    }

    /// Waits for one datagram, and takes those that are behind it too.
    pub(super) fn receive(&mut self, socket: &UdpSocket) -> io::Result<impl Iterator<Item = (Path, &[u8])> + use<'_>> {
        let mut buffers = self.bytes.chunks_mut(MAX_UDP_BYTES);
        let mut slices: [_; BATCH] = std::array::from_fn(|_| [IoSliceMut::new(buffers.next().unwrap_or_default())]);
        let messages = recvmmsg(socket.as_raw_fd(), &mut self.headers, &mut slices, MsgFlags::MSG_WAITFORONE, None)?;
        self.arrivals.clear();
        self.arrivals.extend(messages.map(|message| Some((path(&message)?, message.bytes))));
        let arrivals = self.arrivals.iter().zip(self.bytes.chunks(MAX_UDP_BYTES));
        Ok(arrivals
            .filter_map(|(arrival, bytes)| arrival.and_then(|(path, length)| Some((path, bytes.get(..length)?)))))
    }
}

fn path(message: &RecvMsg<'_, '_, SockaddrStorage>) -> Option<Path> {
    // A socket that has been shut down gives empty datagrams from no one.
    let sender = message.address.as_ref().filter(|_| message.bytes > 0)?;
    let client =
        sender.as_sockaddr_in().map(|v4| (*v4).into()).or_else(|| Some((*sender.as_sockaddr_in6()?).into()))?;
    let own = message.cmsgs().ok()?.find_map(|control| match control {
        ControlMessageOwned::Ipv4PacketInfo(info) => {
            Some(Ipv4Addr::from(info.ipi_spec_dst.s_addr.to_ne_bytes()).into())
        }
        ControlMessageOwned::Ipv6PacketInfo(info) => Some(IpAddr::from(info.ipi6_addr.s6_addr)),
        _ => None,
    });
    Some(Path { client, own })
}

pub(super) struct Outbox {
    headers: MultiHeaders<SockaddrStorage>,
    clients: Vec<Option<SockaddrStorage>>,
}

impl Outbox {
    pub(super) fn new(own: SocketAddr, capacity: usize) -> Self {
        Self { headers: headers(own, capacity), clients: Vec::with_capacity(capacity) }
    }

    /// Sends a reply along each path, of a batch at most. One that cannot be sent at once is dropped, as the network might.
    pub(super) fn send(&mut self, socket: &UdpSocket, paths: &[Path], replies: &[Vec<u8>]) {
        self.clients.clear();
        self.clients.extend(paths.iter().map(|path| Some(path.client.into())));
        let slices: [_; BATCH] = std::array::from_fn(|at| [IoSlice::new(replies.get(at).map_or(&[], Vec::as_slice))]);
        let mut done = 0;
        while let Some(&Path { own, .. }) = paths.get(done) {
            // One call has one source.
            let run = done..done + paths[done..].iter().take_while(|path| path.own == own).count();
            let (v4, v6);
            let source = match own {
                None => None,
                Some(IpAddr::V4(own)) => {
                    let own = in_addr { s_addr: u32::from_ne_bytes(own.octets()) };
                    v4 = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst: own, ipi_addr: in_addr { s_addr: 0 } };
                    Some(ControlMessage::Ipv4PacketInfo(&v4))
                }
                Some(IpAddr::V6(own)) => {
                    v6 = in6_pktinfo { ipi6_addr: in6_addr { s6_addr: own.octets() }, ipi6_ifindex: 0 };
                    Some(ControlMessage::Ipv6PacketInfo(&v6))
                }
            };
            let (slices, clients) = (&slices[run.clone()], &self.clients[run]);
            let sent = sendmmsg(
                socket.as_raw_fd(),
                &mut self.headers,
                slices,
                clients,
                source.as_slice(),
                MsgFlags::MSG_DONTWAIT,
            );
            done += sent.map_or(1, |sent| sent.count().max(1));
        }
    }
}
