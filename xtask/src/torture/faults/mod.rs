//! What is done to the cluster. Each fault undoes itself before it returns.

mod compaction;
mod deck;
mod full_disk;
mod quorum;

use std::{fmt, ops::Range, time::Duration};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

pub use self::deck::{Deck, Step};
use super::{
    Store,
    cluster::{Cluster, Daemon, Damage, Link},
    round::Round,
};

/// In milliseconds. Some are longer than a client waits, and than an election takes.
const LENGTHS: Range<u64> = 200..4500;
/// Longer than the controllers' lease.
const LONG_PAUSE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Fault {
    /// SIGKILL to Coracle, and sometimes again while it starts
    Kill,
    /// SIGSTOP to Coracle
    Pause,
    /// Close the clients' connections to one Coracle, perhaps with replies unsent
    CutClients,
    /// Delay or lose what the clients and one Coracle send each other
    SilenceClients,
    /// Fill the filesystem of the data file (file only)
    FillDisk,
    /// Close a replica's connections to etcd, perhaps with replies unsent (etcd only, like all that follow)
    CutStore,
    /// Delay or lose what a replica and etcd send each other
    SilenceStore,
    /// Make etcd's replies to one replica late
    LagStore,
    /// Pause a replica and cut it off until etcd has compacted what it missed
    Strand,
    /// Pause a replica until its lease on the controllers has run out
    Depose,
    /// SIGKILL to a member
    KillMember,
    /// SIGSTOP to a member
    PauseMember,
    /// Part a member from the others, but not from the replicas
    IsolateMember,
    /// Kill, pause or isolate two members
    LoseQuorum,
    /// SIGKILL to every member and replica
    KillAll,
}

/// A fault of a replica and one of a member can happen together.
enum Reach {
    Replica,
    Member,
    Whole,
}

impl Fault {
    pub(super) fn chosen(named: &[Self], store: Store) -> Result<Vec<Self>> {
        for fault in named {
            ensure!(fault.applies_to(store), "{fault} does not apply to this --store");
        }
        let is_chosen = |fault: &Self| fault.applies_to(store) && (named.is_empty() || named.contains(fault));
        Ok(Self::value_variants().iter().copied().filter(is_chosen).collect())
    }

    fn applies_to(self, store: Store) -> bool {
        match self {
            Self::Kill | Self::Pause | Self::CutClients | Self::SilenceClients => true,
            Self::FillDisk => store == Store::File,
            _ => store == Store::Etcd,
        }
    }

    fn reach(self) -> Reach {
        match self {
            Self::KillMember | Self::PauseMember | Self::IsolateMember => Reach::Member,
            Self::FillDisk | Self::LoseQuorum | Self::KillAll => Reach::Whole,
            _ => Reach::Replica,
        }
    }

    async fn happen(self, round: &Round<'_>, mut rng: Rng) -> Result<()> {
        let Cluster { replicas, members, network, .. } = round.cluster;
        let victim = rng.usize(..if matches!(self.reach(), Reach::Member) { members.len() } else { replicas.len() });
        let length = Duration::from_millis(rng.u64(LENGTHS));
        let damage = async |link, damage, length| {
            network.damage(link, damage);
            sleep(length).await;
            network.mend(link);
        };
        let link = match self {
            Self::CutClients | Self::SilenceClients => Link::Clients(victim),
            _ => Link::Store(victim),
        };
        match self {
            Self::Kill => {
                // With one Coracle, nothing happens while it is down.
                restart(&replicas[victim], if members.is_empty() { Duration::ZERO } else { length }).await?;
                if rng.u8(..4) == 0 {
                    sleep(Duration::from_millis(rng.u64(..300))).await;
                    restart(&replicas[victim], Duration::ZERO).await?;
                    round.tally.count("fault: kill, again just after the start");
                }
            }
            Self::Pause => pause(&replicas[victim], length).await?,
            Self::Depose => pause(&replicas[victim], LONG_PAUSE).await?,
            Self::CutClients | Self::CutStore => {
                if rng.bool() {
                    damage(link, Damage::StallReplies, length / 8).await;
                }
                damage(link, Damage::Cut, length / 2).await;
            }
            Self::SilenceClients | Self::SilenceStore => {
                damage(link, [Damage::Stall, Damage::StallReplies, Damage::BlackHole][rng.usize(..3)], length).await;
            }
            Self::LagStore => damage(link, Damage::Lag, length * 2).await,
            Self::Strand => compaction::strand(round.cluster, victim).await?,
            Self::KillMember => restart(&members[victim], length).await?,
            Self::PauseMember => pause(&members[victim], length * 2).await?,
            Self::IsolateMember => {
                damage(Link::Peers(victim), if rng.bool() { Damage::Cut } else { Damage::Stall }, length * 2).await;
            }
            Self::KillAll => {
                round.cluster.daemons().try_for_each(Daemon::kill)?;
                round.cluster.daemons().try_for_each(Daemon::start)?;
            }
            Self::FillDisk => full_disk::endure(round, length / 2).await?,
            Self::LoseQuorum => quorum::lose(round, &mut rng).await?,
        }
        round.tally.count(&format!("fault: {self}"));
        Ok(())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

pub async fn inflict(Step { faults, mut rng }: Step, round: &Round<'_>) -> Result<()> {
    let _ = timeout(Duration::from_secs(1), round.writing.notified()).await;
    sleep(Duration::from_micros(rng.u64(..8000))).await;
    try_join_all(faults.into_iter().map(|fault| fault.happen(round, rng.fork()))).await.map(drop)
}

async fn restart(daemon: &Daemon, after: Duration) -> Result<()> {
    daemon.kill()?;
    sleep(after).await;
    daemon.start()
}

async fn pause(daemon: &Daemon, length: Duration) -> Result<()> {
    daemon.pause()?;
    sleep(length).await;
    daemon.resume()
}
