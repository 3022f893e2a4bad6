//! How the file is written, and what becomes of a bad one.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path};

use coracle_apiserver::snapshot::{self, ReadError, Reader, Snapshot, Summary, Writer};
use rustix::process::Signal;
use serde_json::json;

use super::{Source, finishes, restore};
use crate::support::{Process, coracle, folder, refusal};

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn written(entries: &[(&str, &str, String)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, snapshot::Source::Api).unwrap();
    entries.iter().for_each(|(collection, name, json)| writer.add(collection, name, json.as_bytes()).unwrap());
    writer.finish(Summary::default()).unwrap();
    bytes
}

fn namespace(name: &str) -> (&'static str, &str, String) {
    ("namespaces", name, json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).to_string())
}

fn read(bytes: &[u8]) -> Result<(), ReadError> {
    let mut reader = Reader::new(bytes)?;
    while reader.next_entry()?.is_some() {}
    Ok(())
}

#[test]
fn every_cut_and_every_flipped_bit_is_found_and_named() {
    let whole = written(&[namespace("a"), namespace("b")]);
    read(&whole).unwrap();
    for place in 0..whole.len() {
        assert!(matches!(read(&whole[..place]), Err(ReadError::Truncated(at)) if at == place as u64), "{place}");
        for bit in 0..8 {
            let mut damaged = whole.clone();
            damaged[place] ^= 1 << bit;
            match read(&damaged) {
                Err(ReadError::Foreign) => assert!(place < 16),
                Err(ReadError::Damaged { .. }) => {}
                other => panic!("byte {place}: {other:?}"),
            }
        }
    }
    assert!(matches!(read(&[&whole[..], b"\n"].concat()), Err(ReadError::Damaged { .. })));
}

#[test]
fn objects_that_no_store_could_hold_are_refused() {
    let (_, _, json) = namespace("a");
    for (entries, cause) in [
        (vec![namespace("a"), namespace("a")], "twice"),
        (vec![("namespaces", "b", json.clone())], "another name"),
        (vec![("nodes", "a", json.clone())], "not a Node"),
        (vec![("serviceclaims", "a", json)], "no such resource"),
        (vec![("namespaces", "a", "[]".into())], "lacks"),
        (vec![("namespaces", "a", "{".into())], "EOF"),
    ] {
        let error = Snapshot::read(&*written(&entries), |_| {}).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_file_is_refused_before_the_store_is_touched() {
    let (files, whole) = (folder(), written(&[namespace("a")]));
    let (file, target) = (files.path().join("snapshot"), files.path().join("target"));
    assert_eq!(refusal(&mut restore(file.to_str().unwrap(), &target)).matches("No such file").count(), 1);
    let mut flipped = whole.clone();
    flipped[whole.len() - 12] ^= 1;
    let newer = b"coracle snapshot\0\0\0\x02\x60\xda\x07\x0e\x80\x88\x1c\x1c";
    for (bytes, cause) in [
        (&whole[..whole.len() - 1], "cut short"),
        (b"", "cut short"),
        (&flipped, "checksum"),
        (b"apiVersion: v1\nkind: List\n", "not a Coracle snapshot"),
        (newer, "format version 2"),
    ] {
        fs::write(&file, bytes).unwrap();
        let path = file.to_str().unwrap();
        for mut command in [restore(path, &target), crate::support::up(&target, &["--snapshot", path])] {
            let said = refusal(&mut command);
            assert!(said.contains(cause) && !target.exists(), "{said}");
        }
    }
}

#[test]
fn the_file_is_private_and_replaces_another_only_when_forced() {
    let (source, files) = (Source::start(&[]), folder());
    let file = files.path().join("snapshot");
    let path = file.to_str().unwrap();
    fs::write(&file, "precious").unwrap();
    assert!(refusal(&mut source.save(path, &[])).contains("--force"));
    assert!(
        refusal(&mut source.save(path, &["--force", "--from", "store", "--as", "nobody"])).contains("administrator")
    );
    assert_eq!(fs::read(&file).unwrap(), b"precious");
    finishes(&mut source.save(path, &["--force"]), 0);
    read(&fs::read(&file).unwrap()).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(names_in(files.path()), ["snapshot"]);
    read(&source.save("-", &[]).output().unwrap().stdout).unwrap();
}

#[test]
fn an_interrupted_save_leaves_nothing() {
    let (files, silent) = (folder(), TcpListener::bind("127.0.0.1:0").unwrap());
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}],
    });
    fs::write(files.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let mut save = coracle(&["snapshot", "save", "snapshot", "--kubeconfig", "kubeconfig"]);
    let mut process = Process(save.current_dir(files.path()).spawn().unwrap());
    let _request = silent.accept().unwrap();
    assert_eq!(names_in(files.path()).len(), 2, "there is a draft");
    assert_eq!(process.end_with(Signal::INT).code(), Some(130));
    assert_eq!(names_in(files.path()), ["kubeconfig"]);
}
