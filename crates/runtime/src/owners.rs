//! Owner references, by which the garbage collector deletes an object with its owner.

use coracle_client::{Error, Resource, ResourceExt, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::Key;

/// The reference to the one owner that manages the object.
pub fn controller_of(object: &impl Resource) -> Option<&OwnerReference> {
    object.owner_references().iter().find(|reference| reference.controller == Some(true))
}

/// Makes `owner` the object's controller: the one that [`owns`](crate::Controller::owns) leads to, and that waits for
/// the object in a foreground deletion. It fails if the object has another controller, and as [`add`] does.
pub fn set_controller(object: &mut impl Resource, owner: &impl Resource<DynamicType = ()>) -> Result<()> {
    let reference =
        OwnerReference { controller: Some(true), block_owner_deletion: Some(true), ..reference(object, owner)? };
    if let Some(other) = controller_of(object).filter(|other| !is_same(other, &reference)) {
        return Err(Error::Request(format!(
            "{} is already controlled by {} {:?}",
            Key::of(object),
            other.kind,
            other.name
        )));
    }
    put(object, reference);
    Ok(())
}

/// Adds `owner` to the object's owners.
///
/// It fails if the owner was not read from the server, and so has no UID, or is in another namespace, where the
/// collector would not find it. Set the object's namespace first.
pub fn add(object: &mut impl Resource, owner: &impl Resource<DynamicType = ()>) -> Result<()> {
    let reference = reference(object, owner)?;
    if object.owner_references().iter().all(|other| other.uid != reference.uid) {
        put(object, reference);
    }
    Ok(())
}

fn reference(object: &impl Resource, owner: &impl Resource<DynamicType = ()>) -> Result<OwnerReference> {
    let (own, owners) = (Key::of(object), Key::of(owner));
    if !owners.namespace().is_empty() && owners.namespace() != own.namespace() {
        return Err(Error::Request(format!("{owners} cannot own {own}, which is not in its namespace")));
    }
    owner.owner_ref(&()).ok_or_else(|| Error::Request(format!("{owners} has no UID, and so cannot own anything")))
}

fn put(object: &mut impl Resource, reference: OwnerReference) {
    let references = object.owner_references_mut();
    match references.iter_mut().find(|other| is_same(other, &reference)) {
        Some(other) => *other = reference,
        None => references.push(reference),
    }
}

/// An owner that was made again under its name takes the place of the old one.
fn is_same(one: &OwnerReference, other: &OwnerReference) -> bool {
    one.kind == other.kind && one.name == other.name && group_of(&one.api_version) == group_of(&other.api_version)
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
