//! A complete operator. For each `Greeting` it keeps a ConfigMap with the message, and reports that in the status.
//!
//!     cargo run --example operator
//!     kubectl create -f examples/greeting.yaml

use std::sync::Arc;

use coracle_client::{Client, ResourceExt};
use coracle_runtime::{BoxError, Context, Election, Manager, Next, conditions, finalizers, owners};
use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FINALIZER: &str = "example.coracle.dev/farewell";

/// Someone to greet.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.coracle.dev", version = "v1", kind = "Greeting", namespaced, status = "GreetingStatus")]
pub(crate) struct GreetingSpec {
    pub(crate) to: String,
}

/// How far the greeting has got.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct GreetingStatus {
    #[serde(default)]
    pub(crate) conditions: Vec<Condition>,
}

async fn reconcile(greeting: Arc<Greeting>, context: Context) -> Result<Next, BoxError> {
    let greetings = context.client().namespaced::<Greeting>(&greeting.namespace().unwrap_or_default());
    if greeting.metadata.deletion_timestamp.is_some() {
        // Clean up here whatever is outside the cluster. The ConfigMap goes with its owner.
        if finalizers::has(&*greeting, FINALIZER) {
            context.events().normal(&*greeting, "Farewell", &format!("Goodbye, {}", greeting.spec.to)).await;
            finalizers::remove(&greetings, &greeting, FINALIZER).await?;
        }
        return Ok(Next::Done);
    }
    let mut greeting = finalizers::add(&greetings, &greeting, FINALIZER).await?;

    let written = write_message(&greeting, &context).await;
    let generation = greeting.metadata.generation;
    let ready = match &written {
        Ok(()) => conditions::new("Ready", true, "Written", "the ConfigMap has the message", generation),
        Err(error) => conditions::new("Ready", false, "NotWritten", &error.to_string(), generation),
    };
    if conditions::set(&mut greeting.status.get_or_insert_default().conditions, ready) {
        greetings.status().update(&greeting).await?;
    }
    written.map(|()| Next::Done)
}

async fn write_message(greeting: &Greeting, context: &Context) -> Result<(), BoxError> {
    let (namespace, name) = (greeting.namespace().unwrap_or_default(), greeting.name_any());
    let maps = context.client().namespaced::<ConfigMap>(&namespace);
    // The cache shows this controller's own writes, except one whose reply was lost. So ask before creating.
    let found = match context.cached::<ConfigMap>().await?.get(&namespace, &name) {
        None => maps.get(&name).optional().await?.map(Arc::new),
        cached => cached,
    };
    if found.as_deref().is_some_and(|map| owners::controller_of(map).is_none()) {
        return Err(format!("the ConfigMap {name} is someone else's").into());
    }

    let mut wanted = found.as_deref().cloned().unwrap_or_default();
    (wanted.metadata.namespace, wanted.metadata.name) = (Some(namespace), Some(name));
    wanted.data = Some([("message".into(), format!("Hello, {}", greeting.spec.to))].into());
    owners::set_controller(&mut wanted, greeting)?;

    match found {
        None => drop(maps.create(&wanted).await?),
        Some(found) if *found != wanted => drop(maps.update(&wanted).await?),
        Some(_) => {}
    }
    Ok(())
}

pub(crate) async fn operator(client: Client) -> Result<Manager, BoxError> {
    match client.all().create(&Greeting::crd()).await {
        Err(error) if !error.is_already_exists() => return Err(error.into()),
        _ => {}
    }
    let mut manager = Manager::new(client.clone());
    manager.elect(Election::new(&client, client.namespace(), "greeter"));
    manager.controller::<Greeting>("greeter").owns::<ConfigMap>().workers(4).reconcile(reconcile);
    Ok(manager)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    Ok(operator(Client::infer()?).await?.run().await?)
}
