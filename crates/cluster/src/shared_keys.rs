//! One authority and one key for tokens, for all the replicas on an etcd.
//!
//! The first replica's keys win. Each keeps a copy in its folder, where the rest of a start finds them as on any store.

use std::{fs, io};

use coracle_pki::{Authority, TokenKey};
use coracle_store::{EtcdOptions, Folder};
use serde::{Deserialize, Serialize};

use crate::{Error, Options, Store, credentials};

const NAME: &str = "keys";
const VERSION: u32 = 1;
const TOKEN_KEY: &str = "sa.key";

/// In PEM. They are one value, so that replicas that start together cannot each win a part.
#[derive(Deserialize, Serialize)]
struct Keys {
    version: u32,
    #[serde(rename = "ca.crt")]
    certificate: String,
    #[serde(rename = "ca.key")]
    key: String,
    #[serde(rename = "sa.key")]
    token_key: String,
}

/// Afterwards the folder and etcd hold the same keys. If they held different ones, neither is changed.
pub(crate) async fn settle(etcd: &EtcdOptions, folder: &Folder) -> Result<(), Error> {
    let (own_authority, own_token_key) = (credentials::load(folder.path())?, load_token_key(folder)?);
    let offer = offer(own_authority.as_ref(), own_token_key.as_ref()).map_err(Error::new)?;
    let offer = serde_json::to_vec(&offer).map_err(Error::new)?;
    let shared = etcd.shared_value(NAME, offer.into()).await.map_err(Error::new)?;
    let (authority, token_key) = read(&shared)
        .map_err(|cause| Error(format!("cannot use the keys under the prefix {:?} in etcd: {cause}", etcd.prefix)))?;

    let blocks = |authority: &Authority| pem::parse_many(&authority.credentials().certificate).ok();
    let differing = match (&own_authority, &own_token_key) {
        (Some(own), _) if blocks(own) != blocks(&authority) => Some("ca.crt"),
        (_, Some(own)) if own.jwk() != token_key.jwk() => Some(TOKEN_KEY),
        _ => None,
    };
    if let Some(name) = differing {
        return Err(Error(format!(
            "{:?} differs from the one that the cluster under {:?} in etcd uses; to join that cluster use an empty \
             folder, or to start another choose another prefix",
            folder.path().join(name),
            etcd.prefix
        )));
    }
    if own_token_key.is_none() {
        let written = folder.write_durably(TOKEN_KEY, token_key.to_pem().as_bytes());
        written.map_err(|cause| Error::file("write", &folder.path().join(TOKEN_KEY), cause))?;
    }
    if own_authority.is_none() {
        credentials::save(folder, &authority)?;
    }
    Ok(())
}

/// A folder that was made for the other durable store would quietly give a cluster without its objects.
pub(crate) fn warn_of_other_store(options: &Options, folder: &Folder) {
    let (path, has) = (folder.path(), |name| folder.path().join(name).exists());
    let is_empty = options.snapshot.is_none() && !has("data.redb") && !has("data.acknowledged");
    match options.store {
        Store::Etcd if has("data.redb") => {
            tracing::warn!("{path:?} has a data file, which is not used on etcd; a snapshot can move it");
        }
        Store::File | Store::UnsyncedFile if is_empty && has(TOKEN_KEY) => {
            tracing::warn!(
                "{path:?} has keys but no data file, so the cluster starts empty; if it is a replica's folder, give \
                 --store etcd and its --etcd- flags"
            );
        }
        _ => {}
    }
}

/// The folder's keys, and new ones for those that it lacks.
fn offer(authority: Option<&Authority>, token_key: Option<&TokenKey>) -> Result<Keys, coracle_pki::Error> {
    let coracle_pki::Credentials { certificate, key } = match authority {
        Some(own) => own.credentials().clone(),
        None => Authority::generate(credentials::AUTHORITY)?.credentials().clone(),
    };
    let token_key = match token_key {
        Some(own) => own.to_pem(),
        None => TokenKey::generate()?.to_pem(),
    };
    Ok(Keys { version: VERSION, certificate, key, token_key })
}

fn read(shared: &[u8]) -> Result<(Authority, TokenKey), Box<dyn std::error::Error>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_slice(shared)?;
    if version > VERSION {
        return Err(format!("they have format version {version}, and this Coracle reads {VERSION}; upgrade it").into());
    }
    let Keys { certificate, key, token_key, .. } = serde_json::from_slice(shared)?;
    Ok((Authority::load(coracle_pki::Credentials { certificate, key })?, TokenKey::from_pem(&token_key)?))
}

fn load_token_key(folder: &Folder) -> Result<Option<TokenKey>, Error> {
    let path = folder.path().join(TOKEN_KEY);
    let bytes = match fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::file("read", &path, cause))?,
    };
    let pem = coracle_schema::text::decode(&bytes).map_err(|cause| Error::file("read", &path, cause))?;
    TokenKey::from_pem(&pem).map(Some).map_err(|cause| Error::file("use", &path, cause))
}
