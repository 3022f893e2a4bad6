//! What a server said, and how two answers differ.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use super::{grow::YEAR, pair::Case, places::remove};

const MASK: &str = "(masked)";

pub struct Answer {
    code: u16,
    body: Value,
}

impl Answer {
    pub fn new(code: u16, body: Value) -> Self {
        Self { code, body }
    }

    pub fn none(error: &anyhow::Error) -> Self {
        Self::new(0, json!({"reason": "NoAnswer", "message": format!("{error:#}")}))
    }

    pub fn is_accepted(&self) -> bool {
        (200..300).contains(&self.code)
    }

    pub fn causes(&self) -> &[Value] {
        self.body["details"]["causes"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Hides the values that two real clusters would also differ in. Whether each is present still counts.
    pub fn masked(mut self, case: &Case) -> Self {
        if !self.is_accepted() {
            return self;
        }
        let object = &mut self.body;
        let request = json!([case.object, case.patch]).to_string();
        let chosen_by_server = |text: &&str| !text.is_empty() && !request.contains(&json!(text).to_string());
        // Both are copied into labels and selectors.
        let metadata = ["uid", "name"].map(|field| object["metadata"][field].as_str().filter(chosen_by_server));
        let generated: Vec<_> = metadata.into_iter().flatten().map(String::from).collect();
        mask_texts(object, &|text| is_clock_time(text) || generated.iter().any(|each| each == text));

        let mut pointers = vec!["/metadata/resourceVersion".to_owned()];
        if object["kind"] == "Service" {
            let ports = object["spec"]["ports"].as_array().map_or(0, Vec::len);
            pointers.extend((0..ports).map(|index| format!("/spec/ports/{index}/nodePort")));
            let fields = ["clusterIP", "clusterIPs/0", "clusterIPs/1", "healthCheckNodePort"];
            pointers.extend(fields.map(|field| format!("/spec/{field}")));
        }
        for pointer in pointers {
            let allocated = |value: &&mut Value| **value != "None" && !request.contains(&value.to_string());
            if let Some(value) = object.pointer_mut(&pointer).filter(allocated) {
                *value = MASK.into();
            }
        }
        // The reference lists a user's rules in the order of a Go map.
        for pointer in ["/status/resourceRules", "/status/nonResourceRules"] {
            if let Some(Value::Array(rules)) = object.pointer_mut(pointer) {
                rules.sort_by_cached_key(Value::to_string);
            }
        }
        // Each server knows its administrator by another certificate.
        let caller: &[_] = match object["kind"].as_str() {
            Some("CertificateSigningRequest") => &["/spec/username", "/spec/groups", "/spec/extra"],
            Some("SelfSubjectReview") => &["/status/userInfo"],
            _ => &[],
        };
        for pointer in caller {
            if let Some(value) = object.pointer_mut(pointer) {
                *value = MASK.into();
            }
        }
        self
    }

    fn verdict(&self) -> String {
        if self.is_accepted() { self.code.to_string() } else { format!("{} {}", self.code, text(&self.body["reason"])) }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.verdict())?;
        if !self.is_accepted() && self.causes().is_empty() {
            write!(f, ": {:.500}", text(&self.body["message"]).replace('\n', " "))?;
        }
        self.causes().iter().try_for_each(|cause| {
            write!(f, "\n      {}: {:.400}", text(&cause["field"]), text(&cause["message"]).replace('\n', " "))
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn mask_texts(value: &mut Value, varies: &impl Fn(&str) -> bool) {
    match value {
        Value::String(text) if varies(text) => *text = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, varies)),
        Value::Object(members) => members.values_mut().for_each(|member| mask_texts(member, varies)),
        _ => {}
    }
}

fn is_clock_time(text: &str) -> bool {
    let pattern = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    pattern.eq(*b"0000-00-00T00:00:00Z") && text > YEAR && !text.starts_with(YEAR)
}

#[derive(Debug, PartialEq)]
pub struct Difference {
    /// The same for differences that are likely to have one cause.
    pub group: String,
    /// The two values, where an object differs.
    pub detail: Option<String>,
}

/// What counts as a difference.
#[derive(clap::Args, Default)]
pub struct Strictness {
    /// Compare the wording of refusals too
    #[arg(long)]
    messages: bool,
    /// Leave a part of accepted objects out of the comparison, such as /metadata/managedFields
    #[arg(long, value_name = "POINTER")]
    ignore: Vec<String>,
}

impl Strictness {
    /// What a reader of the result must know.
    pub fn caveat(&self) -> String {
        if self.ignore.is_empty() { String::new() } else { format!(", apart from {}", self.ignore.join(" and ")) }
    }

    pub fn differences(&self, coracle: &Answer, reference: &Answer) -> Vec<Difference> {
        let mut found = Vec::new();
        if coracle.is_accepted() && coracle.code == reference.code {
            let [mut ours, mut theirs] = [coracle, reference].map(|answer| answer.body.clone());
            for pointer in &self.ignore {
                remove(&mut ours, pointer);
                remove(&mut theirs, pointer);
            }
            compare_values("", Some(&ours), Some(&theirs), &mut found);
            return found;
        }
        let mut add = |group| found.push(Difference { group, detail: None });
        let [ours, theirs] = [coracle, reference].map(|answer| self.failing_fields(answer));
        let comparable = |answer: &Answer| answer.is_accepted() || answer.code == 422;
        if comparable(coracle) && comparable(reference) && ours != theirs {
            for (causes, others, who) in [(&theirs, &ours, "the reference"), (&ours, &theirs, "Coracle")] {
                for (field, reason, _) in causes.difference(others) {
                    add(format!("only {who} says {reason} at {}", general(field)));
                }
            }
        } else if coracle.verdict() != reference.verdict()
            || ours != theirs
            || (self.messages && ours.is_empty() && coracle.body["message"] != reference.body["message"])
        {
            let refusal = if reference.is_accepted() { coracle } else { reference };
            let gist = gist(text(&refusal.body["message"]));
            add(format!("Coracle says {} and the reference {}: {gist}", coracle.verdict(), reference.verdict()));
        }
        found
    }

    fn failing_fields<'a>(&self, answer: &'a Answer) -> BTreeSet<(&'a str, &'a str, &'a str)> {
        let message = |cause: &'a Value| if self.messages { text(&cause["message"]) } else { "" };
        answer.causes().iter().map(|cause| (text(&cause["field"]), text(&cause["reason"]), message(cause))).collect()
    }
}

fn compare_values(path: &str, ours: Option<&Value>, theirs: Option<&Value>, found: &mut Vec<Difference>) {
    match (ours, theirs) {
        _ if ours == theirs => {}
        (Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare_values(&path, ours.get(key), theirs.get(key), found);
            }
        }
        (Some(Value::Array(ours)), Some(Value::Array(theirs))) if ours.len() == theirs.len() => {
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                compare_values(&format!("{path}[{index}]"), Some(ours), Some(theirs), found);
            }
        }
        _ => {
            let what = match (ours, theirs) {
                (None, _) => "only the reference returns",
                (_, None) => "only Coracle returns",
                _ => "the two differ in",
            };
            let [ours, theirs] = [ours, theirs].map(|value| value.map_or("nothing".into(), Value::to_string));
            let detail = format!("{path} is {ours:.400} in Coracle, and {theirs:.400} in the reference");
            // Ownership repeats every other difference, so it is grouped by its last step alone.
            let place = match path.split_once(".fieldsV1.") {
                Some((_, owned)) => format!("ownership of {}", general(owned.rsplit("f:").next().unwrap_or_default())),
                None => general(path),
            };
            found.push(Difference { group: format!("{what} {place}"), detail: Some(detail) });
        }
    }
}

