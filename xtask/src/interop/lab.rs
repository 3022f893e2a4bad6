//! What checks share. Each thing is built or started when a check first asks for it.

use std::path::PathBuf;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::install::Release;
use crate::{
    server::{Coracle, Reference, Server, Side, Store},
    workspace::Profile,
};

#[derive(Default)]
pub struct Lab {
    given_binary: Option<PathBuf>,
    binary: OnceCell<Coracle>,
    coracle: OnceCell<Server>,
    reference: OnceCell<Server>,
    release: OnceCell<Release>,
}

impl Lab {
    pub fn new(given_binary: Option<PathBuf>) -> Self {
        Self { given_binary, ..Self::default() }
    }

    /// For a check that wants a server to itself.
    pub async fn binary(&self) -> Result<&Coracle> {
        self.binary.get_or_try_init(|| Coracle::given_or_built(self.given_binary.as_deref(), Profile::Debug)).await
    }

    pub async fn release(&self) -> Result<&Release> {
        self.release.get_or_try_init(async || Release::build(self.binary().await?).await).await
    }

    /// A server with working controllers. Other checks use it too, so keep to a namespace of your own.
    pub async fn server(&self, side: Side) -> Result<&Server> {
        let start = async || {
            let mut server = match side {
                Side::Coracle => self.binary().await?.start(Store::File).await?,
                Side::Reference => Reference::install().await?.start().await?,
            };
            server.await_controllers().await?;
            Ok(server)
        };
        match side {
            Side::Coracle => self.coracle.get_or_try_init(start).await,
            Side::Reference => self.reference.get_or_try_init(start).await,
        }
    }
}
