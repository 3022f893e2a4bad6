//! The reviews that tell who someone is.

use coracle_schema::time;
use serde_json::{Value, json};

use super::authentication::{Holder, holder};
use crate::{
    actions::ActionCall,
    error::{ApiError, Result},
    metadata,
    object::Json,
};

pub(super) const GROUP: &str = "authentication.k8s.io";

pub(super) fn token(call: ActionCall<'_>, mut review: Value) -> Result<Value> {
    let (server, token) = (call.collection.server, review.at("spec.token").text());
    if token.is_empty() {
        return Err(ApiError::bad_request("token is required for TokenReview in authentication"));
    }
    let asked: Vec<String> =
        review.at("spec.audiences").items().iter().map(|audience| audience.text().into()).collect();
    let wanted = if asked.is_empty() { server.options.authentication.own_audiences() } else { &asked };
    let holder = holder(server, token.as_bytes(), wanted);
    metadata::wipe(&mut review);
    let status = review.child("status");
    status.set("authenticated", holder.is_ok().then_some(true));
    match holder {
        Ok(Holder { user, audiences }) => {
            status.set("user", json!(user));
            status.set("audiences", json!(audiences));
        }
        Err(error) => status.set("error", error),
    }
    Ok(review)
}

pub(super) fn own(call: ActionCall<'_>, mut review: Value) -> Result<Value> {
    review.set("metadata", json!({"creationTimestamp": time::format(call.collection.server.now())}));
    review.set("status", json!({"userInfo": call.request.user}));
    Ok(review)
}
