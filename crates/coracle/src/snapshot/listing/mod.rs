//! Taking a snapshot of any Kubernetes, by listing one kind after another.

mod kinds;
mod owners;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    hash::{BuildHasher, Hash, RandomState},
    io::Write,
};

use anyhow::{Context, Result};
use coracle_apiserver::snapshot::{Source, Summary, Writer};
use coracle_client::{Client, Error, ResourceType};
use owners::Needed;
use serde_json::Value;

use super::{progress::Progress, save::Included};

const PAGE: u32 = 500;
/// How often a list starts again when a token has expired and the server offers no other.
const RESTARTS: u32 = 3;
const NAMES_SHOWN: usize = 20;
const CANNOT_WRITE: &str = "cannot write the snapshot";

struct Listing<'a, W> {
    client: Client,
    namespace: Option<&'a str>,
    included: Included,
    writer: Writer<W>,
    progress: Progress,
    summary: Summary,
    /// The resourceVersion of the first list, which the others ask for.
    moment: Option<String>,
    /// The kinds of which some part was read at a later one.
    later: BTreeSet<String>,
    /// The kinds that were read to the end.
    listed: HashSet<ResourceType>,
    /// What could not be read, by reason.
    missed: BTreeMap<String, Vec<String>>,
    /// The keys and the UIDs.
    saved: Fingerprints,
    needed: BTreeSet<Needed>,
    /// The kinds that the saved definitions add.
    custom: Vec<ResourceType>,
    /// The definitions that lost their conversion webhook.
    disconnected: Vec<String>,
}

/// A set in which a member costs a few bytes, however long it is.
#[derive(Default)]
struct Fingerprints(HashSet<u64>, RandomState);

impl Fingerprints {
    fn insert(&mut self, member: impl Hash) -> bool {
        self.0.insert(self.1.hash_one(member))
    }

    fn has(&self, member: impl Hash) -> bool {
        self.0.contains(&self.1.hash_one(member))
    }
}

pub async fn save(client: Client, namespace: Option<&str>, included: Included, output: impl Write) -> Result<Summary> {
    let discovery = client.discovery().await?;
    let mut listing = Listing {
        client,
        namespace,
        included,
        writer: Writer::new(output, Source::Api).context(CANNOT_WRITE)?,
        progress: Progress::new(),
        summary: Summary::default(),
        moment: None,
        later: BTreeSet::new(),
        listed: HashSet::new(),
        missed: BTreeMap::new(),
        saved: Fingerprints::default(),
        needed: namespace.map(Needed::namespace).into_iter().collect(),
        custom: Vec::new(),
        disconnected: Vec::new(),
    };
    listing.list(&kinds::definitions()).await?;
    let (mut known, mut withheld) = (kinds::builtin(), Vec::new());
    // The one namespace is asked for by name.
    let is_apart =
        |kind: &ResourceType| *kind == kinds::definitions() || namespace.is_some() && *kind == kinds::namespaces();
    for kind in known.iter().filter(|kind| !is_apart(kind)) {
        if listing.withholds(kind) {
            withheld.push(kind.to_string());
        } else if discovery.by_kind(&kind.api_version, &kind.kind).is_some()
            || discovery.failures().contains(&kind.api_version)
        {
            listing.list(kind).await?;
        } else if discovery.all().any(|found| kinds::is_same(&found.resource, kind)) {
            listing.miss(kind.to_string(), "not served in the version that Kubernetes 1.34 stores");
        }
    }
    let mut custom = std::mem::take(&mut listing.custom);
    custom.retain(|kind| !known.iter().any(|builtin| kinds::is_same(builtin, kind)));
    for kind in custom {
        if kind.version().is_empty() {
            listing.miss(kind.to_string(), "no version is served");
        } else {
            listing.list(&kind).await?;
            known.push(kind);
        }
    }
    listing.add_needed(&known).await?;
    listing.finish(withheld, kinds::foreign(&discovery, &known))
}

