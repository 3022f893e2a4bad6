//! Watches of Pods, which keep what they are sent so that it can be checked once the clock has stopped.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Bytes, BytesMut};
use coracle_schema::protobuf;
use coracle_transport::Body;
use futures_util::future::try_join_all;
use serde::Deserialize;

use super::pods::{Encoding, Pod};
use crate::api::Api;

const DELIVERY_LIMIT: Duration = Duration::from_secs(600);

pub struct Watcher {
    body: Body,
    encoding: Encoding,
    /// Each event, as it was sent.
    pub frames: Vec<Bytes>,
}

impl Watcher {
    pub async fn open(api: &Api, path: &str, encoding: Encoding) -> Result<Self> {
        Ok(Self { body: api.open(path, encoding.media_type()).await?, encoding, frames: Vec::new() })
    }

    /// Fails unless its events are modifications to just these states, in the order of their versions.
    pub fn check(&self, mut written: Vec<Pod>) -> Result<()> {
        written.sort_by_key(|pod| pod.metadata.resource_version.parse::<u64>().ok());
        let seen = self.frames.iter().map(|frame| self.modified(frame)).collect::<Result<Vec<_>>>()?;
        ensure!(seen == written, "a watch saw {} changes that are not the {} written", seen.len(), written.len());
        Ok(())
    }

    async fn receive(&mut self, count: usize) -> Result<()> {
        let mut unread = BytesMut::new();
        while self.frames.len() < count {
            let chunk = self.body.chunk().await.map_err(|cause| anyhow!("a watch failed: {cause}"))?;
            unread.extend_from_slice(&chunk.context("a watch ended early")?);
            while let Some(length) = self.frame_length(&unread).filter(|length| *length <= unread.len()) {
                self.frames.push(unread.split_to(length).freeze());
            }
        }
        Ok(())
    }

    fn frame_length(&self, unread: &[u8]) -> Option<usize> {
        match self.encoding {
            Encoding::Json => memchr::memchr(b'\n', unread).map(|end| end + 1),
            Encoding::Protobuf => unread.first_chunk().map(|prefix| 4 + u32::from_be_bytes(*prefix) as usize),
        }
    }

    fn modified(&self, frame: &[u8]) -> Result<Pod> {
        #[derive(Deserialize)]
        struct Event {
            r#type: String,
            object: Pod,
        }
        let event = match self.encoding {
            Encoding::Json => serde_json::from_slice(frame)?,
            Encoding::Protobuf => {
                let (name, object) = protobuf::read_event(&frame[4..])?;
                Event { r#type: name.into(), object: self.encoding.decode("Pod", object)? }
            }
        };
        ensure!(event.r#type == "MODIFIED", "a watch saw {}", event.r#type);
        Ok(event.object)
    }
}

/// Runs `writes`, and returns once every watcher has `count` events.
pub async fn deliver(watchers: &mut [Watcher], count: usize, writes: impl Future<Output = Result<()>>) -> Result<()> {
    let received = try_join_all(watchers.iter_mut().map(|watcher| watcher.receive(count)));
    let both = tokio::time::timeout(DELIVERY_LIMIT, async { tokio::try_join!(writes, received) });
    both.await.context("the watchers did not get their events in time")?.map(drop)
}
