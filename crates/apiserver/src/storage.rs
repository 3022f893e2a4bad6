//! What the store's failures mean to a client, and to the server's own work.

use std::{fmt::Display, time::Duration};

use coracle_store::{CommitError, Committed, Transaction};
use http::StatusCode;

use crate::{
    Server, definitions,
    error::{ApiError, Result},
    stored::Stored,
};

/// How long background work rests after a failure.
pub(crate) const RETRY: Duration = Duration::from_secs(1);

impl Server {
    /// `None` if another write came first, which reads now show.
    pub(crate) async fn commit(&self, transaction: Transaction) -> Result<Option<Committed<Stored>>> {
        match self.store.commit(transaction).await {
            Ok(committed) => Ok(Some(committed)),
            Err(CommitError::Conflict) => Ok(None),
            Err(cause) => Err(failed_write(&cause)),
        }
    }

    /// Waits until reads, and the resources that are served, show every write that any replica has acknowledged.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        self.store.catch_up().await.map_err(unavailable)?;
        definitions::published(self, self.store.last_change(definitions::COLLECTION)).await;
        Ok(())
    }

    /// Repeats work that may safely be done twice, for as long as a shared store is out of reach.
    pub(crate) async fn persist<F: Future<Output = Result<()>>>(&self, work: impl Fn() -> F) -> Result<()> {
        loop {
            match work().await {
                Err(error) if self.store.is_shared() && is_passing(&error) => tracing::warn!("trying again: {error}"),
                outcome => return outcome,
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

fn is_passing(error: &ApiError) -> bool {
    [StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT].contains(&error.code)
}

/// The cause may name files and hosts, so it goes only to the log. There is no time to retry after: the store has
/// waited already, and clients would repeat that ten times before their users saw the failure.
pub(crate) fn unavailable(cause: impl Display) -> ApiError {
    tracing::debug!("{cause}");
    let message = "the store cannot be reached, or has no quorum; try again shortly";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", message)
}

fn failed_write(error: &CommitError) -> ApiError {
    match error {
        CommitError::Unavailable(_) => unavailable(error),
        CommitError::TooLarge(cause) => ApiError::too_large(cause),
        CommitError::Full(_) => {
            tracing::error!("{error}");
            let message = "the store is full, and the write was not made; free disk space, or raise etcd's quota";
            ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "InsufficientStorage", message)
        }
        // With a time to retry after, clients would send it again by themselves, and might conflict with their own write.
        CommitError::Unknown(_) => {
            tracing::warn!("{error}");
            ApiError::timeout("the store did not confirm the write, which may or may not have been made")
        }
        _ => {
            tracing::error!("{error}");
            ApiError::internal("the store cannot be written")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Json;

    #[test]
    fn failures_differ_and_none_invites_a_blind_retry_or_shows_a_path() {
        let cause = || "/srv/data".to_owned();
        for (error, code, reason) in [
            (CommitError::Unavailable(cause()), 503, "ServiceUnavailable"),
            (CommitError::Unknown(cause()), 504, "Timeout"),
            (CommitError::Full(cause()), 507, "InsufficientStorage"),
            (CommitError::Backend(cause()), 500, "InternalError"),
        ] {
            let status = failed_write(&error).status().clone();
            assert_eq!((status["code"].int(), status["reason"].text()), (code, reason));
            assert!(status.at("details.retryAfterSeconds").is_null(), "{status}");
            assert!(!status.to_string().contains("/srv"), "{status}");
        }
    }
}
