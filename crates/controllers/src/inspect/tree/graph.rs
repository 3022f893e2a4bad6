//! Which objects a tree shows, and the edges between them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Outcome, Tone};
use crate::{
    collector::item::{Item, Reference, Uid},
    inspect::{Scope, Survey, survey::Standing},
};

#[derive(Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) target: Option<usize>,
    /// The target is the first root, whatever owns it.
    pub(super) starts_at_target: bool,
}

/// An object, or a stand-in for an owner that a reference does not lead to. Its text is not yet safe.
#[derive(Default)]
pub(super) struct Node {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) item: Option<Arc<Item>>,
    pub(super) flaw: Option<Flaw>,
    pub(super) outcome: Option<Outcome>,
    /// One for each of the item's references.
    pub(super) owners: Vec<Owner>,
    pub(super) edges: Vec<Edge>,
}

pub(super) struct Owner {
    pub(super) label: String,
    pub(super) flaw: Option<Flaw>,
    /// If the graph has it.
    pub(super) node: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) to: usize,
    pub(super) link: Link,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Link {
    Owns {
        controller: bool,
        blocks: bool,
    },
    /// As a Namespace does its objects.
    Holds,
}

/// Why a reference leads to no object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flaw {
    pub(super) code: &'static str,
    pub(super) text: &'static str,
    pub(super) tone: Tone,
}

impl Flaw {
    fn of(standing: Standing) -> Option<Self> {
        let (code, text, tone) = match standing {
            Standing::Found(_) => return None,
            Standing::Missing => ("missing", "missing", Tone::Bad),
            Standing::WrongUid => ("wrongUid", "wrong UID: another object has this name", Tone::Bad),
            Standing::CrossNamespace => ("crossNamespace", "invalid: the reference crosses namespaces", Tone::Bad),
            Standing::UnknownKind => ("unknownKind", "the server has no such kind in this version", Tone::Bad),
            Standing::Unread => ("unknown", "unknown: its kind was not read", Tone::Warning),
        };
        Some(Self { code, text, tone })
    }
}

type Uids<'a> = HashSet<&'a str>;

impl Graph {
    pub(super) fn around(survey: &Survey, target: &Item) -> Self {
        let target = survey.item(target.uid()).map_or(target, |listed| listed);
        let above = reach([target], |item| owners(survey, item));
        let leads_to = |item: &Item, owner: &Item| {
            item.owners.iter().any(|reference| reference.leads_to(&item.address.namespace, &owner.address))
        };
        let below = reach([target], |owner| {
            survey.dependents(owner.uid()).map(|item| &**item).filter(move |item| leads_to(item, owner))
        });
        // Whoever wrote these meant them to be dependents.
        let strays = below.iter().flat_map(|uid| survey.dependents(uid)).map(|item| &**item.uid());
        let chosen = strays.chain(above.iter().copied()).chain(below.iter().copied()).collect();
        let mut graph = Self::of(survey, &chosen, |item, reference| {
            above.contains(&**item.uid()) || below.contains(&*reference.uid)
        });
        graph.target = graph.places().get(target.uid()).copied();
        graph
    }

    pub(super) fn whole(survey: &Survey) -> Self {
        let is_local = |item: &Arc<Item>| survey.scope == Scope::Cluster || item.address.resource.namespaced;
        let names_local = |item: &Item| item.owners.iter().filter_map(|owner| survey.item(&owner.uid)).any(is_local);
        let local = survey.items.iter().filter(|item| is_local(item) || names_local(item));
        Self::of(survey, &reach(local.map(|item| &**item), |item| owners(survey, item)), |_, _| true)
    }

