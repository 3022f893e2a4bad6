//! Who owns what, as something to look at.

mod dot;
mod graph;
mod json;
mod outline;
mod svg;
mod terminal;

use std::collections::HashMap;

use self::graph::Graph;
use super::{Gap, Scope, Survey, Target, text::safe};
use crate::collector::item::Uid;

/// Objects and the references between them.
pub struct Tree {
    graph: Graph,
    /// The namespace that goes without saying.
    home: String,
    gaps: Vec<Gap>,
    summary: Vec<String>,
    forecast: Option<serde_json::Value>,
}

/// What [`Tree::render`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Indented lines, for a terminal.
    Text,
    /// Every object with its owners. Nothing is folded.
    Json,
    /// For Graphviz.
    Dot,
    /// A picture that needs no other file.
    Svg,
}

/// How [`Tree::render`] writes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Style {
    /// Text gets a terminal's escape codes.
    pub colour: bool,
    /// Each of many like siblings gets a line of its own.
    pub unfold: bool,
}

/// What a forecast adds to a tree.
pub(super) struct Overlay {
    pub(super) outcomes: HashMap<Uid, Outcome>,
    /// What each Namespace or definition holds.
    pub(super) contents: HashMap<Uid, Vec<Uid>>,
    pub(super) summary: Vec<String>,
    pub(super) json: serde_json::Value,
}

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    /// For scripts.
    pub(super) code: &'static str,
    pub(super) text: String,
    pub(super) tone: Tone,
}

/// From the least pressing to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Tone {
    Faint,
    Plain,
    Good,
    Warning,
    Bad,
}

impl Tree {
    /// The target, its owners up to the roots, and its dependents down to the leaves.
    pub fn around(survey: &Survey, target: &Target) -> Self {
        Self::new(survey, Graph::around(survey, &target.item))
    }

    /// Everything in the survey's scope, and its owners.
    pub fn whole(survey: &Survey) -> Self {
        Self::new(survey, Graph::whole(survey))
    }

    /// The target, and whatever has an outcome.
    pub(super) fn with_overlay(survey: &Survey, target: &Target, overlay: Overlay) -> Self {
        let graph = Graph::affected(survey, &target.item, overlay.outcomes, &overlay.contents);
        Self { summary: overlay.summary, forecast: Some(overlay.json), ..Self::new(survey, graph) }
    }

    fn new(survey: &Survey, graph: Graph) -> Self {
        let home = if let Scope::Namespace(name) = &survey.scope { name.clone() } else { String::new() };
        Self { graph, home, gaps: survey.gaps(), summary: Vec::new(), forecast: None }
    }

    /// Whether it has no objects.
    pub fn is_empty(&self) -> bool {
        self.graph.nodes.is_empty()
    }

    /// The whole document. All formats but text say so if the survey was incomplete.
    pub fn render(&self, format: Format, style: Style) -> String {
        let rows = || outline::rows(&self.graph, &self.home, style.unfold);
        match format {
            Format::Text => terminal::render(&rows(), &self.summary, style.colour),
            Format::Json => json::render(self),
            Format::Dot => dot::render(&rows(), &self.caption()),
            Format::Svg => svg::render(&rows(), &self.caption()),
        }
    }

    /// A picture is passed on without what standard error said.
    fn caption(&self) -> Vec<String> {
        let gaps = self.gaps.iter().map(|gap| format!("Incomplete: could not read {} ({})", gap.what, gap.reason));
        self.summary.iter().cloned().chain(gaps).map(|line| safe(&line).into()).collect()
    }
}
