//! The rest of the world, for both servers to forward to: `one.example.`, `many.example.` and nothing else.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use hickory_proto::{
    op::{Message, OpCode, ResponseCode},
    rr::{Name, RData, Record, rdata::SOA},
};
use tokio::{
    net::{TcpListener, TcpStream, UdpSocket},
    task::JoinSet,
};

use crate::dns::{DATAGRAM_LIMIT, read_framed, write_framed};

/// Has one address of each family.
pub const ONE: &str = "one.example.";
/// Has more IPv4 addresses than fit in a datagram.
pub const MANY: &str = "many.example.";
pub const MISSING: &str = "missing.example.";
const TTL: u32 = 30;

/// Dropping it stops it.
pub struct Upstream {
    pub address: SocketAddr,
    _tasks: JoinSet<Result<()>>,
}

impl Upstream {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let mut tasks = JoinSet::new();
        tasks.spawn(serve_datagrams(UdpSocket::bind(address).await?));
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                connections.spawn(serve_stream(listener.accept().await?.0));
            }
        });
        Ok(Self { address, _tasks: tasks })
    }
}

async fn serve_datagrams(socket: UdpSocket) -> Result<()> {
    let mut query = [0; DATAGRAM_LIMIT];
    loop {
        let (length, client) = socket.recv_from(&mut query).await?;
        let reply = answer(&query[..length])?;
        let whole = reply.to_vec()?;
        socket.send_to(&if whole.len() > DATAGRAM_LIMIT { reply.truncate().to_vec()? } else { whole }, client).await?;
    }
}

async fn serve_stream(mut stream: TcpStream) -> Result<()> {
    loop {
        let reply = answer(&read_framed(&mut stream).await?)?;
        write_framed(&mut stream, &reply.to_vec()?).await?;
    }
}

fn answer(query: &[u8]) -> Result<Message> {
    let query = Message::from_vec(query)?;
    let question = query.queries.first().context("a query has no question")?;
    let v4 = |last| RData::A(Ipv4Addr::new(192, 0, 2, last).into());
    let held = match &*question.name.to_lowercase().to_ascii() {
        ONE => vec![v4(1), RData::AAAA(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into())],
        MANY => (1..=60).map(v4).collect(),
        _ => Vec::new(),
    };
    let mut reply = Message::response(query.metadata.id, OpCode::Query);
    (reply.metadata.recursion_desired, reply.metadata.recursion_available) = (true, true);
    reply.metadata.response_code = if held.is_empty() { ResponseCode::NXDomain } else { ResponseCode::NoError };
    reply.add_query(question.clone());
    let wanted = held.into_iter().filter(|data| data.record_type() == question.query_type);
    reply.add_answers(wanted.map(|data| Record::from_rdata(question.name.clone(), TTL, data)));
    if reply.answers.is_empty() {
        let server = Name::from_ascii(ONE)?;
        let soa = SOA::new(server.clone(), server, 1, 7200, 1800, 86400, TTL);
        reply.add_authority(Record::from_rdata(Name::root(), TTL, RData::SOA(soa)));
    }
    Ok(reply)
}
