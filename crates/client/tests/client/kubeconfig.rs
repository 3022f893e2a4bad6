//! Reading and merging kubeconfig files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_client::{
    Client, Config, Result,
    config::{Loader, Material},
};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tempfile::TempDir;

const SERVER: &str = "https://a.invalid";

pub fn single(cluster: Value, user: Value) -> Value {
    json!({
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
    })
}

pub fn write(folder: &Path, name: &str, document: &Value) -> PathBuf {
    fs::write(folder.join(name), document.to_string()).unwrap();
    folder.join(name)
}

fn listing(files: &[&Path]) -> Loader {
    Loader::new().variables([("KUBECONFIG", std::env::join_paths(files).unwrap())])
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Config> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("config");
    fs::write(&path, bytes).unwrap();
    listing(&[&path]).load()
}

fn load_user(user: Value) -> Result<Config> {
    load(single(json!({"server": SERVER}), user).to_string())
}

fn inline(text: &str) -> Option<Material> {
    Some(Material::Inline(text.into()))
}

#[test]
fn the_first_file_to_name_an_entry_supplies_all_of_it_and_its_folder() {
    let [one, two] = [(); 2].map(|()| TempDir::new().unwrap());
    let first = json!({
        "current-context": "",
        "clusters": [{"name": "only", "cluster": {"server": SERVER, "certificate-authority": "pki/ca.crt"}}],
    });
    let mut second =
        single(json!({"server": "https://b.invalid", "tls-server-name": "b"}), json!({"tokenFile": "token"}));
    second["contexts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "other", "context": {"cluster": "only", "user": "absent"}}));
    let (first, second) = (write(one.path(), "config", &first), write(two.path(), "config", &second));
    let third = write(two.path(), "third", &json!({"current-context": "other"}));
    let loader = listing(&[&first, Path::new(""), &one.path().join("missing"), &second, &first, &third]);

    let config = loader.load().unwrap();
    assert_eq!((config.server.host(), config.tls_server_name), (Some("a.invalid"), None));
    assert_eq!(config.authority, Some(Material::File(one.path().join("pki/ca.crt"))));
    assert_eq!(config.token, Some(Material::File(two.path().join("token"))));
    assert_eq!(config.source.to_string(), format!("context \"only\" of {:?}", [first, second, third]));
    assert_eq!(loader.clone().context("other").load().unwrap().token, None);
    assert!(loader.context("absent").load().unwrap_err().to_string().contains("the context \"absent\" is not defined"));
}

#[test]
fn a_broken_entry_matters_only_when_it_is_used() {
    let mut document = single(json!({"server": SERVER}), json!({"token": "good"}));
    let mut add = |list: &str, entry: Value| document[list].as_array_mut().unwrap().push(entry);
    add("clusters", json!({"name": "broken", "cluster": {"server": 7, "certificate-authority-data": "!"}}));
    add("users", json!({"name": "broken", "user": {"exec": {"apiVersion": "v0"}, "client-certificate": "absent"}}));
    add("contexts", json!({"name": "broken", "context": {"cluster": "broken", "user": "broken"}}));
    assert_eq!(load(document.to_string()).unwrap().token, inline("good"));
    document["current-context"] = "broken".into();
    assert!(load(document.to_string()).unwrap_err().to_string().contains("needs server to be text"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "clusters:\n- name: a\n  cluster:\n    server: https://a.invalid # the server\n\
                users:\n- name: a\n  user: {token: 'sésame'}\n\
                contexts:\n- name: a\n  context: {cluster: a, user: a}\ncurrent-context: a\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let variants: [(&str, Vec<u8>); 9] = [
        ("plain", text.into()),
        ("no last newline", text.trim_end().into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("BOM", format!("\u{feff}{text}").into()),
        ("UTF-16LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("comments", format!("# mine\n\n{text}\n# the end").into()),
        ("empty documents", format!("---\n# nothing\n---\n{text}---\n").into()),
        ("null sections", format!("preferences: {{}}\nextensions: null\n{text}").into()),
    ];
    for (name, bytes) in variants {
        let config = load(bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!((config.server.host(), config.token), (Some("a.invalid"), inline("sésame")), "{name}");
    }
}

#[test]
fn an_ambiguous_file_is_refused_with_its_cause() {
    for (text, expected) in [
        ("users: [{name: a}, {name: a}]", "defines the user \"a\" twice"),
        ("users: []\n---\nclusters: []", "several documents"),
        ("users: []\nusers: []", "twice"),
        ("users: {a: b}", "users must be a list"),
        ("- a", "not a mapping"),
        ("users: [{name: a}]", "has no current-context"),
        ("a:\u{a0}b\nusers:\n- name: a\n", "not valid YAML"),
        ("a: b\nc: d: e\n", "not valid YAML at line 2"),
    ] {
        let error = load(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_readable_token_file_beats_a_token_and_plain_http_gets_neither() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let both = |path: &Path| load_user(json!({"token": "given", "tokenFile": path})).unwrap().token;
    assert_eq!(both(file.path()), Some(Material::File(file.path().into())));
    assert_eq!(both(Path::new("absent")), inline("given"));
    let plain = single(json!({"server": "http://a.invalid"}), json!({"token": "given"}));
    assert_eq!(load(plain.to_string()).unwrap().token, None);
}

#[test]
fn impersonation_is_read_whole() {
    let user = json!({"as": "ada", "as-uid": "1", "as-groups": ["poets"], "as-user-extra": {"scopes": ["read"]}});
    let ada = load_user(user).unwrap().impersonate.unwrap();
    assert_eq!(json!([ada.user, ada.uid, ada.groups, ada.extra]), json!(["ada", "1", ["poets"], {"scopes": ["read"]}]));
}

fn shows_no_secret(text: &str) {
    let forms = ["hunter2".into(), BASE64_STANDARD.encode("hunter2"), "104, 117, 110".into()];
    assert!(!forms.iter().any(|form| text.contains(form)), "{text}");
}

#[test]
fn debug_shows_no_secret() {
    let data = BASE64_STANDARD.encode("hunter2");
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "plugin", "args": ["hunter2"],
        "env": [{"name": "KEY", "value": "hunter2"}], "provideClusterInfo": true,
    });
    let user = json!({
        "token": "hunter2", "username": "ada", "password": "hunter2", "exec": exec,
        "client-certificate-data": data, "client-key-data": data,
    });
    let cluster = json!({"server": SERVER, "proxy-url": "http://ada:hunter2@proxy.invalid"});
    let mut config = load(single(cluster, user).to_string()).unwrap();
    shows_no_secret(&format!("{config:?} {:?}", Loader::new().variables([("KEY", "hunter2")])));

    (config.certificate, config.basic_auth, config.insecure) = (None, None, true);
    let client = Client::new(config).unwrap();
    let (secrets, secret) = (client.namespaced::<Secret>("a").reading(), json!({"stringData": {"key": "hunter2"}}));
    let patch = coracle_client::Patch::merge(&secret);
    shows_no_secret(&format!("{client:?} {secrets:?} {:?} {patch:?}", secrets.create(&secret)));
}

#[test]
fn a_mistake_is_named_and_no_secret_is_quoted() {
    let data = BASE64_STANDARD.encode("hunter2");
    let cluster = |cluster| load(single(cluster, json!({})).to_string());
    for (config, expected) in [
        (load("users:\n- user:\n    token: hunter2: [\n"), "not valid YAML"),
        (load("users:\n- user:\n    token: *hunter2\n"), "not valid YAML"),
        (cluster(json!({})), "has no server"),
        (cluster(json!({"server": "https://ada:hunter2@a.invalid"})), "must not hold a user"),
        (cluster(json!({"server": SERVER, "proxy-url": "ftp://ada:hunter2@a.invalid"})), "needs proxy-url"),
        (cluster(json!({"server": SERVER, "certificate-authority-data": data})), "not a certificate"),
        (load_user(json!({"token": ["hunter2"]})), "needs token to be text"),
        (load_user(json!({"token": "hunter2\nx"})), "a header cannot hold"),
        (load_user(json!({"token": "hunter2", "username": "ada"})), "cannot be combined"),
        (load_user(json!({"tokenFile": "absent"})), "cannot read"),
        (load_user(json!({"client-key-data": "hunter2!"})), "to be base64"),
        (load_user(json!({"client-key-data": data, "client-key": "key"})), "keep one"),
        (load_user(json!({"client-certificate-data": data})), "no client-key"),
        (load_user(json!({"client-certificate-data": data, "client-key-data": data})), "not a private key"),
        (load_user(json!({"auth-provider": {"config": {"id-token": "hunter2"}}})), "use an exec plugin"),
        (load_user(json!({"as-groups": ["poets"]})), "but no user"),
        (
            load_user(json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "a"}})),
            "interactiveMode",
        ),
    ] {
        let error = config.and_then(Client::new).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        shows_no_secret(&format!("{error:?}"));
    }
}
