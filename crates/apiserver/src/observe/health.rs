//! The named checks of `/livez`, `/readyz` and `/healthz`.

use coracle_schema::text::printable;
use http::StatusCode;

use crate::Server;

pub(crate) struct Check {
    name: &'static str,
    run: fn(&Server) -> Result<(), String>,
}

/// That a request was accepted, authorized and answered is the check.
const PING: Check = Check { name: "ping", run: |_| Ok(()) };
/// Tools ask for this name, whatever the store is.
const STORE: Check = Check { name: "etcd", run: |server| server.store.health() };
const SHUTDOWN: Check = Check {
    name: "shutdown",
    run: |server| if server.stopping.is_cancelled() { Err("process is shutting down".into()) } else { Ok(()) },
};

/// A restart cures neither a lost quorum nor a full disk, so the store is no part of being alive.
pub(crate) const ENDPOINTS: [(&str, &[Check]); 3] =
    [("healthz", &[PING, STORE]), ("livez", &[PING]), ("readyz", &[PING, STORE, SHUTDOWN])];

fn checks(endpoint: &str) -> &'static [Check] {
    ENDPOINTS.iter().find(|(name, _)| *name == endpoint).map_or(&[], |(_, checks)| checks)
}

pub(crate) fn paths() -> impl Iterator<Item = String> {
    ENDPOINTS
        .iter()
        .flat_map(|(endpoint, checks)| checks.iter().map(move |check| format!("/{endpoint}/{}", check.name)))
}

/// The endpoint, the name and the outcome of every check.
pub(super) fn outcomes(server: &Server) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    let all = ENDPOINTS.iter().flat_map(|(endpoint, checks)| checks.iter().map(move |check| (*endpoint, check)));
    all.map(|(endpoint, check)| (endpoint, check.name, (check.run)(server).is_ok()))
}

/// Anyone may ask for this, so it withholds why a check failed.
pub(crate) fn summary(server: &Server, endpoint: &str, excluded: &[&str], verbose: bool) -> (StatusCode, String) {
    let (mut lines, mut passed) = (String::new(), true);
    for Check { name, run } in checks(endpoint) {
        lines += &if excluded.contains(name) {
            format!("[+]{name} excluded: ok\n")
        } else if run(server).is_ok() {
            format!("[+]{name} ok\n")
        } else {
            passed = false;
            format!("[-]{name} failed: reason withheld\n")
        };
    }
    let unknown = excluded.iter().filter(|name| checks(endpoint).iter().all(|check| check.name != **name));
    let mut unknown: Vec<_> = unknown.map(|name| format!("{name:?}")).collect();
    if !unknown.is_empty() {
        unknown.sort();
        unknown.dedup();
        lines += &format!("warn: some health checks cannot be excluded: no matches for {}\n", unknown.join(","));
    }
    match (passed, verbose) {
        (false, _) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{lines}{endpoint} check failed\n")),
        (true, true) => (StatusCode::OK, format!("{lines}{endpoint} check passed\n")),
        (true, false) => (StatusCode::OK, "ok".into()),
    }
}

/// One check with its reason, or `None` if the endpoint has no such check.
pub(crate) fn single(server: &Server, endpoint: &str, name: &str) -> Option<(StatusCode, String)> {
    let check = checks(endpoint).iter().find(|check| check.name == name)?;
    Some(match (check.run)(server) {
        Ok(()) => (StatusCode::OK, "ok".into()),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, format!("internal server error: {}\n", printable(&cause))),
    })
}
