//! `-f`.

use std::{fs, path::Path};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    deletion::widgets,
    support::{Server, coracle, exists, folder, refusal, up},
};

const SETTINGS: &str = "# settings\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\nimmutable: no\n\
                        data:\n  text: |\n    é\n    two\n---\n# nothing\n---\n";

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    fs::write(folder.join(name), content).unwrap();
    folder.join(name).to_str().unwrap().into()
}

fn object(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
}

#[tokio::test]
async fn namespaces_and_definitions_come_first_wherever_they_are_written() {
    let (state, files) = (folder(), folder());
    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "late"}});
    write(
        files.path(),
        "a.json",
        json!({"apiVersion": "v1", "kind": "List", "items": [widget, object("Secret", "listed")]}).to_string(),
    );
    write(
        files.path(),
        "b.yml",
        format!("{}\n---\n{}", widgets(), object("Namespace", "late")).replacen('{', "---\n{", 1),
    );
    write(files.path(), "README.md", "not a manifest");
    let piped = fs::File::open(write(state.path(), "piped", SETTINGS)).unwrap();
    let server = Server::of(up(state.path(), &["-f", files.path().to_str().unwrap(), "-f", "-"]).stdin(piped));
    assert!(exists(&server.api("widgets", "late").await, "w").await);
    assert!(exists(&server.api("secrets", "default").await, "listed").await);
    assert!(exists(&server.api("configmaps", "default").await, "settings").await);
}

#[tokio::test]
async fn however_a_file_was_saved_it_gives_the_same_object() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{SETTINGS}").encode_utf16().flat_map(bytes).collect();
    let forms: [Vec<u8>; 5] = [
        SETTINGS.into(),
        SETTINGS.replace('\n', "\r\n").into(),
        format!("\u{feff}{SETTINGS}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for form in forms {
        let state = folder();
        let server =
            Server::start(state.path(), &["--store", "memory", "-f", &write(state.path(), "settings.yaml", form)]);
        let map = server.api("configmaps", "default").await.get("settings").await.unwrap();
        assert_eq!((&map["data"], &map["immutable"]), (&json!({"text": "é\ntwo\n"}), &json!(false)));
    }
}

#[tokio::test]
async fn a_restart_merges_a_manifest_into_the_object_that_it_made() {
    let state = folder();
    let path = write(state.path(), "settings.yaml", SETTINGS);
    let mut server = Server::start(state.path(), &["-f", &path]);
    let before = server.api("configmaps", "default").await.get("settings").await.unwrap();
    server.process.end_with(Signal::TERM);
    write(state.path(), "settings.yaml", SETTINGS.replace("two", "three"));
    let after =
        Server::start(state.path(), &["-f", &path]).api("configmaps", "default").await.get("settings").await.unwrap();
    assert_eq!((&after["metadata"]["uid"], &after["data"]["text"]), (&before["metadata"]["uid"], &json!("é\nthree\n")));
}

#[test]
fn a_bad_manifest_is_reported_with_its_file_document_and_field() {
    let files = folder();
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: second\n";
    for (second, expected) in [
        (format!("{head}dta: {{}}"), "dta"),
        (format!("{head}data:\n  port: 80"), "data"),
        (format!("{head}  name: again"), "metadata.name is given twice"),
        (format!("{head}  namespace: 2024"), "metadata.namespace is not a string"),
        (format!("{head}  namespace: nowhere"), "\"nowhere\" not found"),
        (head.replace("second", "Not_A_Name"), "metadata.name"),
        (head.replace("ConfigMap", "Gadget"), "no kind \"Gadget\""),
        (head.replace("kind", "knd"), "kind is missing"),
        (format!("{head}\"\\e[2J\": 1"), "[2J"),
        ("- a list".into(), "not an object"),
        ("data: [".into(), "line"),
    ] {
        let path = write(files.path(), "bad.yaml", format!("---\n{}\n---\n{second}\n", object("Secret", "first")));
        let message = refusal(&mut coracle(&["run", "-f", &path, "--", "echo", "ran"]));
        assert!(message.contains("bad.yaml: document 2: ") && message.contains(expected), "{message}");
        assert!(!message.contains('\x1b'), "{message:?}");
    }
}

#[test]
fn objects_that_hold_something_or_were_added_to_load_twice() {
    let (files, with) = (folder(), |mut object: Value, field: &str, value| {
        object[field] = value;
        format!("---\n{object}\n")
    });
    let class =
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "c"}, "value": 1});
    let documents = [
        with(object("Service", "s"), "spec", json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]})),
        with(object("Pod", "p"), "spec", json!({"containers": [{"name": "c", "image": "i"}]})),
        with(class, "globalDefault", true.into()),
    ];
    let path = write(files.path(), "all.yaml", documents.concat());
    assert!(coracle(&["run", "-f", &path, "-f", &path, "--", "true"]).status().unwrap().success());
}

#[test]
fn a_whole_number_may_have_a_point() {
    let files = folder();
    let lease = r#"{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "l"},
                    "spec": {"leaseTransitions": 2.0}}"#;
    assert!(
        coracle(&["run", "-f", &write(files.path(), "lease.json", lease), "--", "true"]).status().unwrap().success()
    );
}

#[test]
fn a_path_without_manifests_is_refused() {
    let empty = folder();
    for (path, expected) in
        [(empty.path().into(), "holds no .yaml"), (empty.path().join("missing.yaml"), "cannot read")]
    {
        let message = refusal(up(empty.path(), &["-f"]).arg(path));
        assert!(message.contains(expected), "{message}");
    }
}
