//! Asks a DNS server one question. The wire format is not Coracle's own, so that its faults cannot hide each other.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use hickory_proto::{
    op::{Message, Query},
    rr::{Name, RecordType},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::timeout,
};

pub const ZONE: &str = "cluster.local.";

/// The largest message over UDP without EDNS.
pub const DATAGRAM_LIMIT: usize = 512;
const REPLY_LIMIT: Duration = Duration::from_secs(10);

/// As a stub resolver does: over UDP, and again over TCP if the reply was cut short.
pub async fn ask(server: SocketAddr, name: &str, kind: RecordType) -> Result<Message> {
    let mut query = Message::query();
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(Name::from_ascii(name)?, kind));
    let exchange = async {
        let bytes = query.to_vec()?;
        let mut reply = over_udp(server, &bytes).await?;
        if reply.metadata.truncation {
            reply = over_tcp(server, &bytes).await?;
        }
        ensure!((reply.metadata.id, &reply.queries) == (query.metadata.id, &query.queries), "the reply is another's");
        Ok(reply)
    };
    let outcome = timeout(REPLY_LIMIT, exchange).await.context("no reply").flatten();
    outcome.with_context(|| format!("{kind} {name} at {server}"))
}

async fn over_udp(server: SocketAddr, query: &[u8]) -> Result<Message> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    socket.connect(server).await?;
    socket.send(query).await?;
    let mut reply = [0; DATAGRAM_LIMIT];
    let length = socket.recv(&mut reply).await?;
    Ok(Message::from_vec(&reply[..length])?)
}

async fn over_tcp(server: SocketAddr, query: &[u8]) -> Result<Message> {
    let mut stream = TcpStream::connect(server).await?;
    write_framed(&mut stream, query).await?;
    Ok(Message::from_vec(&read_framed(&mut stream).await?)?)
}

pub async fn write_framed(stream: &mut TcpStream, message: &[u8]) -> Result<()> {
    Ok(stream.write_all(&[&u16::try_from(message.len())?.to_be_bytes(), message].concat()).await?)
}

pub async fn read_framed(stream: &mut TcpStream) -> Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await?;
    Ok(message)
}
