//! One suite for every backend, and what only the file backend promises.

mod contract;
#[cfg(unix)]
mod etcd;
mod file;

use coracle_store::{Key, Record, Revision, Snapshot, Store, Transaction};

#[derive(Debug, PartialEq)]
struct Text(String, Revision);

impl Record for Text {
    fn decode(bytes: &[u8], revision: Revision) -> Result<Self, String> {
        Ok(Self(str::from_utf8(bytes).map_err(|error| error.to_string())?.into(), revision))
    }

    fn revision(&self) -> Revision {
        self.1
    }

    fn at_revision(&self, revision: Revision) -> Self {
        Self(self.0.clone(), revision)
    }

    fn size(&self) -> usize {
        self.0.len()
    }
}

fn key(name: &str) -> Key {
    Key { collection: "things".into(), name: name.into() }
}

fn writing(name: &str, text: &str) -> Transaction {
    Transaction::default().put(key(name), text.to_owned().into())
}

async fn put(store: &Store<Text>, name: &str, text: &str) -> Revision {
    store.commit(writing(name, text)).await.unwrap().revision
}

fn contents(snapshot: &Snapshot<Text>) -> String {
    snapshot.range("").map(|(name, text)| format!("{name}={}", text.0)).collect::<Vec<_>>().join(" ")
}
