//! `serviceaccounts/token`.

use coracle_schema::time;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    identity_reviews::GROUP,
    service_accounts::{Claims, MAX_SECONDS, Objects, Reference},
    user::account_name,
};
use crate::{
    actions::ActionCall,
    catalog::split_api_version,
    error::{ApiError, Result},
    object::{Json, Object},
    validation::Problems,
    verbs::Collection,
};

const KIND: &str = "TokenRequest";
const DEFAULT_SECONDS: i64 = 3600;
/// What the volume of a Pod asks for by default. Such a token is good for a year, since some programs read it only once.
const PROJECTED_SECONDS: i64 = 3607;
const YEAR_SECONDS: i64 = 365 * 24 * 3600;

pub(super) fn issue(call: ActionCall<'_>, mut request: Value) -> Result<Value> {
    let Collection { server, namespace, .. } = call.collection;
    super::place(&call, &mut request)?;
    let mut problems = Problems::default();
    if !["", call.name].contains(&request.name()) {
        problems.invalid("metadata.name", &request.meta()["name"], "must match the service account name if specified");
        return Err(ApiError::invalid(GROUP, KIND, call.name, &problems));
    }
    let account = reference(&call.collection.get(call.name, 0)?.metadata());
    if let Some(uid) = request.meta()["uid"].as_str().filter(|uid| *uid != account.uid) {
        let cause = format_args!(
            "the UID in the token request ({uid}) does not match the UID of the service account ({})",
            account.uid
        );
        return Err(ApiError::conflict(GROUP, KIND, call.name, cause));
    }

    let (options, spec) = (&server.options.authentication, request.child("spec"));
    spec.set_default("expirationSeconds", DEFAULT_SECONDS);
    if spec["audiences"].items().is_empty() {
        spec.set("audiences", options.own_audiences());
    }
    problems.of_part("spec.expirationSeconds", &spec["expirationSeconds"], |seconds| {
        seconds.within(600..=i64::MAX, "may not specify a duration less than 10 minutes");
        seconds.within(i64::MIN..=MAX_SECONDS, "may not specify a duration larger than 2^32 seconds");
    });
    if !problems.is_empty() {
        return Err(ApiError::invalid(GROUP, KIND, "", &problems));
    }
    let audiences: Vec<String> = spec["audiences"].items().iter().map(|audience| audience.text().into()).collect();
    let (now, seconds) = (server.now(), spec["expirationSeconds"].int());
    let (issued, expires) = (now.as_second(), now.as_second() + seconds);

    let mut objects = Objects { namespace: namespace.into(), account, ..Objects::default() };
    if !spec["boundObjectRef"].is_null() {
        bind(call.collection, &spec["boundObjectRef"], &mut objects)?;
    }
    let is_for_server = audiences.iter().all(|audience| options.own_audiences().contains(audience));
    objects.stale = (objects.pod.is_some() && seconds == PROJECTED_SECONDS && is_for_server).then_some(expires);
    let claims = Claims {
        audiences,
        expires: if objects.stale.is_some() { issued + YEAR_SECONDS } else { expires },
        issued,
        issuer: options.issuer.clone(),
        id: uuid::Uuid::new_v4().to_string(),
        objects,
        starts: issued,
        subject: account_name(namespace, call.name),
    };
    let expires = time::format(Timestamp::from_second(expires).map_err(ApiError::internal)?);
    request.set("status", json!({"token": claims.sign(server)?, "expirationTimestamp": expires}));
    request.meta_mut().set("name", call.name);
    request.meta_mut().set("creationTimestamp", time::format(now));
    Ok(request)
}

fn reference(metadata: &Value) -> Reference {
    Reference { name: metadata["name"].text().into(), uid: metadata["uid"].text().into() }
}

fn bind(accounts: Collection<'_>, wanted: &Value, objects: &mut Objects) -> Result<()> {
    let catalog = accounts.server.catalog();
    let find = |plural: &str, name: &str| {
        let resource = catalog.resource("", "v1", plural).ok_or_else(ApiError::no_such_path)?;
        Collection { resource, ..accounts }.get(name, 0)
    };
    let [api_version, kind, name, uid] = ["apiVersion", "kind", "name", "uid"].map(|field| wanted[field].text());
    let bound = match (split_api_version(api_version), kind) {
        (("", _), "Pod") => {
            let pod = find("pods", name)?.value();
            if pod.at("spec.serviceAccountName").text() != objects.account.name {
                return Err(ApiError::bad_request(format_args!(
                    "cannot bind token for serviceaccount {:?} to pod running with different serviceaccount name.",
                    objects.account.name
                )));
            }
            objects.node = pod.at("spec.nodeName").as_str().map(|name| match find("nodes", name) {
                Ok(node) => reference(&node.metadata()),
                Err(_) => Reference { name: name.into(), uid: String::new() },
            });
            objects.pod.insert(reference(pod.meta()))
        }
        (("", _), "Secret") => objects.secret.insert(reference(&find("secrets", name)?.metadata())),
        (("", _), "Node") => objects.node.insert(reference(&find("nodes", name)?.metadata())),
        ((group, version), _) => {
            let refusal = format_args!("cannot bind token to object of type {group}/{version}, Kind={kind}");
            return Err(ApiError::bad_request(refusal));
        }
    };
    if !uid.is_empty() && uid != bound.uid {
        let cause = format_args!(
            "the UID in the bound object reference ({uid}) does not match the UID in record. \
             The object might have been deleted and then recreated"
        );
        return Err(ApiError::conflict("", kind, name, cause));
    }
    Ok(())
}
