//! The document as gnostic's `openapi.v2.Document`, which is the form that client-go asks for.

use coracle_schema::protobuf::field_header;
use serde_json::Value;

use crate::object::Json;

/// A message that is being written. Each method takes a field number, and writes nothing for a missing value.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn bytes(mut self, number: u64, bytes: &[u8]) -> Self {
        self.0.extend(field_header(number, bytes.len()));
        self.0.extend(bytes);
        self
    }

    fn nested(self, number: u64, messages: impl IntoIterator<Item = Self>) -> Self {
        messages.into_iter().fold(self, |outer, inner| outer.bytes(number, &inner.0))
    }

    /// A string, or each of a list of them.
    fn text(self, number: u64, value: &Value) -> Self {
        value
            .as_str()
            .into_iter()
            .chain(value.items().iter().map(Value::text))
            .fold(self, |message, text| message.bytes(number, text.as_bytes()))
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    /// A count or a flag.
    fn integer(self, number: u64, value: &Value) -> Self {
        value
            .as_u64()
            .or(value.as_bool().map(u64::from))
            .into_iter()
            .fold(self, |message, value| message.varint(number << 3).varint(value))
    }

    fn double(self, number: u64, value: &Value) -> Self {
        let Some(value) = value.as_f64() else { return self };
        let mut message = self.varint(number << 3 | 1);
        message.0.extend(value.to_le_bytes());
        message
    }

    /// Pairs of a name and a message.
    fn named<'a>(
        self,
        number: u64,
        entries: impl Iterator<Item = (&'a String, &'a Value)>,
        write: fn(&Value) -> Self,
    ) -> Self {
        self.nested(
            number,
            entries.map(|(name, value)| Self::default().bytes(1, name.as_bytes()).nested(2, [write(value)])),
        )
    }

    fn extensions(self, number: u64, holder: &Value) -> Self {
        self.named(number, holder.entries().filter(|(name, _)| name.starts_with("x-")), any)
    }
}

fn new() -> Message {
    Message::default()
}

fn present(value: &Value, write: impl FnOnce(&Value) -> Message) -> Option<Message> {
    (!value.is_null()).then(|| write(value))
}

/// It holds YAML, which JSON is.
fn any(value: &Value) -> Message {
    new().bytes(2, value.to_string().as_bytes())
}

pub(super) fn document(document: &Value) -> Vec<u8> {
    let info = new().text(1, &document["info"]["title"]).text(2, &document["info"]["version"]);
    let paths = new().named(2, document["paths"].entries(), path_item);
    new()
        .text(1, &document["swagger"])
        .nested(2, [info])
        .nested(8, [paths])
        .nested(9, [schemas(&document["definitions"])])
        .0
}

fn path_item(item: &Value) -> Message {
    let methods = [(2, "get"), (3, "put"), (4, "post"), (5, "delete"), (8, "patch")].into_iter();
    let message =
        methods.fold(new(), |message, (number, method)| message.nested(number, present(&item[method], operation)));
    message.nested(9, item["parameters"].items().iter().map(parameter))
}

fn operation(operation: &Value) -> Message {
    let response = |response: &Value| {
        let body = present(&response["schema"], |body| new().nested(1, [schema(body)]));
        new().nested(1, [new().text(1, &response["description"]).nested(2, body)])
    };
    (new().text(5, &operation["operationId"]).text(6, &operation["produces"]).text(7, &operation["consumes"]))
        .nested(8, operation["parameters"].items().iter().map(parameter))
        .nested(9, [new().named(1, operation["responses"].entries(), response)])
        .extensions(13, operation)
}

fn parameter(parameter: &Value) -> Message {
    let [name, place, required, data_type] = ["name", "in", "required", "type"].map(|field| &parameter[field]);
    let plain = || new().integer(1, required).text(2, place).text(4, name);
    let choice = match place.text() {
        "body" => new().nested(
            1,
            [new().text(2, name).text(3, place).integer(4, required).nested(5, [schema(&parameter["schema"])])],
        ),
        "query" => new().nested(2, [new().nested(3, [plain().text(6, data_type)])]),
        _ => new().nested(2, [new().nested(4, [plain().text(5, data_type)])]),
    };
    new().nested(1, [choice])
}

fn schemas(by_name: &Value) -> Message {
    new().named(1, by_name.entries(), schema)
}

fn schema(source: &Value) -> Message {
    let texts = [(1, "$ref"), (2, "format"), (3, "title"), (4, "description"), (13, "pattern"), (19, "required")];
    let doubles = [(6, "multipleOf"), (7, "maximum"), (9, "minimum")];
    let integers = [
        (8, "exclusiveMaximum"),
        (10, "exclusiveMinimum"),
        (11, "maxLength"),
        (12, "minLength"),
        (14, "maxItems"),
        (15, "minItems"),
        (17, "maxProperties"),
        (18, "minProperties"),
    ];
    let message = texts.into_iter().fold(new(), |message, (number, keyword)| message.text(number, &source[keyword]));
    let message =
        doubles.into_iter().fold(message, |message, (number, keyword)| message.double(number, &source[keyword]));
    let message =
        integers.into_iter().fold(message, |message, (number, keyword)| message.integer(number, &source[keyword]));
    let additional =
        |value: &Value| if value.is_object() { new().nested(1, [schema(value)]) } else { new().integer(2, value) };
    (message.nested(5, present(&source["default"], any)).nested(20, source["enum"].items().iter().map(any)))
        .nested(21, present(&source["additionalProperties"], additional))
        .nested(22, present(&source["type"], |data_type| new().text(1, data_type)))
        .nested(23, present(&source["items"], |items| new().nested(1, [schema(items)])))
        .nested(25, present(&source["properties"], schemas))
        .extensions(31, source)
}
