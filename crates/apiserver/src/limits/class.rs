//! Which limit a request counts against.

use http::Method;

use crate::{
    http::route::{Route, Target, Verb},
    snapshot,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Read,
    Write,
    Watch,
    /// Reading or renewing one Lease, on which leaders and nodes depend for their lives.
    Lease,
    /// What tells of an overload, or can end one: health, metrics and the test controls.
    Health,
}

impl Class {
    pub(super) fn of(route: &Route) -> Self {
        match route {
            Route::Document { path, .. } if path == snapshot::PATH => Self::Read,
            Route::Document { method, path } => match path.trim_start_matches('/').split('/').next() {
                Some("healthz" | "livez" | "readyz" | "metrics" | "coracle") => Self::Health,
                _ if matches!(*method, Method::GET | Method::HEAD) => Self::Read,
                _ => Self::Write,
            },
            Route::Resource(Target { verb, group, plural, .. }) => match (verb, group.as_str(), plural.as_str()) {
                (Verb::Get | Verb::Update | Verb::Patch, "coordination.k8s.io", "leases") => Self::Lease,
                (Verb::Watch, ..) => Self::Watch,
                (Verb::Get | Verb::List, ..) => Self::Read,
                // Reviews store nothing, and a webhook may ask for one while the write that called it holds a slot.
                (_, "authentication.k8s.io" | "authorization.k8s.io", _) => Self::Read,
                _ => Self::Write,
            },
        }
    }
}
