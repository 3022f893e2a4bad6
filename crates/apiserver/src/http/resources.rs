//! The paths of objects and their collections.

use std::sync::Arc;

use coracle_schema::names;
use coracle_transport::Body;
use http::{Response, StatusCode, header::CONTENT_TYPE};
use serde_json::json;

use super::{
    Call, action,
    media::Format,
    options,
    render::{Renderer, event_stream},
    response::{reply, reply_value, unclaimed},
    route::{Route, Target, Verb},
};
use crate::{
    actions,
    auth::{self, Access},
    catalog::Resource,
    definitions,
    error::{self, ApiError, Result},
    kinds::Part,
    object::Json,
    stored::Stored,
    verbs::{Collection, DeleteOptions, Deleted, Edit, Events, Expected, FieldValidation, PatchType, Request},
};

pub(super) async fn serve(call: &Call<'_>, target: &Target, warnings: &mut Vec<String>) -> Result<Response<Body>> {
    let catalog = call.server.catalog();
    let Some(resource) = catalog.resource(&target.group, &target.version, &target.plural) else {
        return unclaimed(&target.group);
    };
    let part = resolve(resource, target)?;
    warnings.extend(resource.deprecation.clone());
    let collection = Collection { server: call.server, resource, namespace: &target.namespace };
    let Some(part) = part else {
        let path = [resource.to_string(), target.subresource.clone()].join("/");
        let action = actions::find(&target.group, &target.plural, &target.subresource);
        let action = action.ok_or_else(|| ApiError::not_implemented(path.trim_end_matches('/')))?;
        return action::serve(call, target, collection, action, warnings).await;
    };
    let renderer = Renderer::negotiate(call, resource, target.verb)?;
    Exchange { call, target, resource, collection, part, renderer }.run(warnings).await
}

/// The name that a create gives its object, or the prefix from which one is to be made.
pub(super) fn name_in_body(call: &Call<'_>, route: &Route) -> Option<String> {
    let Route::Resource(target @ Target { verb: Verb::Create, .. }) = route else { return None };
    let catalog = call.server.catalog();
    let resource =
        catalog.resource(&target.group, &target.version, &target.plural).filter(|_| target.name.is_empty())?;
    let body = Format::of_body(call.headers, Format::ALL).ok()?.decode(&call.body, resource.message).ok()?.value;
    ["metadata.name", "metadata.generateName"]
        .into_iter()
        .map(|at| body.at(at).text())
        .find(|name| !name.is_empty())
        .map(String::from)
}

/// Checks that the resource has this path, and this verb on it. `None` is a path that stores nothing.
fn resolve(resource: &Resource, target: &Target) -> Result<Option<Part>> {
    let across_namespaces = resource.namespaced && target.namespace.is_empty();
    if across_namespaces && !target.name.is_empty() || !resource.namespaced && !target.namespace.is_empty() {
        return Err(ApiError::no_such_path());
    }
    let (verbs, part) = match target.subresource.split('/').next().unwrap_or_default() {
        "" if target.verb == Verb::Create && !target.name.is_empty() => return Err(ApiError::method_not_allowed()),
        "" => (&resource.verbs, Some(Part::Main)),
        // Only a proxy has paths below it.
        name if name != target.subresource && name != "proxy" => return Err(ApiError::no_such_path()),
        name => match resource.subresource(name) {
            Some(subresource) => (&subresource.verbs, Part::named(name)),
            None if resource.message.is_none() => return Err(ApiError::not_found(resource, &target.name)),
            None => return Err(ApiError::no_such_path()),
        },
    };
    if !verbs.contains(&target.verb.name()) || across_namespaces && !matches!(target.verb, Verb::List | Verb::Watch) {
        return Err(ApiError::method_not_allowed());
    }
    for (what, text) in [("Namespace", &target.namespace), ("Name", &target.name)] {
        if let Some(complaint) = names::path_segment(text).first() {
            return Err(ApiError::bad_request(format_args!("{what} parameter invalid: {text:?}: {complaint}")));
        }
    }
    Ok(part.filter(|_| resource.verbs.contains(&"get")))
}

struct Exchange<'a> {
    call: &'a Call<'a>,
    target: &'a Target,
    resource: &'a Arc<Resource>,
    collection: Collection<'a>,
    part: Part,
    renderer: Renderer,
}

