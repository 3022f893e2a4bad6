//! Finding a cluster. Nothing here dials, or resolves a name.

use std::{collections::HashMap, fs};

use coracle_client::{
    Config,
    config::{Loader, Source},
};
use serde_json::json;
use tempfile::TempDir;

use crate::kubeconfig::{single, write};

const HOST: &str = "KUBERNETES_SERVICE_HOST";
const PORT: &str = "KUBERNETES_SERVICE_PORT";

fn service_account() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("token"), "token").unwrap();
    fs::write(folder.path().join("namespace"), "mounted\n").unwrap();
    folder
}

fn documented_steps() -> Vec<&'static str> {
    let section = include_str!("../../../../docs/client.md").split("## Finding a cluster").nth(1).unwrap();
    let lines = section.lines().take_while(|line| !line.starts_with('#'));
    lines.filter(|line| line.starts_with(|first: char| first.is_ascii_digit())).collect()
}

/// Every source is there at first. They are taken away one by one, from the top of the list.
#[test]
fn the_order_of_discovery_is_the_documented_one() {
    let (home, account) = (TempDir::new().unwrap(), service_account());
    fs::create_dir(home.path().join(".kube")).unwrap();
    let file = |name: &str, server: &str| write(home.path(), name, &single(json!({"server": server}), json!({})));
    let given = file("given", "https://given.invalid:1");
    let listed =
        std::env::join_paths([home.path().join("missing"), file("listed", "https://listed.invalid:2")]).unwrap();
    let at_home = file(".kube/config", "https://home.invalid:3");
    let mut variables = HashMap::from([
        ("KUBECONFIG", listed),
        ("HOME", home.path().into()),
        (HOST, "127.0.0.4".into()),
        (PORT, "4".into()),
    ]);
    let loader = |variables: &HashMap<_, _>| Loader::new().variables(variables.clone()).service_account(account.path());
    let mut steps = documented_steps().into_iter();
    let mut step = |documented_as: &str, loader: Loader, url: &str| {
        assert!(steps.next().unwrap().contains(documented_as), "the docs should have {documented_as} here");
        let config = loader.load().unwrap();
        assert_eq!(config.server.to_string(), url);
        config.source
    };

    let source = step("`Loader::kubeconfig`", loader(&variables).kubeconfig(&given), "https://given.invalid:1/");
    assert!(
        matches!(source, Source::Kubeconfig { files, context, .. } if files == [given.clone()] && context == "only")
    );
    assert!(loader(&variables).kubeconfig(home.path().join("missing")).load().is_err());

    step("`KUBECONFIG`", loader(&variables), "https://listed.invalid:2/");
    variables.insert("KUBECONFIG", home.path().join("missing").into());
    assert_eq!(loader(&variables).load().unwrap().source, Source::InCluster, "the home file is not a fallback");

    variables.remove("KUBECONFIG");
    step("`~/.kube/config`", loader(&variables), "https://home.invalid:3/");

    fs::write(at_home, "# nothing\n").unwrap();
    assert_eq!(step(HOST, loader(&variables), "https://127.0.0.4:4/"), Source::InCluster);
    assert_eq!(steps.next(), None);

    variables.remove(PORT);
    let error = loader(&variables).load().unwrap_err().to_string();
    assert!(error.contains(".kube") && error.contains(PORT), "{error}");
    assert_eq!(loader(&variables).service_dns().load().unwrap().server, "https://kubernetes.default.svc/");
}

#[test]
fn an_ipv6_service_host_gets_its_brackets() {
    let account = service_account();
    for host in ["::1", "[::1]"] {
        let loader = Loader::new().variables([(HOST, host), (PORT, "6443")]).service_account(account.path());
        assert_eq!(loader.load().unwrap().server, "https://[::1]:6443/");
    }
}

#[test]
fn the_namespace_is_the_override_or_the_contexts_or_the_pods() {
    let account = service_account();
    let pod = |more: &[(&str, &str)]| {
        let variables = [(HOST, "127.0.0.1"), (PORT, "1")].into_iter().chain(more.iter().copied());
        Loader::new().variables(variables).service_account(account.path())
    };
    let mut document = single(json!({"server": "https://a.invalid"}), json!({}));
    let silent = write(account.path(), "silent", &document);
    document["contexts"][0]["context"]["namespace"] = "context".into();
    let naming = write(account.path(), "naming", &document);
    for (loader, expected) in [
        (pod(&[]).kubeconfig(&naming).namespace("override"), "override"),
        (pod(&[("POD_NAMESPACE", "variable")]).kubeconfig(&naming), "context"),
        (pod(&[("POD_NAMESPACE", "variable")]), "variable"),
        (pod(&[]).kubeconfig(&silent), "mounted"),
        (pod(&[]), "mounted"),
        (pod(&[(HOST, "")]).kubeconfig(&silent), "default"),
    ] {
        assert_eq!(loader.load().unwrap().namespace, expected);
    }
}

#[test]
fn proxy_variables_apply_unless_the_server_is_exempt_or_has_its_own() {
    let folder = TempDir::new().unwrap();
    for (cluster, expected) in [
        (json!({"server": "https://a.invalid"}), "variable.invalid"),
        (json!({"server": "https://a.invalid", "proxy-url": "socks5://own.invalid"}), "own.invalid"),
        (json!({"server": "https://a.exempt.invalid"}), "None"),
        (json!({"server": "https://192.0.2.7"}), "None"),
        (json!({"server": "https://[::1]:1"}), "None"),
    ] {
        let variables = [("https_proxy", "http://variable.invalid:1"), ("NO_PROXY", ".exempt.invalid,192.0.2.0/24")];
        let loader =
            Loader::new().variables(variables).kubeconfig(write(folder.path(), "a", &single(cluster, json!({}))));
        let proxy = format!("{:?}", loader.load().unwrap().proxy);
        assert!(proxy.contains(expected), "{proxy}");
    }
}

#[test]
fn a_url_is_taken_whole_or_refused() {
    assert_eq!(Config::new("a.invalid:6443").unwrap().server, "https://a.invalid:6443/");
    assert_eq!(Config::new("http://[::1]/prefix").unwrap().server, "http://[::1]/prefix");
    for url in
        ["", "ftp://a.invalid", "https://:1", "https://a.invalid:65536", "https://a.invalid:x", "https://a.invalid?b"]
    {
        assert!(Config::new(url).is_err(), "{url}");
    }
}
