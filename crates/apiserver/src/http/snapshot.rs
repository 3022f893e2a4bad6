//! The route that serves the whole store.

use coracle_transport::Body;
use http::{Method, Response, StatusCode};

use super::{Call, response::reply};
use crate::{
    auth::{self, Access},
    error::{ApiError, Result},
    snapshot::{self, MEDIA_TYPE},
};

pub(super) async fn serve(call: &Call<'_>, method: &Method) -> Result<Response<Body>> {
    // It holds every Secret, so a role that may read every URL must not be enough.
    if !auth::allows(call.server, call.user, &Access { verb: "*", group: "*", resource: "*", ..Access::default() }) {
        return Err(ApiError::forbidden("", "", "", "a snapshot of the store is for cluster administrators"));
    } else if method != Method::GET {
        return Err(ApiError::method_not_allowed());
    }
    Ok(reply(StatusCode::OK, MEDIA_TYPE, snapshot::export(call.server).await?))
}
