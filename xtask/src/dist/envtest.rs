//! The archive and the index that `setup-envtest` installs from.

use anyhow::Result;
use serde_json::json;

use super::{Contents, VERSION, pack, pack::File};
use crate::programs::KUBERNETES_VERSION;

pub fn base_url(text: &str) -> Result<String, &'static str> {
    let is_folder = |url: http::Uri| matches!(url.scheme_str(), Some("http" | "https")) && !text.contains(['?', '#']);
    if !text.parse().is_ok_and(is_folder) {
        return Err("setup-envtest needs the http or https URL of a folder, such as https://example.com/coracle");
    }
    Ok(text.trim_end_matches('/').into())
}

pub fn build(contents: &Contents, base_url: &str) -> Result<[File; 2]> {
    // It unpacks only regular files, so both programs are whole copies.
    let mut files = vec![
        File::program("etcd", contents.binary.clone()),
        File::program("kube-apiserver", contents.binary.clone()),
        File::program("kubectl", include_str!("kubectl.sh")),
        File::text("coracle.txt", format!("etcd and kube-apiserver in this folder are Coracle {VERSION}.\n")),
    ];
    files.extend(contents.licences.iter().cloned());
    // It reads the version and the platform from this name.
    let name = format!("envtest-v{KUBERNETES_VERSION}-linux-{}.tar.gz", contents.platform.go_processor);
    let archive = File::text(&name, pack::tar_gz("envtest", &files, contents.compression)?);
    let entry = json!({"hash": archive.hex(&ring::digest::SHA512), "selfLink": format!("{base_url}/{name}")});
    let index = json!({"releases": {format!("v{KUBERNETES_VERSION}"): {name: entry}}});
    Ok([archive, File::text("envtest-releases.yaml", coracle_schema::yaml::to_string(&index))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_names_a_folder_on_the_web() {
        assert_eq!(base_url("https://example.com/a/").as_deref(), Ok("https://example.com/a"));
        for wrong in ["example.com", "file:///srv", "/srv", "https://example.com/?a", "https://example.com/a b", ""] {
            assert!(base_url(wrong).is_err(), "{wrong}");
        }
    }
}
