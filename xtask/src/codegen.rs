//! Regenerates the schema tables. This fetches what the reference publishes; `xtask/go/schematable` does the rest.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Result, ensure};
use serde::{Deserialize, de::IgnoredAny};

use crate::{api::Api, command::Run, server::Reference, workspace};

const TABLES: &str = "crates/schema/tables/1.34";
const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail if the tables are out of date
    #[arg(long)]
    check: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let (documents, generated) = (workspace::scratch("documents")?, workspace::scratch("tables")?);
    let server = Reference::install().await?.start().await?;
    fetch_documents(&server.api, documents.path()).await?;
    drop(server);
    workspace::go().args(["run", "./schematable"]).args([documents.path(), generated.path()]).run().await?;

    let mut up_to_date = true;
    for entry in fs::read_dir(&generated)? {
        let entry = entry?;
        let name = Path::new(TABLES).join(entry.file_name());
        let committed = workspace::root().join(&name);
        let (old, new) = (fs::read_to_string(&committed).unwrap_or_default(), fs::read_to_string(entry.path())?);
        if old == new {
            println!("{} is up to date", name.display());
        } else if options.check {
            let line = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count() + 1;
            println!("{} differs from line {line}", name.display());
            up_to_date = false;
        } else {
            fs::write(committed, new)?;
            println!("{} was rewritten", name.display());
        }
    }
    ensure!(up_to_date, "the tables are out of date; run `cargo xtask codegen`");
    Ok(())
}

async fn fetch_documents(api: &Api, folder: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct OpenApiIndex {
        paths: BTreeMap<String, IgnoredAny>,
    }

    for root in ["api", "apis"] {
        fs::write(folder.join(format!("{root}.json")), api.download(&format!("/{root}"), AGGREGATED_DISCOVERY).await?)?;
    }
    for path in api.get::<OpenApiIndex>("/openapi/v3").await?.paths.keys() {
        let document = api.download(&format!("/openapi/v3/{path}"), "application/json").await?;
        fs::write(folder.join(format!("{}.openapi", path.replace('/', "_"))), document)?;
    }
    Ok(())
}
