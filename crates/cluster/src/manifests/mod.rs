//! Reading manifests, as kubectl does.

mod load;

use std::{
    fmt,
    fs::{self, File},
    io::Read,
    path::Path,
};

use coracle_schema::{text::printable, yaml};
use serde_json::Value;

use crate::Error;

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];
const MAX_BYTES: u64 = 256 << 20;

/// Objects that were read from YAML 1.1 or JSON, in UTF-8 or UTF-16. A `List` counts as its items.
#[derive(Clone, Default)]
pub struct Manifests(Vec<Manifest>);

#[derive(Clone)]
struct Manifest {
    /// Such as `app.yaml: document 2`.
    origin: String,
    object: Value,
}

impl Manifests {
    /// Adds a file, or the `.yaml`, `.yml` and `.json` files that are directly in a folder, by name.
    pub fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        let unreadable = |cause| Error::file("read", path, cause);
        if !path.is_dir() {
            return self.add(&path.to_string_lossy(), File::open(path).map_err(unreadable)?);
        }
        let entries = fs::read_dir(path).map_err(unreadable)?.map(|entry| entry.map(|entry| entry.path()));
        let mut files = entries.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        files.retain(|file| {
            !file.is_dir()
                && file.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        });
        files.sort();
        if files.is_empty() {
            return Err(Error(format!("{path:?} holds no .yaml, .yml or .json file")));
        }
        files.iter().try_for_each(|file| self.add_path(file))
    }

    /// Adds what `reader` yields, up to 256 MiB. Errors call it `name`, and count documents that are not empty.
    pub fn add(&mut self, name: &str, reader: impl Read) -> Result<(), Error> {
        let (name, mut bytes) = (printable(name), Vec::new());
        let length = reader
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|cause| Error(format!("cannot read {name}: {cause}")))?;
        if length as u64 > MAX_BYTES {
            return Err(Error(format!("{name} exceeds 256 MiB; split it")));
        }
        let mut found = Self::default();
        for (index, document) in yaml::documents(&bytes).into_iter().enumerate() {
            let origin = format!("{name}: document {}", index + 1);
            let mut document = document.map_err(|cause| complaint(&origin, cause))?;
            if let Some(field) = document.duplicates.first() {
                return Err(complaint(&origin, format_args!("the field {field} is given twice")));
            }
            simplify_numbers(&mut document.value);
            found.add_object(origin, document.value)?;
        }
        self.0.append(&mut found.0);
        Ok(())
    }

    fn add_object(&mut self, origin: String, mut object: Value) -> Result<(), Error> {
        if !object.is_object() {
            let start: String = object.to_string().chars().take(60).collect();
            return Err(complaint(
                &origin,
                format_args!("it is not an object with apiVersion and kind, but reads as {start}"),
            ));
        }
        let [api_version, kind] = ["apiVersion", "kind"].map(|field| match object[field].as_str() {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(complaint(&origin, format_args!("the field {field} is missing, or not a string"))),
        });
        let (api_version, kind) = (api_version?, kind?);
        let Some(item_kind) =
            kind.strip_suffix("List").filter(|item_kind| item_kind.is_empty() || object.get("items").is_some())
        else {
            if let Some(field) = ["name", "namespace"]
                .into_iter()
                .find(|field| !matches!(object["metadata"][field], Value::Null | Value::String(_)))
            {
                return Err(complaint(
                    &origin,
                    format_args!("the field metadata.{field} is not a string; put it in quotes"),
                ));
            }
            self.0.push(Manifest { origin, object });
            return Ok(());
        };
        let items: Option<Vec<Value>> = serde_json::from_value(object["items"].take())
            .map_err(|_| complaint(&origin, "the field items is not a list"))?;
        for (index, mut item) in items.into_iter().flatten().enumerate() {
            // The items of a list as the server sends it do not say their type.
            if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                fields.entry("apiVersion").or_insert(api_version.as_str().into());
                fields.entry("kind").or_insert(item_kind.into());
            }
            self.add_object(format!("{origin}, items[{index}]"), item)?;
        }
        Ok(())
    }
}

/// kubectl sends `2.0` as `2`, which an integer field takes.
fn simplify_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(simplify_numbers),
        Value::Object(entries) => entries.values_mut().for_each(simplify_numbers),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2f64.powi(53));
            whole.into_iter().for_each(|whole| *number = (whole as i64).into());
        }
        _ => {}
    }
}

fn complaint(origin: &str, cause: impl fmt::Display) -> Error {
    Error(format!("{origin}: {}", printable(&cause.to_string())))
}

/// Manifests can hold Secrets.
impl fmt::Debug for Manifests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|manifest| &manifest.origin)).finish()
    }
}
