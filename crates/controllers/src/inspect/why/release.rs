//! kubectl commands that end a wait. Each tests the UID, so it does nothing to a later object of the same name.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::collector::item::{Address, Item};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Debug, Serialize)]
pub(super) struct Release {
    /// For a shell.
    pub(super) command: String,
    /// The same, for a program to run without one.
    arguments: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdin: Option<String>,
    pub(super) skips: String,
}

/// The flags that make kubectl reach the same cluster as the same user.
#[derive(Clone, Copy)]
pub(super) struct Kubectl<'a>(pub(super) &'a [String]);

impl Kubectl<'_> {
    pub(super) fn remove_finalizer(self, item: &Item, place: usize, skips: impl Into<String>) -> Release {
        let path = format!("/metadata/finalizers/{place}");
        let steps = [step("test", &path, Some(json!(item.finalizers[place]))), step("remove", &path, None)];
        self.patch(&item.address, steps, skips.into())
    }

    /// Removes its references to an owner.
    pub(super) fn disown(self, item: &Item, owner: &str, skips: impl Into<String>) -> Release {
        self.edit_references(item, owner, |path| step("remove", path, None), skips.into())
    }

    /// Keeps its references to an owner, but lets the owner go first.
    pub(super) fn unblock(self, item: &Item, owner: &str, skips: impl Into<String>) -> Release {
        let edit = |path: &str| step("add", &format!("{path}/blockOwnerDeletion"), Some(json!(false)));
        self.edit_references(item, owner, edit, skips.into())
    }

    /// Without `--raw`, kubectl cannot make a delete depend on the UID.
    pub(super) fn delete(self, address: &Address, skips: impl Into<String>) -> Release {
        let options = json!({"preconditions": {"uid": address.uid}, "propagationPolicy": "Background"});
        self.raw("delete", path_of(address), &options, skips.into())
    }

    pub(super) fn delete_at_once(self, address: &Address, skips: impl Into<String>) -> Release {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": address.uid}});
        self.raw("delete", path_of(address), &options, skips.into())
    }

    /// Only a PUT changes a namespace's `spec.finalizers`, and it replaces the metadata too.
    pub(super) fn finalize(self, address: &Address, namespace: &Value, kept: &[&str], skips: String) -> Release {
        let mut metadata = namespace["metadata"].as_object().cloned().unwrap_or_default();
        metadata.retain(|field, _| !["managedFields", "creationTimestamp", "deletionTimestamp"].contains(&&**field));
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata, "spec": {"finalizers": kept}});
        self.raw("replace", path_of(address) + "/finalize", &body, skips)
    }

    fn edit_references(self, item: &Item, owner: &str, edit: impl Fn(&str) -> String, skips: String) -> Release {
        let places = item.owners.iter().enumerate().rev().filter(|(_, reference)| *reference.uid == *owner);
        let steps = places.flat_map(|(place, _)| {
            let path = format!("/metadata/ownerReferences/{place}");
            [step("test", &format!("{path}/uid"), Some(json!(owner))), edit(&path)]
        });
        self.patch(&item.address, steps, skips)
    }

    fn patch(self, address: &Address, steps: impl IntoIterator<Item = String>, skips: String) -> Release {
        let steps = Vec::from_iter([step("test", "/metadata/uid", Some(json!(address.uid)))].into_iter().chain(steps));
        let mut words = vec!["patch".into(), format!("{}/{}", address.resource, address.name)];
        if address.resource.namespaced {
            words.extend(["-n".into(), address.namespace.to_string()]);
        }
        words.extend(["--type=json".into(), "-p".into(), format!("[{}]", steps.join(","))]);
        self.command(words, None, skips)
    }

    fn raw(self, verb: &str, path: String, body: &Value, skips: String) -> Release {
        let words = vec![verb.into(), "--raw".into(), path, "-f".into(), "-".into()];
        self.command(words, Some(body.to_string()), skips)
    }

    fn command(self, words: Vec<String>, stdin: Option<String>, skips: String) -> Release {
        let arguments = Vec::from_iter(["kubectl".into()].into_iter().chain(self.0.iter().cloned()).chain(words));
        let input = stdin.as_ref().map(|text| format!("printf %s {} | ", quoted(text))).unwrap_or_default();
        let command = input + &Vec::from_iter(arguments.iter().map(|word| quoted(word))).join(" ");
        Release { command, arguments, stdin, skips }
    }
}

fn step(operation: &str, path: &str, value: Option<Value>) -> String {
    let value = value.map(|value| format!(r#","value":{value}"#)).unwrap_or_default();
    format!(r#"{{"op":"{operation}","path":"{path}"{value}}}"#)
}

fn path_of(Address { resource, namespace, name, .. }: &Address) -> String {
    let root = if resource.group().is_empty() { "api" } else { "apis" };
    let within = if resource.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
    format!(
        "/{root}/{}{within}/{}/{}",
        resource.api_version,
        resource.plural,
        utf8_percent_encode(name, ESCAPED_IN_PATH)
    )
}

/// One word of a shell, in printable ASCII.
fn quoted(word: &str) -> String {
    let is_printable = |byte: u8| matches!(byte, b' '..=b'~');
    if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:=@".contains(&byte)) {
        word.into()
    } else if word.bytes().all(is_printable) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        // The quote is a number too, so that a shell that lacks `$'…'` still sees one harmless word.
        let escaped = word.bytes().map(|byte| match byte {
            byte if is_printable(byte) && !br"'\!".contains(&byte) => char::from(byte).to_string(),
            byte => format!("\\{byte:03o}"),
        });
        format!("$'{}'", escaped.collect::<String>())
    }
}