impl<W: Write> Listing<'_, W> {
    fn withholds(&self, kind: &ResourceType) -> bool {
        kinds::is_withheld(kind, self.included)
    }

    fn miss(&mut self, what: String, reason: &str) {
        self.missed.entry(reason.into()).or_default().push(what);
    }

    async fn list(&mut self, kind: &ResourceType) -> Result<()> {
        let namespace = self.namespace.filter(|_| kind.namespaced).unwrap_or_default();
        let api = self.client.dynamic(kind).within(namespace).reading::<Value>();
        // Large clusters keep Events in an etcd of their own, which counts its revisions apart.
        let shares_revisions = kind.to_string() != "events";
        let mut moment = self.moment.clone().filter(|_| shares_revisions);
        let (mut token, mut restarts) = (None::<String>, 0);
        loop {
            self.progress.show(format_args!("Saved {} objects; reading {kind}", self.summary.objects));
            let call = match (&token, &moment) {
                (Some(token), _) => api.list().page(token),
                (None, Some(moment)) => api.list().at(moment),
                (None, None) => api.list(),
            };
            let error = match call.limit(PAGE).await {
                Ok(page) => {
                    self.note_version(&page.resource_version);
                    if shares_revisions
                        && *self.moment.get_or_insert(page.resource_version.clone()) != page.resource_version
                    {
                        self.later.insert(kind.to_string());
                    }
                    page.items.into_iter().try_for_each(|object| self.add(kind, object))?;
                    token = page.next_page;
                    if token.is_none() {
                        self.listed.insert(kind.clone());
                        return Ok(());
                    }
                    continue;
                }
                Err(error) if is_fatal(&error) => return Err(error).with_context(|| format!("cannot list {kind}")),
                Err(error) => error,
            };
            let offered = error.status().and_then(|status| status.next_page());
            let could_be_the_moment = moment.take().is_some() && token.is_none() && !error.is_forbidden();
            match offered.filter(|offered| error.is_expired() && Some(*offered) != token.as_deref()) {
                Some(offered) => token = Some(offered.into()),
                None if could_be_the_moment || error.is_expired() && restarts < RESTARTS => {
                    (token, restarts) = (None, restarts + 1);
                }
                None => {
                    let reason = if error.is_forbidden() { "forbidden".into() } else { error.to_string() };
                    self.miss(kind.to_string(), &reason);
                    return Ok(());
                }
            }
        }
    }

    fn note_version(&mut self, version: &str) {
        self.summary.revision = self.summary.revision.max(version.parse().unwrap_or_default());
    }

    /// An object that a list brings again, because it had to start over, is skipped.
    fn add(&mut self, kind: &ResourceType, mut object: Value) -> Result<()> {
        let (metadata, collection) = (&object["metadata"], kind.to_string());
        let key = key_of(text(&metadata["namespace"]), text(&metadata["name"]));
        if !self.saved.insert((&collection, &key)) {
            return Ok(());
        }
        self.saved.insert(text(&metadata["uid"]));
        self.note_version(text(&metadata["resourceVersion"]));
        self.needed.extend(Needed::by(&object));
        if *kind == kinds::definitions() {
            self.custom.extend(kinds::defined_by(&object));
            if !self.included.webhooks && kinds::disconnect(&mut object) {
                self.disconnected.push(key.clone());
            }
        }
        self.summary.objects += 1;
        self.writer.add(&collection, &key, &serde_json::to_vec(&object)?).context(CANNOT_WRITE)
    }

    fn finish(mut self, withheld: Vec<String>, foreign: Vec<String>) -> Result<Summary> {
        let (secrets, webhooks) = withheld.into_iter().partition(|kind| kind == "secrets");
        let topics: [(&str, Vec<String>); 6] = [
            ("left out every namespace but", self.namespace.map(String::from).into_iter().collect()),
            ("left out, without --include-secrets", secrets),
            ("left out, without --include-webhooks", webhooks),
            ("conversion webhooks are replaced by the strategy None, without --include-webhooks", self.disconnected),
            ("left out, as they are neither built into Kubernetes 1.34 nor defined by a saved CRD", foreign),
            ("read later than the rest, as the server could not show one moment", self.later.into_iter().collect()),
        ];
        let notes = topics.into_iter().filter(|(_, all)| !all.is_empty());
        self.summary.notes.splice(..0, notes.map(|(topic, all)| format!("{topic}: {}", names(all))));
        let gaps = self.missed.iter().map(|(reason, all)| format!("could not read {} ({reason})", all.join(", ")));
        self.summary.gaps.extend(gaps);
        self.writer.finish(self.summary).context(CANNOT_WRITE)
    }
}

/// Whether every later request would fail too.
fn is_fatal(error: &Error) -> bool {
    error.is_unauthorized() || matches!(error, Error::Transport(_) | Error::Config(_))
}

fn key_of(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn names(all: impl IntoIterator<Item = String>) -> String {
    let mut all = all.into_iter();
    let shown = Vec::from_iter(all.by_ref().take(NAMES_SHOWN)).join(", ");
    match all.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
