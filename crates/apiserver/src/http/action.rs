//! The paths of [`actions`](crate::actions).

use coracle_transport::Body;
use http::{Response, StatusCode};

use super::{
    Call,
    media::{self, Format},
    options,
    response::reply_value,
    route::Target,
};
use crate::{
    actions::{Action, ActionCall},
    admission::{self, Attempt, Operation},
    error::Result,
    fields::folded,
    verbs::{Collection, Expected},
};

pub(super) async fn serve(
    call: &Call<'_>,
    target: &Target,
    collection: Collection<'_>,
    action: Action,
    warnings: &mut Vec<String>,
) -> Result<Response<Body>> {
    let Collection { server, resource, namespace } = collection;
    let wanted = media::wanted(call.headers).into_iter().find(|wanted| wanted.kind.is_empty());
    let format = wanted.ok_or_else(|| media::not_acceptable(Format::ALL))?.format;
    let (request, validation) = options::write(call, target.verb)?;
    let (name, subresource) = (&*target.name, &*target.subresource);
    let expected = Expected::of_action(resource, subresource);
    let mut document = Format::of_body(call.headers, Format::ALL)?.decode(&call.body, expected.message);
    // Clients still send this version of an eviction, which has the same fields.
    if let Some(old) = document.as_mut().ok().filter(|document| document.value["apiVersion"] == "policy/v1beta1") {
        old.value["apiVersion"] = "policy/v1".into();
    }
    let mut object = expected.submitted(document, validation, warnings)?;
    if subresource.is_empty() {
        object = collection.wanted_new(object, &request).await?;
        folded::unfold(&mut object);
    }
    let attempt =
        Attempt { operation: Operation::Create, resource, namespace, name, subresource, old: None, request: &request };
    let transaction = admission::open(server, &attempt)?;
    admission::mutate(server, &attempt, &mut object, warnings).await?;
    drop(admission::validate(server, &attempt, Some(&object), transaction, warnings).await?);
    let reply = action(ActionCall { collection, name, request: &request }, object).await?;
    Ok(reply_value(StatusCode::CREATED, format, &reply))
}
