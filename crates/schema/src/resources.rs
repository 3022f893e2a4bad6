use crate::table::{Row, blocks, rows};

const RESOURCES: &str = include_str!("../tables/1.34/resources.txt");

/// What discovery says about a built-in resource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResourceFacts {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// The name in URLs.
    pub plural: &'static str,
    /// The lower-case singular.
    pub singular: &'static str,
    /// The kind of its objects.
    pub kind: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What can be done to it.
    pub verbs: Vec<&'static str>,
    /// Abbreviations for kubectl.
    pub short_names: Vec<&'static str>,
    /// Groups such as `all`.
    pub categories: Vec<&'static str>,
    /// Paths below an object.
    pub subresources: Vec<SubresourceFacts>,
}

/// What discovery says about a subresource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SubresourceFacts {
    /// The last segment of its path.
    pub name: &'static str,
    /// The kind that it reads and writes.
    pub kind: &'static str,
    /// The version of that kind, where it is not the parent's.
    pub api_version: Option<&'static str>,
    /// What can be done to it.
    pub verbs: Vec<&'static str>,
}

impl ResourceFacts {
    /// Every resource that Kubernetes serves by default, with groups and versions in order of preference.
    pub fn builtin() -> impl Iterator<Item = Self> {
        blocks(RESOURCES).map(|(row, below)| Self {
            api_version: row.word(0),
            plural: row.word(1),
            singular: row.word(2),
            kind: row.word(3),
            namespaced: row.flag("namespaced"),
            verbs: row.list("verbs").collect(),
            short_names: row.list("short").collect(),
            categories: row.list("categories").collect(),
            subresources: rows(below).map(SubresourceFacts::new).collect(),
        })
    }
}

impl SubresourceFacts {
    fn new(row: Row) -> Self {
        Self { name: row.word(0), kind: row.word(1), api_version: row.value("api"), verbs: row.list("verbs").collect() }
    }
}
