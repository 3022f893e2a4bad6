//! Requests about the benchmarks' Pods, in JSON or protobuf, and the check of each reply.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, Result, ensure};
use coracle_schema::{Message, protobuf};
use http::Method;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::load::{POD, pod_name};
use crate::api::{Api, JSON};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => JSON,
            Self::Protobuf => protobuf::MEDIA_TYPE,
        }
    }

    pub fn decode<T: DeserializeOwned>(self, kind: &str, bytes: &[u8]) -> Result<T> {
        Ok(match self {
            Self::Json => serde_json::from_slice(bytes)?,
            Self::Protobuf => serde_json::from_value(protobuf::decode(bytes, message(kind)?)?)?,
        })
    }

    fn encode(self, mut pod: Value) -> Result<Vec<u8>> {
        if self == Self::Json {
            return Ok(serde_json::to_vec(&pod)?);
        }
        message("Pod")?.normalize(&mut pod)?;
        Ok(protobuf::encode(message("Pod")?, &pod))
    }
}

fn message(kind: &str) -> Result<&'static Message> {
    Message::named(&format!("io.k8s.api.core.v1.{kind}")).with_context(|| format!("there is no {kind}"))
}

/// Enough of a Pod to tell that it is the right one, and whole. The rest is only checked to be well formed.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Pod {
    pub metadata: Metadata,
    spec: Spec,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    name: String,
    uid: String,
    pub resource_version: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
struct Spec {
    containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
struct Container {
    name: String,
    image: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
struct Volume {
    name: String,
}

#[derive(Deserialize)]
pub struct List<T> {
    #[serde(default = "Vec::new")]
    pub items: Vec<T>,
    pub metadata: Value,
}

/// The Pods of one namespace.
pub struct Pods {
    pub path: String,
    pub encoding: Encoding,
    template: Value,
    spec: Spec,
    /// What the last write of each returned, by name. Every later read must agree.
    written: RefCell<HashMap<String, Pod>>,
}

impl Pods {
    pub async fn in_new_namespace(api: &Api, name: &str, encoding: Encoding) -> Result<Self> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        api.create::<IgnoredAny>("/api/v1/namespaces", &namespace).await?;
        let (path, template) = (format!("/api/v1/namespaces/{name}/pods"), serde_json::from_str::<Value>(POD)?);
        Ok(Self { path, encoding, spec: Spec::deserialize(&template["spec"])?, template, written: RefCell::default() })
    }

    pub async fn create(&self, api: &Api, index: usize, adjust: impl FnOnce(&mut Value)) -> Result<()> {
        let (mut sent, media_type) = (self.numbered(index), self.encoding.media_type());
        adjust(&mut sent);
        let reply = api.call(Method::POST, &self.path, [media_type; 2], self.encoding.encode(sent)?).await?;
        self.keep(index, self.encoding.decode("Pod", &reply)?, &self.spec).map(drop)
    }

    pub async fn get(&self, api: &Api, index: usize) -> Result<()> {
        let name = pod_name(index);
        let reply = api.download(&format!("{}/{name}", self.path), self.encoding.media_type()).await?;
        let pod: Pod = self.encoding.decode("Pod", &reply)?;
        ensure!(self.written.borrow().get(&name) == Some(&pod), "getting {name} returned {pod:?}");
        Ok(())
    }

    pub async fn list(&self, api: &Api) -> Result<()> {
        self.check_list(&api.download(&self.path, self.encoding.media_type()).await?)
    }

    pub fn check_list(&self, reply: &[u8]) -> Result<()> {
        let (List::<Pod> { items, .. }, written) = (self.encoding.decode("PodList", reply)?, self.written.borrow());
        ensure!(items.len() == written.len(), "a list holds {} Pods, not {}", items.len(), written.len());
        ensure!(items.is_sorted_by(|a, b| a.metadata.name < b.metadata.name), "a list is unsorted or repeats a Pod");
        let changed = items.iter().find(|&pod| written.get(&pod.metadata.name) != Some(pod));
        ensure!(changed.is_none(), "a list holds a Pod that is not as it was written: {changed:?}");
        Ok(())
    }

    /// A strategic patch of the first container's image.
    pub async fn patch(&self, api: &Api, index: usize, image: &str) -> Result<Pod> {
        let mut spec = self.spec.clone();
        spec.containers[0].image = image.into();
        let patch = json!({"spec": {"containers": [{"name": spec.containers[0].name, "image": image}]}});
        let pod = self.send_patch(api, &pod_name(index), "application/strategic-merge-patch+json", &patch).await?;
        self.keep(index, pod, &spec)
    }

    /// It takes back an image that a patch has changed.
    pub async fn apply(&self, api: &Api, index: usize) -> Result<()> {
        let mut sent = self.numbered(index);
        // A Pod's tolerations are one list, which admission has added to and an update may not shorten.
        sent["spec"].as_object_mut().context("the Pod has no spec")?.remove("tolerations");
        let target = format!("{}?fieldManager=applier&force=true", pod_name(index));
        let pod: Value = self.send_patch(api, &target, "application/apply-patch+yaml", &sent).await?;
        ensure!(pod["metadata"]["managedFields"][0]["manager"] == "applier", "applying {target} returned {pod}");
        self.keep(index, Pod::deserialize(pod)?, &self.spec).map(drop)
    }

    /// The resourceVersion from which a watch sees only what is yet to happen.
    pub async fn present(&self, api: &Api) -> Result<String> {
        let page: List<IgnoredAny> = api.get(&format!("{}?limit=1", self.path)).await?;
        Ok(page.metadata["resourceVersion"].as_str().context("a list has no resourceVersion")?.into())
    }

    async fn send_patch<T: DeserializeOwned>(&self, api: &Api, target: &str, kind: &str, patch: &Value) -> Result<T> {
        let (path, media_types) = (format!("{}/{target}", self.path), [self.encoding.media_type(), kind]);
        self.encoding.decode("Pod", &api.call(Method::PATCH, &path, media_types, serde_json::to_vec(patch)?).await?)
    }

    fn numbered(&self, index: usize) -> Value {
        let mut pod = self.template.clone();
        pod["metadata"]["name"] = pod_name(index).into();
        pod
    }

    fn keep(&self, index: usize, pod: Pod, spec: &Spec) -> Result<Pod> {
        let name = pod_name(index);
        ensure!(pod.metadata.name == name && pod.spec == *spec, "writing {name} returned {pod:?}");
        self.written.borrow_mut().insert(name, pod.clone());
        Ok(pod)
    }
}
