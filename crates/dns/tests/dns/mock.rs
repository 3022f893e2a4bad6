//! An upstream that says what a test wants.

use std::{net::SocketAddr, sync::Arc};

use hickory_proto::{
    op::{Message, OpCode, ResponseCode},
    rr::{RData, Record, RecordType, rdata::SOA},
};
use parking_lot::Mutex;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, UdpSocket},
    sync::watch,
};

use crate::harness::{Tcp, decode, framed, name, until};

#[derive(Clone)]
pub struct Asked {
    pub query: Message,
    pub from: SocketAddr,
    pub is_tcp: bool,
}

pub struct Mock {
    pub address: SocketAddr,
    asked: Arc<Mutex<Vec<Asked>>>,
    is_held: watch::Sender<bool>,
}

impl Mock {
    /// Gives every name this address.
    pub async fn saying(address: &'static str) -> Self {
        Self::new(move |asked| asked.address(address)).await
    }

    pub async fn new(reply: impl Fn(&Asked) -> Message + Send + Sync + 'static) -> Self {
        Self::raw(move |asked| vec![reply(asked).to_vec().unwrap()]).await
    }

    pub async fn raw(replies: impl Fn(&Asked) -> Vec<Vec<u8>> + Send + Sync + 'static) -> Self {
        let (udp, tcp) = sockets().await;
        let mock =
            Self { address: udp.local_addr().unwrap(), asked: Arc::default(), is_held: watch::Sender::new(false) };
        let (record, is_held) = (mock.asked.clone(), mock.is_held.subscribe());
        let handle = move |asked: Asked| {
            record.lock().push(asked.clone());
            replies(&asked)
        };
        tokio::spawn(async move {
            let (udp, mut packet) = (Arc::new(udp), [0; 4096]);
            loop {
                tokio::select! {
                    Ok((length, from)) = udp.recv_from(&mut packet) => {
                        let replies = handle(Asked { query: decode(&packet[..length]), from, is_tcp: false });
                        let (udp, mut is_held) = (udp.clone(), is_held.clone());
                        tokio::spawn(async move {
                            _ = is_held.wait_for(|is_held| !is_held).await;
                            for reply in replies {
                                _ = udp.send_to(&reply, from).await;
                            }
                        });
                    }
                    Ok((stream, from)) = tcp.accept() => {
                        let mut client = Tcp(stream);
                        let Some(query) = client.receive().await else { continue };
                        for reply in handle(Asked { query, from, is_tcp: true }) {
                            _ = client.0.write_all(&framed(&reply)).await;
                        }
                    }
                }
            }
        });
        mock
    }

    /// Keeps back its replies over UDP, or lets them go.
    pub fn hold(&self, is_held: bool) {
        self.is_held.send_replace(is_held);
    }

    /// All but the probes for loops.
    pub fn asked(&self) -> Vec<Asked> {
        self.asked
            .lock()
            .iter()
            .filter(|asked| asked.query.queries[0].query_type != RecordType::HINFO)
            .cloned()
            .collect()
    }

    pub async fn has_been_asked(&self) {
        until(async || !self.asked().is_empty()).await;
    }
}

async fn sockets() -> (UdpSocket, TcpListener) {
    for _ in 0..32 {
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        if let Ok(udp) = UdpSocket::bind(tcp.local_addr().unwrap()).await {
            return (udp, tcp);
        }
    }
    panic!("no port is free");
}

impl Asked {
    pub fn name(&self) -> String {
        self.query.queries[0].name.to_ascii()
    }

    pub fn code(&self, code: ResponseCode) -> Message {
        let mut reply = Message::error_msg(self.query.id, OpCode::Query, code);
        reply.queries = self.query.queries.clone();
        reply
    }

    pub fn answer(&self, ttl: u32, data: impl IntoIterator<Item = RData>) -> Message {
        let mut reply = self.code(ResponseCode::NoError);
        reply.add_answers(data.into_iter().map(|data| Record::from_rdata(name(&self.name()), ttl, data)));
        reply
    }

    pub fn address(&self, text: &str) -> Message {
        self.answer(300, [address(text)])
    }

    /// It holds for 20 seconds.
    pub fn denial(&self, code: ResponseCode) -> Message {
        let (mut reply, soa) = (self.code(code), SOA::new(name("ns.test."), name("admin.test."), 1, 2, 3, 4, 20));
        reply.add_authority(Record::from_rdata(name("test."), 300, RData::SOA(soa)));
        reply
    }
}

pub fn address(text: &str) -> RData {
    text.parse::<std::net::IpAddr>().unwrap().into()
}
