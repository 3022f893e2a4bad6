//! Putting one question to both servers.

use anyhow::{Context, Result};
use http::Method;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    answer::{Answer, Difference, Strictness},
    kinds::Kind,
};
use crate::{api::Api, wait::PATIENCE};

const FOR_REAL: &str = "fieldManager=differ";
const DRY_RUN: &str = "fieldManager=differ&dryRun=All";

/// A dry run of creating the object or, if there is a merge patch, of patching it.
#[derive(Clone)]
pub struct Case {
    pub object: Value,
    pub patch: Option<Value>,
    /// Where the patch goes, if not to the object itself.
    pub subresource: Option<&'static str>,
}

impl Case {
    pub fn create(object: Value) -> Self {
        Self { object, patch: None, subresource: None }
    }
}

pub struct Answers {
    pub coracle: Answer,
    pub reference: Answer,
    pub differences: Vec<Difference>,
}

/// The two servers, with a namespace of the same name in each.
pub struct Pair<'a> {
    coracle: &'a Api,
    reference: &'a Api,
    strictness: &'a Strictness,
    namespace: String,
}

impl<'a> Pair<'a> {
    pub async fn open(coracle: &'a Api, reference: &'a Api, strictness: &'a Strictness) -> Result<Self> {
        // Not from the seed: runs may share a server.
        let namespace = format!("differ-{:08x}", fastrand::u32(..));
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        for api in [coracle, reference] {
            api.create::<Value>("/api/v1/namespaces", &object).await?;
        }
        Ok(Self { coracle, reference, strictness, namespace })
    }

    pub async fn close(&self) -> Result<()> {
        let path = format!("/api/v1/namespaces/{}", self.namespace);
        self.reference.delete(&path).await?;
        self.coracle.delete(&path).await
    }

    pub async fn reference_accepts(&self, kind: &Kind, object: &Value) -> Result<bool> {
        let answer = self.ask_reference(kind, &Case::create(object.clone())).await?;
        Ok(answer.is_some_and(|answer| answer.is_accepted()))
    }

    /// `None` if the reference gives no answer to compare with.
    pub async fn ask(&self, kind: &Kind, case: &Case) -> Result<Option<Answers>> {
        let (coracle, reference) = tokio::join!(self.ask_one(self.coracle, kind, case), self.ask_reference(kind, case));
        // A request that Coracle drops is a finding, and worth shrinking.
        let coracle = coracle.unwrap_or_else(|error| Answer::none(&error)).masked(case);
        Ok(reference?.map(|reference| {
            let reference = reference.masked(case);
            Answers { differences: self.strictness.differences(&coracle, &reference), coracle, reference }
        }))
    }

    /// A few objects make kube-apiserver panic, which ends only that request.
    async fn ask_reference(&self, kind: &Kind, case: &Case) -> Result<Option<Answer>> {
        let answer = self.ask_one(self.reference, kind, case).await;
        if let Err(error) = &answer {
            self.reference.download("/readyz", "*/*").await.context("the reference has stopped answering")?;
            eprintln!("left out, as the reference dropped it: {error:#}");
        }
        Ok(answer.ok())
    }

    async fn ask_one(&self, api: &Api, kind: &Kind, case: &Case) -> Result<Answer> {
        let collection = kind.collection(&self.namespace);
        let Some(patch) = &case.patch else {
            return self.send(api, Method::POST, &format!("{collection}?{DRY_RUN}"), &case.object).await;
        };
        let name = format!("{}-{:04x}", self.namespace, kind.fingerprint() as u16);
        let mut object = case.object.clone();
        object["metadata"]["name"] = name.as_str().into();
        let created = self.send(api, Method::POST, &format!("{collection}?{FOR_REAL}"), &object).await?;
        if !created.is_accepted() {
            return Ok(created);
        }
        let path = format!("{collection}/{name}");
        let target = case.subresource.map_or(path.clone(), |subresource| format!("{path}/{subresource}"));
        let answer = self.send(api, Method::PATCH, &format!("{target}?{DRY_RUN}"), patch).await;
        let at_once = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.send(api, Method::DELETE, &path, &at_once).await?;
        self.send(api, Method::PATCH, &path, &json!({"metadata": {"finalizers": null}})).await?;
        answer
    }

    async fn send(&self, api: &Api, method: Method, path: &str, body: &Value) -> Result<Answer> {
        let body = body.to_string().replace("$namespace", &self.namespace);
        let reply = timeout(PATIENCE, api.attempt(method, path, body)).await;
        let (status, body) = reply.with_context(|| format!("{path} took over {PATIENCE:?}"))??;
        Ok(Answer::new(status.as_u16(), body))
    }
}
