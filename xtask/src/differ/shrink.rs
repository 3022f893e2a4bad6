//! Cutting a case down to what its difference needs.

use anyhow::{Context, Result};

use super::{
    kinds::Kind,
    pair::{Answers, Case, Pair},
    places::{children, remove},
};

const KEPT: [&str; 3] = ["/apiVersion", "/kind", "/metadata/name"];

/// Removes each part, largest first, without which the difference stays and the reference finds nothing new wrong.
pub async fn shrink(pair: &Pair<'_>, kind: &Kind, mut case: Case, group: &str) -> Result<(Case, Answers)> {
    let mut answers = pair.ask(kind, &case).await?.context("the reference dropped a request that it once answered")?;
    // A stack, so that later items of a list go first and the pointers to earlier ones hold.
    let mut pending: Vec<_> = children("", &case.object).into_iter().map(|(pointer, _)| pointer).collect();
    while let Some(pointer) = pending.pop() {
        if !KEPT.iter().any(|kept| kept.starts_with(&pointer)) {
            let mut smaller = case.clone();
            remove(&mut smaller.object, &pointer);
            if let Some(new) = pair.ask(kind, &smaller).await?
                && new.differences.iter().any(|difference| difference.group == group)
                && new.reference.is_accepted() == answers.reference.is_accepted()
                && new.reference.causes().len() <= answers.reference.causes().len()
            {
                (case, answers) = (smaller, new);
                continue;
            }
        }
        let parts = case.object.pointer(&pointer).map(|value| children(&pointer, value)).unwrap_or_default();
        pending.extend(parts.into_iter().map(|(pointer, _)| pointer));
    }
    Ok((case, answers))
}