/// A path without its indexes, keys and numbers, and the same in a Pod as in a template of one.
fn general(path: &str) -> String {
    let path = path.rsplit_once("template.").map_or(path, |(_, inner)| inner).replace("initContainers", "containers");
    let outside_brackets: Vec<_> = path.split(['[', ']']).step_by(2).collect();
    outside_brackets.join("[]").replace(|character: char| character.is_ascii_digit(), "")
}

/// The last words of a message, without what it quotes.
fn gist(message: &str) -> String {
    let unquoted: String = message.split('"').step_by(2).collect();
    let words: Vec<_> = unquoted.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic)).collect();
    words[words.len().saturating_sub(8)..].join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(sent: Value, coracle: (u16, Value), reference: (u16, Value)) -> Vec<String> {
        let case = Case::create(sent);
        let [coracle, reference] = [coracle, reference].map(|(code, body)| Answer::new(code, body).masked(&case));
        Strictness::default().differences(&coracle, &reference).into_iter().map(|found| found.group).collect()
    }

    fn invalid(field: &str, reason: &str) -> (u16, Value) {
        (422, json!({"reason": "Invalid", "details": {"causes": [{"field": field, "reason": reason}]}}))
    }

    #[test]
    fn refusals_agree_only_in_the_same_field_for_the_same_reason() {
        let count = |ours| groups(json!({}), ours, invalid("a[0]", "FieldValueRequired")).len();
        assert_eq!(count(invalid("a[0]", "FieldValueRequired")), 0);
        assert_eq!(count(invalid("a[1]", "FieldValueRequired")), 2);
        assert_eq!(count(invalid("a[0]", "FieldValueInvalid")), 2);
        assert_eq!(count((201, json!({}))), 1);
        assert_eq!(count((400, json!({"reason": "BadRequest"}))), 1);
    }

    #[test]
    fn what_a_server_chooses_is_masked_but_must_be_there() {
        let service = |uid: &str, time: &str, port: u16| {
            let metadata = json!({"uid": uid, "creationTimestamp": time, "labels": {"owner": uid}});
            (201, json!({"kind": "Service", "metadata": metadata, "spec": {"ports": [{"nodePort": port}]}}))
        };
        let (one, other) = (service("a", "2030-01-01T00:00:00Z", 30001), service("b", "2030-01-01T00:00:01Z", 30002));
        assert_eq!(groups(json!({}), one.clone(), other.clone()), [""; 0]);
        let asked = json!({"spec": {"ports": [{"nodePort": 30002}]}});
        assert_eq!(groups(asked, one.clone(), other.clone()), ["the two differ in spec.ports[].nodePort"]);
        let mut bare = one;
        remove(&mut bare.1, "/metadata/creationTimestamp");
        assert_eq!(groups(json!({}), bare, other), ["only the reference returns metadata.creationTimestamp"]);
    }
}
