//! On a shared store, keeps a replica from serving as current what another has since changed.

use http::HeaderMap;

use super::{
    query::Query,
    route::{Route, Target, Verb},
};
use crate::{Caller, Server, auth, definitions, error::Result};

/// They describe this process, and must answer above all when the store does not.
const OWN_PATHS: [&str; 5] = ["healthz", "livez", "readyz", "version", "metrics"];

/// It comes before authentication and authorization, which read the store too.
pub(super) async fn establish(
    server: &Server,
    caller: &Caller,
    headers: &HeaderMap,
    route: &Route,
    query: &Query,
) -> Result<()> {
    let needs_nothing = match route {
        Route::Document { path, .. } => path.split('/').nth(1).is_some_and(|first| OWN_PATHS.contains(&first)),
        // Old data may do, but not a refusal for want of a role or a definition that another replica just wrote.
        Route::Resource(target) => {
            accepts_what_is_here(server, target, query)
                && is_served(server, target)
                && auth::would_permit(server, caller, headers, target)
        }
    };
    if needs_nothing {
        return Ok(());
    }
    // Without a quorum the wait lasts seconds, and no other limit has counted this request yet.
    let is_long_wait = !caller.is_in_process() && server.store.health().is_err();
    let queue = || server.limits.place_in_queue(auth::authenticate(server, caller, headers).ok().as_deref(), route);
    let _place = is_long_wait.then(queue).transpose()?;
    server.catch_up().await
}

/// Whether it is a read at any resourceVersion, or at one that this replica has reached.
fn accepts_what_is_here(server: &Server, target: &Target, query: &Query) -> bool {
    matches!(target.verb, Verb::Get | Verb::List | Verb::Watch)
        && query.text("continue").is_empty()
        && query.revision().is_ok_and(|asked| asked.is_some_and(|asked| asked <= server.store.revision()))
}

/// A custom resource counts only if the catalog shows the definitions that are stored.
fn is_served(server: &Server, target: &Target) -> bool {
    let is_published = || *server.published.borrow() >= server.store.last_change(definitions::COLLECTION);
    let catalog = server.catalog();
    let resource = catalog.resource(&target.group, &target.version, &target.plural);
    resource.is_some_and(|resource| resource.custom.is_none() || is_published())
}
