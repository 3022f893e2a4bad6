//! Deletes the CertificateSigningRequests that nobody is waiting for any longer.

use coracle_runtime::{Manager, Next};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{come_back_at, condition, request_informer, requests, text, unless_stale};

const KEPT_ANSWERED: SignedDuration = SignedDuration::from_hours(1);
const KEPT_WAITING: SignedDuration = SignedDuration::from_hours(24);

pub(crate) fn register(manager: &mut Manager, name: &str) {
    let informer = request_informer(manager);
    manager.controller_of(name, &informer).reconcile(async |request, context| {
        match end_of(&request) {
            Some(end) if end > Timestamp::now() => return Ok(come_back_at(end)),
            Some(_) => {
                let deletion = context.client().dynamic(&requests()).delete(text(&request, "/metadata/name"));
                unless_stale(deletion.if_resource_version(text(&request, "/metadata/resourceVersion")).await)?;
            }
            None => {}
        }
        Ok(Next::Done)
    });
}

fn end_of(request: &Value) -> Option<Timestamp> {
    let time_of = |name| condition(request, name).map(|condition| text(condition, "/lastUpdateTime"));
    let (since, kept) = match (time_of("Denied").or_else(|| time_of("Failed")), time_of("Approved")) {
        (Some(refused), _) => (refused, KEPT_ANSWERED),
        (None, Some(approved)) if text(request, "/status/certificate").is_empty() => (approved, KEPT_WAITING),
        (None, Some(approved)) => (approved, KEPT_ANSWERED),
        (None, None) => (text(request, "/metadata/creationTimestamp"), KEPT_WAITING),
    };
    since.parse::<Timestamp>().ok()?.checked_add(kept).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_is_kept_for_an_hour_once_answered_and_for_a_day_until_then() {
        let at = |name, hour| json!({"type": name, "lastUpdateTime": format!("2030-01-01T{hour}:00:00Z")});
        for (status, expected) in [
            (json!({}), "2030-01-02T00:00:00Z"),
            (json!({"conditions": [at("Approved", 10)]}), "2030-01-02T10:00:00Z"),
            (json!({"conditions": [at("Approved", 10)], "certificate": "UEVN"}), "2030-01-01T11:00:00Z"),
            (json!({"conditions": [at("Approved", 10), at("Failed", 12)]}), "2030-01-01T13:00:00Z"),
            (json!({"conditions": [at("Denied", 14)]}), "2030-01-01T15:00:00Z"),
        ] {
            let request = json!({"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"}, "status": status});
            assert_eq!(end_of(&request), expected.parse().ok(), "{request}");
        }
    }
}
