//! Deciding whether a round's history could be true.

mod changes;
mod linearizable;
mod planted;
mod rules;
#[cfg(test)]
mod tests;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;

use self::{
    changes::Changes,
    linearizable::{Porcupine, Verdict},
};
use super::{history::History, tally::Tally};

pub const CAUGHT_STALE_READ: &str = "checker: caught a planted stale read";
pub const CAUGHT_DROPPED_EVENT: &str = "checker: caught a planted dropped event";

pub struct Checker {
    porcupine: Porcupine,
    folder: PathBuf,
}

impl Checker {
    pub async fn build(folder: &Path) -> Result<Self> {
        Ok(Self { porcupine: Porcupine::build(folder).await?, folder: folder.into() })
    }

    pub async fn check(&self, history: &History, tally: &Tally) -> Result<()> {
        let changes = Changes::of(history)?;
        for (key, verdict) in self.porcupine.judge(history, &changes, None, &self.folder).await? {
            match verdict {
                Verdict::Ok => tally.count("checker: linearizable keys"),
                Verdict::Illegal => bail!("key {key} is not linearizable; see {key}.html"),
                Verdict::Unknown => bail!("Porcupine ran out of time, so key {key} is not proved linearizable"),
            }
        }
        let unknown = history.operations.iter().filter(|operation| operation.is_unknown_write());
        let seen = unknown.filter_map(|operation| changes.sighting(operation.request.write()?));
        tally.add("writes to keys: unknown, and later seen", seen.count() as u64);
        rules::check(history, &changes)
    }

    /// Spoils copies of a history that has passed. A checker that passes those too proves nothing.
    pub async fn check_itself(&self, history: &History, tally: &Tally, rng: &mut Rng) -> Result<()> {
        if let Some((spoiled, key)) = planted::stale_read(history, rng) {
            let folder = self.folder.join("planted");
            fs::create_dir_all(&folder)?;
            let verdicts = self.porcupine.judge(&spoiled, &Changes::of(&spoiled)?, Some(&key), &folder).await?;
            ensure!(
                verdicts.get(&key) == Some(&Verdict::Illegal),
                "Porcupine missed a planted stale read: {verdicts:?}"
            );
            fs::remove_dir_all(folder)?;
            tally.count(CAUGHT_STALE_READ);
        }
        if let Some((spoiled, revision)) = planted::dropped_event(history, rng) {
            let verdict = rules::check(&spoiled, &Changes::of(&spoiled)?);
            let is_caught =
                verdict.is_err_and(|anomaly| anomaly.to_string().contains(&format!("skipped revision {revision},")));
            ensure!(is_caught, "the checker missed that the event at revision {revision} was dropped");
            tally.count(CAUGHT_DROPPED_EVENT);
        }
        Ok(())
    }
}
