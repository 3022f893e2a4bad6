//! Coracle's feature gates and API versions cannot be changed, so a suite may ask only for what it gets anyway.

use anyhow::{Context, Result, bail, ensure};
use coracle_schema::ResourceFacts;

use super::arguments::boolean;

const GATES: &str = include_str!("gates.txt");

pub fn check_gates<'a>(settings: impl Iterator<Item = &'a str>) -> Result<()> {
    for (name, wanted) in last_of_each(settings.map(|setting| setting.strip_prefix("kube:").unwrap_or(setting))) {
        let wanted = boolean(wanted.with_context(|| format!("{name:?} needs =true or =false"))?)?;
        match (section_of(name), wanted) {
            (Some("[on]"), true) | (Some("[off]"), false) => {}
            (Some("[idle]"), _) => tracing::warn!("the feature gate {name} has no effect in Coracle"),
            (Some(_), _) => bail!("Coracle does not support {name}={wanted}; it has the defaults of Kubernetes 1.34"),
            (None, _) => bail!("{name:?} is not a feature gate of Kubernetes 1.34"),
        }
    }
    Ok(())
}

fn section_of(gate: &str) -> Option<&'static str> {
    let mut section = None;
    for word in GATES.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        if word.starts_with('[') {
            section = Some(word);
        } else if word == gate {
            return section;
        }
    }
    None
}

/// Each setting is `api/CLASS`, `v1` or `GROUP/VERSION[/RESOURCE]`, and is true unless it says otherwise.
pub fn check_versions<'a>(settings: impl Iterator<Item = &'a str>) -> Result<()> {
    for (name, wanted) in last_of_each(settings) {
        let wanted = wanted.filter(|value| !value.is_empty()).map_or(Ok(true), boolean)?;
        let version = name.split('/').nth(1).unwrap_or(name);
        let is_prerelease = version.contains("alpha") || version.contains("beta");
        let is_stable = matches!(name, "api/ga" | "api/v1" | "v1" | "/v1")
            || ResourceFacts::builtin().any(|served| {
                name == served.api_version || name == format!("{}/{}", served.api_version, served.plural)
            });
        ensure!(
            if wanted { is_stable } else { is_prerelease },
            "Coracle does not support {}={wanted}; it serves the stable versions of Kubernetes 1.34, and no others",
            name.escape_debug()
        );
    }
    Ok(())
}

fn last_of_each<'a>(settings: impl Iterator<Item = &'a str>) -> std::collections::BTreeMap<&'a str, Option<&'a str>> {
    let split = |setting: &'a str| {
        setting.split_once('=').map_or((setting, None), |(name, value)| (name.trim(), Some(value.trim())))
    };
    settings.map(split).collect()
}
