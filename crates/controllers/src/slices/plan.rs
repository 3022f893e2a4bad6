//! The writes that turn the slices that exist into those that are wanted.
//!
//! Every proxy in a cluster is sent each slice that changes, so few writes matter more than full slices: an endpoint
//! never moves to even them out.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    objects::{Endpoint, Labels, Service, Slice},
    wanted::{Endpoints, Shape, Wanted},
};

pub(super) const CAPACITY: usize = 100;

#[derive(Debug)]
pub(super) struct Contents {
    pub shape: Shape,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Debug)]
pub(super) enum Write<'a> {
    Create(Contents),
    Update(&'a Slice, Contents),
    Delete(&'a Slice),
}

/// `existing` are the slices that are labelled as this controller's, for this Service. Deletions come last.
pub(super) fn plan<'a>(service: &Service, wanted: &Wanted, existing: &'a [Arc<Slice>]) -> Vec<Write<'a>> {
    let is_owned =
        |slice: &&Slice| slice.metadata.owner_references.iter().any(|owner| owner.uid == service.metadata.uid);
    let living = existing.iter().map(|slice| &**slice).filter(|slice| slice.metadata.deletion_timestamp.is_none());
    let (mut spare, unowned): (Vec<_>, Vec<_>) = living.partition(is_owned);

    let (mut writes, mut new) = (Vec::new(), Vec::new());
    for (shape, endpoints) in &wanted.groups {
        let alike = spare.extract_if(.., |slice| Shape::new(&slice.address_type, slice.ports.clone()) == *shape);
        let mut drafts = pack(alike.collect(), endpoints, &wanted.labels);
        let placeholders = usize::from(endpoints.is_empty());
        spare.extend(
            drafts.extract_if(placeholders.., |draft| draft.endpoints.is_empty()).filter_map(|draft| draft.slice),
        );
        for Draft { slice, endpoints, .. } in drafts.into_iter().filter(|draft| draft.is_changed) {
            let contents = Contents { shape: shape.clone(), endpoints: endpoints.into_iter().cloned().collect() };
            match slice {
                Some(slice) => writes.push(Write::Update(slice, contents)),
                None => new.push(contents),
            }
        }
    }

    // New slices would hold up a deletion in the foreground, and those without an owner are being orphaned.
    let is_staying = service.metadata.deletion_timestamp.is_none();
    for contents in new {
        match spare.iter().position(|slice| slice.address_type == contents.shape.family) {
            Some(reusable) => writes.push(Write::Update(spare.remove(reusable), contents)),
            None if is_staying => writes.push(Write::Create(contents)),
            None => {}
        }
    }
    writes.extend(spare.into_iter().chain(unowned.into_iter().filter(|_| is_staying)).map(Write::Delete));
    writes
}

struct Draft<'a, 'e> {
    slice: Option<&'a Slice>,
    endpoints: Vec<&'e Endpoint>,
    is_changed: bool,
}

/// Divides the endpoints of one shape among its slices, and new ones. There is at least one draft.
fn pack<'a, 'e>(slices: Vec<&'a Slice>, endpoints: &'e Endpoints, labels: &Labels) -> Vec<Draft<'a, 'e>> {
    let mut unplaced: BTreeMap<_, _> = endpoints.iter().collect();
    let mut drafts = Vec::new();
    for slice in slices {
        let staying = slice.endpoints.iter().filter_map(|endpoint| unplaced.remove(&endpoint.target_ref.name));
        let endpoints: Vec<_> = staying.take(CAPACITY).collect();
        let is_changed = slice.metadata.labels != *labels || !endpoints.iter().copied().eq(&slice.endpoints);
        drafts.push(Draft { slice: Some(slice), endpoints, is_changed });
    }

    // Room is free in a slice that must be written anyway.
    drafts.sort_by_key(|draft| Reverse(draft.endpoints.len()));
    let mut unplaced = unplaced.into_values();
    for draft in drafts.iter_mut().filter(|draft| draft.is_changed) {
        draft.endpoints.extend(unplaced.by_ref().take(CAPACITY - draft.endpoints.len()));
    }
    while unplaced.len() > 0 || drafts.is_empty() {
        let endpoints: Vec<_> = unplaced.by_ref().take(CAPACITY).collect();
        match drafts.iter_mut().find(|draft| draft.endpoints.len() + endpoints.len() <= CAPACITY) {
            Some(draft) => {
                draft.endpoints.extend(endpoints);
                draft.is_changed = true;
            }
            None => drafts.push(Draft { slice: None, endpoints, is_changed: true }),
        }
    }
    drafts
}
