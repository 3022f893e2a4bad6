use std::{collections::BTreeMap, net::IpAddr};

use crate::NodeName;

/// A host. Nothing in it can be more than one word of a hosts file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its DNS name, which is never one that a machine has for itself, such as `localhost`.
    pub name: NodeName,
    /// At least one, the preferred first.
    pub addresses: Vec<IpAddr>,
    /// Otherwise it is a Node's.
    pub is_control_plane: bool,
}

/// One message of the stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Update {
    /// Opens a stream of what comes after it.
    pub cursor: String,
    /// Its records replace all earlier ones. This can happen at any point of a stream.
    pub is_snapshot: bool,
    /// Each replaces the record of its name.
    pub records: Vec<Record>,
    /// Names that no longer have a record.
    pub removed: Vec<NodeName>,
}

/// The records that a series of updates adds up to.
#[derive(Clone, Debug, Default)]
pub struct Table {
    cursor: String,
    records: BTreeMap<NodeName, Record>,
}

impl Table {
    /// Takes the next update.
    pub fn apply(&mut self, update: Update) {
        if update.is_snapshot {
            self.records.clear();
        }
        for name in &update.removed {
            self.records.remove(name);
        }
        self.records.extend(update.records.into_iter().map(|record| (record.name.clone(), record)));
        self.cursor = update.cursor;
    }

    /// That of the last update, or `""`.
    pub fn cursor(&self) -> &str {
        &self.cursor
    }

    /// The control plane's and then the Nodes', each by name. In a hosts file, the first line to have an address names it.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        let those = |wanted: bool| self.records.values().filter(move |record| record.is_control_plane == wanted);
        those(true).chain(those(false))
    }

    pub(super) fn get(&self, name: &NodeName) -> Option<&Record> {
        self.records.get(name)
    }
}

/// `text`, if a record may have that name. Those that a machine resolves by itself may not.
pub(super) fn host_name(text: &str) -> Option<NodeName> {
    let (first, last) = (text.split('.').next()?, text.rsplit('.').next()?);
    let is_local = matches!(first, "localhost" | "localhost4" | "localhost6")
        || last == "localhost"
        || matches!(text.strip_prefix("ip6-"), Some(rest) if IP6_NAMES.contains(&rest))
        || text == "broadcasthost";
    text.parse().ok().filter(|_| !is_local && text.parse::<IpAddr>().is_err())
}

const IP6_NAMES: [&str; 7] = ["localhost", "loopback", "localnet", "mcastprefix", "allnodes", "allrouters", "allhosts"];
