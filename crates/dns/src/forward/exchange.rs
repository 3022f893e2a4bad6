//! One question to one server: over UDP, and over TCP if the reply does not fit.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{TcpStream, UdpSocket},
    time::timeout,
};

use crate::wire::{Answer, MAX_UDP_BYTES, Question, Read};

/// As with CoreDNS's stock `cache 30`.
const MAX_TTL: u32 = 30;
const RESEND: Duration = Duration::from_secs(2);

/// It waits for as long as it is polled.
pub(super) async fn ask(server: SocketAddr, question: &Question) -> io::Result<Answer> {
    for with_edns in [true, false] {
        let id = u16::from_ne_bytes(random()?);
        let packet = question.write(id, with_edns);
        let read = |reply: &[u8]| question.read_reply(id, reply, MAX_TTL);
        let outcome = match over_udp(server, &packet, read).await? {
            Read::Truncated => read(&over_tcp(server, &packet).await?),
            outcome => Some(outcome),
        };
        match outcome {
            Some(Read::Whole(answer)) => return Ok(answer),
            Some(Read::NotUnderstood) => {}
            Some(Read::Truncated) | None => return Err(io::Error::other("its reply over TCP is unusable")),
        }
    }
    Err(io::Error::other("it does not understand the query"))
}

/// From the operating system, since a forger must not be able to guess it.
pub(super) fn random<const BYTES: usize>() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|cause| io::Error::other(cause.to_string()))
}

/// Each question has a socket of its own, on a random port, which takes datagrams from that server alone.
async fn over_udp(server: SocketAddr, packet: &[u8], read: impl Fn(&[u8]) -> Option<Read>) -> io::Result<Read> {
    let own: IpAddr = match server.ip() {
        IpAddr::V4(address) => if address.is_loopback() { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED }.into(),
        IpAddr::V6(address) => if address.is_loopback() { Ipv6Addr::LOCALHOST } else { Ipv6Addr::UNSPECIFIED }.into(),
    };
    let socket = UdpSocket::bind((own, 0)).await?;
    socket.connect(server).await?;
    let mut buffer = vec![0; MAX_UDP_BYTES];
    loop {
        socket.send(packet).await?;
        let reply = async {
            loop {
                // A closed port shows as an error on the socket, which does not make it readable.
                socket.ready(Interest::READABLE | Interest::ERROR).await?;
                socket.take_error()?.map_or(Ok(()), Err)?;
                let length = socket.recv(&mut buffer).await?;
                // Whatever does not match is a forgery or a stray, and the true reply may still come.
                if let Some(outcome) = read(&buffer[..length]) {
                    return Ok(outcome);
                }
            }
        };
        if let Ok(outcome) = timeout(RESEND, reply).await {
            return outcome;
        }
    }
}

async fn over_tcp(server: SocketAddr, packet: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(&[&(packet.len() as u16).to_be_bytes(), packet].concat()).await?;
    let mut reply = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut reply).await.map(|_| reply)
}