    pub(super) fn affected(
        survey: &Survey,
        target: &Item,
        outcomes: HashMap<Uid, Outcome>,
        contents: &HashMap<Uid, Vec<Uid>>,
    ) -> Self {
        let chosen = outcomes.keys().chain([target.uid()]).map(|uid| &**uid).collect();
        let mut graph = Self::of(survey, &chosen, |_, _| false);
        let places = graph.places();
        for (uid, outcome) in outcomes {
            if let Some(place) = places.get(&uid) {
                graph.nodes[*place].outcome = Some(outcome);
            }
        }
        for (holder, held) in contents.iter().filter_map(|(uid, held)| Some((*places.get(uid)?, held))) {
            let is_unowned = |place: &usize| graph.nodes[*place].owners.iter().all(|owner| owner.node.is_none());
            let mut held: Vec<_> = held.iter().filter_map(|uid| places.get(uid).copied()).filter(is_unowned).collect();
            held.sort_unstable();
            graph.nodes[holder].edges.extend(held.into_iter().map(|to| Edge { to, link: Link::Holds }));
        }
        Self { target: places.get(target.uid()).copied(), starts_at_target: true, ..graph }
    }

    /// `has_stand_in` picks the broken references whose owners are drawn.
    fn of(survey: &Survey, chosen: &Uids, has_stand_in: impl Fn(&Item, &Reference) -> bool) -> Self {
        let mut items: Vec<_> = survey.items.iter().filter(|item| chosen.contains(&**item.uid())).collect();
        items.sort_by_key(|item| (&item.address.namespace, &item.address.resource.kind));
        let nodes = items.iter().map(|item| Node {
            kind: survey.spelling(&item.address.resource),
            name: item.address.name.to_string(),
            namespace: item.address.namespace.to_string(),
            item: Some(Arc::clone(item)),
            ..Node::default()
        });
        let mut graph = Self { nodes: nodes.collect(), ..Self::default() };
        let (places, mut stand_ins) = (graph.places(), HashMap::new());
        for (place, item) in items.into_iter().enumerate() {
            for reference in &item.owners {
                let (standing, namespace) = (survey.standing(item, reference), &item.address.namespace);
                let (flaw, Reference { kind, name, uid, .. }) = (Flaw::of(standing), reference);
                let stand_in = || {
                    let (kind, name, namespace) = (kind.to_string(), name.to_string(), namespace.to_string());
                    graph.nodes.push(Node { kind, name, namespace, flaw, ..Node::default() });
                    graph.nodes.len() - 1
                };
                let (label, node) = match standing {
                    Standing::Found(owner) => (survey.label(&owner.address), places.get(uid).copied()),
                    _ => {
                        let known = stand_ins.entry((kind, name, uid, namespace, flaw));
                        (
                            format!("{kind}/{name}"),
                            has_stand_in(item, reference).then(|| *known.or_insert_with(stand_in)),
                        )
                    }
                };
                if let Some(owner) = node {
                    graph.nodes[owner].own(place, reference);
                }
                graph.nodes[place].owners.push(Owner { label, flaw, node });
            }
        }
        graph
    }

    fn places(&self) -> HashMap<Uid, usize> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter_map(|(place, node)| Some((node.item.as_ref()?.uid().clone(), place))).collect()
    }
}

impl Node {
    /// Several references from one dependent make one edge.
    fn own(&mut self, to: usize, reference: &Reference) {
        let (is_controller, is_blocked) = (reference.controller == Some(true), reference.blocks());
        match self.edges.last_mut() {
            Some(Edge { to: last, link: Link::Owns { controller, blocks } }) if *last == to => {
                (*controller, *blocks) = (*controller || is_controller, *blocks || is_blocked);
            }
            _ => self.edges.push(Edge { to, link: Link::Owns { controller: is_controller, blocks: is_blocked } }),
        }
    }
}

fn owners<'a>(survey: &'a Survey, item: &'a Item) -> impl Iterator<Item = &'a Item> {
    item.owners.iter().filter_map(|reference| match survey.standing(item, reference) {
        Standing::Found(owner) => Some(&**owner),
        _ => None,
    })
}

/// `from`, and all that steps lead to from there.
fn reach<'a, Next: Iterator<Item = &'a Item>>(
    from: impl IntoIterator<Item = &'a Item>,
    step: impl Fn(&'a Item) -> Next,
) -> Uids<'a> {
    let (mut seen, mut pending) = (Uids::new(), Vec::from_iter(from));
    while let Some(item) = pending.pop() {
        if seen.insert(item.uid()) {
            pending.extend(step(item));
        }
    }
    seen
}
