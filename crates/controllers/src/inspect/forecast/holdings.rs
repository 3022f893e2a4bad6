//! What each Namespace and each CustomResourceDefinition holds.

use std::collections::HashMap;

use crate::{
    collector::item::{Item, Uid},
    inspect::Survey,
};

#[derive(Default)]
pub(super) struct Holdings {
    contents: HashMap<Uid, Vec<Uid>>,
    holders: HashMap<Uid, Vec<Uid>>,
}

impl Holdings {
    pub(super) fn of(survey: &Survey) -> Self {
        let by_name = |is_wanted: fn(&Item) -> bool| -> HashMap<&str, &Uid> {
            survey.items.iter().filter(|item| is_wanted(item)).map(|item| (&*item.address.name, item.uid())).collect()
        };
        let (namespaces, definitions) = (by_name(is_namespace), by_name(is_definition));
        let mut holdings = Self::default();
        for item in &survey.items {
            let namespace = namespaces.get(&*item.address.namespace);
            for &holder in namespace.into_iter().chain(definitions.get(&*item.address.resource.to_string())) {
                holdings.contents.entry(holder.clone()).or_default().push(item.uid().clone());
                holdings.holders.entry(item.uid().clone()).or_default().push(holder.clone());
            }
        }
        holdings
    }

    pub(super) fn contents(&self, holder: &str) -> &[Uid] {
        self.contents.get(holder).map_or(&[], Vec::as_slice)
    }

    pub(super) fn holders(&self, uid: &str) -> &[Uid] {
        self.holders.get(uid).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn is_a(item: &Item, group: &str, plural: &str) -> bool {
    item.address.resource.plural == plural && item.address.resource.group() == group
}

pub(super) fn is_pod(item: &Item) -> bool {
    is_a(item, "", "pods")
}

pub(super) fn is_namespace(item: &Item) -> bool {
    is_a(item, "", "namespaces")
}

pub(super) fn is_definition(item: &Item) -> bool {
    is_a(item, "apiextensions.k8s.io", "customresourcedefinitions")
}
