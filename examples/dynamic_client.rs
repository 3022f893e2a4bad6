//! Lists any resource, by any name that kubectl takes for it. With no name, lists the resources.
//!
//!     cargo run --example dynamic_client [deploy | Deployment | deployments.apps]

use coracle_client::{Client, ResourceExt};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::infer()?;
    let discovery = client.discovery().await?;
    let Some(name) = std::env::args().nth(1) else {
        discovery
            .preferred()
            .filter(|found| found.supports(&["list"]))
            .for_each(|found| println!("{}", found.resource));
        return Ok(());
    };

    let found = discovery.by_name(&name).ok_or_else(|| format!("the server has no resource called {name:?}"))?;
    for object in client.dynamic(&found.resource).list().await? {
        // `data` is the JSON of everything but the type and the metadata.
        let (namespace, status) = (object.namespace().unwrap_or_default(), &object.data["status"]);
        println!("{namespace:20} {:40} {status}", object.name_any().escape_debug().to_string());
    }
    Ok(())
}
