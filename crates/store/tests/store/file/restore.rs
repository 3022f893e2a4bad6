use std::{fs, path::Path};

use bytes::Bytes;
use coracle_store::{Folder, Key, OpenError, Revision, Store};

use super::open;
use crate::{Text, contents, key, put};

type Value = Result<(Key, Bytes), &'static str>;

fn value(name: &str, bytes: &'static [u8]) -> Value {
    Ok((key(name), bytes.into()))
}

fn restore(path: &Path, floor: Revision, values: impl IntoIterator<Item = Value>) -> Result<Revision, OpenError> {
    Store::<Text>::restore_file(&Folder::lock(path)?, floor, values)
}

#[tokio::test]
async fn everything_lands_above_the_floor_and_only_in_an_empty_folder() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("new/folder");
    assert_eq!(restore(&folder, 500, [value("b", b"2"), value("a", b"1")]).unwrap(), 501);
    assert!(matches!(restore(&folder, 900, [value("c", b"3")]), Err(OpenError::Occupied(_))));
    let store = open(&folder).unwrap();
    assert_eq!(contents(&store.snapshot("things")), "a=1 b=2");
    assert_eq!(store.get("things", "a").unwrap().1, 501);
    assert_eq!(put(&store, "c", "3").await, 502);

    drop(store);
    fs::remove_file(folder.join("data.redb")).unwrap();
    assert_eq!(restore(&folder, 7, [value("a", b"1")]).unwrap(), 503, "the folder remembers its revision");
}

#[test]
fn a_restore_that_fails_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (floor, last, cause) in [
        (1, Err("bad checksum"), "bad checksum"),
        (1, value("b", b"\xff"), "things \"b\""),
        (u64::MAX, value("b", b"2"), "too large"),
    ] {
        let message = restore(folder.path(), floor, [value("a", b"1"), last]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "only the lock is left");
    }
}

#[test]
fn a_restore_that_was_killed_is_taken_neither_for_whole_nor_for_empty() {
    let (folder, killed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let copy_midway = |_: &Value| {
        for entry in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), killed.path().join(entry.file_name())).unwrap();
        }
    };
    restore(folder.path(), 1, [value("a", b"1"), value("b", b"2")].into_iter().inspect(copy_midway)).unwrap();
    assert!(matches!(open(killed.path()), Err(OpenError::Missing { .. })));
    restore(killed.path(), 1, [value("a", b"1")]).unwrap();
    assert_eq!(contents(&open(killed.path()).unwrap().snapshot("things")), "a=1");
}
