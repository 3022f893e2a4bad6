//! Named formats, as in `format.dns1123Label().validate(self)`.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{
    Cost::{Flat, Scan},
    Function, Url, function, method, time,
};
use crate::{cel::value::Val, names};

pub(in crate::cel) struct NamedFormat {
    pub(in crate::cel) name: &'static str,
    complaints: fn(&str) -> Vec<String>,
}

macro_rules! formats {
    ($($name:literal => $complaints:expr,)*) => {
        const FORMATS: &[NamedFormat] = &[$(NamedFormat { name: $name, complaints: $complaints },)*];

        pub(super) const FUNCTIONS: &[Function] = &[
            $(function(concat!("format.", $name), " -> format", Flat, |_| Ok(named($name).unwrap_or(Val::Null))),)*
            function("format.named", "string -> optional<format>", Flat, |call| Val::optional(named(call.text(0)?))),
            method("validate", "format, string -> optional<list<string>>", Scan, |call| {
                let complaints = (call.format(0)?.complaints)(call.text(1)?);
                Val::optional((!complaints.is_empty()).then(|| call.strings(complaints)).transpose()?)
            }),
        ];
    };
}

formats! {
    "dns1123Label" => names::dns_label,
    "dns1123Subdomain" => names::dns_subdomain,
    "dns1035Label" => names::dns_1035_label,
    "dns1123LabelPrefix" => |text| names::dns_label(&completed(text)),
    "dns1123SubdomainPrefix" => |text| names::dns_subdomain(&completed(text)),
    "dns1035LabelPrefix" => |text| names::dns_1035_label(&completed(text)),
    "qualifiedName" => names::qualified_name,
    "labelValue" => names::label_value,
    "uri" => |text| Url::parse(text).err().into_iter().collect(),
    "uuid" => |text| unless(is_uuid(text), "does not match the UUID format"),
    "byte" => |text| unless(!text.is_empty() && STANDARD.decode(text).is_ok(), "invalid base64"),
    "date" => |text| unless(text.len() == 10 && time::date_or_time(text).is_some(), "invalid date"),
    "datetime" => |text| unless(time::timestamp(&text.to_ascii_uppercase()).is_some(), "invalid datetime"),
}

fn named<'a>(name: &str) -> Option<Val<'a>> {
    FORMATS.iter().find(|format| format.name == name).map(Val::Format)
}

fn unless(is_valid: bool, complaint: &str) -> Vec<String> {
    if is_valid { Vec::new() } else { vec![complaint.into()] }
}

/// A prefix may end in a dash, since more will follow.
fn completed(prefix: &str) -> String {
    prefix.strip_suffix('-').filter(|stem| !stem.is_empty()).map_or_else(|| prefix.into(), |stem| format!("{stem}a"))
}

/// The dashes are optional.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, digits| {
        let rest = rest.strip_prefix('-').filter(|_| digits != 8).unwrap_or(rest);
        let (group, rest) = rest.split_at_checked(digits)?;
        group.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}
