use std::{collections::HashMap, sync::Arc, time::Duration};

use coracle_client::{Client, Patch, Resource, ResourceType, Result};
use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

const MAX_OBJECTS: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 1024;
/// An object may have this many events at once, and then one per `REFILL`.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(300);

/// Writes the events that `kubectl describe` shows. Clones share what they remember.
///
/// A repeated event raises the count of the first. An object gets 25 events at once, and then one every 5 minutes.
/// Events are best effort: a failure is logged, and never fails the caller.
#[derive(Clone, Debug)]
pub struct Recorder {
    client: Client,
    component: Arc<str>,
    histories: Arc<Mutex<HashMap<Subject, History>>>,
}

/// Kind, namespace, name and UID.
type Subject = [Option<String>; 4];

#[derive(Debug)]
struct History {
    /// When the object will have its whole burst again.
    refilled: Instant,
    /// Type, reason and message; the Event's name; and how often it has happened.
    recent: Vec<([String; 3], String, u32)>,
}

impl Recorder {
    /// A recorder whose events say that they come from `component`.
    pub fn new(client: &Client, component: &str) -> Self {
        Self { client: client.clone(), component: component.into(), histories: Arc::default() }
    }

    /// Records something that went as it should. The reason is one word, such as `Created`.
    pub async fn normal(&self, object: &impl Resource<DynamicType = ()>, reason: &str, message: &str) {
        self.record(&object.object_ref(&()), "Normal", reason, message).await;
    }

    /// Records something that someone should look at.
    pub async fn warning(&self, object: &impl Resource<DynamicType = ()>, reason: &str, message: &str) {
        self.record(&object.object_ref(&()), "Warning", reason, message).await;
    }

    /// Records an event of the type `Normal` or `Warning`, about any object.
    pub async fn record(&self, about: &ObjectReference, event_type: &str, reason: &str, message: &str) {
        let what = [event_type, reason, &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]].map(String::from);
        if let Some((name, count)) = self.count(about, &what)
            && let Err(error) = self.write(about, &what, &name, count).await
            && !error.has_cause("NamespaceTerminating")
        {
            tracing::warn!("cannot record the event {reason}: {error}");
        }
    }

    /// The Event's name and count, or `None` if the object has had too many.
    fn count(&self, about: &ObjectReference, what: &[String; 3]) -> Option<(String, u32)> {
        let (now, mut histories) = (Instant::now(), self.histories.lock());
        if histories.len() >= MAX_OBJECTS {
            histories.clear();
        }
        let subject = [&about.kind, &about.namespace, &about.name, &about.uid].map(Clone::clone);
        let history = histories.entry(subject).or_insert(History { refilled: now, recent: Vec::new() });
        let known = history.recent.iter().position(|(other, ..)| other == what).map(|at| history.recent.remove(at));
        let (name, count) =
            known.map_or_else(|| (event_name(about), 1), |(_, name, count)| (name, count.saturating_add(1)));
        history.recent.insert(0, (what.clone(), name.clone(), count));
        history.recent.truncate(BURST as usize);
        let refilled = history.refilled.max(now) + REFILL;
        (refilled <= now + REFILL * BURST).then(|| history.refilled = refilled).map(|()| (name, count))
    }

    async fn write(&self, about: &ObjectReference, what: &[String; 3], name: &str, count: u32) -> Result<()> {
        let namespace = about.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        let events =
            self.client.dynamic(&ResourceType::namespaced("v1", "Event", "events")).within(namespace).reading();
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        if count > 1 {
            match events.patch(name, Patch::merge(json!({"count": count, "lastTimestamp": now}))).await {
                Err(error) if error.is_not_found() => {}
                outcome => return outcome.map(drop),
            }
        }
        let [event_type, reason, message] = what;
        let event = json!({
            "metadata": {"name": name},
            "involvedObject": about,
            "type": event_type,
            "reason": reason,
            "message": message,
            "source": {"component": self.component},
            "reportingComponent": self.component,
            "count": count,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        events.create(&event).await.map(drop)
    }
}

/// An Event's name must be a DNS subdomain, which the name of a Role, say, need not be.
fn event_name(about: &ObjectReference) -> String {
    let plain = |character: char| if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { '-' };
    let stem: String = about.name.iter().flat_map(|name| name.chars()).take(200).map(plain).collect();
    let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("event");
    format!("{stem}.{:x}{:04x}", jiff::Timestamp::now().as_microsecond(), fastrand::u16(..))
}
