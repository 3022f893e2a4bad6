//! The messages of `proto/hosts.proto`. They are declared by hand, so that building needs no `protoc`.

use coracle_transport::BoxError;

use super::records::{self, host_name};

pub(super) const WATCH_PATH: &str = "/coracle.bootstrap.v1.Hosts/Watch";

#[derive(prost::Message)]
pub(super) struct WatchRequest {
    #[prost(string, tag = "1")]
    pub(super) cursor: String,
}

#[derive(prost::Message)]
pub(super) struct Update {
    #[prost(string, tag = "1")]
    pub(super) cursor: String,
    #[prost(bool, tag = "2")]
    pub(super) snapshot: bool,
    #[prost(message, repeated, tag = "3")]
    pub(super) records: Vec<Record>,
    #[prost(string, repeated, tag = "4")]
    pub(super) removed: Vec<String>,
}

#[derive(prost::Message)]
pub(super) struct Record {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, repeated, tag = "2")]
    addresses: Vec<String>,
    #[prost(bool, tag = "3")]
    control_plane: bool,
}

impl From<&records::Record> for Record {
    fn from(record: &records::Record) -> Self {
        let addresses = record.addresses.iter().map(ToString::to_string).collect();
        Self { name: record.name.to_string(), addresses, control_plane: record.is_control_plane }
    }
}

impl TryFrom<Record> for records::Record {
    type Error = BoxError;

    fn try_from(record: Record) -> Result<Self, BoxError> {
        let name = host_name(&record.name).ok_or("a record has a name that no host may have")?;
        let addresses: Option<Vec<_>> = record.addresses.iter().map(|text| text.parse().ok()).collect();
        let addresses = addresses.filter(|addresses| !addresses.is_empty());
        let addresses = addresses.ok_or_else(|| format!("the record of {name} is not a list of IP addresses"))?;
        Ok(Self { name, addresses, is_control_plane: record.control_plane })
    }
}

impl TryFrom<Update> for records::Update {
    type Error = BoxError;

    fn try_from(update: Update) -> Result<Self, BoxError> {
        Ok(Self {
            cursor: update.cursor,
            is_snapshot: update.snapshot,
            records: update.records.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            removed: update.removed.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_are_those_of_the_proto_file() {
        let proto = include_str!("../../proto/hosts.proto");
        let described = proto.lines().map(str::trim).filter_map(|line| match *Vec::from_iter(line.split(' ')) {
            ["message", name, "{"] => Some(name.to_owned()),
            [ref kind @ .., name, "=", tag] if !kind.is_empty() && kind[0] != "//" => {
                let kind = Vec::from_iter(kind.iter().rev().copied()).join(", ").replace("Record", "message");
                Some(format!("#[prost({kind}, tag = \"{}\")] {name}", tag.trim_end_matches(';')))
            }
            _ => None,
        });
        let source = include_str!("wire.rs").replace("pub(super) ", "");
        let lines = Vec::from_iter(source.lines().map(str::trim));
        let declared = lines.windows(2).filter_map(|pair| match pair[0] {
            "#[derive(prost::Message)]" => pair[1].split(' ').nth(1).map(str::to_owned),
            field if field.starts_with("#[prost(") => Some(format!("{field} {}", pair[1].split(':').next()?)),
            _ => None,
        });
        let declared = Vec::from_iter(declared);
        assert!(declared.contains(&"Update".into()));
        assert_eq!(Vec::from_iter(described), declared);

        let (package, method) = WATCH_PATH[1..].rsplit_once('.').unwrap();
        let (service, method) = method.split_once('/').unwrap();
        for line in [format!("package {package};"), format!("service {service} {{"), format!("rpc {method}(")] {
            assert!(proto.contains(&line), "{line}");
        }
    }

    #[test]
    fn no_server_can_send_more_than_a_name_and_addresses() {
        let read = |name: &str, addresses: &[&str]| {
            let addresses = addresses.iter().map(ToString::to_string).collect();
            records::Record::try_from(Record { name: name.into(), addresses, control_plane: false })
        };
        assert!(read("one", &["192.0.2.1", "2001:db8::1"]).is_ok());
        for name in ["", "one\n192.0.2.6 bank", "one two", "one#", "localhost", "a.localhost", "192.0.2.1"] {
            assert!(read(name, &["192.0.2.1"]).is_err(), "{name:?}");
        }
        for addresses in [&[][..], &["192.0.2.1 bank"], &["192.0.2.1\n"], &["fe80::1%eth0"]] {
            assert!(read("one", addresses).is_err(), "{addresses:?}");
        }
    }
}
