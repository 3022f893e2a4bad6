//! A write, as webhooks and policies are shown it.

use serde_json::{Value, json};

use super::Attempt;
use crate::{
    Server,
    catalog::{Resource, split_api_version},
    error::Result,
    fields::folded::unfolded,
    kinds::namespace,
    object::Json,
    verbs::Collection,
};

pub(super) struct Review {
    /// An `AdmissionRequest`, without its `uid` and its objects.
    pub(super) request: Value,
    /// Null for a deletion.
    pub(super) object: Value,
    /// Null for a create.
    pub(super) old: Value,
}

impl Review {
    /// `version` is the one that matched, which the objects are converted to.
    pub(super) async fn new(
        server: &Server,
        attempt: &Attempt<'_>,
        version: &Resource,
        object: Option<&Value>,
    ) -> Result<Self> {
        let Attempt { resource, subresource, namespace, name, request: write, .. } = *attempt;
        let shown = async |object: Option<&Value>| match object {
            Some(object) if object["kind"] == version.kind => {
                Collection { server, resource: version, namespace }
                    .convert(unfolded(object), &version.api_version)
                    .await
            }
            other => Ok(other.map(unfolded).unwrap_or_default()),
        };
        let kind = |resource: &Resource| {
            let part = resource.subresource(subresource);
            let (group, version) =
                split_api_version(part.and_then(|part| part.api_version).unwrap_or(&resource.api_version));
            json!({"group": group, "version": version, "kind": part.map_or(&resource.kind, |part| &part.kind)})
        };
        let path = |resource: &Resource| json!({"group": resource.group, "version": resource.version, "resource": resource.plural});
        let mut request = json!({
            "kind": kind(version),
            "resource": path(version),
            "requestKind": kind(resource),
            "requestResource": path(resource),
            "operation": attempt.operation.name(),
            "userInfo": write.user,
            "dryRun": write.dry_run,
            "options": write.options,
        });
        let home = if *resource.collection == *namespace::COLLECTION { name } else { namespace };
        for (field, text) in
            [("name", name), ("namespace", home), ("subResource", subresource), ("requestSubResource", subresource)]
        {
            request.set(field, Some(text).filter(|text| !text.is_empty()));
        }
        Ok(Self { request, object: shown(object).await?, old: shown(attempt.old).await? })
    }
}
