//! The certificates and keys that kube-apiserver's flags name.

use std::{
    fs,
    io::Write,
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use coracle_cluster::Options;
use coracle_pki::{Authority, Credentials};

use super::Arguments;

pub fn load(arguments: &Arguments, options: &mut Options) -> Result<()> {
    let authentication = &mut options.authentication;
    if let Some(path) = arguments.last("client-ca-file") {
        let keep = |pem: String| coracle_pki::check_certificates(pem.as_bytes()).map(|()| pem);
        authentication.client_authorities = Some(use_file("client-ca-file", path, keep)?);
    }
    if let Some(path) = arguments.last("service-account-signing-key-file") {
        use_file("service-account-signing-key-file", path, |pem| authentication.set_signing_key(&pem))?;
    }
    for path in arguments.all("service-account-key-file").filter(|path| !path.is_empty()) {
        use_file("service-account-key-file", path, |pem| authentication.add_verifying_keys(&pem))?;
    }
    (options.serving_certificate, options.serving_certificate_files) = serving(arguments, options.listen.ip())?.unzip();
    Ok(())
}

fn use_file<T, E: std::fmt::Display>(flag: &str, path: &str, take: impl FnOnce(String) -> Result<T, E>) -> Result<T> {
    let text = read(Path::new(path)).with_context(|| format!("--{flag}"))?;
    take(text).map_err(|cause| anyhow::anyhow!("--{flag}: cannot use {path:?}: {cause}"))
}

fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(coracle_schema::text::decode(&bytes).with_context(|| format!("cannot read {path:?}"))?.into_owned())
}

fn serving(arguments: &Arguments, address: IpAddr) -> Result<Option<(Credentials, [PathBuf; 2])>> {
    let (flags, [certificate, key]) =
        match ["tls-cert-file", "tls-private-key-file", "cert-dir"].map(|name| arguments.last(name)) {
            [Some(certificate), Some(key), _] => {
                ("--tls-cert-file and --tls-private-key-file", [certificate, key].map(PathBuf::from))
            }
            [None, None, Some(folder)] => {
                let paths = ["apiserver.crt", "apiserver.key"].map(|name| Path::new(folder).join(name));
                if !paths.iter().any(|path| path.exists()) {
                    make(Path::new(folder), &paths, address)
                        .with_context(|| format!("--cert-dir: cannot write to {folder:?}"))?;
                }
                ("--cert-dir", paths)
            }
            [None, None, None] => return Ok(None),
            _ => bail!("--tls-cert-file and --tls-private-key-file go together; give both or neither"),
        };
    let pair = Credentials { certificate: read(&certificate).context(flags)?, key: read(&key).context(flags)? };
    let usable = coracle_transport::Identity::from_pem(pair.certificate.as_bytes(), pair.key.as_bytes());
    usable.with_context(|| format!("{flags}: cannot use {certificate:?} with {key:?}"))?;
    Ok(Some((pair, [certificate, key])))
}

/// As with kube-apiserver, the certificate's file ends with its authority, so clients can be told to trust that file.
fn make(folder: &Path, [certificate, key]: &[PathBuf; 2], address: IpAddr) -> Result<()> {
    const HOSTS: [&str; 6] =
        ["localhost", "127.0.0.1", "::1", "kubernetes", "kubernetes.default", "kubernetes.default.svc"];
    let mut hosts = Vec::from(HOSTS.map(String::from));
    hosts.extend(Some(address.to_string()).filter(|host| !address.is_unspecified() && !HOSTS.contains(&host.as_str())));
    let authority = Authority::generate("kube-apiserver-ca")?;
    let issued = authority.issue_server("kube-apiserver", &hosts)?;
    fs::create_dir_all(folder)?;
    for (path, pem) in [(key, issued.key), (certificate, issued.certificate + &authority.credentials().certificate)] {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(pem.as_bytes())?;
        draft.persist(path)?;
    }
    Ok(())
}
