//! One stream of host records on a connection of its own, as `crates/bootstrap/proto/hosts.proto` describes it.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Buf, BytesMut};
use coracle_transport::{Body, Dialer, Pool};
use http::{
    Request, StatusCode,
    header::{CONTENT_TYPE, TE},
};
use prost::Message;
use tokio::time::timeout;

use crate::wait::PATIENCE;

/// gRPC puts a byte for compression and four for the length before each message.
const PREFIX_BYTES: usize = 5;

#[derive(Message)]
pub struct Update {
    #[prost(bool, tag = "2")]
    pub snapshot: bool,
    #[prost(message, repeated, tag = "3")]
    pub records: Vec<Record>,
    #[prost(string, repeated, tag = "4")]
    pub removed: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "2")]
    pub addresses: Vec<String>,
    #[prost(bool, tag = "3")]
    pub control_plane: bool,
}

pub struct Watch {
    body: Body,
    received: BytesMut,
}

impl Watch {
    pub async fn open(dialer: &Dialer) -> Result<Self> {
        let request = Request::post("/coracle.bootstrap.v1.Hosts/Watch").header(CONTENT_TYPE, "application/grpc");
        let request = request.header(TE, "trailers").body(vec![0; PREFIX_BYTES].into())?;
        let response = timeout(PATIENCE, Pool::new(dialer.clone()).send(request)).await.context("no stream opened")?;
        let (head, body) = response.map_err(|cause| anyhow!("no stream opened: {cause}"))?.into_parts();
        let is_open = head.status == StatusCode::OK && !head.headers.contains_key("grpc-status");
        ensure!(is_open, "a stream was refused: {head:?}");
        Ok(Self { body, received: BytesMut::new() })
    }

    pub async fn next(&mut self) -> Result<Update> {
        loop {
            if let Some(&[_, length @ ..]) = self.received.first_chunk::<PREFIX_BYTES>() {
                let length = u32::from_be_bytes(length) as usize;
                if self.received.len() >= PREFIX_BYTES + length {
                    self.received.advance(PREFIX_BYTES);
                    return Ok(Update::decode(self.received.split_to(length))?);
                }
            }
            let chunk = timeout(PATIENCE, self.body.chunk()).await.context("no update came")?;
            let chunk = chunk.map_err(|cause| anyhow!("a stream broke: {cause}"))?.context("a stream ended")?;
            self.received.extend_from_slice(&chunk);
        }
    }
}
