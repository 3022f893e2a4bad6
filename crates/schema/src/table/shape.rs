use super::Message;

/// The type of a value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Shape {
    /// Text.
    String,
    /// True or false.
    Bool,
    /// A 32-bit integer.
    Int32,
    /// A 64-bit integer.
    Int64,
    /// A floating-point number.
    Float64,
    /// Bytes, which JSON shows in base64.
    Bytes,
    /// A time to the second.
    Time,
    /// A time to the microsecond.
    MicroTime,
    /// A [`Quantity`](crate::Quantity).
    Quantity,
    /// A 32-bit integer or text.
    IntOrString,
    /// Another object, kept as it is (`RawExtension`).
    Embedded,
    /// A set of managed fields (`FieldsV1`).
    Fields,
    /// Any JSON value.
    Json,
    /// A list.
    List(Box<Shape>),
    /// A list that protobuf wraps in a message of its own.
    WrappedList(Box<Shape>),
    /// A map with text keys.
    Map(Box<Shape>),
    /// A struct.
    Message(&'static Message),
}

impl Shape {
    pub(super) fn parse(word: &'static str) -> Self {
        match (word.split_at_checked(2), word) {
            (Some(("[]", item)), _) => Self::List(Box::new(Self::parse(item))),
            (Some(("()", item)), _) => Self::WrappedList(Box::new(Self::parse(item))),
            (Some(("{}", item)), _) => Self::Map(Box::new(Self::parse(item))),
            (_, "string") => Self::String,
            (_, "bool") => Self::Bool,
            (_, "int32") => Self::Int32,
            (_, "int64") => Self::Int64,
            (_, "float64") => Self::Float64,
            (_, "bytes") => Self::Bytes,
            (_, "time") => Self::Time,
            (_, "microtime") => Self::MicroTime,
            (_, "quantity") => Self::Quantity,
            (_, "intorstring") => Self::IntOrString,
            (_, "embedded") => Self::Embedded,
            (_, "fields") => Self::Fields,
            (_, "json") => Self::Json,
            _ => Self::Message(Message::named(word).expect("the table defines every type that it mentions")),
        }
    }

    /// The struct, if this is one.
    pub fn message(&self) -> Option<&'static Message> {
        match self {
            Self::Message(message) => Some(message),
            _ => None,
        }
    }

    /// The type of the items, if this is a list or a map.
    pub fn item(&self) -> Option<&Shape> {
        match self {
            Self::List(item) | Self::WrappedList(item) | Self::Map(item) => Some(item),
            _ => None,
        }
    }

    pub(crate) fn is_struct(&self) -> bool {
        let plain = matches!(self, Self::String | Self::Bool | Self::Int32 | Self::Int64 | Self::Float64 | Self::Bytes);
        !plain && self.item().is_none()
    }
}
