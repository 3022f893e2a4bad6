//! A graph as indented rows. Each object is shown once, and any other edge to it ends in a row that points there.

use std::collections::{HashMap, VecDeque};

use super::{
    Tone,
    graph::{Graph, Link, Node, Owner},
};
use crate::inspect::text::safe;

/// The fewest like siblings that become one row.
const FOLD: usize = 5;
/// A longer chain starts again at the margin, or the output would grow with the square of its length.
const DEEPEST: usize = 16;
const NAMES: usize = 2;

/// Its text is safe.
pub(super) struct Row {
    /// Several if it is folded.
    pub(super) nodes: Vec<usize>,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) notes: Vec<Note>,
    /// The row above it in the tree, and what that is to it.
    pub(super) parent: Option<(usize, Link)>,
    pub(super) depth: usize,
    /// No sibling follows.
    pub(super) is_last: bool,
    pub(super) role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Object,
    Target,
    /// An owner that was not found.
    StandIn,
    /// Another row shows the object.
    Pointer,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Note {
    pub(super) text: String,
    pub(super) tone: Tone,
}

impl Row {
    /// Such as `Pod` or `12 × Pod`.
    pub(super) fn heading(&self) -> String {
        if self.nodes.len() > 1 { format!("{} × {}", self.nodes.len(), self.kind) } else { self.kind.clone() }
    }

    /// That of its most pressing note.
    pub(super) fn tone(&self) -> Tone {
        self.notes.iter().map(|note| note.tone).fold(Tone::Plain, Tone::max)
    }
}

fn note(text: impl AsRef<str>, tone: Tone) -> Note {
    Note { text: safe(text.as_ref()).into(), tone }
}

/// In the order of reading.
pub(super) fn rows(graph: &Graph, home: &str, unfold: bool) -> Vec<Row> {
    let outline = Outline { graph, home, unfold, forest: Forest::span(graph) };
    let roots = outline.forest.roots.iter().map(|root| outline.row(*root, None, None, 0));
    let (mut rows, mut roots) = (Vec::new(), VecDeque::from(outline.fold(roots)));
    while let Some(root) = roots.pop_front() {
        let (mut pending, mut continued) = (vec![root], Vec::new());
        while let Some(mut row) = pending.pop() {
            let place = row.nodes[0];
            let edges = if row.role == Role::Pointer { &[][..] } else { &graph.nodes[place].edges };
            if row.depth == DEEPEST && !edges.is_empty() {
                let mut again = outline.row(place, None, None, 0);
                again.notes.push(note("continued", Tone::Faint));
                continued.push(again);
                (row.role, row.notes) = (Role::Pointer, vec![note("continued below", Tone::Faint)]);
            } else {
                let below = edges.iter();
                let below =
                    below.map(|edge| outline.row(edge.to, Some(place), Some((rows.len(), edge.link)), row.depth + 1));
                pending.extend(outline.fold(below).into_iter().rev());
            }
            rows.push(row);
        }
        continued.into_iter().rev().for_each(|row| roots.push_front(row));
    }
    rows
}

struct Outline<'a> {
    graph: &'a Graph,
    home: &'a str,
    unfold: bool,
    forest: Forest,
}

