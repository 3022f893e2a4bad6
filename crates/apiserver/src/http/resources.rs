//! The paths of objects and their collections.

use std::sync::Arc;

use coracle_schema::names;
use coracle_transport::Body;
use futures_util::stream;
use http::{Response, StatusCode};
use serde_json::json;

use super::{
    Call,
    media::{self, Format},
    options,
    render::{CHUNK_BYTES, Renderer},
    reply, reply_value,
    route::{Target, Verb},
    unclaimed,
};
use crate::{
    catalog::Resource,
    error::{self, ApiError, Result},
    kinds::Part,
    object::Json,
    stored::Stored,
    verbs::{Collection, DeleteOptions, Deleted, Edit, Events, Expected, WriteOptions},
};

/// Marks the response of a watch, whose body cannot be read to its end.
#[derive(Clone)]
pub(super) struct Endless;

pub(super) async fn serve(call: &Call<'_>, target: &Target, warnings: &mut Vec<String>) -> Result<Response<Body>> {
    let catalog = call.server.catalog();
    let Some(resource) = catalog.resource(&target.group, &target.version, &target.plural) else {
        return unclaimed(&target.group);
    };
    let part = resolve(resource, target)?;
    warnings.extend(resource.deprecation.clone());
    let renderer = Renderer::negotiate(resource, target.verb, call.headers, call.query)?;
    let collection = Collection { server: call.server, resource, namespace: &target.namespace };
    Exchange { call, target, resource, collection, part, renderer }.run(warnings).await
}

/// Checks that the resource has this path, and this verb on it.
fn resolve(resource: &Resource, target: &Target) -> Result<Part> {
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
    match part {
        None => Err(ApiError::not_implemented(format_args!("{resource}/{}", target.subresource))),
        // Reviews and bindings are questions and actions, which nothing stores.
        Some(_) if !resource.verbs.contains(&"get") => Err(ApiError::not_implemented(resource)),
        Some(part) => Ok(part),
    }
}

struct Exchange<'a> {
    call: &'a Call<'a>,
    target: &'a Target,
    resource: &'a Arc<Resource>,
    collection: Collection<'a>,
    part: Part,
    renderer: Renderer,
}

impl Exchange<'_> {
    async fn run(self, warnings: &mut Vec<String>) -> Result<Response<Body>> {
        let (Call { query, headers, body, .. }, Target { verb, namespace, name, .. }) = (self.call, self.target);
        let selection = || options::selection(query, self.resource, namespace, name);
        match verb {
            Verb::Get => {
                let stored = self.collection.get(name, options::get(query)?)?;
                self.object(StatusCode::OK, &stored)
            }
            Verb::List => {
                let page = self.collection.list(&selection()?, &options::list(query)?)?;
                Ok(reply(StatusCode::OK, self.renderer.format.media_type(), self.renderer.list(page)?))
            }
            Verb::Watch => {
                let events = Events::new(self.call.server, self.resource, selection()?, &options::watch(query)?);
                Ok(event_stream(events, self.renderer))
            }
            Verb::Create => {
                let options = options::write(query, *verb)?;
                let object = self.submitted(&options, warnings)?;
                let stored = self.collection.create(object, options.dry_run, warnings).await?;
                self.object(StatusCode::CREATED, &stored)
            }
            Verb::Update | Verb::Patch => {
                let message = self.resource.message.and(Expected::of(self.resource, self.part).message);
                let patch_type = (*verb == Verb::Patch).then(|| media::patch_type(headers, message)).transpose()?;
                let options = options::write(query, *verb)?;
                let edit = match patch_type {
                    Some(patch_type) => Edit::patch(patch_type, body, options.validation)?,
                    None => Edit::Replace(self.submitted(&options, warnings)?),
                };
                let updated = self.collection.update(name, self.part, &edit, options.dry_run, warnings).await?;
                self.object(if updated.created { StatusCode::CREATED } else { StatusCode::OK }, &updated.stored)
            }
            Verb::Delete => {
                let options = self.delete_options(warnings)?;
                let deleted = self.collection.delete(name, &options).await?;
                self.deleted(&deleted, &options)
            }
            Verb::DeleteCollection => {
                let options = self.delete_options(warnings)?;
                let page = self.collection.list(&selection()?, &options::list(query)?)?;
                self.collection.delete_all(&page.items, &options).await?;
                Ok(reply(StatusCode::OK, self.renderer.format.media_type(), self.renderer.list(page)?))
            }
            Verb::Other => Err(ApiError::method_not_allowed()),
        }
    }

    fn submitted(&self, options: &WriteOptions, warnings: &mut Vec<String>) -> Result<serde_json::Value> {
        let expected = Expected::of(self.resource, self.part);
        let formats = if expected.message.is_some() { Format::ALL } else { Format::TEXT };
        let document = Format::of_body(self.call.headers, formats)?.decode(&self.call.body, expected.message);
        expected.submitted(document, options.validation, warnings)
    }

    fn delete_options(&self, warnings: &mut Vec<String>) -> Result<DeleteOptions> {
        let Call { query, headers, body, .. } = self.call;
        let body = (!body.is_empty()).then(|| Format::of_body(headers, Format::ALL).map(|format| (format, &body[..])));
        let options = options::delete(query, body.transpose()?)?;
        warnings.extend(self.resource.rules.deletion_warning(&options.wishes).map(String::from));
        Ok(options)
    }

    fn object(mut self, code: StatusCode, stored: &Stored) -> Result<Response<Body>> {
        if self.part == Part::Scale {
            let scale = self.resource.rules.scale().view(&self.resource.read(stored)?);
            return Ok(reply(code, self.renderer.format.media_type(), self.renderer.scale(scale)?));
        }
        Ok(reply(code, self.renderer.format.media_type(), self.renderer.object(stored)?))
    }

    fn deleted(self, deleted: &Deleted, options: &DeleteOptions) -> Result<Response<Body>> {
        match deleted {
            Deleted::Pending(stored) if options.wishes.legacy_cascade => self.object(StatusCode::ACCEPTED, stored),
            Deleted::Pending(stored) => self.object(StatusCode::OK, stored),
            Deleted::Removed(stored) if self.resource.traits.delete_returns_object => {
                self.object(StatusCode::OK, stored)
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

/// A watch that cannot start says so in an event, too.
fn event_stream(events: Result<Events>, renderer: Renderer) -> Response<Body> {
    let content_type = match renderer.format {
        Format::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
        other => other.media_type(),
    };
    let chunks = match events {
        Ok(events) => event_chunks(events, renderer),
        Err(error) => {
            let mut chunk = Vec::new();
            renderer.write_error(&mut chunk, &error);
            chunk.into()
        }
    };
    let mut response = reply(StatusCode::OK, content_type, chunks);
    response.extensions_mut().insert(Endless);
    response
}

/// Events are written only as the client reads them, so a slow client holds no memory and delays no writer.
fn event_chunks(events: Events, renderer: Renderer) -> Body {
    Body::from_stream(stream::unfold(Some((events, renderer)), |watch| async {
        let (mut events, mut renderer) = watch?;
        let (mut chunk, mut next) = (Vec::new(), events.next().await?);
        loop {
            if let Err(error) = next.and_then(|event| renderer.write_event(&mut chunk, &event)) {
                renderer.write_error(&mut chunk, &error);
                return Some((Ok(chunk.into()), None));
            }
            match (chunk.len() < CHUNK_BYTES).then(|| events.ready()).flatten() {
                Some(event) => next = Ok(event),
                None => return Some((Ok(chunk.into()), Some((events, renderer)))),
            }
        }
    }))
}
