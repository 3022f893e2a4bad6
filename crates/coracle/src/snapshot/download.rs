//! Taking Coracle's whole store, which is checked as it arrives.

use std::{
    fs::File,
    io::{self, BufReader, Read, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use coracle_apiserver::snapshot::{MEDIA_TYPE, PATH, ReadError, Reader, Summary};
use coracle_client::{Body, Client};
use hyper::{Request, body::Bytes, header::CONTENT_TYPE};
use tokio::{runtime::Handle, time::timeout};

use super::progress::Progress;

/// The inner error says why this server will not give its store to this user.
pub async fn ask(client: &Client) -> Result<Result<Body, &'static str>> {
    const ABSENT: &str = "the server does not offer its store";
    match client.send(Request::get(PATH).body(Vec::new())?).await {
        Ok(reply) if reply.headers().get(CONTENT_TYPE).is_some_and(|it| it == MEDIA_TYPE) => Ok(Ok(reply.into_body())),
        Ok(_) => Ok(Err(ABSENT)),
        Err(error) if error.is_not_found() => Ok(Err(ABSENT)),
        Err(error) if error.is_forbidden() => Ok(Err("only an administrator of Coracle may take the store")),
        Err(error) => Err(error.into()),
    }
}

/// `patience` is for each part of the body.
pub async fn copy(body: Body, output: File, patience: Duration) -> Result<Summary> {
    let passing = Passing { body, output, patience, rest: Bytes::new(), runtime: Handle::current() };
    let checking = move || {
        let (mut reader, mut progress, mut objects) = (Reader::new(BufReader::new(passing))?, Progress::new(), 0_u64);
        while reader.next_entry()?.is_some() {
            objects += 1;
            progress.show(format_args!("Saved {objects} objects"));
        }
        Ok::<_, ReadError>(reader.summary().cloned().unwrap_or_default())
    };
    tokio::task::spawn_blocking(checking).await?.context("cannot save the server's snapshot")
}

/// Reads a body, and writes what it reads.
struct Passing {
    body: Body,
    output: File,
    patience: Duration,
    rest: Bytes,
    runtime: Handle,
}

impl Read for Passing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rest.is_empty() {
            let arrived = self.runtime.block_on(async { timeout(self.patience, self.body.chunk()).await });
            let arrived = arrived.map_err(|_| io::Error::other("the server stopped sending"))?;
            let Some(chunk) = arrived.map_err(io::Error::other)? else { return Ok(0) };
            self.output.write_all(&chunk)?;
            self.rest = chunk;
        }
        let part = self.rest.split_to(buffer.len().min(self.rest.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}
