//! Why an object has not gone, and what would release it.

mod chain;
mod contents;
mod evidence;
mod owners;
mod release;
mod report;
mod trace;
mod workloads;

use chain::Link;
use coracle_client::{Client, Result};
use evidence::Evidence;
use jiff::Timestamp;
use serde::Serialize;
use trace::Tracer;

use super::{Gap, Scope, Survey, Target};

/// How an [`Explanation`] is to be made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The time that waits are measured to.
    pub now: Timestamp,
    /// Flags such as `--context=prod`, for each of the kubectl commands.
    pub kubectl_flags: Vec<String>,
    /// Whether every object is looked into and shown, even among many like ones.
    pub unfolded: bool,
}

impl Question {
    /// One with no flags, which folds.
    pub fn at(now: Timestamp) -> Self {
        Self { now, kubectl_flags: Vec::new(), unfolded: false }
    }
}

/// What is to become of an object if nobody steps in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Verdict {
    /// It no longer exists.
    Gone,
    /// It waits for a finalizer, or for something that is not going to happen.
    Held,
    /// Nothing has asked for its deletion.
    NotDeleted,
    /// Its deletion is under way, and nothing is overdue.
    Going,
}

/// The chain from an object to the causes that hold it. It displays as text that is safe for a terminal.
#[derive(Debug, Serialize)]
pub struct Explanation {
    verdict: Verdict,
    complete: bool,
    unread: Vec<Gap>,
    object: Link,
}

impl Explanation {
    /// Reads only what the chain leads to. `survey` is called, as with [`Survey::read`], if that needs many kinds.
    pub async fn read(
        client: &Client,
        target: &Target,
        question: &Question,
        mut survey: impl AsyncFnMut(Scope) -> Result<Survey>,
    ) -> Result<Self> {
        // A deprecation warning would be about a kind that the user did not choose.
        let client = &client.on_warning(|warning| tracing::debug!("{warning}"));
        let mut evidence = Evidence::new(client.discovery().await?);
        loop {
            let (verdict, object) = judge(target, Tracer::new(&evidence, question));
            if !evidence.gather(client, &mut survey).await? {
                let unread = evidence.gaps();
                return Ok(Self { verdict, complete: unread.is_empty(), unread, object });
            }
        }
    }

    /// The answer in a word.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The same for a script, as JSON that is also safe for a terminal.
    pub fn to_json(&self) -> String {
        super::text::json(self)
    }

    /// What could not be read, and so may hide a cause.
    pub fn gaps(&self) -> &[Gap] {
        &self.unread
    }
}

fn judge(Target { item }: &Target, mut tracer: Tracer<'_>) -> (Verdict, Link) {
    let (link, otherwise) = if item.marked {
        (tracer.explain(item), Verdict::Going)
    } else {
        (Some(Link::new(&item.address, Vec::from_iter(tracer.uncollected(item)))), Verdict::NotDeleted)
    };
    match link {
        Some(link) => (if link.is_held() { Verdict::Held } else { otherwise }, link),
        None => (Verdict::Gone, Link::new(&item.address, Vec::new())),
    }
}
