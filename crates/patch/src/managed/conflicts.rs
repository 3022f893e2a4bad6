use std::fmt;

use super::{managers::Manager, set::FieldSet};

/// Naming more helps nobody, and lets a small body make a huge reply.
const MAX_NAMED: usize = 1000;

/// The fields that an apply would change and that others own. It displays as the message that Kubernetes gives.
#[derive(Debug)]
pub struct Conflicts {
    count: usize,
    /// Each owner, described, with its fields.
    named: Vec<(String, Vec<String>)>,
}

impl Conflicts {
    /// `None` if every set is empty.
    pub(super) fn new(mut contested: Vec<(Manager, FieldSet)>) -> Option<Self> {
        contested.sort_by_cached_key(|(owner, _)| {
            (owner.name.clone(), owner.operation.clone(), owner.subresource.is_empty())
        });
        let (mut conflicts, mut room) = (Self { count: 0, named: Vec::new() }, MAX_NAMED);
        for (owner, fields) in contested {
            let mut paths = Vec::new();
            fields.list("", &mut paths, room);
            room -= paths.len();
            conflicts.count += fields.len();
            conflicts.named.extend((!paths.is_empty()).then(|| (owner.to_string(), paths)));
        }
        (conflicts.count > 0).then_some(conflicts)
    }

    /// The first thousand, each as its owner and a path such as `.spec.containers[name="a"].image`.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.named.iter().flat_map(|(owner, paths)| paths.iter().map(move |path| (owner.as_str(), path.as_str())))
    }
}

impl fmt::Display for Conflicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (1, Some((owner, path))) = (self.count, self.iter().next()) {
            return write!(f, "Apply failed with 1 conflict: conflict with {owner}: {path}");
        }
        let blocks =
            self.named.iter().map(|(owner, paths)| format!("conflicts with {owner}:\n- {}", paths.join("\n- ")));
        write!(f, "Apply failed with {} conflicts: {}", self.count, blocks.collect::<Vec<_>>().join("\n"))
    }
}
