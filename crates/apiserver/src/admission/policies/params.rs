//! The objects that a binding gives its policy as `params`.

use serde_json::Value;

use crate::{
    Server,
    admission::matching::selects,
    catalog::{Catalog, Resource, split_api_version},
    fields::folded,
    object::Json,
    verbs::Collection,
};

/// The resource that a policy's `paramKind` names, if it has one.
pub(super) fn kind<'a>(catalog: &'a Catalog, named: &Value) -> Result<Option<&'a Resource>, String> {
    if named.is_null() {
        return Ok(None);
    }
    let ((group, version), kind) = (split_api_version(named["apiVersion"].text()), named["kind"].text());
    let found = catalog
        .version(group, version)
        .and_then(|version| version.resources.iter().find(|resource| resource.kind == kind));
    let missing = || format!("failed to find resource referenced by paramKind: '{group}/{version}, Kind={kind}'");
    found.map(|resource| Some(&**resource)).ok_or_else(missing)
}

/// The policy runs once for each. Without a kind or a reference it runs once, with null.
pub(super) async fn collect(
    server: &Server,
    kind: Option<&Resource>,
    reference: &Value,
    request_namespace: &str,
) -> Result<Vec<Value>, String> {
    let Some(resource) = kind.filter(|_| !reference.is_null()) else { return Ok(vec![Value::Null]) };
    let namespace = match (resource.namespaced, reference["namespace"].text()) {
        (true, "") if request_namespace.is_empty() => {
            return Err("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources".into());
        }
        (true, "") => request_namespace,
        (true, named) | (false, named @ "") => named,
        (false, _) => return Err("paramRef.namespace must not be provided for a cluster-scoped `paramKind`".into()),
    };
    let key = resource.key(namespace, reference["name"].text());
    let found: Vec<_> = if reference["name"].text().is_empty() {
        let snapshot = server.store.snapshot(&key.collection);
        let in_namespace = snapshot.range(&key.name).take_while(|(name, _)| name.starts_with(&*key.name));
        let selected = in_namespace.filter(|(_, stored)| selects(&reference["selector"], |label| stored.label(label)));
        selected.map(|(_, stored)| stored.clone()).collect()
    } else {
        server.store.get(&key.collection, &key.name).into_iter().collect()
    };
    if found.is_empty() && reference["parameterNotFoundAction"] == "Deny" {
        return Err("no params found for policy binding with `Deny` parameterNotFoundAction".into());
    }
    let (collection, mut params) = (Collection { server, resource, namespace }, Vec::new());
    for stored in found {
        let shown = async {
            let mut params = collection.restore(&stored).await?;
            folded::unfold(&mut params);
            collection.convert(params, &resource.api_version).await
        };
        params.push(shown.await.map_err(|error| error.to_string())?);
    }
    Ok(params)
}
