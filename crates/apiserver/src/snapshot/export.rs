//! The whole store as a snapshot, written as fast as its reader takes it.

use std::{io, mem::take, sync::Arc};

use bytes::Bytes;
use coracle_store::{Record, Snapshot};
use coracle_transport::Body;
use futures_util::stream;

use super::{Source, Summary, Writer};
use crate::{
    Server, catalog,
    error::{ApiError, Result},
    kinds::network::CLAIMS,
    stored::Stored,
};

const CHUNK_BYTES: usize = 64 << 10;

struct Export {
    writer: Writer<Vec<u8>>,
    /// The last is being written.
    collections: Vec<(Arc<str>, Snapshot<Stored>)>,
    /// The first name in it that is not written yet.
    next: Arc<str>,
    /// `None` once it is written.
    summary: Option<Summary>,
}

/// Every write that was acknowledged before the call is in it.
pub(crate) async fn export(server: &Server) -> Result<Body> {
    server.catch_up().await?;
    let (revision, mut collections) = server.store.snapshots();
    // Whatever else a server keeps for itself, such as its keys, stays with it.
    collections.retain(|(name, _)| name.contains('.') || catalog::is_builtin(name) || **name == *CLAIMS);
    collections.sort_by(|(one, _), (other, _)| other.cmp(one));
    let writer = Writer::new(Vec::new(), Source::Store).map_err(ApiError::internal)?;
    let summary = Some(Summary { revision, ..Summary::default() });
    let mut export = Export { writer, collections, next: "".into(), summary };
    Ok(Body::from_stream(stream::iter(std::iter::from_fn(move || export.chunk().map_err(Into::into).transpose()))))
}

impl Export {
    fn chunk(&mut self) -> io::Result<Option<Bytes>> {
        while let Some((collection, objects)) = self.collections.last() {
            let start = take(&mut self.next);
            for (name, stored) in objects.range(&start) {
                if self.writer.output().len() >= CHUNK_BYTES {
                    self.next = name.clone();
                    return Ok(Some(take(self.writer.output()).into()));
                }
                self.writer.add(collection, name, stored.at_revision(0).json())?;
            }
            self.collections.pop();
        }
        let Some(summary) = self.summary.take() else { return Ok(None) };
        self.writer.finish(summary)?;
        Ok(Some(take(self.writer.output()).into()))
    }
}
