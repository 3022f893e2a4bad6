//! A tree for scripts: a flat list, so that no depth or cycle troubles a parser. Fields may be added, never changed.

use serde::Serialize;

use super::{Tree, graph::Node};
use crate::inspect::{Gap, text};

#[derive(Serialize)]
struct Document<'a> {
    complete: bool,
    unread: &'a [Gap],
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<&'a serde_json::Value>,
    objects: Vec<Object<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
    terminating: bool,
    finalizers: &'a [Box<str>],
    owners: Vec<Owner<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Owner<'a> {
    api_version: &'a str,
    kind: &'a str,
    name: &'a str,
    uid: &'a str,
    controller: bool,
    block_owner_deletion: bool,
    status: &'a str,
}

pub(super) fn render(Tree { graph, gaps, forecast, .. }: &Tree) -> String {
    text::json(&Document {
        complete: gaps.is_empty(),
        unread: gaps,
        target: graph.target.and_then(|place| graph.nodes[place].item.as_ref()).map(|item| &**item.uid()),
        forecast: forecast.as_ref(),
        objects: graph.nodes.iter().filter_map(object).collect(),
    })
}

fn object(node: &Node) -> Option<Object<'_>> {
    let item = node.item.as_ref()?;
    let owners = item.owners.iter().zip(&node.owners).map(|(reference, owner)| Owner {
        api_version: &reference.api_version,
        kind: &reference.kind,
        name: &reference.name,
        uid: &reference.uid,
        controller: reference.controller == Some(true),
        block_owner_deletion: reference.blocks(),
        status: owner.flaw.map_or("found", |flaw| flaw.code),
    });
    Some(Object {
        api_version: &item.address.resource.api_version,
        kind: &item.address.resource.kind,
        namespace: &node.namespace,
        name: &node.name,
        uid: item.uid(),
        terminating: item.marked,
        finalizers: &item.finalizers,
        owners: owners.collect(),
        outcome: node.outcome.as_ref().map(|outcome| outcome.code),
    })
}