impl Outline<'_> {
    /// The row of the node at `place`, below that of the node `above`.
    fn row(&self, place: usize, above: Option<usize>, parent: Option<(usize, Link)>, depth: usize) -> Row {
        let (nodes, shown_under) = (&self.graph.nodes, self.forest.parents[place]);
        let (role, notes) = match above.filter(|_| above != shown_under) {
            Some(above) if self.forest.spans(place, above) => (Role::Pointer, vec![note("cycle", Tone::Warning)]),
            Some(_) => {
                let text = shown_under.map(|owner| format!("shown under {}/{}", nodes[owner].kind, nodes[owner].name));
                (Role::Pointer, vec![note(text.as_deref().unwrap_or("shown above"), Tone::Faint)])
            }
            None if self.graph.target == Some(place) => (Role::Target, self.notes(place, above)),
            None if nodes[place].item.is_none() => (Role::StandIn, self.notes(place, above)),
            None => (Role::Object, self.notes(place, above)),
        };
        let (kind, name) = (safe(&nodes[place].kind).into(), safe(&nodes[place].name).into());
        Row { nodes: vec![place], kind, name, notes, parent, depth, is_last: false, role }
    }

    fn notes(&self, place: usize, above: Option<usize>) -> Vec<Note> {
        let Node { namespace, item, flaw, outcome, owners, .. } = &self.graph.nodes[place];
        let mut notes = Vec::new();
        let implied = match above.map(|above| &self.graph.nodes[above]) {
            Some(above) if above.namespace.is_empty() && above.kind == "Namespace" => &above.name,
            Some(above) if !above.namespace.is_empty() => &above.namespace,
            _ => self.home,
        };
        if !namespace.is_empty() && namespace != implied {
            notes.push(note(format!("in {namespace}"), Tone::Faint));
        }
        notes.extend(outcome.iter().map(|outcome| note(&outcome.text, outcome.tone)));
        notes.extend(flaw.map(|flaw| note(flaw.text, flaw.tone)));
        let Some(item) = item else { return notes };
        if item.marked {
            notes.push(note("terminating", Tone::Bad));
        }
        let is_said = |name: &str| {
            outcome.iter().flat_map(|outcome| outcome.text.split([' ', ',', ';'])).any(|word| word == name)
        };
        if !item.finalizers.iter().all(|name| is_said(name)) {
            let tone = if item.marked { Tone::Warning } else { Tone::Plain };
            notes.push(note(format!("finalizers: {}", item.finalizers.join(", ")), tone));
        }
        let others: Vec<_> = owners.iter().filter(|owner| above.is_none() || owner.node != above).collect();
        if !others.iter().all(|owner| owner.flaw.is_none() && is_said(&owner.label)) {
            let also = if others.len() < owners.len() { "also " } else { "" };
            let labels = others.iter().map(|Owner { label, flaw, .. }| match flaw {
                Some(flaw) => format!("{label} ({})", flaw.text),
                None => label.clone(),
            });
            let tone = others.iter().filter_map(|owner| Some(owner.flaw?.tone)).max().unwrap_or(Tone::Plain);
            notes.push(note(format!("{also}owned by {}", first_few(labels)), tone));
        }
        notes
    }

    /// Siblings are alike if nothing is below them and only their names differ.
    fn fold(&self, siblings: impl Iterator<Item = Row>) -> Vec<Row> {
        let (mut groups, mut known) = (Vec::<Vec<Row>>::new(), HashMap::new());
        for row in siblings {
            let is_leaf = row.role == Role::Pointer || self.graph.nodes[row.nodes[0]].edges.is_empty();
            let likeness = || (row.kind.clone(), row.role, row.parent, row.notes.clone());
            let group =
                if is_leaf && !self.unfold { *known.entry(likeness()).or_insert(groups.len()) } else { groups.len() };
            match groups.get_mut(group) {
                Some(group) => group.push(row),
                None => groups.push(vec![row]),
            }
        }
        let mut rows = Vec::new();
        for mut group in groups {
            if group.len() >= FOLD {
                group[0].name = first_few(group.iter().map(|row| row.name.clone()));
                group[0].nodes = group.iter().map(|row| row.nodes[0]).collect();
                group.truncate(1);
            }
            rows.extend(group);
        }
        rows.sort_by_key(|row| if row.depth == 0 { self.forest.visits[row.nodes[0]].0 } else { row.nodes[0] });
        if let Some(last) = rows.last_mut() {
            last.is_last = true;
        }
        rows
    }
}

fn first_few(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = if names.len() > NAMES { ", …" } else { "" };
    Vec::from_iter(names.take(NAMES)).join(", ") + more
}

/// The edges by which a depth-first walk first reaches each node.
struct Forest {
    roots: Vec<usize>,
    parents: Vec<Option<usize>>,
    /// When the walk entered and left each node, counting from 1.
    visits: Vec<(usize, usize)>,
    clock: usize,
}

impl Forest {
    fn span(graph: &Graph) -> Self {
        let size = graph.nodes.len();
        let mut forest = Self { roots: Vec::new(), parents: vec![None; size], visits: vec![(0, 0); size], clock: 0 };
        let mut some_owner = vec![None; size];
        for (place, node) in graph.nodes.iter().enumerate() {
            node.edges.iter().for_each(|edge| some_owner[edge.to] = Some(place));
        }
        let unowned = (0..size).filter(|place| some_owner[*place].is_none());
        for root in graph.target.filter(|_| graph.starts_at_target).into_iter().chain(unowned) {
            forest.walk(graph, root);
        }
        // What is left is in or below a cycle, which climbing finds.
        let mut climbed = vec![false; size];
        for mut place in graph.target.into_iter().chain(0..size) {
            while forest.visits[place].0 == 0 && !std::mem::replace(&mut climbed[place], true) {
                place = some_owner[place].unwrap_or(place);
            }
            forest.walk(graph, place);
        }
        forest
    }

    fn walk(&mut self, graph: &Graph, root: usize) {
        if self.visits[root].0 != 0 {
            return;
        }
        self.roots.push(root);
        self.visits[root].0 = self.tick();
        let mut path = vec![(root, graph.nodes[root].edges.iter())];
        while let Some((place, edges)) = path.last_mut() {
            if let Some(edge) = edges.find(|edge| self.visits[edge.to].0 == 0) {
                (self.parents[edge.to], self.visits[edge.to].0) = (Some(*place), self.tick());
                path.push((edge.to, graph.nodes[edge.to].edges.iter()));
            } else {
                self.visits[*place].1 = self.tick();
                path.pop();
            }
        }
    }

    fn tick(&mut self) -> usize {
        self.clock += 1;
        self.clock
    }

    /// Whether `lower` is `upper` or is shown below it.
    fn spans(&self, upper: usize, lower: usize) -> bool {
        (self.visits[upper].0..self.visits[upper].1).contains(&self.visits[lower].0)
    }
}
