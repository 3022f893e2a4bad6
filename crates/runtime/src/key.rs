use std::{borrow::Borrow, fmt, sync::Arc};

use coracle_client::Resource;

/// The namespace and name of an object. It is cheap to clone, and shown as `namespace/name`, or `name`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Joined);

/// `namespace/name`, with the slash even if there is no namespace.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Joined(Arc<str>);

impl Borrow<str> for Joined {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Key {
    /// A key. The namespace of a cluster-scoped object is `""`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(Joined(join(namespace, name).into()))
    }

    /// The key of an object.
    pub fn of(object: &impl Resource) -> Self {
        let metadata = object.meta();
        Self::new(metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
    }

    /// The namespace, or `""`.
    pub fn namespace(&self) -> &str {
        self.parts().0
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.parts().1
    }

    fn parts(&self) -> (&str, &str) {
        self.0.0.split_once('/').unwrap_or_default()
    }

    pub(crate) fn joined(&self) -> &Joined {
        &self.0
    }

    pub(crate) fn from_joined(joined: &Joined) -> Self {
        Self(joined.clone())
    }
}

pub(crate) fn join(namespace: &str, name: &str) -> String {
    [namespace, "/", name].concat()
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Some kinds allow any character in a name, and keys end up in logs.
        f.pad(&self.0.0.trim_start_matches('/').escape_debug().to_string())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({self})")
    }
}
