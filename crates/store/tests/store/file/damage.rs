//! A damaged folder opens with everything that was acknowledged, or is refused and left as it was.

use std::{collections::BTreeMap, ffi::OsString, fs, path::Path};

use coracle_store::OpenError;

use super::open;
use crate::{contents, put};

const DATA: &str = "data.redb";
const WITNESS: &str = "data.acknowledged";
const NEWEST: &str = "the newest value";

type Files = BTreeMap<OsString, Vec<u8>>;

fn files(folder: &Path) -> Files {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

/// What a store held, and its files after a kill and after a clean stop.
async fn written() -> (String, [Files; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    for n in 0..20 {
        put(&store, &n.to_string(), &format!("value {n} ").repeat(100)).await;
    }
    put(&store, "last", NEWEST).await;
    let (whole, killed) = (contents(&store.snapshot("things")), files(folder.path()));
    drop(store);
    (whole, [killed, files(folder.path())])
}

/// Opens `intact` with one file changed, and checks that a refusal changes nothing.
fn open_changed(intact: &Files, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Result<String, OpenError> {
    let (folder, mut changed) = (tempfile::tempdir().unwrap(), intact.clone());
    changed.remove(&OsString::from("data.reserve"));
    change(changed.get_mut(&OsString::from(name)).unwrap());
    changed.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let locked = coracle_store::Folder::lock(folder.path())?.without_syncs();
    let opened = coracle_store::Store::file(&locked, Default::default());
    assert!(opened.is_ok() || files(folder.path()) == changed, "a refused folder was changed");
    opened.map(|store| contents(&store.snapshot("things")))
}

fn is_refused(outcome: Result<String, OpenError>, whole: &str, what: &str) -> bool {
    match outcome {
        Ok(found) => assert!(found == whole, "{what} lost data"),
        Err(OpenError::Damaged { .. }) => return true,
        Err(other) => panic!("{what}: {other}"),
    }
    false
}

#[tokio::test]
async fn flipped_bits_are_refused_or_harmless() {
    let (whole, stops) = written().await;
    let mut random = fastrand::Rng::with_seed(7);
    for intact in &stops {
        let data = &intact[&OsString::from(DATA)];
        let used: Vec<_> = (0..data.len()).filter(|at| data[*at] != 0).collect();
        // Byte 9 says which commit is the newest, and the rest of the first 320 say where each is.
        let mut flips: Vec<(usize, u8)> = (0..8).map(|bit| (9, bit)).collect();
        flips.extend((0..32).chain((32..320).step_by(4)).map(|at| (at, random.u8(..8))));
        flips.extend((0..80).map(|_| (used[random.usize(..used.len())], random.u8(..8))));
        let refused = flips.into_iter().filter(|(at, bit)| {
            let outcome = open_changed(intact, DATA, |data| data[*at] ^= 1 << bit);
            is_refused(outcome, &whole, &format!("bit {bit} of byte {at}"))
        });
        assert!(refused.count() > 40);
    }
}

#[tokio::test]
async fn a_truncated_file_is_refused_unless_only_free_pages_went() {
    let (whole, stops) = written().await;
    let mut random = fastrand::Rng::with_seed(8);
    for intact in &stops {
        for length in [0, 1, 100, 320, 4096, 8192] {
            assert!(is_refused(open_changed(intact, DATA, |data| data.truncate(length)), &whole, "a stump"));
        }
        for n in 0..30 {
            let unit = [1, 4096][n % 2];
            let length = random.usize(..intact[&OsString::from(DATA)].len()) / unit * unit;
            is_refused(open_changed(intact, DATA, |data| data.truncate(length)), &whole, &format!("length {length}"));
        }
        assert!(is_refused(open_changed(intact, DATA, |data| data.fill(0)), &whole, "zeros"));
        assert!(is_refused(open_changed(intact, DATA, |data| *data = b"other".repeat(1000)), &whole, "text"));
        assert!(open_changed(intact, DATA, Vec::clear).unwrap_err().to_string().contains("it is empty"));
    }
}

#[tokio::test]
async fn a_damaged_newest_commit_is_not_taken_for_an_unfinished_one() {
    let (_, stops) = written().await;
    let [killed, stopped] = stops.map(|intact| {
        let flip = |data: &mut Vec<u8>| {
            let at = data.windows(NEWEST.len()).position(|window| window == NEWEST.as_bytes()).unwrap();
            data[at] ^= 1;
        };
        open_changed(&intact, DATA, flip).unwrap_err().to_string()
    });
    assert!(killed.contains("ends at revision 21, but 22 was acknowledged"), "{killed}");
    assert!(stopped.contains("is damaged"), "{stopped}");
}

#[tokio::test]
async fn a_damaged_witness_does_not_keep_a_whole_file_shut() {
    let (whole, [killed, _]) = written().await;
    assert!(open_changed(&killed, WITNESS, |witness| witness[10] = b'9').unwrap() == whole);
    assert!(open_changed(&killed, WITNESS, Vec::clear).unwrap() == whole);
}

#[tokio::test]
async fn a_missing_or_older_file_is_refused_until_the_loss_is_accepted() {
    for keep_older in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let (path, store) = (folder.path().join(DATA), open(folder.path()).unwrap());
        let older = fs::read(&path).unwrap();
        put(&store, "a", "1").await;
        drop(store);
        if keep_older { fs::write(&path, older) } else { fs::remove_file(&path) }.unwrap();

        let before = files(folder.path());
        let message = open(folder.path()).err().unwrap().to_string();
        assert!(
            message.contains(WITNESS) && message.contains(if keep_older { "damaged" } else { "missing" }),
            "{message}"
        );
        assert!(files(folder.path()) == before);
        fs::remove_file(folder.path().join(WITNESS)).unwrap();
        assert_eq!(open(folder.path()).unwrap().revision(), 1);
    }
}
