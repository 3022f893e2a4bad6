//! The types of values, with the sizes that a schema allows them.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use super::parser::RESERVED;

/// A type of more parts becomes `dyn`. A short expression can double its type's parts again and again.
const MAX_PARTS: u16 = 256;

pub(super) static DYN: Type = Type::DYN;

/// What is known of a value before it is seen.
#[derive(Clone)]
pub struct Type {
    pub(super) kind: Kind,
    /// The most items or bytes that a value can have, or 0 if that is not known.
    pub(super) size: u64,
    /// The fewest bytes that a value takes as JSON.
    pub(super) least_bytes: u64,
    parts: u16,
}

#[derive(Clone)]
pub(super) enum Kind {
    Dyn,
    /// Whatever its use calls for, like the items of `[]`.
    Free,
    Simple(Simple),
    List(Arc<Type>, Listing),
    Map(Arc<[Type; 2]>),
    Optional(Arc<Type>),
    /// By their names in JSON. No two object types are the same.
    Object(Arc<BTreeMap<String, Type>>),
}

/// A list's `x-kubernetes-list-type`.
#[derive(Clone)]
pub(super) enum Listing {
    Atomic,
    Set,
    Keyed(Arc<[String]>),
}

macro_rules! simple_types {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(super) enum Simple { $($variant,)* }

        impl Simple {
            pub(super) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

simple_types! {
    Null "null_type",
    Bool "bool",
    Int "int",
    Uint "uint",
    Double "double",
    String "string",
    Bytes "bytes",
    Type "type",
    Duration "google.protobuf.Duration",
    Timestamp "google.protobuf.Timestamp",
    Url "kubernetes.URL",
    Quantity "kubernetes.Quantity",
    Ip "net.IP",
    Cidr "net.CIDR",
    Semver "kubernetes.Semver",
    Format "kubernetes.NamedFormat",
    Authorizer "kubernetes.authorization.Authorizer",
    PathCheck "kubernetes.authorization.PathCheck",
    GroupCheck "kubernetes.authorization.GroupCheck",
    ResourceCheck "kubernetes.authorization.ResourceCheck",
    Decision "kubernetes.authorization.Decision",
}

impl Type {
    /// Any value.
    pub const DYN: Self = Self::new(Kind::Dyn, 0);
    /// The type of `null`.
    pub const NULL: Self = Self::simple(Simple::Null);
    /// The type of `true` and `false`.
    pub const BOOL: Self = Self::simple(Simple::Bool);
    /// Text.
    pub const STRING: Self = Self::simple(Simple::String);
    /// The start of a question about access.
    pub const AUTHORIZER: Self = Self::simple(Simple::Authorizer);
    /// A question about access to a resource.
    pub const RESOURCE_CHECK: Self = Self::simple(Simple::ResourceCheck);
    pub(super) const FREE: Self = Self::new(Kind::Free, 0);

    pub(super) const fn new(kind: Kind, size: u64) -> Self {
        Self { kind, size, least_bytes: 1, parts: 1 }
    }

    pub(super) const fn simple(simple: Simple) -> Self {
        Self::new(Kind::Simple(simple), !matches!(simple, Simple::String | Simple::Bytes) as u64)
    }

    fn compound(kind: Kind, inner_parts: u16) -> Self {
        if inner_parts < MAX_PARTS { Self { parts: inner_parts + 1, ..Self::new(kind, 0) } } else { Self::DYN }
    }

    pub(super) fn list(items: Self, listing: Listing) -> Self {
        let parts = items.parts;
        Self::compound(Kind::List(Arc::new(items), listing), parts)
    }

    pub(super) fn map(keys: Self, values: Self) -> Self {
        let parts = keys.parts + values.parts;
        Self::compound(Kind::Map(Arc::new([keys, values])), parts)
    }

    /// This type, or nothing.
    pub fn optional(self) -> Self {
        let parts = self.parts;
        Self::compound(Kind::Optional(Arc::new(self)), parts)
    }

    /// What Kubernetes keeps of the type of a policy's variable: any but the language's own types become `dyn`.
    pub fn erased(&self) -> Self {
        match &self.kind {
            Kind::List(items, _) => Self::list(items.erased(), Listing::Atomic),
            Kind::Map(entry) => Self::map(entry[0].erased(), entry[1].erased()),
            Kind::Simple(Simple::Null | Simple::Duration | Simple::Timestamp) => self.clone(),
            _ if self.is_nullable() => Self::DYN,
            _ => self.clone(),
        }
    }

    pub(super) fn sized(mut self, size: u64) -> Self {
        self.size = size;
        self
    }

    /// The type of an object's field, by its name in JSON.
    pub fn field(&self, name: &str) -> Option<&Self> {
        if let Kind::Object(fields) = &self.kind { fields.get(name) } else { None }
    }

    /// The type of a list's items or of a map's values.
    pub fn items(&self) -> Option<&Self> {
        match &self.kind {
            Kind::List(items, _) => Some(items),
            Kind::Map(entry) => Some(&entry[1]),
            _ => None,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.kind, Kind::Dyn | Kind::Free)
    }

    fn is_nullable(&self) -> bool {
        use Simple::{Bool, Bytes, Double, Int, String, Type, Uint};
        !matches!(
            self.kind,
            Kind::Simple(Bool | Int | Uint | Double | String | Bytes | Type) | Kind::List(..) | Kind::Map(_)
        )
    }

    /// The type that covers both, if a value of one may be used as the other.
    pub(super) fn join(&self, other: &Self) -> Option<Self> {
        let joined = match (&self.kind, &other.kind) {
            (Kind::Free, _) | (_, Kind::Dyn) => other.clone(),
            (_, Kind::Free) | (Kind::Dyn, _) => self.clone(),
            (Kind::List(a, _), Kind::List(b, _)) => Self::list(a.join(b)?, Listing::Atomic),
            (Kind::Map(a), Kind::Map(b)) => Self::map(a[0].join(&b[0])?, a[1].join(&b[1])?),
            (Kind::Optional(a), Kind::Optional(b)) => a.join(b)?.optional(),
            _ if self == other => self.clone(),
            (Kind::Simple(Simple::Null), _) if other.is_nullable() => other.clone(),
            (_, Kind::Simple(Simple::Null)) if self.is_nullable() => self.clone(),
            _ => return None,
        };
        Some(joined.sized(self.size.max(other.size)))
    }

    /// Whether they are the same wherever neither is free.
    pub(super) fn agrees(&self, other: &Self, free_agrees: bool) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Free, _) | (_, Kind::Free) if free_agrees => true,
            (Kind::Dyn | Kind::Free, Kind::Dyn | Kind::Free) => true,
            (Kind::Simple(a), Kind::Simple(b)) => a == b,
            (Kind::List(a, _), Kind::List(b, _)) | (Kind::Optional(a), Kind::Optional(b)) => a.agrees(b, free_agrees),
            (Kind::Map(a), Kind::Map(b)) => a.iter().zip(b.iter()).all(|(a, b)| a.agrees(b, free_agrees)),
            (Kind::Object(a), Kind::Object(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

/// Sizes do not count.
impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.agrees(other, false)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Dyn | Kind::Free => f.write_str("dyn"),
            Kind::Simple(Simple::Null) => f.write_str("null"),
            Kind::Simple(Simple::Duration) => f.write_str("duration"),
            Kind::Simple(Simple::Timestamp) => f.write_str("timestamp"),
            Kind::Simple(simple) => f.write_str(simple.name()),
            Kind::List(items, _) => write!(f, "list({items})"),
            Kind::Map(entry) => write!(f, "map({}, {})", entry[0], entry[1]),
            Kind::Optional(inner) => write!(f, "optional_type({inner})"),
            Kind::Object(_) => f.write_str("object"),
        }
    }
}

/// The name in JSON of the field that an expression calls `name`, such as `a-b` for `a__dash__b`.
pub(super) fn unescape(name: &str) -> Cow<'_, str> {
    const ESCAPES: [(&str, &str); 4] =
        [("__underscores__", "__"), ("__dot__", "."), ("__dash__", "-"), ("__slash__", "/")];
    if !name.contains("__") {
        return name.into();
    }
    let keyword = name.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(keyword) = keyword.filter(|keyword| RESERVED.contains(keyword)) {
        return keyword.into();
    }
    let (mut plain, mut rest) = (String::new(), name);
    while let Some(next) = rest.chars().next() {
        let same = &rest[..next.len_utf8()];
        let (escape, meaning) =
            ESCAPES.into_iter().find(|(escape, _)| rest.starts_with(escape)).unwrap_or((same, same));
        plain.push_str(meaning);
        rest = &rest[escape.len()..];
    }
    plain.into()
}