impl<'a> Exchange<'a> {
    async fn run(self, warnings: &mut Vec<String>) -> Result<Response<Body>> {
        let (Call { query, .. }, Target { verb, namespace, name, .. }) = (self.call, self.target);
        let selection = || options::selection(query, self.resource, namespace, name);
        let shows_content = self.renderer.shows_content();
        match verb {
            Verb::Get => {
                let stored = self.collection.get(name, options::get(query)?)?;
                self.object(StatusCode::OK, stored).await
            }
            Verb::List => {
                let page = self.collection.list_to_show(&selection()?, &options::list(query)?, shows_content).await?;
                Ok(reply(StatusCode::OK, self.renderer.format.media_type(), self.renderer.list(page)?))
            }
            Verb::Watch => {
                let (server, selection, options) = (self.call.server, selection()?, options::watch(query)?);
                if options.revision > 0 && !options.initial_events {
                    server.store.extend_history(&self.resource.collection, options.revision).await;
                }
                let events = Events::new(server, self.resource, selection, &options, shows_content);
                Ok(event_stream(events, self.renderer))
            }
            Verb::Create => {
                let (request, validation) = options::write(self.call, *verb)?;
                let object = self.submitted(validation, warnings)?;
                let stored = self.collection.create(object, &request, warnings).await?;
                self.resource.vouch_for(&stored);
                self.object(StatusCode::CREATED, stored).await
            }
            Verb::Update | Verb::Patch => {
                let (request, edit) = if *verb == Verb::Patch {
                    options::patch(self.call, self.resource, self.part)?
                } else {
                    let (request, validation) = options::write(self.call, *verb)?;
                    (request, Edit::Replace(self.submitted(validation, warnings)?))
                };
                let stand_in = self.stand_in().filter(|_| !shows_content);
                let collection =
                    Collection { resource: stand_in.as_deref().unwrap_or(self.resource), ..self.collection };
                let updated = collection.update(name, self.part, &edit, &request, warnings).await?;
                self.resource.vouch_for(&updated.stored);
                self.object(if updated.created { StatusCode::CREATED } else { StatusCode::OK }, updated.stored).await
            }
            Verb::Delete => {
                let (request, options) = self.delete_options(warnings)?;
                let deleted = self.collection.delete(name, &options, &request, warnings).await?;
                self.deleted(deleted, &options).await
            }
            Verb::DeleteCollection => {
                let (request, options) = self.delete_options(warnings)?;
                let page = self.collection.list_to_show(&selection()?, &options::list(query)?, shows_content).await?;
                self.collection.delete_all(&page.items, &options, &request, warnings).await?;
                Ok(reply(StatusCode::OK, self.renderer.format.media_type(), self.renderer.list(page)?))
            }
            Verb::Other => Err(ApiError::method_not_allowed()),
        }
    }

    fn submitted(&self, validation: FieldValidation, warnings: &mut Vec<String>) -> Result<serde_json::Value> {
        let expected = Expected::of(self.resource, self.part);
        let formats = if expected.message.is_some() { Format::ALL } else { Format::TEXT };
        let document = Format::of_body(self.call.headers, formats)?.decode(&self.call.body, expected.message);
        expected.submitted(document, validation, warnings)
    }

    fn delete_options(&self, warnings: &mut Vec<String>) -> Result<(Request<'a>, DeleteOptions)> {
        let Call { headers, body, .. } = self.call;
        let body = (!body.is_empty()).then(|| Format::of_body(headers, Format::ALL).map(|format| (format, &body[..])));
        let (request, options) = options::delete(self.call, body.transpose()?)?;
        warnings.extend(self.resource.rules.deletion_warning(&options.wishes).map(String::from));
        Ok((request, options))
    }

    /// For a patch of nothing but finalizers and owners, a resource that needs no conversion webhook.
    ///
    /// The garbage collector sends these, and a dead webhook must not keep an owner of another kind from going.
    fn stand_in(&self) -> Option<Box<Resource>> {
        let (Call { server, user, headers, body, .. }, resource) = (self.call, self.resource);
        let is_merge_patch = || headers.get(CONTENT_TYPE).is_some_and(|given| given == PatchType::Merge.media_type());
        if !(resource.has_conversion_webhook() && self.part == Part::Main && is_merge_patch()) {
            return None;
        }
        let patch: serde_json::Value = serde_json::from_slice(body).ok()?;
        let is_bookkeeping =
            |field: &str| matches!(field, "finalizers" | "ownerReferences" | "resourceVersion" | "uid");
        if patch.entries().any(|(key, part)| key != "metadata" || !part.entries().all(|(key, _)| is_bookkeeping(key))) {
            return None;
        }
        let stand_in = definitions::as_stored(resource, &*self.collection.get(&self.target.name, 0).ok()?)?;
        // Admission may not watch a version that is not served, so that is only for those who could serve it.
        let (catalog, name) = (server.catalog(), &*resource.collection);
        let Resource { group, plural, .. } = &**catalog.definitions();
        let is_open = catalog.resource(&resource.group, &stand_in.version, &resource.plural).is_some()
            || auth::allows(
                server,
                user,
                &Access { verb: "update", group, resource: plural, name, ..Access::default() },
            );
        is_open.then(|| Box::new(stand_in))
    }

    async fn object(mut self, code: StatusCode, mut stored: Arc<Stored>) -> Result<Response<Body>> {
        if self.renderer.shows_content() || self.part == Part::Scale {
            self.collection.prepare_to_show([&mut stored]).await?;
        }
        if self.part == Part::Scale {
            let (paths, object) = (self.resource.rules.scale(), self.resource.read(&stored)?);
            if self.resource.custom.is_some() && self.target.verb == Verb::Get && object.at(&paths.wanted).is_null() {
                return Err(ApiError::internal(format_args!(
                    "the spec replicas field \".{}\" does not exist",
                    paths.wanted
                )));
            }
            return Ok(reply(code, self.renderer.format.media_type(), self.renderer.scale(paths.view(&object))?));
        }
        Ok(reply(code, self.renderer.format.media_type(), self.renderer.object(&stored)?))
    }

    async fn deleted(self, deleted: Deleted, options: &DeleteOptions) -> Result<Response<Body>> {
        match deleted {
            Deleted::Pending(stored) if options.wishes.legacy_cascade => {
                self.object(StatusCode::ACCEPTED, stored).await
            }
            Deleted::Pending(stored) => self.object(StatusCode::OK, stored).await,
            Deleted::Removed(stored) if self.resource.traits.delete_returns_object => {
                self.object(StatusCode::OK, stored).await
            }
            Deleted::Removed(stored) => {
                let mut details = error::details(&self.resource.group, &self.resource.plural, &self.target.name);
                details.copy_from(&stored.metadata(), "uid");
                let status = json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success", "details": details});
                Ok(reply_value(StatusCode::OK, self.renderer.format, &status))
            }
        }
    }
}
