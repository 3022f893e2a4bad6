//! The relays that carry all traffic, and the ways in which they fail.

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, sink},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::JoinSet,
    time::sleep,
};

const LAG: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// From the clients to this replica.
    Clients(usize),
    /// From this replica to every member.
    Store(usize),
    /// Between this member and the others.
    Peers(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    /// Connections are closed.
    Cut,
    /// Bytes wait, and arrive once the link is mended.
    Stall,
    /// Requests arrive, and replies wait.
    StallReplies,
    /// Connections fall silent for good, and neither end is told. New ones work once the link is mended.
    BlackHole,
    /// Replies come late.
    Lag,
}

type Damages = BTreeMap<Link, Damage>;

/// Dropping it closes every relay.
#[derive(Default)]
pub struct Network {
    damages: watch::Sender<Damages>,
    relays: JoinSet<()>,
}

/// A port that is bound, and will be relayed.
pub struct Entrance {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Entrance {
    pub async fn new() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self { address: listener.local_addr()?, listener })
    }
}

impl Network {
    /// A connection is part of `link`, and of each of `callers` whose text is in its first bytes.
    pub fn relay(&mut self, entrance: Entrance, target: SocketAddr, link: Link, callers: &[(String, Link)]) {
        let (damages, callers) = (self.damages.subscribe(), Arc::<[_]>::from(callers));
        self.relays.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((caller, _)) = entrance.listener.accept().await {
                let route = Route { links: vec![link], damages: damages.clone() };
                connections.spawn(route.carry(caller, target, callers.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
    }

    pub fn damage(&self, link: Link, damage: Damage) {
        self.damages.send_modify(|damages| _ = damages.insert(link, damage));
    }

    pub fn mend(&self, link: Link) {
        self.damages.send_modify(|damages| _ = damages.remove(&link));
    }
}

#[derive(Clone)]
struct Route {
    links: Vec<Link>,
    damages: watch::Receiver<Damages>,
}

impl Route {
    async fn carry(
        mut self,
        mut caller: TcpStream,
        target: SocketAddr,
        callers: Arc<[(String, Link)]>,
    ) -> io::Result<()> {
        if !callers.is_empty() {
            let mut first = [0; 2048];
            let length = caller.peek(&mut first).await?;
            let first = String::from_utf8_lossy(&first[..length]);
            self.links.extend(callers.iter().filter(|(text, _)| first.contains(text)).map(|(_, link)| *link));
        }
        let mut callee = TcpStream::connect(target).await?;
        caller.set_nodelay(true)?;
        callee.set_nodelay(true)?;
        let ((mut requests, mut to_caller), (mut replies, mut to_callee)) = (caller.split(), callee.split());
        let both_ways = async {
            tokio::try_join!(
                self.pump(&mut requests, &mut to_callee, false),
                self.pump(&mut replies, &mut to_caller, true)
            )
        };
        let end = tokio::select! {
            biased;
            end = self.until(|damage| matches!(damage, Some(Damage::Cut | Damage::BlackHole))) => end,
            _ = both_ways => None,
        };
        if end == Some(Damage::BlackHole) {
            let (mut nowhere, mut nowhere_else) = (sink(), sink());
            let _ = tokio::join!(copy(&mut requests, &mut nowhere), copy(&mut replies, &mut nowhere_else));
        }
        Ok(())
    }

    async fn pump(&self, from: &mut ReadHalf<'_>, to: &mut WriteHalf<'_>, is_reply: bool) -> io::Result<()> {
        let must_wait = |damage| damage == Some(Damage::Stall) || is_reply && damage == Some(Damage::StallReplies);
        let mut buffer = vec![0; 32 << 10];
        loop {
            let length = from.read(&mut buffer).await?;
            if self.until(|damage| !must_wait(damage)).await == Some(Damage::Lag) && is_reply {
                sleep(LAG).await;
            }
            if length == 0 {
                return to.shutdown().await;
            }
            to.write_all(&buffer[..length]).await?;
        }
    }

    async fn until(&self, holds: impl Fn(Option<Damage>) -> bool) -> Option<Damage> {
        let ours = |damages: &Damages| self.links.iter().find_map(|link| damages.get(link).copied());
        let mut damages = self.damages.clone();
        damages.wait_for(|damages| holds(ours(damages))).await.map_or(Some(Damage::Cut), |damages| ours(&damages))
    }
}
