//! The licences of the crates that are linked into the binary, as their packages carry them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::{command::Run, workspace};

const PREAMBLE: &str = "\
Coracle includes Rust's standard library (MIT OR Apache-2.0) and the crates below, unmodified. The source of each is
published in Cargo's default registry, under this name and version. Their licences and notices follow the list. The
Apache License 2.0 is also in the file LICENSE.
";
const NAMES: [&str; 6] = ["COPYING", "COPYRIGHT", "LICENCE", "LICENSE", "NOTICE", "UNLICENSE"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    repository: Option<String>,
    source: Option<String>,
    manifest_path: PathBuf,
}

pub async fn gather() -> Result<String> {
    let packages = linked().await?;
    let mut users_of_texts = BTreeMap::<String, BTreeSet<&str>>::new();
    let (mut list, mut covered, mut bare) = (String::new(), BTreeSet::new(), Vec::new());
    for package @ Package { name, version, license, repository, .. } in &packages {
        let [license, home] = [license, repository].map(|field| field.as_deref().unwrap_or_default());
        list += &format!("{}\n", format!("{name} {version}: {license}  {home}").trim_end());
        let texts = texts_in(package.manifest_path.parent().unwrap_or(&package.manifest_path))?;
        if !texts.is_empty() {
            covered.extend(repository);
        } else if license != "Apache-2.0" {
            bare.push(package);
        }
        for text in texts {
            users_of_texts.entry(text).or_default().insert(name);
        }
    }
    for Package { name, repository, .. } in bare {
        let has_sibling = repository.as_ref().is_some_and(|repository| covered.contains(repository));
        ensure!(has_sibling, "neither {name} nor another crate from its repository carries the text of its licence");
    }
    let mut sections = Vec::from_iter(users_of_texts.iter().map(|(text, users)| {
        format!("\n{}\nFrom {}:\n\n{text}\n", "=".repeat(80), Vec::from_iter(users.iter().copied()).join(", "))
    }));
    sections.sort();
    Ok(format!("{PREAMBLE}\n{list}{}", sections.concat()))
}

/// `cargo metadata` alone would add what the features of other members bring.
async fn linked() -> Result<Vec<Package>> {
    let tree = ["tree", "--quiet", "--locked", "--package=coracle", "--edges=normal,no-proc-macro", "--prefix=none"];
    let tree = workspace::cargo().args(tree).read().await?;
    let metadata = ["metadata", "--quiet", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
    let Metadata { mut packages } = serde_json::from_str(&workspace::cargo().args(metadata).read().await?)?;
    packages.retain(|Package { name, version, source, .. }| {
        let version = format!("v{version}");
        source.is_some() && tree.lines().any(|line| line.split(' ').take(2).eq([name, &version]))
    });
    packages.sort_by_key(|package| (package.name.clone(), package.version.clone()));
    Ok(packages)
}

/// At any depth, since vendored code brings its own.
fn texts_in(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.file_type()?.is_dir() {
            texts.extend(texts_in(&entry.path())?);
        } else if NAMES.iter().any(|start| name.starts_with(start)) && !name.ends_with(".RS") {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).replace("\r\n", "\n").trim_end().into());
        }
    }
    Ok(texts)
}
